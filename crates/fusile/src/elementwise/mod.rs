//! Elementwise operations: operands are promoted and broadcast, and one node is recorded.

mod compare;
mod function;
mod known;
mod methods;
mod operators;
mod rewrite;

pub use function::Function;
pub use known::Known;
pub use methods::{try_where, where_};

use crate::operand::{Operand, common_dtype};
use crate::shape::broadcast_shapes;
use crate::{Array, DType, Device, IntoOperand, Kind, Number, Result};
use Function::*;
use fusile_ir::Elementwise::{self, *};
use fusile_ir::Scalar;
use fusile_runtime::Lazy;

/// `function` of `operands`, of which there are as many as it takes.
pub fn apply(function: Function, operands: &[Operand]) -> Result<Array> {
    let name = function.name();
    if operands.len() != function.arity() {
        fail!(Type, "{name}: takes {} operands, not {}", function.arity(), operands.len());
    }
    let shape = &broadcast_shapes(name, operands.iter().map(Operand::shape))?;
    let dtype = function.operand_dtype(&operands[usize::from(function == Core(Where))..])?;
    let (device, load) = (device_of(name, operands)?, |operand| load(name, operand, dtype, shape));
    let result = match (function, operands) {
        (Core(op @ (Equal | NotEqual | Less | LessEqual)), [a, b]) => {
            compare::compare(name, op, [a, b], dtype, shape)?
        }
        (Greater, [a, b]) => compare::compare(name, Less, [b, a], dtype, shape)?,
        (GreaterEqual, [a, b]) => compare::compare(name, LessEqual, [b, a], dtype, shape)?,
        (Core(Pow), [a, b]) => rewrite::power(load(a)?, load(b)?)?,
        (Core(Divide), [a, b]) => rewrite::divide(&load(a)?, &load(b)?),
        (Core(op), [a, b]) => binary(op, &load(a)?, &load(b)?),
        (LogicalAnd, [a, b]) => binary(And, &load(a)?, &load(b)?),
        (LogicalOr, [a, b]) => binary(Or, &load(a)?, &load(b)?),
        (LogicalXor, [a, b]) => binary(Xor, &load(a)?, &load(b)?),
        (_, [x]) => unary(function, load(x)?),
        (_, [condition, a, b]) => {
            let condition = self::load(name, condition, DType::Bool, shape)?;
            Lazy::elementwise(Where, &[&condition, &load(a)?, &load(b)?])
        }
        _ => unreachable!("{name} has its arity"),
    };
    // It may be a constant, which no operand has given a device.
    let result = result.adopted_by(device);
    crate::device::common(name, [&result])?;
    Ok(Array::whole(result))
}

#[inline]
fn device_of(operation: &str, operands: &[Operand]) -> Result<Option<Device>> {
    let arrays = operands.iter().filter_map(|operand| match operand {
        Operand::Array(array) => Some(&array.base),
        Operand::Weak(_) => None,
    });
    crate::device::common(operation, arrays)
}

/// `operand` as `dtype`, broadcast to `shape` unless it has no axes.
fn load(operation: &str, operand: &Operand, dtype: DType, shape: &[usize]) -> Result<Lazy> {
    Ok(match operand {
        Operand::Array(array) => cast(array.lens.read_broadcast(&array.base, shape), dtype),
        Operand::Weak(number) => Lazy::scalar(number.to_scalar(operation, dtype)?),
    })
}

#[inline]
pub(crate) fn cast(value: Lazy, dtype: DType) -> Lazy {
    if value.dtype() == dtype { value } else { Lazy::elementwise(Cast(dtype), &[&value]) }
}

fn binary(op: Elementwise, a: &Lazy, b: &Lazy) -> Lazy {
    Lazy::elementwise(op, &[a, b])
}

fn constant(dtype: DType, value: i64, shape: &[usize]) -> Lazy {
    Array::splat(Scalar::from_i64(dtype, value), shape).base
}

fn unary(function: Function, x: Lazy) -> Lazy {
    let dtype = x.dtype();
    match function {
        Core(op) if op.accepts(dtype) => Lazy::elementwise(op, &[&x]),
        Core(IsNan | IsInf) => constant(DType::Bool, 0, x.shape()),
        Core(IsFinite) => constant(DType::Bool, 1, x.shape()),
        Core(Imag) => constant(dtype, 0, x.shape()),
        LogicalNot => Lazy::elementwise(Invert, &[&x]),
        Square => binary(Multiply, &x, &x),
        Reciprocal if dtype.kind() >= Kind::Float => binary(Divide, &constant(dtype, 1, &[]), &x),
        Reciprocal if dtype.is_signed() => binary(Pow, &x, &constant(dtype, -1, &[])),
        Reciprocal => binary(FloorDivide, &constant(dtype, 1, &[]), &x),
        // Such as the floor of an integer, or the real part of a real number.
        _ => x,
    }
}

/// `x` limited to whichever bounds are given.
pub fn clip(x: &Array, min: Option<Operand>, max: Option<Operand>) -> Result<Array> {
    // An integer bound beyond the dtype's range on its own side limits nothing.
    let limits = |bound: &Operand, side: i128| match bound.weak() {
        Some(number @ (Number::Integer(_) | Number::Huge(_))) if x.dtype().is_integer() => {
            number.fits(x.dtype()) || number.truncated().signum() != side
        }
        _ => true,
    };
    let bounds = [(Maximum, min, -1), (Minimum, max, 1)].map(|(op, bound, side)| {
        bound.filter(|bound| limits(bound, side)).map(|bound| (op, bound))
    });
    let bounds = bounds.iter().flatten();
    let operands: Vec<_> =
        bounds.clone().map(|(_, bound)| bound.operand()).chain([x.operand()]).collect();
    let shape = broadcast_shapes("clip", operands.iter().rev().map(Operand::shape))?;
    device_of("clip", &operands)?;
    let dtype = common_dtype(&operands);
    let mut result = load("clip", &x.operand(), dtype, &shape)?;
    for (op, bound) in bounds {
        result = binary(*op, &result, &load("clip", bound, dtype, &shape)?);
    }
    Ok(Array::whole(result))
}
