//! Takes the exponent out of a float, and puts one back with a single rounding.

use crate::Machine;
use crate::format::{INFINITY, two_to};
use crate::num::Num;

/// A finite float that is not 0, as a signed significand from 1 to 2 and an integer exponent.
pub fn decompose<M: Machine>(x: Num<M>) -> [Num<M>; 2] {
    let (digits, is_subnormal) = (x.fraction_bits(), x.abs().lt(x.min_normal()));
    let normal = x.unless(is_subnormal, x * two_to(digits));
    let exponent = (normal.abs().signed() >> digits) - x.bias();
    [normal.significand().times_sign_of(x), exponent.unless(is_subnormal, exponent - digits)]
}

/// `(x + error) * 2^exponent`, rounded once, where `x` is normal and is `x + error` rounded.
///
/// The sign of `error` decides what would be a tie if the result is subnormal.
pub fn compose<'m, M: Machine>(
    x: Num<'m, M>,
    error: Num<'m, M>,
    exponent: Num<'m, M>,
) -> Num<'m, M> {
    let digits = x.fraction_bits();
    let biased = (x.abs().signed() >> digits) + exponent;
    let outward = error.times_sign_of(x);
    let nudge = outward.gt(0.0).convert(biased.dtype()) - outward.lt(0.0).convert(biased.dtype());
    let quarters = ((x.fraction_field().signed() | (1 << digits)) << 2) + nudge;
    let lost = (-biased + 3).max(2).min(digits + 4);
    let below_half = (lost.like(1) << (lost - 1)) - 1;
    let kept = (quarters + below_half + ((quarters >> lost) & 1)) >> lost;
    // The leading bit of a normal significand carries into the exponent.
    let magnitude = (kept + ((biased - 1).max(0) << digits)).float();
    magnitude.unless(biased.gt(2 * x.bias()), INFINITY).times_sign_of(x)
}
