//! Operations on complex numbers.
//!
//! The functions have the branch cuts and special values of C's Annex G. Each trigonometric function
//! is its hyperbolic twin turned by a right angle.

mod exponential;
mod inverse;
mod power;
mod root;

use super::num::Num;
use super::{Machine, log, pow};
use fusile_ir::Elementwise::{self, *};
use std::f64::consts::{LOG2_E, LOG10_E};

/// The real and imaginary parts.
pub type Parts<'m, M> = [Num<'m, M>; 2];

/// The operations that take one complex number to a real or a bool.
pub fn measure<M: Machine>(op: Elementwise, [x, y]: Parts<M>) -> Num<M> {
    match op {
        Abs => pow::hypot(x, y),
        Real => x,
        Imag => y,
        IsNan => x.is_nan() | y.is_nan(),
        IsInf => x.is_infinite() | y.is_infinite(),
        IsFinite => x.is_finite() & y.is_finite(),
        _ => unreachable!("{op:?} of a complex number"),
    }
}

pub fn unary<M: Machine>(op: Elementwise, z: Parts<M>) -> Parts<M> {
    let [x, y] = z;
    match op {
        Negative => [-x, -y],
        Conj => [x, -y],
        Round => z.map(Num::round),
        Sign => power::sign(z),
        Sqrt => root::sqrt(z),
        Exp => exponential::exp(z),
        Expm1 => exponential::expm1(z),
        Log => inverse::log(z, log::log, 1.0),
        Log1p => inverse::log1p(z),
        Log2 => inverse::log(z, log::log2, LOG2_E),
        Log10 => inverse::log(z, log::log10, LOG10_E),
        Sin => swap(exponential::sinh(swap(z))),
        Cos => exponential::cosh([-y, x]),
        Tan => swap(exponential::tanh(swap(z))),
        Asin => inverse::asin(z),
        Acos => inverse::acos(z),
        Atan => swap(inverse::atanh(swap(z))),
        Sinh => exponential::sinh(z),
        Cosh => exponential::cosh(z),
        Tanh => exponential::tanh(z),
        Asinh => swap(inverse::asin(swap(z))),
        Acosh => inverse::acosh(z),
        Atanh => inverse::atanh(z),
        _ => unreachable!("{op:?} of a complex number"),
    }
}

pub fn binary<'m, M: Machine>(op: Elementwise, z: Parts<'m, M>, w: Parts<'m, M>) -> Parts<'m, M> {
    match op {
        Add => [z[0] + w[0], z[1] + w[1]],
        Subtract => [z[0] - w[0], z[1] - w[1]],
        Multiply => multiply(z, w),
        Scale => {
            let [a, b] = [z, w].map(|[x, y]| x.eq(0.0) & y.eq(0.0));
            multiply(z, w).map(|part| part.unless(a | b, 0.0))
        }
        Divide => divide(z, w),
        Pow => power::pow(z, w),
        Maximum => select(measure(IsNan, z) | compare(LessEqual, w, z), z, w),
        Minimum => select(measure(IsNan, z) | compare(LessEqual, z, w), z, w),
        _ => unreachable!("{op:?} of complex numbers"),
    }
}

/// NumPy's order: by real part, then imaginary. A NaN in any part leaves the two unordered.
pub fn compare<'m, M: Machine>(
    op: Elementwise,
    [a, b]: Parts<'m, M>,
    [c, d]: Parts<'m, M>,
) -> Num<'m, M> {
    let decided_by_real = || a.lt(c) & b.eq(b) & d.eq(d);
    match op {
        Equal => a.eq(c) & b.eq(d),
        NotEqual => a.ne(c) | b.ne(d),
        Less => decided_by_real() | (a.eq(c) & b.lt(d)),
        LessEqual => decided_by_real() | (a.eq(c) & b.le(d)),
        _ => unreachable!("{op:?} is not a comparison"),
    }
}

pub fn select<'m, M: Machine>(
    condition: Num<'m, M>,
    then: Parts<'m, M>,
    otherwise: Parts<'m, M>,
) -> Parts<'m, M> {
    [0, 1].map(|part| condition.select(then[part], otherwise[part]))
}

/// `i conj(z)`. An odd function that commutes with conjugation can be turned by this instead of `i`.
fn swap<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    [y, x]
}

fn multiply<'m, M: Machine>([a, b]: Parts<'m, M>, [c, d]: Parts<'m, M>) -> Parts<'m, M> {
    [a * c - b * d, a * d + b * c]
}

/// Smith's method, rounding where NumPy does.
fn divide<'m, M: Machine>([a, b]: Parts<'m, M>, [c, d]: Parts<'m, M>) -> Parts<'m, M> {
    let mostly_real = c.abs().ge(d.abs());
    let [major, minor] = select(mostly_real, [c, d], [d, c]);
    let ratio = minor / major;
    let scale = 1.0 / (major + minor * ratio);
    let scaled =
        select(mostly_real, [a + b * ratio, b - a * ratio], [a * ratio + b, b * ratio - a]);
    let by_zero = [a, b].map(|part| part * f64::INFINITY);
    select(c.eq(0.0) & d.eq(0.0), by_zero, scaled.map(|part| part * scale))
}
