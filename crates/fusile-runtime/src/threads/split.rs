//! One loop, divided as the policy chooses.

use super::pool;
use super::shares::Shares;
use crate::embedding::Watch;
use crate::policy::{self, Choice, Machine, Prediction, Work};
use crate::profile::Recording;
use crate::{Error, background, lock};
use std::cell::Cell;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

/// A loop shorter than the system's time slice leaves the background thread a core. A worker that shared one
/// with it could be put aside in the middle of a task, and the loop would wait for that.
const TIME_SLICE_NS: f64 = 4e6;

thread_local! {
    /// When a loop last ran alone that awake workers would have shared.
    static LAST_MISSED: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// How a loop is divided. Its results are the same however that is.
#[derive(Clone, Copy)]
pub struct Split {
    pub threads: usize,
    /// The threads that could have been used.
    available: usize,
    units: [i64; 2],
    task_size: u64,
    recording: Option<Recording>,
}

impl Split {
    /// For precompiled work: `units` that take about `cycles` and move `bytes`, all of them together.
    pub fn of(units: usize, cycles: f64, bytes: f64) -> Result<Split, Error> {
        Ok(Split::new(&Work::new(units as u64, cycles, bytes), &Machine::host()?))
    }

    /// For `work`, which is about to be run on `host`.
    #[inline]
    pub fn new(work: &Work, host: &Machine) -> Split {
        let mut machine = *host;
        if background::is_working()
            && host.predict(work, Choice::SERIAL).nanoseconds < TIME_SLICE_NS
        {
            machine.workers = host.workers.max(2) - 1;
        }
        let mut choice = policy::choose(work, &machine);
        if choice.workers > 1 && !pool::is_awake() {
            // Waking the workers may not repay one short loop, but it does repay a run of them.
            let now = Instant::now();
            if LAST_MISSED.replace(Some(now)).is_none_or(|last| now - last > pool::SPIN) {
                machine = machine.parked();
                choice = policy::choose(work, &machine);
            }
        }
        Split {
            threads: choice.workers,
            available: host.workers(),
            units: [0, work.iterations() as i64],
            task_size: choice.task_size,
            recording: Recording::of(work, choice, &machine),
        }
    }

    /// The same split, of units that begin at `start` and not at 0.
    pub fn starting_at(self, start: i64) -> Split {
        Split { units: self.units.map(|end| end + start), ..self }
    }

    /// Calls `task` with ranges that cover the units once. Calls that overlap in time get different
    /// numbers below `threads`.
    #[inline]
    pub fn run(&self, task: impl Fn(usize, Range<i64>) + Sync) {
        match self.recording {
            None => self.share(&task, |_, work| work()),
            Some(recording) => recording.time(|span| self.share(&task, span)),
        }
    }

    /// [`run`](Self::run), with the caller looking at `watch` after every `slice` units.
    pub fn run_watched(
        &self,
        slice: i64,
        watch: &mut Watch,
        task: impl Fn(usize, Range<i64>) + Sync,
    ) -> Result<(), Error> {
        let (watch, failure) = (Mutex::new(watch), OnceLock::new());
        let task_size = self.task_size.min(slice as u64);
        Split { task_size, ..*self }.run(|thread, units| {
            for start in
                units.clone().step_by(slice as usize).take_while(|_| failure.get().is_none())
            {
                task(thread, start..units.end.min(start + slice));
                if thread == 0
                    && let Err(error) = lock(&watch).check()
                {
                    failure.get_or_init(|| error);
                }
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Calls `all`, which does the units on this thread in whatever steps it likes.
    pub fn run_alone(&self, all: impl FnOnce()) {
        match self.recording {
            None => all(),
            Some(recording) => recording.time(|_| all()),
        }
    }

    /// Each thread's part is run through `span`.
    fn share(
        &self,
        task: &(impl Fn(usize, Range<i64>) + Sync),
        span: impl Fn(usize, &dyn Fn()) + Sync,
    ) {
        let [first, end] = self.units;
        if self.threads == 1 {
            return task(0, first..end);
        }
        let size = self.task_size as i64;
        let shares = Shares::new(((end - first) as u64).div_ceil(self.task_size), self.threads);
        pool::broadcast(self.threads, self.available, &move |thread| {
            span(thread, &|| {
                for start in shares.claims(thread).map(|number| first + number as i64 * size) {
                    task(thread, start..end.min(start + size));
                }
            })
        });
    }
}

/// What the model says of `work`, and how it would be split, in words.
pub fn describe(work: &Work, machine: &Machine) -> String {
    use crate::profile::{Bytes, Nanoseconds};
    use fusile_compiler::counted;
    let choice = policy::choose(work, machine);
    let Prediction { nanoseconds, bound } = machine.predict(work, choice);
    let guess =
        if work.is_data_dependent() { " (a guess: trip counts depend on data)" } else { "" };
    let split = match choice {
        Choice { workers: 1, .. } => "1 task on 1 thread".into(),
        Choice { workers, task_size } => {
            format!(
                "{} of {task_size} on {workers} threads",
                counted(choice.tasks(work) as usize, "task")
            )
        }
    };
    format!(
        "  cost      {} and {:.2e} cycles{guess}; predicted {}, bound by {bound}\n  split     {} as {split}\n",
        Bytes(work.bytes()),
        work.cycles(),
        Nanoseconds(nanoseconds),
        counted(work.iterations() as usize, "iteration"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    #[test]
    fn every_unit_is_run_once_however_it_is_split() {
        for (units, task_size, threads) in
            [(1, 1, 1), (1000, 1, 3), (100_001, 256, 7), (300, 256, 2)]
        {
            let runs: Vec<AtomicUsize> = (0..units + 5).map(|_| AtomicUsize::new(0)).collect();
            let split =
                Split { threads, available: 8, units: [0, units], task_size, recording: None };
            split.starting_at(5).run(|thread, range| {
                assert!(thread < threads);
                range.for_each(|unit| _ = runs[unit as usize].fetch_add(1, Relaxed));
            });
            let counts: Vec<usize> = runs.iter().map(|count| count.load(Relaxed)).collect();
            assert!(counts[..5] == [0; 5] && counts[5..].iter().all(|&count| count == 1));
        }
    }

    #[test]
    fn a_stalled_thread_has_its_tasks_taken_by_the_others() {
        let (done, split) = (
            AtomicUsize::new(0),
            Split { threads: 2, available: 2, units: [0, 64], task_size: 1, recording: None },
        );
        split.run(|_, range| {
            while range.start == 0 && done.load(Relaxed) < 63 {
                std::thread::yield_now();
            }
            done.fetch_add(1, Relaxed);
        });
        assert_eq!(done.into_inner(), 64);
    }
}
