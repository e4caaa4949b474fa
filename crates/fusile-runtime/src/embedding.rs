//! What an interpreter that embeds the runtime needs of it: its lock, and its interrupts.

use crate::Error;
use std::cell::Cell;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// How long work goes on between two looks at whether it should stop.
const PATIENCE: Duration = Duration::from_millis(40);

/// The interpreter's side.
pub struct Hooks {
    /// Calls its argument with the interpreter's lock released, whether or not this thread has it.
    pub unlocked: fn(&mut (dyn FnMut() + Send)),
    /// Whether the user has asked this thread to stop.
    pub is_interrupted: fn() -> bool,
}

static HOOKS: OnceLock<Hooks> = OnceLock::new();

thread_local! {
    static IS_UNLOCKED: Cell<bool> = const { Cell::new(false) };
}

/// Clears [`IS_UNLOCKED`], also after a panic.
struct Relock;

impl Drop for Relock {
    fn drop(&mut self) {
        IS_UNLOCKED.set(false);
    }
}

/// Installs the hooks, unless some are installed.
pub fn install(hooks: Hooks) {
    HOOKS.get_or_init(|| hooks);
}

/// Does `work`, which may be slow, while the interpreter's other threads run.
pub fn unlocked<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let Some(hooks) = HOOKS.get().filter(|_| !IS_UNLOCKED.replace(true)) else { return work() };
    let (mut work, mut result, _relock) = (Some(work), None, Relock);
    (hooks.unlocked)(&mut || result = work.take().map(|work| work()));
    result.expect("the hook calls its argument")
}

/// Looks now and then at whether an evaluation should stop.
#[derive(Default)]
pub(crate) struct Watch {
    last_look: Option<Instant>,
}

impl Watch {
    /// It is for the thread that asked for the evaluation.
    pub fn check(&mut self) -> Result<(), Error> {
        let Some(hooks) = HOOKS.get() else { return Ok(()) };
        let now = Instant::now();
        if now - *self.last_look.get_or_insert(now) < PATIENCE {
            return Ok(());
        }
        self.last_look = Some(now);
        if (hooks.is_interrupted)() { Err(Error::Interrupted) } else { Ok(()) }
    }
}
