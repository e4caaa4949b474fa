//! Logarithms: `log(2^k (1 + f)) = k log(2) + 2 atanh(f / (2 + f))`, with `1 + f` near 1.

use super::Machine;
use super::coefficients::{LN_2, LOG, LOG10_2, PRECISE_LOG, THIRD};
use super::exp::precise_exp;
use super::format::{INFINITY, NAN, two_to};
use super::num::{Num, patch};
use super::pair::Pair;
use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E, LOG10_E};

pub fn log<M: Machine>(x: Num<M>) -> Num<M> {
    natural(split(x))
}

pub fn log2<M: Machine>(x: Num<M>) -> Num<M> {
    let [k, f] = split(x);
    near_one(f).fma(LOG2_E, k)
}

pub fn log10<M: Machine>(x: Num<M>) -> Num<M> {
    let [k, f] = split(x);
    let log10_2 = Pair::constant(&LOG10_2, x);
    k.fma(log10_2.high, near_one(f).fma(LOG10_E, k * log10_2.low))
}

pub fn log1p<M: Machine>(x: Num<M>) -> Num<M> {
    let sum = x + 1.0;
    let (biased, _) = exponent_and_fraction(sum);
    // Taking `f` from `x` itself keeps the bits that `sum` rounded away.
    let scale = (biased.like(2 * x.bias()) - biased).as_exponent();
    let (k, f) = (unbiased(biased), x.fma(scale, scale - 1.0));
    let usual = sum.gt(0.0) & sum.lt(two_to(100));
    natural(patch!(if !usual => split_any(sum), else [k, f])).copysign(x)
}

/// `log(x)` with ten or more extra bits, enough for any power that does not overflow.
pub fn precise_log<M: Machine>(x: Num<M>) -> Pair<M> {
    let [k, f] = split(x);
    let inverse = 1.0 / (f + 2.0);
    let s = f * inverse;
    let s_error = (-s).fma(f, s.fma(-2.0, f)) * inverse;
    let square = Pair::product(s, s);
    let z = square.high;
    let third = Pair::constant(&THIRD, x);
    let series = Pair::ordered_sum(third.high, z * PRECISE_LOG.at(z)).plus_low(third.low);
    let slope = z.fma(z, z + 1.0);
    let atanh = Pair { high: s, low: s_error * slope }.plus_smaller(square * s * series);
    (Pair::constant(&LN_2, x) * k).plus_smaller(atanh.map(|part| part + part))
}

/// `log(e^a + e^b)`.
pub fn log_add_exp<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let (low, high) = (b.min(a), a.max(b));
    let gap = Pair::sum(low, -high);
    // Equal infinities have no difference.
    high + log1p(precise_exp(gap).unless(a.eq(b), 1.0))
}

fn natural<M: Machine>([k, f]: [Num<M>; 2]) -> Num<M> {
    let ln_2 = Pair::constant(&LN_2, k);
    k.fma(ln_2.high, k.fma(ln_2.low, near_one(f)))
}

/// `log(1 + f)`. As `2s = f - s f`, the leading term is `f`, and the division's error is damped.
fn near_one<M: Machine>(f: Num<M>) -> Num<M> {
    let s = f / (f + 2.0);
    let z = s * s;
    s.fma(z.fma(LOG.at(z), -f), f)
}

/// `k` and `f` such that `x = 2^k (1 + f)`, with `1 + f` between `√½` and `√2`. Where the logarithm
/// is not finite, `k` is that logarithm.
fn split<M: Machine>(x: Num<M>) -> [Num<M>; 2] {
    let (biased, f) = exponent_and_fraction(x);
    let normal = x.ge(x.min_normal()) & x.lt(INFINITY);
    patch!(if !normal => split_any(x), else [unbiased(biased), f])
}

fn split_any<M: Machine>(x: Num<M>) -> [Num<M>; 2] {
    let subnormal = x.lt(x.min_normal());
    let (biased, f) = exponent_and_fraction(x.unless(subnormal, x * two_to(64)));
    let k = unbiased(biased);
    let k = k.unless(subnormal, k - 64.0).unless(x.eq(0.0), -INFINITY);
    [k.unless(x.eq(INFINITY), x).unless(!x.ge(0.0), NAN), f]
}

/// For a positive normal `x`: `k` as a biased integer, and `f`.
fn exponent_and_fraction<M: Machine>(x: Num<M>) -> (Num<M>, Num<M>) {
    let [one, least] = [1.0, FRAC_1_SQRT_2].map(|value| x.like(value).bits());
    let carried = x.bits() + (one - least);
    (carried >> x.fraction_bits(), (carried.fraction_field() + least).float() - 1.0)
}

fn unbiased<M: Machine>(biased: Num<M>) -> Num<M> {
    biased.small_integer_to_float(biased.bias() as f64)
}
