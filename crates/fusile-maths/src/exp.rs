//! Exponentials: `e^x = 2^n e^r`, where `r = x - n log(2)` is small enough for a polynomial.
//!
//! Arguments are clamped and `2^n` is applied in two factors, so overflow, underflow and subnormal
//! results fall out of the usual path. Softmax lives there. Where the result is 0, so is a factor,
//! since Intel's processors take a hundred cycles or more over a product that underflows.

use super::Machine;
use super::coefficients::{EXPM1, LN_2};
use super::format::two_to;
use super::num::Num;
use super::pair::Pair;
use std::f64::consts::LOG2_E;

pub fn exp<M: Machine>(x: Num<M>) -> Num<M> {
    Exponential::of(x.clamp(saturation(x))).value()
}

pub fn expm1<M: Machine>(x: Num<M>) -> Num<M> {
    let e = Exponential::of(x.clamp((-NEGLIGIBLE, x.by_width(88.8, 709.9))));
    // Halved, because the greatest `2^n` is not finite.
    let half = e.power.times_two_to(-1).value();
    (e.excess.fma(half, half - 0.5) * 2.0).unless(x.abs().lt(two_to(-60)), x)
}

/// `e^x` for an `x` of twice the precision. Before its last rounding the error is under half a unit,
/// so a result that a float can hold comes out exactly.
pub fn precise_exp<M: Machine>(x: Pair<M>) -> Num<M> {
    let high = x.high.clamp(saturation(x.high));
    let low = high.eq(x.high).select(x.low, 0.0);
    let (power, n) = PowerOfTwo::nearest(high, LOG2_E);
    let ln_2 = LN_2.of(n);
    let (r, r_low) = (n.fma(-ln_2[0], high), n.fma(-ln_2[1], low));
    let linear = Pair::ordered_sum(r.like(1.0), r);
    let tail = (r * r).fma(EXPM1.at(r), linear.low);
    let [first, second] = power.factors();
    (linear.high + r_low.fma(linear.high + tail, tail)) * first * second
}

/// `2^shift e^x` times each of `factors`, which are at most 1. It overflows only if the product does.
pub fn exp_times<'m, M: Machine, const N: usize>(
    x: Num<'m, M>,
    shift: i64,
    factors: [Num<'m, M>; N],
) -> [Num<'m, M>; N] {
    // Lifting the least subnormal to infinity takes a little more than two factors can.
    let boost = x.by_width(32, 64);
    let e = Exponential::of(x.clamp((saturation(x).0, x.by_width(196.0, 1460.0))));
    let boosted = x.gt(NEGLIGIBLE);
    let [plain, lowered] = [shift, shift - boost].map(|shift| e.power.times_two_to(shift).0);
    let power = PowerOfTwo(boosted.select(lowered, plain));
    // The greatest powers need factors of one size.
    let [first, second] = power.split(boosted.select(lowered, plain - power.vanishing()));
    let magnitude = e.excess.fma(first, first);
    factors.map(|factor| factor.unless(boosted, factor * two_to(boost)) * magnitude * second)
}

/// Past this, `e^-x` is lost beside 1.
pub const NEGLIGIBLE: f64 = 40.0;

/// Below and above these, `e^x` and its half are 0 and infinity. The first is also the least that
/// [`PowerOfTwo::factors`] allows.
pub fn saturation<M: Machine>(x: Num<M>) -> (f64, f64) {
    x.by_width((-105.0, 89.45), (-746.0, 710.5))
}

/// `e^x` as `power * (1 + excess)`.
pub struct Exponential<'m, M: Machine> {
    pub power: PowerOfTwo<'m, M>,
    pub excess: Num<'m, M>,
}

impl<'m, M: Machine> Exponential<'m, M> {
    /// For an `x` that has been clamped.
    pub fn of(x: Num<'m, M>) -> Self {
        let (power, n) = PowerOfTwo::nearest(x, LOG2_E);
        let r = LN_2.of(x).iter().fold(x, |r, &part| n.fma(-part, r));
        Exponential { power, excess: (r * r).fma(EXPM1.at(r), r) }
    }

    pub fn halved(&self) -> Self {
        Exponential { power: self.power.times_two_to(-1), excess: self.excess }
    }

    pub fn value(&self) -> Num<'m, M> {
        let [first, second] = self.power.factors();
        self.excess.fma(first, first) * second
    }
}

/// `2^n`, held as an integer whose low bits are `n` plus twice the bias.
pub struct PowerOfTwo<'m, M: Machine>(Num<'m, M>);

impl<'m, M: Machine> PowerOfTwo<'m, M> {
    /// `2^n` and `n`, for the integer `n` nearest to `x * scale`.
    fn nearest(x: Num<'m, M>, scale: f64) -> (Self, Num<'m, M>) {
        let shifter = x.shifter() + 2.0 * x.bias() as f64;
        let shifted = x.fma(scale, shifter);
        (PowerOfTwo(shifted.bits()), shifted - shifter)
    }

    fn times_two_to(&self, shift: i64) -> Self {
        PowerOfTwo(if shift == 0 { self.0 } else { self.0 + shift })
    }

    /// The power itself, if it is a normal float.
    pub fn value(&self) -> Num<'m, M> {
        (self.0 - self.0.bias()).as_exponent()
    }

    /// Two normal floats whose product it is. But if it is a quarter or an eighth of the least
    /// subnormal, the second is 0.
    fn factors(&self) -> [Num<'m, M>; 2] {
        self.split(self.0 - self.vanishing())
    }

    /// How an eighth of the least subnormal is held.
    fn vanishing(&self) -> i64 {
        self.0.bias() - self.0.fraction_bits() - 2
    }

    /// Two factors, of which the second has half of `doubled` for its biased exponent.
    fn split(&self, doubled: Num<'m, M>) -> [Num<'m, M>; 2] {
        let second = doubled >> 1;
        [self.0 - second, second].map(Num::as_exponent)
    }
}
