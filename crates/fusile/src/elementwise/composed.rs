//! What each elementwise function records: one node for a primitive, and a formula for the others.

use super::Function::{self, *};
use super::compare::compare;
use super::expression::Expression;
use super::{Call, rewrite};
use crate::operand::common_dtype;
use crate::reduce::accumulator;
use crate::{DType, Kind, Number, Result};
use fusile_ir::Elementwise::{self, *};
use fusile_runtime::Lazy;
use std::f64::consts::{LN_2, LOG2_E, PI};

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
        Ldexp => ldexp(call)?,
        Fmax => passing_over_nan(Maximum, &x(0)?, &x(1)?),
        Fmin => passing_over_nan(Minimum, &x(0)?, &x(1)?),
        Fmod => fmod(&x(0)?, &x(1)?),
        Heaviside => heaviside(&x(0)?, &x(1)?),
        LogAddExp2 => widened([x(0)?, x(1)?], log_add_exp2),
        Xlogy => widened([x(0)?, x(1)?], xlogy),
    };
    Ok(result)
}

#[inline]
fn primitive(op: Elementwise, call: &Call) -> Result<Lazy> {
    let x = |at| call.promoted(at);
    Ok(match op {
        Equal | NotEqual | Less | LessEqual => compare(op, call, [0, 1])?,
        Pow => rewrite::power(x(0)?, x(1)?)?,
        Divide if call.operands[1].shape().is_empty() => rewrite::divide(&x(0)?, &x(1)?),
        Where => Lazy::elementwise(op, &[&call.load(0, DType::Bool)?, &x(1)?, &x(2)?]),
        _ if call.operands.len() == 1 => call.record(op, [0])?,
        _ => call.record(op, [0, 1])?,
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
    refined.unless(&refined.unary(IsNan), root).binary(Copysign, &x).differentiated_as(|| {
        let sign = x.like(1.0).binary(Copysign, &x);
        (&x * &sign).binary(Pow, 1.0 / 3.0) * sign
    })
}

fn sinc(x: &Expression) -> Expression {
    let angle = x * PI;
    let quotient = angle.unary(Sin) / &angle;
    quotient.unless(&angle.binary(Equal, 0.0), 1.0).differentiated_as(|| {
        let term = |rest: Expression, k: i32| {
            x.like(1.0) - rest * &angle * &angle / f64::from(2 * k * (2 * k + 1))
        };
        quotient.unless(&angle.unary(Abs).binary(Less, 0.1), (1..=5).rev().fold(x.like(1.0), term))
    })
}

fn ldexp(call: &Call) -> Result<Expression> {
    let integer = common_dtype(&call.operands[1..]);
    if integer.promote(DType::Int64) != DType::Int64 {
        fail!(Type, "ldexp: the exponent cannot be {integer}. Cast it to a signed integer first.");
    }
    // Beside an array of integers a weak one has no width, so NumPy takes its narrowest float.
    let dtype = match (call.operands[0].weak(), call.operands[1].dtype()) {
        (Some(Number::Integer(_) | Number::Huge(_)), Some(_)) if integer.is_integer() => {
            DType::Float16
        }
        _ => call.dtype,
    };
    // As a float, an exponent is rounded only far beyond where the result is 0 or infinite.
    let exponent = Expression(call.load(1, integer)?).astype(accumulator(dtype));
    Ok(widened([Expression(call.load(0, dtype)?)], |[x]| scaled(x, exponent)))
}

/// `x * 2^exponent` for a whole `exponent`, as three products with normal powers of two.
///
/// Only the last may round. So a step down stops a significand short of the subnormals: if its product
/// is inexact all the same, what is left of the exponent takes that to 0.
fn scaled(mut x: Expression, mut exponent: Expression) -> Expression {
    let (highest, digits) = match x.dtype() {
        DType::Float32 => (f32::MAX_EXP - 1, f32::MANTISSA_DIGITS),
        _ => (f64::MAX_EXP - 1, f64::MANTISSA_DIGITS),
    };
    let (highest, lowest) = (f64::from(highest), f64::from(1 - highest));
    let step_down = lowest + f64::from(digits);
    for _ in 0..2 {
        let (is_high, is_low) =
            (x.like(highest).binary(Less, &exponent), exponent.binary(Less, lowest));
        let choose =
            |[stay, up, down]: [f64; 3]| x.like(stay).unless(&is_high, up).unless(&is_low, down);
        let steps = [0.0, highest, step_down];
        (x, exponent) = (&x * choose(steps.map(f64::exp2)), exponent - choose(steps));
    }
    x * exp2(&exponent.binary(Maximum, lowest).binary(Minimum, highest))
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
        let left = a.unary(Abs).binary(Remainder, b.unary(Abs)).binary(Copysign, a);
        return left.clone().differentiated_as(|| a - ((a - left) / b).unary(Round) * b);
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
        .differentiated_as(|| (&a * LN_2).binary(LogAddExp, &b * LN_2) * LOG2_E)
}

fn xlogy([x, y]: [Expression; 2]) -> Expression {
    let product = &x * y.unary(Log);
    product
        .unless(&(x.binary(Equal, 0.0) & y.unary(IsNan).unary(Invert)), 0.0)
        .differentiated_as(|| product)
}
