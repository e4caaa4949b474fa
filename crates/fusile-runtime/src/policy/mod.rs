//! Who decides how a parallel loop is split, and what they have to go on.

mod calibrate;
mod machine;
mod rates;
mod shipped;
mod store;

pub use calibrate::calibrate;
pub(crate) use calibrate::{calibrate_unless, is_calibration_due};
pub use fusile_compiler::OperationCounts;
pub use machine::{Bound, Machine, Prediction};
pub use shipped::{DefaultPolicy, FixedTaskSize, ReferencePolicy};

use crate::lock;
use fusile_compiler::{Estimate, KernelCost};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Decides how each parallel loop is shared among threads. No choice can change a result.
pub trait Policy: Send + Sync {
    /// How to run `work` on `machine`. This is asked at every launch, and must not use arrays.
    fn choose(&self, work: &Work, machine: &Machine) -> Choice;
}

/// How to run one loop. Numbers that the loop or the machine cannot meet are brought within range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice {
    /// How many threads take part, the caller's included.
    pub workers: usize,
    /// How many iterations a thread takes on at a time.
    pub task_size: u64,
}

impl Choice {
    /// All of it as one task, on the caller's thread.
    pub const SERIAL: Choice = Choice { workers: 1, task_size: u64::MAX };

    /// Tasks of `task_size` iterations, shared among `workers`.
    pub fn new(workers: usize, task_size: u64) -> Choice {
        Choice { workers, task_size }
    }

    /// How many tasks it makes of `work`.
    pub fn tasks(&self, work: &Work) -> u64 {
        work.iterations.div_ceil(self.task_size.max(1))
    }
}

/// A loop whose iterations are independent, and what it costs.
///
/// An iteration is an element, a row, a tile or a block of a reduction, whichever the kernel's
/// outermost loops count.
#[derive(Clone, Copy, Debug)]
pub struct Work<'a> {
    pub(crate) iterations: u64,
    pub(crate) grain: u64,
    pub(crate) estimate: Estimate,
    /// The kernel's cost, and the numbers in its slots.
    pub(crate) formula: Option<(&'a KernelCost, &'a [f64])>,
}

impl Work<'_> {
    /// Alike `iterations` that together take `cycles`, and move `bytes` that are all different.
    pub fn new(iterations: u64, cycles: f64, bytes: f64) -> Work<'static> {
        let estimate = Estimate { cycles, bytes, working_set: bytes, is_guess: false };
        Work { iterations, grain: 1, estimate, formula: None }
    }

    /// How many iterations there are.
    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// A task whose size is a multiple of this has only whole vectors and cache lines.
    pub fn grain(&self) -> u64 {
        self.grain
    }

    /// The cycles that all the iterations would take if memory were no obstacle.
    pub fn cycles(&self) -> f64 {
        self.estimate.cycles
    }

    /// The bytes that all the iterations move. Reading something again is not counted.
    pub fn bytes(&self) -> f64 {
        self.estimate.bytes
    }

    /// How many different bytes they touch, which tells what cache they are in.
    pub fn working_set(&self) -> f64 {
        self.estimate.working_set
    }

    /// Whether some trip count depends on data. The cycles then follow the kernel's last launch.
    pub fn is_data_dependent(&self) -> bool {
        self.estimate.is_guess
    }

    /// How many times costlier than the average the iterations at the worse end are: 1 for most
    /// loops, and nearly 2 for a triangular one.
    pub fn skew(&self) -> f64 {
        let Some((cost, slots)) = self.formula else { return 1.0 };
        let (all, part) = (self.iterations as i64, (self.iterations / 8).max(self.grain) as i64);
        let pace = |start, len: i64| cost.estimate(slots, start..start + len).cycles / len as f64;
        if part >= all {
            1.0
        } else {
            (pace(0, part).max(pace(all - part, part)) / pace(0, all)).max(1.0)
        }
    }

    /// The operations of all the iterations, as the user wrote them.
    pub fn operations(&self) -> OperationCounts {
        let Some((cost, slots)) = self.formula else {
            let mut counts = OperationCounts::default();
            (counts.arithmetic, counts.bytes) = (self.cycles(), self.bytes());
            return counts;
        };
        cost.operations(slots, 0..self.iterations as i64)
    }
}

/// The most tasks in one loop. Two counts of them share a word, with room for each thread's last,
/// fruitless claim.
const MOST_TASKS: u64 = 1 << 31;

static POLICY: Mutex<Option<Arc<dyn Policy>>> = Mutex::new(None);

/// Spares the usual launch the lock.
static IS_REPLACED: AtomicBool = AtomicBool::new(false);

/// Has `policy` split every loop from now on, in the whole process.
pub fn set_policy(policy: impl Policy + 'static) {
    let is_default = (&policy as &dyn std::any::Any).is::<DefaultPolicy>();
    let _replaced = lock(&POLICY).replace(Arc::new(policy));
    IS_REPLACED.store(!is_default, Relaxed);
}

/// What the policy in force chooses, within what `work` and `machine` allow.
#[inline]
pub(crate) fn choose(work: &Work, machine: &Machine) -> Choice {
    let replacement = IS_REPLACED.load(Relaxed).then(|| lock(&POLICY).clone()).flatten();
    let Choice { workers, task_size } = match replacement {
        Some(policy) => policy.choose(work, machine),
        None => DefaultPolicy.choose(work, machine),
    };
    if workers < 2 || task_size >= work.iterations {
        return Choice::SERIAL;
    }
    let task_size = task_size.max(work.iterations.div_ceil(MOST_TASKS));
    let tasks = work.iterations.div_ceil(task_size);
    Choice { workers: workers.min(machine.workers).min(tasks as usize), task_size }
}
