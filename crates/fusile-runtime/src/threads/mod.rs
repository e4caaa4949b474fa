//! Shares loops among the CPU's threads.

mod pool;
mod shares;
mod split;

pub(crate) use shares::MOST_TASKS;
pub(crate) use split::{Split, describe};

use crate::Error;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Above any real machine, and low enough that starting them all is harmless.
const MOST_THREADS: usize = 1024;

/// 0 until it is first needed.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Calls `work` here, and meanwhile on up to `count - 1` other threads. So one call must be able to
/// do everything.
pub(crate) fn side_by_side(count: usize, work: &(dyn Fn() + Sync)) {
    match count {
        0 | 1 => work(),
        _ => pool::broadcast(count, THREADS.load(Relaxed).max(count), &|_| work()),
    }
}

/// Sets how many threads run a kernel, the caller's included.
pub fn set_num_threads(count: usize) -> Result<(), Error> {
    if !(1..=MOST_THREADS).contains(&count) {
        return Err(Error::Setting(format!(
            "the number of threads must be from 1 to {MOST_THREADS}, not {count}"
        )));
    }
    THREADS.store(count, Relaxed);
    Ok(())
}

/// How many threads run a kernel, the caller's included. Unless it has been set, that is
/// `FUSILE_NUM_THREADS`, or else as many as the affinity mask, the CPU quota and `OMP_NUM_THREADS`
/// allow.
pub fn num_threads() -> Result<usize, Error> {
    if THREADS.load(Relaxed) == 0 {
        let count = match std::env::var("FUSILE_NUM_THREADS") {
            Ok(text) if !text.is_empty() => text
                .trim()
                .parse()
                .ok()
                .filter(|n| (1..=MOST_THREADS).contains(n))
                .ok_or_else(|| {
                    Error::Setting(format!(
                        "FUSILE_NUM_THREADS must be a number from 1 to {MOST_THREADS}, not '{text}'"
                    ))
                })?,
            _ => available_threads().min(openmp_limit().unwrap_or(MOST_THREADS)),
        };
        // Losing the race means that someone has just set it.
        let _ = THREADS.compare_exchange(0, count, Relaxed, Relaxed);
    }
    Ok(THREADS.load(Relaxed))
}

/// Dask, joblib and the like give each of their processes its share of the cores this way. The
/// variable is not Fusile's, so a value that makes no sense is ignored.
fn openmp_limit() -> Option<usize> {
    let levels = std::env::var("OMP_NUM_THREADS").ok()?;
    levels.split(',').next()?.trim().parse().ok().map(NonZero::get)
}

/// How many threads the affinity mask and the CPU quota let run at once.
pub(crate) fn available_threads() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS)
}
