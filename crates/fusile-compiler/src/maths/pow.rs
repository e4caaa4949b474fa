//! Powers and the hypotenuse.

use super::Machine;
use super::exp::precise_exp;
use super::format::{INFINITY, NAN, two_to};
use super::log::precise_log;
use super::num::{Num, patch};

/// `e^(y log|x|)` in twice the precision, since the exponential magnifies the logarithm's error.
pub fn pow<'m, M: Machine>(x: Num<'m, M>, y: Num<'m, M>) -> Num<'m, M> {
    let magnitude = precise_exp(precise_log(x.abs()) * y);
    let special = x.is_sign_negative() | magnitude.is_nan();
    patch!(if special => special_power(x, y, magnitude), else magnitude)
}

/// C's rules for negative bases, and for the products of zero and infinity.
fn special_power<'m, M: Machine>(
    x: Num<'m, M>,
    y: Num<'m, M>,
    magnitude: Num<'m, M>,
) -> Num<'m, M> {
    let whole = y.trunc().eq(y);
    let odd = whole & (y * 0.5).trunc().ne(y * 0.5);
    magnitude
        .unless(odd, magnitude.times_sign_of(x))
        .unless(!whole & x.lt(0.0) & x.is_finite(), NAN)
        .unless(y.eq(0.0) | x.eq(1.0) | (x.eq(-1.0) & y.is_infinite()), 1.0)
}

pub fn hypot<'m, M: Machine>(x: Num<'m, M>, y: Num<'m, M>) -> Num<'m, M> {
    let sum = x.fma(x, y * y);
    let in_range = sum.ge(x.min_normal() * two_to(x.fraction_bits())) & sum.lt(INFINITY);
    patch!(if !in_range => scaled_hypot(x, y), else sum.sqrt())
}

fn scaled_hypot<'m, M: Machine>(x: Num<'m, M>, y: Num<'m, M>) -> Num<'m, M> {
    let scale = scale_for_squaring(x.abs().max(y.abs()));
    let (a, b) = (x * scale, y * scale);
    (a.fma(a, b * b).sqrt() / scale).unless(x.is_infinite() | y.is_infinite(), INFINITY)
}

/// A power of two, 1 if that will do, after which `magnitude` can be squared with room to spare.
pub fn scale_for_squaring<M: Machine>(magnitude: Num<M>) -> Num<M> {
    let (limit, shift) = magnitude.by_width((40, 96), (400, 640));
    magnitude
        .like(1.0)
        .unless(magnitude.gt(two_to(limit)), two_to(-shift))
        .unless(magnitude.lt(two_to(-limit)), two_to(shift))
}
