//! Drivers run threads of their own, which neither survive a fork nor expect the process to end.

use crate::{Error, lock, os};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock, Weak};

/// How many forks lie between this process and the first that used a driver.
static GENERATION: AtomicU32 = AtomicU32::new(0);
static IS_ENDING: AtomicBool = AtomicBool::new(false);
static OPEN: Mutex<Vec<(&Claim, Weak<dyn Settle>)>> = Mutex::new(Vec::new());

/// The right to call one driver, which goes to the first process that asks.
pub struct Claim {
    driver: &'static str,
    owner: OnceLock<u32>,
}

/// A device whose work must not be cut short.
pub trait Settle: Send + Sync {
    /// Waits for what the driver has been given.
    fn settle(&self);
}

impl Claim {
    pub const fn new(driver: &'static str) -> Claim {
        Claim { driver, owner: OnceLock::new() }
    }

    fn is_inherited(&self) -> bool {
        self.owner.get().is_some_and(|&owner| owner != GENERATION.load(Relaxed))
    }

    /// Whether the driver may be called.
    pub fn holds(&self) -> bool {
        !self.is_inherited() && !IS_ENDING.load(Relaxed)
    }

    /// Fails unless the driver may be called, and from now on denies it to forked children.
    pub fn stake(&self) -> Result<(), Error> {
        self.owner.get_or_init(|| {
            count_forks();
            GENERATION.load(Relaxed)
        });
        let when = match () {
            _ if self.holds() => return Ok(()),
            _ if self.is_inherited() => {
                "in a process that was forked after its parent began to use it. \
                 Start workers afresh: in Python, with multiprocessing's \"spawn\" method."
            }
            _ => "while the process ends",
        };
        Err(Error::Device(format!("{} cannot be used {when}", self.driver)))
    }

    /// Lets the work of `device` finish before the process ends.
    pub fn settle_at_exit(&'static self, device: Weak<dyn Settle>) {
        let mut open = lock(&OPEN);
        open.retain(|known| known.1.strong_count() > 0);
        open.push((self, device));
        settle_first();
    }
}

fn count_forks() {
    extern "C" fn note_fork() {
        GENERATION.fetch_add(1, Relaxed);
    }
    static COUNTING: Once = Once::new();
    COUNTING.call_once(|| {
        // SAFETY: the handler only adds to an atomic, which is allowed in a forked child.
        unsafe { os::process::in_forked_children(note_fork) };
    });
}

/// Exit handlers run last to first, and drivers add one for each static object when they first use
/// it. So ours is added again now and then, to run while those still exist.
pub fn settle_first() {
    extern "C" fn settle() {
        // A forked child may have inherited the lock without its holder.
        if let (false, Ok(open)) = (IS_ENDING.swap(true, Relaxed), OPEN.try_lock()) {
            let own = open.iter().filter(|known| !known.0.is_inherited());
            own.filter_map(|known| known.1.upgrade()).for_each(|device| device.settle());
        }
    }
    os::process::at_exit(settle);
}
