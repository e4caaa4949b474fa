//! The gamma function, its logarithm, and the derivative of that.
//!
//! Each has a polynomial near 2, which `gamma(x + 1) = x gamma(x)` carries up to [`LARGE`], and Stirling's
//! series from there on. Negative arguments are reflected.

use super::coefficients::*;
use crate::Machine;
use crate::exp::precise_exp;
use crate::format::{INFINITY, NAN};
use crate::log::{log, precise_log};
use crate::num::{Num, patch};
use crate::pair::Pair;
use crate::trig::{sin, tan};
use std::f64::consts::{FRAC_1_PI, PI};

const LARGE: f64 = 8.0;

/// For each step of the recurrence from `x` down to below `base + 1`, whether it is taken, and its factor.
fn steps_down<M: Machine>(x: Num<M>, base: u8) -> impl Iterator<Item = (Num<M>, Num<M>)> {
    (1..LARGE as u8 - base).map(move |step| (x.ge(f64::from(step + base)), x - f64::from(step)))
}

pub fn gamma<M: Machine>(x: Num<M>) -> Num<M> {
    let small = small_gamma(x.abs());
    patch!(if !x.lt(LARGE) | x.is_sign_negative() => large_or_negative_gamma(x, small), else small)
}

fn small_gamma<M: Machine>(x: Num<M>) -> Num<M> {
    let fraction = x - x.floor();
    let reciprocal = (-fraction).fma(fraction, fraction).fma(GAMMA.at(fraction - 0.5), 1.0);
    let one = Pair { high: x.like(1.0), low: x.like(0.0) };
    let product = steps_down(x, 1)
        .fold(one, |product, (is_taken, factor)| product * is_taken.select(factor, 1.0));
    product.rounded() / reciprocal.unless(x.lt(1.0), reciprocal * x)
}

/// `small` is `gamma(|x|)`, unless that argument is large.
fn large_or_negative_gamma<'m, M: Machine>(x: Num<'m, M>, small: Num<'m, M>) -> Num<'m, M> {
    // Beyond this the result is infinite or 0.
    let size = x.abs().clamp((LARGE, 200.0));
    let leading =
        (precise_log(size) * (size - 0.5)).plus_smaller(Pair { high: -size, low: size.like(0.0) });
    let constant = Pair::constant(&HALF_LOG_TAU, x);
    let logarithm = leading.plus_smaller(
        Pair::ordered_sum(constant.high, stirling(1.0 / size)).plus_low(constant.low),
    );
    // `1 / gamma(-x)` underflows before the reflection does, so it is taken as two roots.
    let scale = x.lt(0.0).select(x.like(-0.5), 1.0);
    let power = precise_exp(logarithm.map(|part| part * scale));
    let sine = sin_pi(x);
    let reflected = x.gt(-LARGE).select(PI / (-x * small * sine), PI / (-x * sine) * power * power);
    let negative =
        reflected.unless(x.floor().eq(x), NAN).unless(x.gt(-f64::EPSILON / 4.0), 1.0 / x);
    x.is_sign_negative().select(negative, power).unless(x.is_nan(), x)
}

/// `log(abs(gamma(x)))`.
pub fn gammaln<M: Machine>(x: Num<M>) -> Num<M> {
    let positive = positive_gammaln(x.unless(x.lt(0.0), 1.0 - x));
    patch!(if x.lt(0.0) => reflected_gammaln(x, positive), else positive)
}

fn positive_gammaln<M: Machine>(x: Num<M>) -> Num<M> {
    let (is_below, is_large) = (x.lt(1.0), x.ge(LARGE));
    let [t, next] = base_arguments(x);
    let product = steps_down(x, 2)
        .fold(x.like(1.0), |product, (is_taken, factor)| product * is_taken.select(factor, 1.0));
    let logarithm = log(product.unless(is_below | is_large, x));
    let small = (t * next).fma(LOG_GAMMA.at(t), logarithm.unless(is_below, -logarithm));
    let constant = HALF_LOG_TAU.of(x)[0] - 0.5;
    is_large.select((x - 0.5).fma(logarithm - 1.0, stirling(1.0 / x) + constant), small)
}

/// `mirrored` is `gammaln(1 - x)`.
fn reflected_gammaln<'m, M: Machine>(x: Num<'m, M>, mirrored: Num<'m, M>) -> Num<'m, M> {
    (-log(sin_pi(x).abs() * FRAC_1_PI) - mirrored)
        .unless(x.floor().eq(x), INFINITY)
        .unless(x.eq(-INFINITY), x)
}

pub fn digamma<M: Machine>(x: Num<M>) -> Num<M> {
    let positive = positive_digamma(x.unless(x.lt(0.0), 1.0 - x));
    patch!(if x.lt(0.0) => reflected_digamma(x, positive), else positive)
}

fn positive_digamma<M: Machine>(x: Num<M>) -> Num<M> {
    let (is_below, is_large) = (x.lt(1.0), x.ge(LARGE));
    let [t, next] = base_arguments(x);
    // The recurrence's reciprocals are summed as one fraction, which takes one division.
    let (above, below) =
        steps_down(x, 2).fold((x.like(0.0), x.like(1.0)), |(above, below), (is_taken, factor)| {
            (
                above.unless(is_taken, above.fma(factor, below)),
                below.unless(is_taken, below * factor),
            )
        });
    let ratio = above.unless(is_below | is_large, 1.0) / below.unless(is_below | is_large, x);
    let zero = DIGAMMA_ZERO.of(x);
    let small =
        (next - (zero[0] - 1.0) - zero[1]).fma(DIGAMMA.at(t), ratio.unless(is_below, -ratio));
    let large = log(x) + ratio * ratio.fma(DIGAMMA_TAIL.at(ratio * ratio), -0.5);
    is_large.select(large, small)
}

/// `mirrored` is `digamma(1 - x)`.
fn reflected_digamma<'m, M: Machine>(x: Num<'m, M>, mirrored: Num<'m, M>) -> Num<'m, M> {
    (mirrored - PI / tan((x - x.round()) * PI)).unless(x.floor().eq(x), NAN)
}

/// `t` and `t + 1`, where the recurrence takes `x` to `2 + t`, between 1 and 3. Each is exact where it is small.
fn base_arguments<M: Machine>(x: Num<M>) -> [Num<M>; 2] {
    let whole = x.floor().max(2.0).unless(x.lt(1.0), 1.0);
    [x - whole, x - (whole - 1.0)]
}

/// The end of Stirling's series, for the reciprocal of a large argument.
fn stirling<M: Machine>(reciprocal: Num<M>) -> Num<M> {
    reciprocal * STIRLING.at(reciprocal * reciprocal)
}

/// `sin(π x)`. Taking off the nearest integer first is exact.
fn sin_pi<M: Machine>(x: Num<M>) -> Num<M> {
    let (whole, sine) = (x.round(), sin((x - x.round()) * PI));
    sine.unless((whole * 0.5).floor().ne(whole * 0.5), -sine)
}
