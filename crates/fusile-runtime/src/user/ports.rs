//! The operands and results of a launch's call, as they are collected.

use crate::node::Home;
use crate::record::{Input, Lazy};
use fusile_ir::launch::{Launch, Lowered, Source};
use fusile_ir::{DType, Routine, Scalar, Shape};
use smallvec::SmallVec;
use std::sync::Arc;

#[derive(Default)]
pub struct Ports {
    operands: Vec<Result<Lazy, Scalar>>,
    results: Vec<(DType, Shape)>,
    donors: SmallVec<[Option<u16>; 4]>,
    slots: SmallVec<[Source; 16]>,
    sizes: Vec<i64>,
}

impl Ports {
    /// The number of the operand that is `vector`, which the kernel only reads.
    pub fn read(&mut self, vector: &Lazy) -> u16 {
        let is_same = |(at, x): &(usize, &Result<Lazy, Scalar>)| {
            x.as_ref().is_ok_and(|x| x.version() == vector.version())
                && !self.donors.contains(&Some(*at as u16))
        };
        let known = self.operands.iter().enumerate().find(is_same).map(|known| known.0 as u16);
        known.unwrap_or_else(|| self.add(Ok(vector.clone())))
    }

    pub fn scalar(&mut self, value: Scalar) -> u16 {
        self.add(Err(value))
    }

    fn add(&mut self, operand: Result<Lazy, Scalar>) -> u16 {
        self.operands.push(operand);
        self.operands.len() as u16 - 1
    }

    /// Adds a result of `len` elements, and returns its number. It starts out as `donor`, if there is one.
    pub fn result(&mut self, dtype: DType, len: usize, donor: Option<Lazy>) -> u16 {
        // No node of a graph is empty.
        self.shaped_result(dtype, &[len.max(1)], donor)
    }

    /// The same, for a result of this `shape`.
    pub fn shaped_result(&mut self, dtype: DType, shape: &[usize], donor: Option<Lazy>) -> u16 {
        let donor = donor.map(|vector| self.add(Ok(vector)));
        self.donors.push(donor);
        self.results.push((dtype, shape.into()));
        self.results.len() as u16 - 1
    }

    /// The operand that `result` starts out as.
    pub fn donor(&self, result: u16) -> Option<u16> {
        self.donors[usize::from(result)]
    }

    /// Fills the next slot.
    pub fn slot(&mut self, source: Source, size: i64) {
        self.slots.push(source);
        self.sizes.push(size);
    }

    /// Records the call of `code` for so many `units` of work, and returns its results.
    pub fn call(self, code: &Arc<Lowered>, units: i64, home: Home) -> Vec<Lazy> {
        let Ports { operands, results, donors, slots, mut sizes } = self;
        if results.is_empty() {
            return Vec::new();
        }
        sizes.push(units);
        let routine = Routine::User(Arc::new(Launch { code: code.clone(), slots, donors }));
        let inputs =
            operands.iter().map(|x| x.as_ref().map_or_else(|&x| Input::Scalar(x), Input::Whole));
        Lazy::call_on(home, (routine, sizes), &results, &inputs.collect::<SmallVec<[Input; 8]>>())
    }
}
