//! Powers and the hypotenuse.

use super::Machine;
use super::exp::precise_exp;
use super::format::{INFINITY, NAN, two_to};
use super::log::precise_log;
use super::num::{Num, patch};
use super::pair::Pair;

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

/// `x^(halves / 2)`, by products and a square root. Each only moves toward the result, so none
/// overflows before it.
pub fn pow_halves<M: Machine>(x: Num<M>, halves: i8) -> Num<M> {
    let (count, has_root) = (halves.unsigned_abs() / 2, halves % 2 != 0);
    // Unlike a square root, such a power takes the sign off zero and infinity.
    let x = if has_root { (x + 0.0).unless(x.eq(-INFINITY), INFINITY) } else { x };
    let mut base = Pair { high: x, low: x.like(0.0) };
    if halves < 0 {
        let high = x.like(1.0) / x;
        base = Pair { high, low: (-high).fma(x, 1.0) * high };
    }
    // Three roundings err by under 3 ULP, and need no low part.
    let roundings = count.saturating_sub(1) + count * u8::from(halves < 0) + 2 * u8::from(has_root);
    let whole = match count {
        0 => x.like(1.0),
        _ if roundings <= 3 => raised(base, count).high,
        _ => {
            // Halving keeps a high part that is a little too large from overflowing.
            let lesser = raised(base, count / 2);
            let is_large = lesser.high.abs().gt(1.0);
            let [down, up] = [0.5, 2.0].map(|scale| x.like(1.0).unless(is_large, scale));
            let greater = if count % 2 == 1 { lesser * base } else { lesser };
            let power = lesser.map(|part| part * down) * greater;
            power.rounded().abs().gt(0.0).select(power.rounded(), power.high) * up
        }
    };
    match has_root {
        false => whole,
        true if halves < 0 => whole / x.sqrt(),
        true => whole * x.sqrt(),
    }
}

/// `base` to a positive power, by squaring.
fn raised<M: Machine>(base: Pair<M>, count: u8) -> Pair<M> {
    if count == 1 {
        return base;
    }
    let lesser = raised(base, count / 2);
    if count % 2 == 1 { lesser * lesser * base } else { lesser * lesser }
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
