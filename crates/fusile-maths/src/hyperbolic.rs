//! The hyperbolic functions and their inverses.

use super::Machine;
use super::coefficients::TANH;
use super::exp::{Exponential, NEGLIGIBLE, saturation};
use super::format::{NAN, two_to};
use super::log::log1p;
use super::num::Num;
use std::f64::consts::{LN_2, LOG2_E};

pub fn sinh<M: Machine>(x: Num<M>) -> Num<M> {
    let a = x.abs();
    let e = Exponential::of(a.at_most(saturation(x).1));
    let power = e.power.value();
    let expm1 = e.excess.fma(power, power - 1.0);
    let moderate = (expm1 + expm1 / (expm1 + 1.0)) * 0.5;
    moderate.unless(a.gt(NEGLIGIBLE), e.halved().value()).times_sign_of(x)
}

pub fn cosh<M: Machine>(x: Num<M>) -> Num<M> {
    let half = Exponential::of(x.abs().at_most(saturation(x).1)).halved().value();
    half + 0.25 / half
}

/// Write `|x| = r + n log(2) / 2` and `tanh(r) = r / q`. Then `e^(2r) = (q + r) / (q - r)`, and with
/// `h = (2^n - 1) / 2` the result is `(h (q + r) + r) / (h (q + r) + q)`. That is one division and a
/// very short polynomial; it cannot pass 1, since `r < q`; and near 0 it is just `r / q`.
pub fn tanh<M: Machine>(x: Num<M>) -> Num<M> {
    let a = x.abs().at_most(20.0);
    let shifter = x.shifter() + (x.bias() - 1) as f64;
    let shifted = a.fma(2.0 * LOG2_E, shifter);
    // One part of log(2) will do: its error grows with `n`, but the slope falls faster.
    let r = (shifted - shifter).fma(-0.5 * LN_2, a);
    let z = r * r;
    let q = z.fma(TANH.at(z), 1.0);
    let h = shifted.bits().as_exponent() - 0.5;
    let sum = q + r;
    (h.fma(sum, r) / h.fma(sum, q)).times_sign_of(x)
}

pub fn asinh<M: Machine>(x: Num<M>) -> Num<M> {
    let a = x.abs();
    log1p_or_log_twice(a.fma(a / (1.0 + a.fma(a, 1.0).sqrt()), a), a).times_sign_of(x)
}

pub fn acosh<M: Machine>(x: Num<M>) -> Num<M> {
    let t = x - 1.0;
    log1p_or_log_twice(t + t.fma(t, t + t).sqrt(), x).unless(x.lt(1.0), NAN)
}

pub fn atanh<M: Machine>(x: Num<M>) -> Num<M> {
    let a = x.abs();
    (log1p((a + a) / (1.0 - a)) * 0.5).times_sign_of(x)
}

/// `log1p(argument)`; but `log(2a)`, which is then the same, where squaring `a` might overflow.
fn log1p_or_log_twice<'m, M: Machine>(argument: Num<'m, M>, a: Num<'m, M>) -> Num<'m, M> {
    let huge = a.gt(two_to(60));
    log1p(huge.select(a, argument)) + huge.select(a.like(LN_2), 0.0)
}
