//! When a driver may be called at all.

use crate::card::MODELS;
use crate::{Failure, misuse, require};
use std::sync::OnceLock;

const NOT_INITIALISED: Failure = 3;

static OWNER: OnceLock<u32> = OnceLock::new();

pub fn initialise() {
    extern "C" fn shut_down() {
        let is_busy =
            |model: &crate::card::Model| model.card().is_ok_and(|x| x.streams.queued().count() > 0);
        if OWNER.get() == Some(&std::process::id()) && MODELS.iter().any(is_busy) {
            misuse("the process ends while commands are queued");
        }
    }
    OWNER.get_or_init(|| {
        // SAFETY: it is a static function.
        unsafe { libc::atexit(shut_down) };
        std::process::id()
    });
}

pub fn admit() -> Result<(), Failure> {
    if OWNER.get().is_some_and(|&owner| owner != std::process::id()) {
        misuse("a call from a forked child");
    }
    require(OWNER.get().is_some(), NOT_INITIALISED)
}
