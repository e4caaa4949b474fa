//! What an operation costs, found by expanding it on a machine that only counts.

use super::{Element, Machine, expand};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{DType, Elementwise};
use std::cell::Cell;

/// Roughly how many vector instructions `op` takes on its usual path, for operands of `operand`.
/// A division or a square root counts as the several that could have run in its time.
pub fn cycles(op: Elementwise, operand: DType) -> u32 {
    let part = operand.real();
    let element =
        if operand.is_complex() { Element::Complex(part, part) } else { Element::Real(part) };
    let first = if op == Elementwise::Where { Element::Real(DType::Bool) } else { element };
    let counter = Counter::default();
    expand(&counter, op, &[first, element, element][..op.arity()]);
    counter.0.get()
}

const DIVISION: u32 = 8;
const SQUARE_ROOT: u32 = 12;
/// Testing whether any lane needs a patch, or another turn of a loop.
const BRANCH: u32 = 2;
/// How many turns a loop is taken to make.
const TURNS: u32 = 4;

#[derive(Default)]
struct Counter(Cell<u32>);

impl Counter {
    fn charge<T>(&self, cost: u32, result: T) -> T {
        self.0.set(self.0.get() + cost);
        result
    }
}

impl Machine for Counter {
    type Value = DType;

    fn dtype(&self, value: DType) -> DType {
        value
    }

    fn constant(&self, dtype: DType, _: u64) -> DType {
        dtype
    }

    fn unary(&self, op: Unary, a: DType) -> DType {
        self.charge(if op == Unary::Sqrt { SQUARE_ROOT } else { 1 }, a)
    }

    fn binary(&self, op: Binary, a: DType, _: DType) -> DType {
        self.charge(if matches!(op, Binary::Div | Binary::Rem) { DIVISION } else { 1 }, a)
    }

    fn compare(&self, _: Comparison, _: DType, _: DType) -> DType {
        self.charge(1, DType::Bool)
    }

    fn fma(&self, a: DType, _: DType, _: DType) -> DType {
        self.charge(1, a)
    }

    fn select(&self, _: DType, a: DType, _: DType) -> DType {
        self.charge(1, a)
    }

    fn convert(&self, to: DType, _: DType) -> DType {
        self.charge(1, to)
    }

    fn bitcast(&self, to: DType, _: DType) -> DType {
        to
    }

    fn lookup(&self, _: &'static [u64], _: DType) -> DType {
        self.charge(DIVISION, DType::UInt64)
    }

    fn patch<const A: usize, const N: usize>(
        &self,
        _: DType,
        usual: [DType; N],
        _: &'static str,
        _: [DType; A],
        _: fn(&Self, [DType; A]) -> [DType; N],
    ) -> [DType; N] {
        self.charge(BRANCH, usual)
    }

    fn repeat<const N: usize>(
        &self,
        state: [DType; N],
        condition: impl Fn([DType; N]) -> DType,
        step: impl Fn([DType; N]) -> [DType; N],
    ) -> [DType; N] {
        for _ in 0..TURNS {
            condition(step(state));
        }
        self.charge(TURNS * (BRANCH + N as u32), state)
    }

    fn converts_float16(&self) -> bool {
        true
    }
}
