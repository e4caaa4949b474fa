//! Lets the [maths] write into a kernel.

use fusile_ir::kernel::{Builder, Hint, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison, Unary};
use fusile_ir::{DType, Elementwise, Scalar};
use fusile_maths::{self as maths, Abilities, Element, Machine};

/// Writes out `op` on values that may be any mix of scalars and vectors.
pub fn apply(
    code: &Builder,
    abilities: Abilities,
    op: Elementwise,
    operands: &[Element<Value>],
) -> Element<Value> {
    let lanes = operands.iter().flat_map(|x| x.parts()).map(|part| code.type_of(part).lanes).max();
    let recorder = Recorder { code, lanes: lanes.unwrap_or(1), abilities };
    let mut parts = maths::expand(&recorder, op, operands).parts();
    if operands.iter().all(|operand| !operand.parts().contains(&parts[0])) {
        let dtype = code.type_of(operands[0].parts()[0]).dtype;
        parts[0] = code.hint(parts[0], Hint::Finishes(op.cost(dtype)));
    }
    Element::from_parts(&parts)
}

/// `value` in every lane.
pub fn constant(code: &Builder, value: Scalar) -> Element<Value> {
    let [re, im] =
        value.parts().map(|bits| code.constant(Type::scalar(value.dtype().real()), bits));
    if value.dtype().is_complex() { Element::Complex(re, im) } else { Element::Real(re) }
}

/// A [`Machine`] that writes what it is asked to do into a kernel.
pub struct Recorder<'a> {
    code: &'a Builder,
    /// The width of whatever passes through a branch or a loop.
    lanes: usize,
    abilities: Abilities,
}

impl<'a> Recorder<'a> {
    /// For code that has no vectors.
    pub fn scalar(code: &'a Builder, abilities: Abilities) -> Recorder<'a> {
        Recorder { code, lanes: 1, abilities }
    }

    fn widen<const N: usize>(&self, values: [Value; N]) -> Values {
        values.into_iter().map(|value| self.code.splat(value, self.lanes)).collect()
    }

    fn select_each(&self, condition: Value, a: &[Value], b: &[Value]) -> Values {
        a.iter().zip(b).map(|(&a, &b)| self.code.select(condition, a, b)).collect()
    }
}

fn array<const N: usize>(values: &[Value]) -> [Value; N] {
    std::array::from_fn(|at| values[at])
}

impl Machine for Recorder<'_> {
    type Value = Value;

    fn dtype(&self, value: Value) -> DType {
        self.code.type_of(value).dtype
    }

    fn constant(&self, dtype: DType, bits: u64) -> Value {
        self.code.constant(Type::scalar(dtype), bits)
    }

    fn unary(&self, op: Unary, a: Value) -> Value {
        self.code.unary(op, a)
    }

    fn binary(&self, op: Binary, a: Value, b: Value) -> Value {
        self.code.binary(op, a, b)
    }

    fn compare(&self, op: Comparison, a: Value, b: Value) -> Value {
        self.code.compare(op, a, b)
    }

    fn fma(&self, a: Value, b: Value, c: Value) -> Value {
        self.code.fma(a, b, c)
    }

    fn select(&self, condition: Value, a: Value, b: Value) -> Value {
        self.code.select(condition, a, b)
    }

    fn convert(&self, to: DType, a: Value) -> Value {
        self.code.convert(to, a)
    }

    fn bitcast(&self, to: DType, a: Value) -> Value {
        self.code.bitcast(to, a)
    }

    fn lookup(&self, table: &'static [u64], index: Value) -> Value {
        self.code.lookup(table, index)
    }

    fn patch<const A: usize, const N: usize>(
        &self,
        condition: Value,
        usual: [Value; N],
        name: &'static str,
        arguments: [Value; A],
        rare: fn(&Self, [Value; A]) -> [Value; N],
    ) -> [Value; N] {
        let (usual, arguments) = (self.widen(usual), self.widen(arguments));
        array(&self.code.when(self.code.any(condition), true, &usual, || {
            let write = |parameters: &[Value]| self.widen(rare(self, array(parameters)));
            self.select_each(condition, &self.code.call(name, &arguments, write), &usual)
        }))
    }

    fn repeat<const N: usize>(
        &self,
        state: [Value; N],
        condition: impl Fn([Value; N]) -> Value,
        step: impl Fn([Value; N]) -> [Value; N],
    ) -> [Value; N] {
        array(&self.code.repeat(
            &self.widen(state),
            |state| self.code.any(condition(array(state))),
            |state| {
                self.select_each(condition(array(state)), &self.widen(step(array(state))), state)
            },
        ))
    }

    fn outline<const A: usize>(
        &self,
        name: &'static str,
        arguments: [Value; A],
        body: fn(&Self, [Value; A]) -> Value,
    ) -> Value {
        let write = |parameters: &[Value]| self.widen([body(self, array(parameters))]);
        self.code.call(name, &self.widen(arguments), write)[0]
    }

    fn abilities(&self) -> Abilities {
        self.abilities
    }
}
