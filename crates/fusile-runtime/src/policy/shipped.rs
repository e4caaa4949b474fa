//! The policies that come with Fusile.

use super::machine::TASK_NS;
use super::{Choice, Machine, Policy, Work};
use std::f64::consts::LN_2;

/// Minimises the time that the cost model predicts.
#[derive(Clone, Copy, Debug, Default)]
pub struct DefaultPolicy;

/// Sharing must save more than this many times what it costs, since it also occupies other cores.
const LEAST_GAIN: f64 = 1.25;

/// More workers than seem to saturate memory are used, since too few cost more than too many.
const SPARE_WORKERS: f64 = 1.5;

/// Trip counts that depend on data are taken to be this uneven.
const UNKNOWN_SKEW: f64 = 4.0;

/// A task costs more than its claim when it is taken from another worker, whose cache has its data.
const TASK_BURDEN: f64 = 4.0;

impl Policy for DefaultPolicy {
    #[inline]
    fn choose(&self, work: &Work, machine: &Machine) -> Choice {
        let memory_time = |workers| work.bytes() / machine.bandwidth(work.working_set(), workers);
        let alone = (work.cycles() * machine.cycle_time()).max(memory_time(1));
        let wake = LEAST_GAIN * machine.wake_time();
        if alone / 2.0 <= wake || machine.workers() == 1 {
            return Choice::SERIAL;
        }

        // The time `alone / w + wake * log2(w)` is least at this many workers.
        let repaid = (alone * LN_2 / wake).max(2.0);
        let saturating = (SPARE_WORKERS * alone / memory_time(machine.workers())).ceil();
        let most_tasks = work.iterations().div_ceil(work.grain());
        let workers = (repaid.min(saturating) as u64).min(machine.workers() as u64).min(most_tasks);
        // What uneven iterations lose at the end grows with the square root of their skew.
        let known_skew = work.skew();
        if workers < 2 || alone / 2.0 <= wake * known_skew.sqrt() {
            return Choice::SERIAL;
        }

        // With `r` tasks each, a worker spends `r * cost` on them, and waits for half a task at the end.
        let skew = if work.is_data_dependent() { UNKNOWN_SKEW } else { known_skew };
        let share = alone / workers as f64;
        let rounds = (skew * share / (2.0 * TASK_BURDEN * TASK_NS)).sqrt().max(1.0) as u64;
        let task_size = work.iterations().div_ceil(workers.saturating_mul(rounds));
        Choice::new(workers as usize, task_size.next_multiple_of(work.grain()))
    }
}

/// Makes tasks of this many iterations whatever they cost, and offers them to every worker.
#[derive(Clone, Copy, Debug)]
pub struct FixedTaskSize(pub u64);

impl Policy for FixedTaskSize {
    fn choose(&self, _: &Work, machine: &Machine) -> Choice {
        Choice::new(machine.workers(), self.0)
    }
}

/// The cost model that was published for MLIR's `async-parallel-for`, to compare against.
///
/// An iteration takes `max(bytes / 16, cycles / 3, 1)` nanoseconds, with 1 cycle for arithmetic, 3
/// for integer division and 100 for a transcendental function or a square root. Tasks last at least
/// 524,288 nanoseconds, and each worker has a few.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReferencePolicy;

impl Policy for ReferencePolicy {
    fn choose(&self, work: &Work, machine: &Machine) -> Choice {
        let (n, counts) = (work.iterations() as f64, work.operations());
        let cycles =
            counts.arithmetic + 3.0 * counts.integer_divisions + 100.0 * counts.transcendentals;
        let body_time = (counts.bytes / n / 16.0).max(cycles / n / 3.0).max(1.0);
        let tasks_a_worker = match machine.workers() {
            ..=4 => 8.0,
            5..=8 => 4.0,
            9..=16 => 2.0,
            17..=32 => 1.0,
            33..=64 => 0.8,
            _ => 0.6,
        };
        let most_tasks = (machine.workers() as f64 * tasks_a_worker).floor();
        let task_size = n.min((n / most_tasks).ceil().max((524_288.0 / body_time).ceil()));
        Choice::new(machine.workers(), task_size as u64)
    }
}
