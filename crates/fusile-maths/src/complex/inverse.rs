//! The complex logarithms and inverse functions, after Kahan's "Branch Cuts for Complex Elementary
//! Functions". They work in the first quadrant and restore signs at the end.

use super::root::sqrt;
use super::{Parts, measure, select};
use crate::Machine;
use crate::format::{INFINITY, two_to};
use crate::hyperbolic::asinh;
use crate::inverse_trig::atan2;
use crate::log as real;
use crate::num::{Num, patch};
use crate::pair::Pair;
use crate::pow::{hypot, scale_for_squaring};
use fusile_ir::Elementwise::IsInf;
use std::f64::consts::{FRAC_PI_2, LN_2};

/// The logarithm in the base of `real_log`, in which that of `e` is `log_e`.
pub fn log<'m, M: Machine>(
    [x, y]: Parts<'m, M>,
    real_log: fn(Num<'m, M>) -> Num<'m, M>,
    log_e: f64,
) -> Parts<'m, M> {
    let exact = Pair { high: x, low: x.like(0.0) };
    [log_modulus(exact, y, real_log, log_e), atan2(y, x) * log_e]
}

pub fn log1p<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let sum = Pair::sum(x.like(1.0), x);
    [log_modulus(sum, y, real::log, 1.0), atan2(y, sum.high)]
}

/// `log(x² + y²) / 2`, with the sum in twice the precision for the sake of the unit circle.
fn log_modulus<'m, M: Machine>(
    x: Pair<'m, M>,
    y: Num<'m, M>,
    real_log: fn(Num<'m, M>) -> Num<'m, M>,
    log_e: f64,
) -> Num<'m, M> {
    let scale = scale_for_squaring(x.high.abs().max(y.abs()));
    let (a, b) = (x.map(|part| part * scale), y * scale);
    let (a_squared, b_squared) = (a * a, Pair::product(b, b));
    let sum = Pair::sum(a_squared.high, b_squared.high).plus_low(a_squared.low + b_squared.low);
    let sum = Pair::ordered_sum(sum.high, sum.low);
    let correction = (sum.low / sum.high).unless(sum.high.eq(0.0), 0.0);
    let shift = (scale.bits() >> y.fraction_bits()).small_integer_to_float(y.bias() as f64);
    let scaled = correction.fma(log_e, real_log(sum.high)) * 0.5;
    shift.fma(-LN_2 * log_e, scaled).unless(measure(IsInf, [x.high, y]), INFINITY)
}

pub fn asin<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [sine, cosine, height] = arc([x, y]);
    [atan2(sine, cosine), height.copysign(y)]
}

pub fn acos<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [sine, cosine, height] = arc([x, y]);
    [atan2(cosine, sine), height.copysign(-y)]
}

pub fn acosh<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [sine, cosine, height] = arc([x, y]);
    [height, atan2(cosine, sine).copysign(y)]
}

/// The sine and cosine of the real part of `asin(z)`, up to a common factor, and the magnitude of
/// its imaginary part.
fn arc<M: Machine>(z: Parts<M>) -> [Num<M>; 3] {
    // Far out, scaling `z` leaves the real part alone and adds a logarithm to the imaginary.
    const SHIFT: i64 = 32;
    let infinite = measure(IsInf, z);
    let far = z[0].abs().max(z[1].abs()).gt(two_to(100));
    let direction =
        z.map(|part| (part * 0.0).unless(part.is_infinite(), part.clamp((-1e30, 1e30))));
    let [x, y] = select(infinite, direction, select(far, z.map(|part| part * two_to(-SHIFT)), z));

    let [p, q] = sqrt([1.0 - x.abs(), y.abs()]);
    let [r, s] = sqrt([1.0 + x.abs(), y.abs()]);
    let height = asinh(p.fma(s, q * r)) + far.select(x.like(SHIFT as f64 * LN_2), 0.0);
    // On the imaginary axis the real part is known, even if `y` is NaN.
    let cosine = p.fma(r, q * s).unless(z[0].eq(0.0), 1.0);
    [x, cosine, height.unless(infinite, INFINITY)]
}

pub fn atanh<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let (a, b) = (x.abs(), y.abs());
    let gap = 1.0 - a;
    let distance = gap.fma(gap, b * b);
    let re = real::log1p(a * 4.0 / distance) * 0.25;
    let im = atan2(b + b, (-b).fma(b, (-a).fma(a, 1.0))) * 0.5;
    let usual = distance.gt(two_to(-110)) & distance.lt(two_to(110));
    let [re, im] = patch!(if !usual => extreme_atanh(a, b), else [re, im]);
    [re.copysign(x), im.copysign(y)]
}

/// Beside the pole at 1; far out, where it is `1 / z + i π/2`; and for NaN.
fn extreme_atanh<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Parts<'m, M> {
    let at_pole = [(LN_2 - real::log(b)) * 0.5, b.gt(0.0).select(b.like(FRAC_PI_2 / 2.0), b)];
    let half = hypot(a * 0.5, b * 0.5);
    let re = (a / half * 0.25 / half).unless(measure(IsInf, [a, b]) | a.eq(0.0), 0.0);
    let im = b.like(FRAC_PI_2).unless(b.is_nan(), b).unless(a.is_nan() & b.is_finite(), a);
    select(a.eq(1.0) & b.lt(1.0), at_pole, [re, im])
}
