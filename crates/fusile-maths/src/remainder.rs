//! Floored division of floats, with NumPy's bits.

use super::Machine;
use super::format::{NAN, two_to};
use super::num::{Num, patch, repeat};

/// `a % b`, with the sign of `b`.
pub fn remainder<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let truncated = fmod(a, b);
    truncated.unless(signs_differ(truncated, b), truncated + b).copysign(b)
}

/// `a // b`: the quotient that goes with [`remainder`], which `floor(a / b)` is not always.
/// An infinity has no remainder, and stays infinite.
pub fn floor_divide<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let truncated = fmod(a, b);
    let nearly_whole = (a - truncated) / b;
    let nearly_whole = nearly_whole.unless(signs_differ(truncated, b), nearly_whole - 1.0);
    let whole = nearly_whole.floor();
    let whole = whole.unless((nearly_whole - whole).gt(0.5), whole + 1.0);
    whole.unless(b.eq(0.0) | a.is_infinite(), a / b).copysign(a).times_sign_of(b)
}

fn signs_differ<'m, M: Machine>(remainder: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    remainder.times_sign_of(b).lt(0.0)
}

/// The exact remainder of truncated division, with the sign of `a`.
fn fmod<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let (x, y) = (a.abs(), b.abs());
    let quotient = x / y;
    let usual = subtract_multiple(x, y, quotient).unless(x.lt(y), x);
    let too_long = quotient.ge(two_to(x.fraction_bits()));
    patch!(if too_long => long_division(x, y), else usual).times_sign_of(a)
}

/// `x mod y` for positive operands whose rounded `quotient` fits the significand.
fn subtract_multiple<'m, M: Machine>(
    x: Num<'m, M>,
    y: Num<'m, M>,
    quotient: Num<'m, M>,
) -> Num<'m, M> {
    let rest = (-quotient.trunc()).fma(y, x);
    rest.unless(rest.lt(0.0), rest + y)
}

/// `x mod y` for any positive operands, taking off nearly a significand's worth of bits at a time.
fn long_division<'m, M: Machine>(x: Num<'m, M>, y: Num<'m, M>) -> Num<'m, M> {
    let digits = x.fraction_bits();
    let normal = y.unless(y.lt(y.min_normal()), y * two_to(digits));
    let stride = normal.significand() * two_to(2 - digits);
    repeat(
        [(x.is_finite() & y.gt(0.0)).select(x, NAN)],
        |[rest]| rest.ge(y),
        |[rest]| {
            let multiple = (stride * rest.binade()).max(y);
            [subtract_multiple(rest, multiple, rest / multiple)]
        },
    )[0]
}
