//! The facts that a plan assumed.

use super::Polynomial;
use fusile_ir::graph::Symbols;
use std::ops::RangeInclusive;

/// A symbol that the planner made from others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Derived {
    /// The first over the second, rounded down.
    Quotient(Polynomial, Polynomial),
    /// A name for something that would be long to write out.
    Alias(Polynomial),
}

impl Derived {
    pub(super) fn evaluate(&self, symbols: &[i64]) -> i64 {
        match self {
            // Under a guard that is about to fail, the divisor may be anything.
            Derived::Quotient(a, b) => {
                a.evaluate(symbols).checked_div_euclid(b.evaluate(symbols)).unwrap_or(0)
            }
            Derived::Alias(polynomial) => polynomial.evaluate(symbols),
        }
    }
}

/// Everything that planning learnt about the symbols. Any values that pass would have led the
/// planner to the very same plan, so results never depend on which plans are cached.
#[derive(Clone, Debug)]
pub struct Guards {
    pub(super) derived: Vec<Derived>,
    pub(super) ranges: Vec<(Polynomial, RangeInclusive<i64>)>,
}

impl Guards {
    /// If the guards hold, the symbols that the plan's polynomials are over.
    pub fn check(&self, symbols: &Symbols) -> Option<Symbols> {
        let mut all = symbols.clone();
        for derived in &self.derived {
            all.0.push(derived.evaluate(&all.0));
        }
        let holds = |(fact, range): &(Polynomial, RangeInclusive<i64>)| {
            range.contains(&fact.evaluate(&all.0))
        };
        self.ranges.iter().all(holds).then_some(all)
    }
}
