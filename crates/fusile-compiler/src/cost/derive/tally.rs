//! Adds up what a block costs.

use crate::cost::formula::{Operator::*, Term, Terms};
use crate::cost::kernel::{FIRST_SLOT, KernelCost};
use fusile_ir::kernel::Operation;
use std::collections::BTreeMap;

/// This much of a buffer that is read at random stays in a core's own caches.
const NEAR_BYTES: f64 = (1 << 20) as f64;

/// Something that is counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meter {
    Cycles,
    /// Bytes of the buffer in a slot, in whole cache lines where accesses are far apart.
    Read(usize),
    Written(usize),
    /// The same, at addresses that depend on data.
    Random(usize),
    Accessed,
    Operations(Operation),
    /// Runs of loops whose trips were guessed.
    Guesses,
}

/// Each meter's reading, as a sum of multiples of terms.
#[derive(Default)]
pub struct Tally(BTreeMap<(Meter, Term), f64>);

impl Tally {
    /// How many times `term` is in the reading of `meter`.
    pub fn multiple(&self, meter: Meter, term: Term) -> f64 {
        self.0.get(&(meter, term)).copied().unwrap_or(0.0)
    }

    pub fn add(&mut self, meter: Meter, term: Term, times: f64) {
        *self.0.entry((meter, term)).or_default() += times;
    }

    pub fn include(&mut self, other: Tally, times: Term, terms: &mut Terms) {
        for ((meter, term), count) in other.0 {
            self.add(meter, terms.apply(Mul, term, times), count);
        }
    }

    fn reading(&self, meter: Meter, terms: &mut Terms) -> Term {
        let zero = terms.number(0.0);
        self.0.iter().filter(|entry| entry.0.0 == meter).fold(zero, |sum, (&(_, term), &times)| {
            let part = terms.with(Mul, term, times);
            terms.apply(Add, sum, part)
        })
    }

    pub fn finish(self, mut terms: Terms, slots: usize) -> KernelCost {
        let terms = &mut terms;
        let [mut bytes, mut working_set] = [terms.number(0.0); 2];
        for slot in 0..slots {
            let meters = [Meter::Read(slot), Meter::Written(slot), Meter::Random(slot)];
            let readings = meters.map(|meter| self.reading(meter, terms));
            let size = terms.input(FIRST_SLOT + slot);
            let [read, written, random] = readings.map(|reading| match terms.known(reading) {
                Some(0.0) => reading,
                _ => terms.apply(Min, reading, size),
            });
            let near = terms.with(Min, size, NEAR_BYTES);
            let far = terms.apply(Sub, size, near);
            let miss_rate = terms.apply(Div, far, size);
            let missed = terms.apply(Mul, readings[2], miss_rate);
            let random_traffic = terms.apply(Max, random, missed);
            bytes = [read, written, random_traffic]
                .into_iter()
                .fold(bytes, |a, b| terms.apply(Add, a, b));
            let touched =
                [read, written, random].map(|x| (terms.known(x) != Some(0.0)).then_some(x));
            if let Some(most) = touched.into_iter().flatten().reduce(|a, b| terms.apply(Max, a, b))
            {
                working_set = terms.apply(Add, working_set, most);
            }
        }
        let [cycles, guesses, accessed] = [Meter::Cycles, Meter::Guesses, Meter::Accessed]
            .map(|meter| self.reading(meter, terms));
        let [arithmetic, divisions, transcendentals] =
            [Operation::Arithmetic, Operation::IntegerDivision, Operation::Transcendental]
                .map(|kind| self.reading(Meter::Operations(kind), terms));
        KernelCost {
            estimate: terms.formula([cycles, bytes, working_set, guesses]),
            operations: terms.formula([arithmetic, divisions, transcendentals, accessed]),
        }
    }
}
