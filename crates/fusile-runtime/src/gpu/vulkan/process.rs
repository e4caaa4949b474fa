//! Drivers run threads of their own, which neither survive a fork nor expect the process to end.

use super::Device;
use crate::{Error, lock};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Once, Weak};

static IS_FORKED: AtomicBool = AtomicBool::new(false);
static IS_ENDING: AtomicBool = AtomicBool::new(false);
static OPEN: Mutex<Vec<Weak<Device>>> = Mutex::new(Vec::new());

/// Whether the driver may be called.
pub fn owns_devices() -> bool {
    !IS_FORKED.load(Relaxed) && !IS_ENDING.load(Relaxed)
}

/// Fails unless the driver may be called, and from now on denies it to forked children.
pub fn claim_devices() -> Result<(), Error> {
    extern "C" fn note_fork() {
        IS_FORKED.store(true, Relaxed);
    }
    if IS_FORKED.load(Relaxed) {
        return Err(Error::Device(
            "Vulkan cannot be used in a process that was forked after its parent began to use it. \
             Start workers afresh: in Python, with multiprocessing's \"spawn\" method."
                .into(),
        ));
    }
    if IS_ENDING.load(Relaxed) {
        return Err(Error::Device("Vulkan cannot be used while the process ends".into()));
    }
    static WATCH_FORKS: Once = Once::new();
    WATCH_FORKS.call_once(|| {
        // SAFETY: the handler only stores to an atomic, which is allowed in a forked child.
        unsafe { libc::pthread_atfork(None, None, Some(note_fork)) };
    });
    Ok(())
}

/// Lets the work of `device` finish before the process ends.
pub fn settle_at_exit(device: &Arc<Device>) {
    let mut open = lock(&OPEN);
    open.retain(|device| device.strong_count() > 0);
    open.push(Arc::downgrade(device));
    settle_first();
}

/// Exit handlers run last to first, and drivers add one for each static object when they first use
/// it. So ours is added again now and then, to run while those still exist.
pub fn settle_first() {
    extern "C" fn settle() {
        if IS_FORKED.load(Relaxed) || IS_ENDING.swap(true, Relaxed) {
            return;
        }
        for device in lock(&OPEN).iter().filter_map(Weak::upgrade) {
            let _ = device.wait(lock(&device.state).queue.submitted());
        }
    }
    // SAFETY: it is a static function.
    unsafe { libc::atexit(settle) };
}
