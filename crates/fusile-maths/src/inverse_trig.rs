//! The inverse sine, cosine and tangent. Each is a multiple of π/2 plus one odd polynomial.

use super::Machine;
use super::coefficients::{ASIN, ATAN};
use super::num::Num;
use std::f64::consts::{FRAC_PI_2, PI};

pub fn asin<M: Machine>(x: Num<M>) -> Num<M> {
    let a = x.abs();
    let (steep, z) = fold(a);
    let w = steep.select(z.sqrt() * -2.0, a);
    let base = steep.select(x.like(FRAC_PI_2), 0.0);
    (w * z).fma(ASIN.at(z), base + w).times_sign_of(x)
}

pub fn acos<M: Machine>(x: Num<M>) -> Num<M> {
    let (steep, z) = fold(x.abs());
    let w = steep.select((z.sqrt() * 2.0).times_sign_of(x), -x);
    let base = steep.select(x.lt(0.0).select(x.like(PI), 0.0), FRAC_PI_2);
    (w * z).fma(ASIN.at(z), base + w)
}

/// Past one half, `asin(a) = π/2 - 2 asin(√((1 - a) / 2))`. Gives whether that is so, and the square
/// of the argument that remains.
fn fold<M: Machine>(a: Num<M>) -> (Num<M>, Num<M>) {
    (a.gt(0.5), (a * a).min(a.fma(-0.5, 0.5)))
}

pub fn atan<M: Machine>(x: Num<M>) -> Num<M> {
    let a = x.abs();
    let steep = a.gt(1.0);
    let angle = atan_to_one(steep.select(-1.0 / a, a));
    (angle + steep.select(x.like(FRAC_PI_2), 0.0)).times_sign_of(x)
}

/// The angle of the point `(x, y)`.
pub fn atan2<'m, M: Machine>(y: Num<'m, M>, x: Num<'m, M>) -> Num<'m, M> {
    let (across, up) = (x.abs(), y.abs());
    let steep = up.gt(across);
    // A NaN reaches the ratio from either side, through `min` or through `max`.
    let ratio = across.min(up) / up.max(across);
    // Two zeros lie on the axis, and two infinities on the diagonal.
    let ratio = ratio.unless(up.eq(across), up.gt(0.0).select(x.like(1.0), 0.0));
    let angle = atan_to_one(ratio).times_sign_of(x);
    let axis = x.is_sign_negative().select(x.like(PI), 0.0);
    steep.select(FRAC_PI_2 - angle, axis + angle).copysign(y)
}

fn atan_to_one<M: Machine>(u: Num<M>) -> Num<M> {
    let z = u * u;
    (u * z).fma(ATAN.at(z), u)
}
