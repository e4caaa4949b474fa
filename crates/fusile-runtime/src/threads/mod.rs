//! Shares loops among the CPU's threads.

mod pool;
mod shares;
mod split;

pub(crate) use split::{Split, describe};

use crate::host::num_threads;

/// Calls `work` here, and meanwhile on up to `count - 1` other threads. So one call must be able to
/// do everything.
pub(crate) fn side_by_side(count: usize, work: &(dyn Fn() + Sync)) {
    match count {
        0 | 1 => work(),
        _ => pool::broadcast(count, num_threads().unwrap_or(1).max(count), &|_| work()),
    }
}
