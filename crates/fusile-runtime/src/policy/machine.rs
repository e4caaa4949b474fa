//! A machine's rates, and the time that work takes at them.

use super::rates::{Rates, WORKING_SETS};
use super::{Choice, Work, store};
use crate::{Error, num_threads};
use std::fmt;

/// Calling a kernel, whose code and arguments have seldom stayed in the nearest cache.
const CALL_NS: f64 = 40.0;

/// Claiming a task, and setting up the kernel's loops for it.
pub const TASK_NS: f64 = 40.0;

/// What a [`Policy`](super::Policy) knows of the processor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Machine {
    pub(crate) workers: usize,
    pub(crate) is_awake: bool,
    pub(crate) rates: Rates,
}

/// Which of the two limits the speed of some work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// Moving its bytes takes longer.
    Memory,
    /// Its cycles take longer.
    Compute,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Bound::Memory { "memory" } else { "compute" })
    }
}

/// How long some work should take.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// From the launch until the last task ends.
    pub nanoseconds: f64,
    /// What limits it.
    pub bound: Bound,
}

impl Machine {
    /// This machine, with as many workers as Fusile may use, all awake. Until it has been
    /// calibrated, its rates are ordinary ones.
    pub(crate) fn host() -> Result<Machine, Error> {
        let workers = num_threads()?;
        Ok(Machine { workers, is_awake: true, rates: store::rates() })
    }

    /// An ordinary machine with this many workers, all awake, to try a policy on.
    pub fn simulated(workers: usize) -> Machine {
        Machine { workers: workers.max(1), is_awake: true, rates: Rates::usual(workers) }
    }

    /// The same machine, after its workers have been idle for long enough to park.
    pub fn parked(self) -> Machine {
        Machine { is_awake: false, ..self }
    }

    /// How many threads can take part, the caller's included.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// The nanoseconds in a cycle.
    pub fn cycle_time(&self) -> f64 {
        self.rates.cycle
    }

    /// The nanoseconds that each doubling of the workers adds to a loop, as they are now.
    pub fn wake_time(&self) -> f64 {
        // Those who are awake work while the others wake, so only half of the wait is lost.
        self.rates.spinning_wake + if self.is_awake { 0.0 } else { self.rates.parked_wake / 2.0 }
    }

    /// The bytes that `workers` move in a nanosecond, when they touch `working_set` between them.
    pub fn bandwidth(&self, working_set: f64, workers: usize) -> f64 {
        let (rates, workers) = (&self.rates, workers.max(1) as f64);
        // The nearer caches are each core's own, and the last one is shared.
        let (own, whole) = (working_set / workers, rates.of_one(working_set));
        if workers == 1.0 {
            return whole;
        }
        let each = if own < WORKING_SETS[2] as f64 { rates.of_one(own) } else { whole };
        // The less a thread gains from the caches, the more the threads compete for memory.
        let [cached, uncached] = [2, 5].map(|level| 1.0 / rates.bandwidth[level]);
        let missed = ((1.0 / each - cached) / (uncached - cached)).clamp(0.0, 1.0);
        let missed = if uncached > cached { missed } else { 1.0 };
        (workers * each).min(rates.memory_bandwidth.max(whole) / missed)
    }

    /// How long `work` takes when it is split as `choice` says.
    pub fn predict(&self, work: &Work, choice: Choice) -> Prediction {
        let tasks = choice.tasks(work).max(1) as f64;
        let workers = (choice.workers.clamp(1, self.workers) as f64).min(tasks);
        let rounds = (tasks / workers).ceil();
        let compute = work.cycles() * self.rates.cycle * rounds / tasks;
        let memory = work.bytes() / self.bandwidth(work.working_set(), workers as usize);
        let sharing =
            if workers > 1.0 { self.wake_time() * workers.log2() + rounds * TASK_NS } else { 0.0 };
        let bound = if memory > compute { Bound::Memory } else { Bound::Compute };
        // The caller does not wait for a worker that comes too late to help.
        let busy = memory.max(compute);
        Prediction {
            nanoseconds: CALL_NS + (busy + sharing).min(busy * workers + self.rates.spinning_wake),
            bound,
        }
    }
}
