//! Operations on real floats.

use super::num::Num;
use super::special::{bessel, erf, gamma, logistic};
use super::{Machine, cast, exp, hyperbolic, inverse_trig, log, pow, remainder, trig};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::primitive;

pub fn unary<M: Machine>(op: Elementwise, x: Num<M>) -> Num<M> {
    if x.dtype().is_half() {
        return cast::cast(unary(op, cast::widen(x)), op.result(x.dtype()));
    }
    match op {
        Abs => x.abs(),
        Negative => -x,
        Sign => x.abs().gt(0.0).select(x.like(1.0).times_sign_of(x), x.abs()),
        Signbit => x.is_sign_negative(),
        Sqrt => x.sqrt(),
        PowHalves(halves) => pow::pow_halves(x, halves),
        Exp => exp::exp(x),
        Expm1 => exp::expm1(x),
        Log => log::log(x),
        Log1p => log::log1p(x),
        Log2 => log::log2(x),
        Log10 => log::log10(x),
        Sin => trig::sin(x),
        Cos => trig::cos(x),
        Tan => trig::tan(x),
        Asin => inverse_trig::asin(x),
        Acos => inverse_trig::acos(x),
        Atan => inverse_trig::atan(x),
        Sinh => hyperbolic::sinh(x),
        Cosh => hyperbolic::cosh(x),
        Tanh => hyperbolic::tanh(x),
        Asinh => hyperbolic::asinh(x),
        Acosh => hyperbolic::acosh(x),
        Atanh => hyperbolic::atanh(x),
        Erf => erf::erf(x),
        Erfc => erf::erfc(x),
        Erfinv => erf::erfinv(x),
        Ndtr => erf::ndtr(x),
        Gamma => gamma::gamma(x),
        Gammaln => gamma::gammaln(x),
        Digamma => gamma::digamma(x),
        Expit => logistic::expit(x),
        Logit => logistic::logit(x),
        I0 => bessel::i0(x),
        I1 => bessel::i1(x),
        J0 => bessel::j0(x),
        J1 => bessel::j1(x),
        Floor => x.floor(),
        Ceil => x.unary(primitive::Unary::Ceil),
        Trunc => x.trunc(),
        Round => x.round(),
        IsNan => x.is_nan(),
        IsInf => x.is_infinite(),
        IsFinite => x.is_finite(),
        _ => unreachable!("{op:?} of {}", x.dtype()),
    }
}

pub fn binary<'m, M: Machine>(op: Elementwise, a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    if a.dtype().is_half() && op != NextAfter {
        return cast::cast(binary(op, cast::widen(a), cast::widen(b)), op.result(a.dtype()));
    }
    match op {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        Scale => (a * b).unless(a.eq(0.0) | b.eq(0.0), 0.0),
        Divide => a / b,
        FloorDivide => remainder::floor_divide(a, b),
        Remainder => remainder::remainder(a, b),
        Pow => pow::pow(a, b),
        Atan2 => inverse_trig::atan2(a, b),
        Hypot => pow::hypot(a, b),
        LogAddExp => log::log_add_exp(a, b),
        Copysign => a.copysign(b),
        NextAfter => next_after(a, b),
        Maximum => a.max(b).unless(a.is_nan(), a),
        Minimum => a.min(b).unless(a.is_nan(), a),
        Equal => a.eq(b),
        NotEqual => a.ne(b),
        Less => a.lt(b),
        LessEqual => a.le(b),
        _ => unreachable!("{op:?} of {}", a.dtype()),
    }
}

/// Steps the bits of `from`, so a half float moves in its own format.
fn next_after<'m, M: Machine>(from: Num<'m, M>, toward: Num<'m, M>) -> Num<'m, M> {
    let (a, b) = (cast::widen(from), cast::widen(toward));
    let away_from_zero = a.lt(b) ^ a.lt(0.0);
    away_from_zero
        .select(from.bits() + 1, from.bits() - 1)
        .unless(a.eq(0.0), toward.sign_bit() | 1)
        .unless(a.eq(b) | b.is_nan(), toward.bits())
        .unless(a.is_nan(), from.bits())
        .bitcast(from.dtype())
}
