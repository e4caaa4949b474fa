//! A kernel's cost, as the runtime asks for it.

use super::formula::Formula;

use std::ops::Range;

/// What some work takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The cycles that it would take if memory were no obstacle.
    pub cycles: f64,
    /// The bytes that it moves. Reading something again is free.
    pub bytes: f64,
    /// How many different bytes it touches.
    pub working_set: f64,
    /// Whether a trip count depends on data, so that the cycles may be far off.
    pub is_guess: bool,
}

/// The user's own operations in some work, one element at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct OperationCounts {
    /// Additions, comparisons, casts and the like.
    pub arithmetic: f64,
    /// Quotients and remainders of integers.
    pub integer_divisions: f64,
    /// Transcendental functions and square roots.
    pub transcendentals: f64,
    /// The bytes of all loads and stores, repeated ones too.
    pub bytes: f64,
}

/// A kernel's cost. To evaluate it, give each slot's number: a scalar's value, or a buffer's bytes.
#[derive(Debug)]
pub struct KernelCost {
    pub(super) estimate: Formula<4>,
    pub(super) operations: Formula<4>,
}

impl KernelCost {
    /// What `units` take.
    #[inline]
    pub fn estimate(&self, slots: &[f64], units: Range<i64>) -> Estimate {
        let [cycles, bytes, working_set, guesses] = self.estimate.evaluate(inputs(slots, units));
        Estimate { cycles, bytes, working_set, is_guess: guesses > 0.0 }
    }

    /// The operations in `units`.
    pub fn operations(&self, slots: &[f64], units: Range<i64>) -> OperationCounts {
        let [arithmetic, integer_divisions, transcendentals, bytes] =
            self.operations.evaluate(inputs(slots, units));
        OperationCounts { arithmetic, integer_divisions, transcendentals, bytes }
    }
}

/// A formula's inputs are the two ends of the units, and then the slots.
pub(super) const FIRST_SLOT: usize = 2;

fn inputs(slots: &[f64], units: Range<i64>) -> impl Fn(usize) -> f64 {
    move |number| match number {
        0 => units.start as f64,
        1 => units.end as f64,
        _ => slots[number - FIRST_SLOT],
    }
}
