//! Shares a pass's units of work among the CPU's threads.

mod pool;
mod shares;

use crate::Error;
use shares::Shares;
use std::num::NonZero;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Above any real machine, and low enough that starting them all is harmless.
const MOST_THREADS: usize = 1024;

/// Each thread should have this many instructions to run, or handing them over costs more than it saves.
const INSTRUCTIONS_A_THREAD: f64 = 30_000.0;

/// Tasks are at least this long, but otherwise several for each thread, so that a late one can be helped.
const INSTRUCTIONS_A_TASK: f64 = 20_000.0;
const TASKS_A_THREAD: f64 = 16.0;

/// 0 until it is first needed.
static THREADS: AtomicUsize = AtomicUsize::new(0);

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
/// `FUSILE_NUM_THREADS`, or else as many as the affinity mask and the CPU quota allow.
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
            _ => std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS),
        };
        // Losing the race means that someone has just set it.
        let _ = THREADS.compare_exchange(0, count, Relaxed, Relaxed);
    }
    Ok(THREADS.load(Relaxed))
}

/// How a pass is divided. Its results are the same however that is.
#[derive(Clone, Copy)]
pub struct Split {
    pub threads: usize,
    units: i64,
    units_a_task: i64,
}

impl Split {
    /// For `units` that take about `instructions` in all, and are best cut at multiples of `grain`.
    pub fn new(units: i64, grain: i64, instructions: f64, available: usize) -> Split {
        let threads = ((instructions / INSTRUCTIONS_A_THREAD) as usize).min(available);
        if threads < 2 {
            return Split { threads: 1, units, units_a_task: units };
        }
        let rounds =
            (instructions / INSTRUCTIONS_A_TASK / threads as f64).clamp(1.0, TASKS_A_THREAD);
        let units_a_task =
            (units as u64).div_ceil(threads as u64 * rounds as u64).next_multiple_of(grain as u64);
        let split = Split { threads, units, units_a_task: units_a_task as i64 };
        Split { threads: threads.min(split.tasks()), ..split }
    }

    /// For precompiled work: `units` that take about `cycles` and move `bytes`, all of them together.
    #[allow(dead_code)]
    pub fn of(units: usize, cycles: f64, bytes: f64) -> Result<Split, Error> {
        Ok(Split::new(units as i64, 1, cycles.max(bytes / 4.0), num_threads()?))
    }

    pub fn tasks(&self) -> usize {
        (self.units as u64).div_ceil(self.units_a_task as u64) as usize
    }

    /// Calls `task` with ranges that cover the units once. Calls that overlap in time get different
    /// numbers below `threads`.
    pub fn run(&self, task: impl Fn(usize, Range<i64>) + Sync) {
        if self.threads == 1 {
            return task(0, 0..self.units);
        }
        let shares = Shares::new(self.tasks(), self.threads);
        pool::broadcast(self.threads, &|thread| {
            for number in shares.claims(thread) {
                let start = number as i64 * self.units_a_task;
                task(thread, start..self.units.min(start + self.units_a_task));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_run_once_however_it_is_split() {
        for (units, grain, threads) in [(1, 1, 4), (1000, 1, 3), (100_001, 256, 7), (300, 256, 8)] {
            let runs: Vec<AtomicUsize> = (0..units).map(|_| AtomicUsize::new(0)).collect();
            let split = Split::new(units, grain, 1e9, threads);
            split.run(|thread, range| {
                assert!(thread < split.threads && range.start % grain == 0);
                range.for_each(|unit| _ = runs[unit as usize].fetch_add(1, Relaxed));
            });
            assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
        }
    }
}
