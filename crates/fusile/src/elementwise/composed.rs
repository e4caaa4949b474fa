//! What each elementwise function records: one node for a primitive, and a formula for the others.

use super::Function::{self, *};
use super::compare::compare;
use super::expression::Expression;
use super::{Call, rewrite};
use crate::reduce::accumulator;
use crate::{DType, Kind, Result};
use fusile_ir::Elementwise::{self, *};
use fusile_runtime::Lazy;
use std::f64::consts::{LOG2_E, PI};

/// `function` of the operands of `call`, whose dtype it accepts.
#[inline]
pub(super) fn record(function: Function, call: &Call) -> Result<Lazy> {
    let x = |at| call.promoted(at).map(Expression);
    let Expression(result) = match function {
        Core(op) => return primitive(op, call),
        Greater => return compare(Less, call, [1, 0]),
        GreaterEqual => return compare(LessEqual, call, [1, 0]),
        LogicalAnd => x(0)?.binary(And, x(1)?),
        LogicalOr => x(0)?.binary(Or, x(1)?),
        LogicalXor => x(0)?.binary(Xor, x(1)?),
        LogicalNot => x(0)?.unary(Invert),
        Positive => x(0)?,
        Reciprocal => Expression(rewrite::reciprocal(&x(0)?.0)),
        Square => Expression(rewrite::square(&x(0)?.0)),
        Exp2 => exp2(&x(0)?),
        Cbrt => widened([x(0)?], cbrt),
        Fabs => x(0)?.unary(Abs),
        Rint => x(0)?.unary(Round),
        DegToRad => widened([x(0)?], |[x]| x * (PI / 180.0)),
        RadToDeg => widened([x(0)?], |[x]| x * (180.0 / PI)),
        Sinc => sinc(&x(0)?),
        IsPosInf => x(0)?.binary(Equal, f64::INFINITY),
        IsNegInf => x(0)?.binary(Equal, f64::NEG_INFINITY),
        FloatPower => return primitive(Pow, call),
        Fmax => passing_over_nan(Maximum, &x(0)?, &x(1)?),
        Fmin => passing_over_nan(Minimum, &x(0)?, &x(1)?),
        Fmod => fmod(&x(0)?, &x(1)?),
        Heaviside => heaviside(&x(0)?, &x(1)?),
        LogAddExp2 => widened([x(0)?, x(1)?], log_add_exp2),
    };
    Ok(result)
}

#[inline]
fn primitive(op: Elementwise, call: &Call) -> Result<Lazy> {
    let x = |at| call.promoted(at);
    Ok(match op {
        Equal | NotEqual | Less | LessEqual => compare(op, call, [0, 1])?,
        Pow => rewrite::power(x(0)?, x(1)?)?,
        Divide => rewrite::divide(&x(0)?, &x(1)?),
        Where => Lazy::elementwise(op, &[&call.load(0, DType::Bool)?, &x(1)?, &x(2)?]),
        _ if call.operands.len() == 1 => Lazy::elementwise(op, &[&x(0)?]),
        _ => Lazy::elementwise(op, &[&x(0)?, &x(1)?]),
    })
}

/// `formula` of `operands`. Half floats are computed in `Float32`, and rounded once.
fn widened<const N: usize>(
    operands: [Expression; N],
    formula: impl FnOnce([Expression; N]) -> Expression,
) -> Expression {
    let dtype = operands[0].dtype();
    formula(operands.map(|x| x.astype(accumulator(dtype)))).astype(dtype)
}

fn exp2(x: &Expression) -> Expression {
    x.like(2.0).binary(Pow, x)
}

/// A third is not a float, and one step of Newton's method removes the error that this makes.
fn cbrt([x]: [Expression; 1]) -> Expression {
    let size = x.unary(Abs);
    let root = size.binary(Pow, 1.0 / 3.0);
    let refined = &root - (&root - &size / (&root * &root)) / 3.0;
    refined.unless(&refined.unary(IsNan), root).binary(Copysign, x)
}

fn sinc(x: &Expression) -> Expression {
    let angle = x * PI;
    (angle.unary(Sin) / &angle).unless(&angle.binary(Equal, 0.0), 1.0)
}

fn passing_over_nan(extreme: Elementwise, a: &Expression, b: &Expression) -> Expression {
    let found = a.binary(extreme, b);
    if a.dtype().kind() < Kind::Float {
        return found;
    }
    found.unless(&a.unary(IsNan), b).unless(&b.unary(IsNan), a)
}

fn fmod(a: &Expression, b: &Expression) -> Expression {
    if a.dtype().is_float() {
        return a.unary(Abs).binary(Remainder, b.unary(Abs)).binary(Copysign, a);
    }
    let floored = a.binary(Remainder, b);
    let signs_differ = a.binary(Xor, b).binary(Less, 0.0);
    floored.unless(&(floored.binary(NotEqual, 0.0) & signs_differ), &floored - b)
}

fn heaviside(x: &Expression, at_zero: &Expression) -> Expression {
    x.unary(Sign).binary(Maximum, 0.0).unless(&x.binary(Equal, 0.0), at_zero)
}

/// Equal operands are set apart, since the difference of two infinities is NaN.
fn log_add_exp2([a, b]: [Expression; 2]) -> Expression {
    let ratio = exp2(&(&a - &b).unary(Abs).unary(Negative));
    let sum = a.binary(Maximum, &b) + ratio.unary(Log1p) * LOG2_E;
    sum.unless(&a.binary(Equal, &b), &a + 1.0)
}
