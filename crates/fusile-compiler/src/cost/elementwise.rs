//! What an operation costs, found by expanding it on a machine that only counts.

use super::price::{self, Price};
use crate::Cpu;
use fusile_ir::kernel::Type;
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{DType, Elementwise};
use fusile_maths::{Element, Machine, expand};
use std::cell::Cell;

/// The cycles that `op` takes on its usual path, for one register of each operand.
pub fn cycles(op: Elementwise, operand: DType) -> f64 {
    let part = operand.real();
    let element =
        if operand.is_complex() { Element::Complex(part, part) } else { Element::Real(part) };
    let first = if op == Elementwise::Where { Element::Real(DType::Bool) } else { element };
    let counter = Counter::default();
    expand(&counter, op, &[first, element, element][..op.arity()]);
    counter.0.get()
}

/// It has every instruction, and holds a [`vector`] of any dtype in one register.
const CPU: &Cpu = &Cpu::X86_64_V4;

/// Testing whether any lane needs a patch, or another turn of a loop.
const TEST: f64 = price::SIMPLE + price::BRANCH;

/// How many turns a loop is taken to make.
const TURNS: usize = 4;

fn vector(dtype: DType) -> Type {
    Type { dtype, lanes: 4 }
}

#[derive(Default)]
struct Counter(Cell<f64>);

impl Counter {
    fn spend<T>(&self, cycles: f64, result: T) -> T {
        self.0.set(self.0.get() + cycles);
        result
    }

    fn charge(&self, price: Price, result: DType) -> DType {
        self.spend(price.cycles, result)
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
        self.charge(price::unary(op, vector(a), CPU), a)
    }

    fn binary(&self, op: Binary, a: DType, _: DType) -> DType {
        self.charge(price::binary(op, vector(a), CPU), a)
    }

    fn compare(&self, _: Comparison, a: DType, _: DType) -> DType {
        self.charge(price::simple(vector(a), CPU), DType::Bool)
    }

    fn fma(&self, a: DType, _: DType, _: DType) -> DType {
        self.charge(price::simple(vector(a), CPU), a)
    }

    fn select(&self, _: DType, a: DType, _: DType) -> DType {
        self.charge(price::simple(vector(a), CPU), a)
    }

    fn convert(&self, to: DType, a: DType) -> DType {
        self.charge(price::convert(vector(a), to, CPU), to)
    }

    fn bitcast(&self, to: DType, _: DType) -> DType {
        to
    }

    fn lookup(&self, _: &'static [u64], _: DType) -> DType {
        self.charge(price::gather(vector(DType::UInt64)), DType::UInt64)
    }

    fn patch<const A: usize, const N: usize>(
        &self,
        _: DType,
        usual: [DType; N],
        _: &'static str,
        _: [DType; A],
        _: fn(&Self, [DType; A]) -> [DType; N],
    ) -> [DType; N] {
        self.spend(TEST, usual)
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
        self.spend(TURNS as f64 * (TEST + N as f64 * price::SIMPLE), state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Elementwise::{Add, Cast, Divide, Exp, Pow};

    #[test]
    fn every_operation_has_a_bounded_cost() {
        for op in Elementwise::ALL.into_iter().chain(DType::ALL.map(Cast)) {
            for dtype in DType::ALL.into_iter().filter(|&dtype| op.accepts(dtype)) {
                assert!(cycles(op, dtype) < 500.0, "{op:?} of {dtype}");
            }
        }
    }

    #[test]
    fn costs_rank_operations() {
        let costs = [Add, Divide, Exp, Pow].map(|op| cycles(op, DType::Float32));
        assert!(costs[0] == 0.5 && costs.is_sorted(), "{costs:?}");
    }
}
