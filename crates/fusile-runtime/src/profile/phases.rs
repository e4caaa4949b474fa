//! Where the time goes. Each moment of a thread's is charged to the innermost phase that it is in.

use super::is_on;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A kind of work that a profile times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Computing small work at the call.
    SmallSteps,
    /// Making nodes.
    Recording,
    /// Walking them, and finding or making their plan.
    Planning,
    /// Waiting for machine code.
    Compiling,
    /// Computing recorded work with no kernel.
    Interpreting,
    /// Running kernels and routines, or handing them to a GPU.
    Running,
    /// Running in NumPy.
    Fallbacks,
    /// Planning and compiling on the background thread, which the program does not wait for.
    Background,
}

static NANOSECONDS: [AtomicU64; Phase::NAMES.len()] = [const { AtomicU64::new(0) }; _];

thread_local! {
    /// This thread's phase, and since when it has not been charged.
    static CURRENT: Cell<Option<(Phase, Instant)>> = const { Cell::new(None) };
}

/// Returns its thread to the phase that it was in, unless no profile was on.
pub struct Within(Option<Option<Phase>>);

impl Phase {
    pub(super) const NAMES: [&str; 8] = [
        "small steps",
        "recording",
        "planning",
        "compiling",
        "interpreting",
        "running",
        "fallbacks",
        "compiling in the background",
    ];

    /// Has this thread's time count for it, until the result is dropped.
    #[inline]
    pub fn enter(self) -> Within {
        Within(is_on().then(|| {
            switch(|outer| outer.filter(|&outer| outer == Phase::Background).or(Some(self)))
        }))
    }
}

impl Drop for Within {
    #[inline]
    fn drop(&mut self) {
        if let Some(outer) = self.0 {
            switch(|_| outer);
        }
    }
}

/// Charges the present phase, which it returns, and starts the `next`.
#[cold]
fn switch(next: impl FnOnce(Option<Phase>) -> Option<Phase>) -> Option<Phase> {
    let now = Instant::now();
    let left = CURRENT.get().map(|(phase, since)| {
        NANOSECONDS[phase as usize].fetch_add((now - since).as_nanos() as u64, Relaxed);
        phase
    });
    CURRENT.set(next(left).map(|phase| (phase, now)));
    left
}

/// The time in each phase, over all threads and all profiles so far.
pub fn totals() -> [Duration; Phase::NAMES.len()] {
    NANOSECONDS.each_ref().map(|total| Duration::from_nanos(total.load(Relaxed)))
}
