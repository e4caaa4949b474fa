//! The error function, its complement and its inverse.

use super::coefficients::{ERF, ERF_TAIL, ERFC, ERFINV, ERFINV_TAIL};
use crate::Machine;
use crate::exp::{Exponential, precise_exp};
use crate::format::INFINITY;
use crate::log::log;
use crate::num::{Num, patch};
use crate::pair::Pair;
use std::f64::consts::FRAC_1_SQRT_2;

pub fn erf<M: Machine>(x: Num<M>) -> Num<M> {
    // Beyond this it rounds to 1.
    let size = x.abs().clamp((1.0, x.by_width(4.0, 6.0)));
    let rest = Exponential::of((-size).fma(size, ERF_TAIL.at(size - 1.0)));
    let power = rest.power.value();
    let far = (-rest.excess).fma(power, 1.0 - power).times_sign_of(x);
    x.abs().ge(1.0).select(far, x.fma(ERF.at(x * x), x))
}

pub fn erfc<M: Machine>(x: Num<M>) -> Num<M> {
    let size = x.abs().at_most(28.0);
    let tail = tail(size, Pair::product(size, size));
    tail.unless(x.lt(0.0), 2.0 - tail)
}

/// The normal distribution function. Rounding `x / √2` would be magnified by the exponential, so the
/// square is taken first.
pub fn ndtr<M: Machine>(x: Num<M>) -> Num<M> {
    let size = x.abs().at_most(39.0);
    let tail = tail(size * FRAC_1_SQRT_2, Pair::product(size * 0.5, size)) * 0.5;
    tail.unless(x.gt(0.0), 1.0 - tail)
}

/// `erfc(x)` of an `x` from 0 to 28 that has this `square`.
fn tail<'m, M: Machine>(x: Num<'m, M>, square: Pair<'m, M>) -> Num<'m, M> {
    let scaled = (ERFC.at((x - 3.0) / (x + 3.0)) + 1.0) / x.fma(2.0, 1.0);
    precise_exp(square.map(|part| -part)) * scaled
}

/// In the variable that Giles chose, in "Approximating the erfinv function".
pub fn erfinv<M: Machine>(x: Num<M>) -> Num<M> {
    let w = -log((-x).fma(x, 1.0));
    x * patch!(if w.gt(6.25) => erfinv_ratio_near_one(w), else ERFINV.at(w - 3.0))
}

fn erfinv_ratio_near_one<M: Machine>(w: Num<M>) -> Num<M> {
    let root = w.sqrt();
    (root * ERFINV_TAIL.at(1.0 / root - 9.0 / 32.0)).unless(w.eq(INFINITY), w)
}
