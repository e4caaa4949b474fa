//! The complex exponential and the hyperbolic functions made from it.

use super::{Parts, select};
use crate::Machine;
use crate::exp::{self, NEGLIGIBLE, exp_times};
use crate::format::INFINITY;
use crate::hyperbolic;
use crate::num::Num;
use crate::trig::{cos, sin, tan};

pub fn exp<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [re, im] = exp_times(x, 0, [cos(y), sin(y)]);
    let vanishes = x.eq(-INFINITY) & !y.is_finite();
    [
        re.unless(vanishes, 0.0).unless(x.eq(INFINITY) & !y.is_finite(), x),
        im.unless(vanishes, x.like(0.0).times_sign_of(y)).unless(y.eq(0.0), y),
    ]
}

pub fn expm1<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [re, im] = exp([x, y]);
    let half_sine = sin(y * 0.5);
    let near_zero = exp::expm1(x).fma(cos(y), half_sine * half_sine * -2.0);
    // Adding zero turns -0 into the +0 that the Array API asks for.
    [x.abs().lt(1.0).select(near_zero + 0.0, re - 1.0), im]
}

pub fn sinh<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [re, im] = sinh_and_cosh_times(x, [cos(y), sin(y)]);
    [re.unless((x.eq(0.0) | x.is_infinite()) & !y.is_finite(), x), im.unless(y.eq(0.0), y)]
}

pub fn cosh<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let [im, re] = sinh_and_cosh_times(x, [sin(y), cos(y)]);
    let on_an_axis = x.eq(0.0) | y.eq(0.0);
    [
        re.unless(x.is_infinite() & !y.is_finite(), INFINITY),
        im.unless(on_an_axis & im.is_nan(), 0.0),
    ]
}

/// `sinh(x) a` and `cosh(x) b`, which may be finite when `sinh(x)` is not.
fn sinh_and_cosh_times<'m, M: Machine>(x: Num<'m, M>, [a, b]: Parts<'m, M>) -> Parts<'m, M> {
    let large = exp_times(x.abs(), -1, [a.times_sign_of(x), b]);
    select(x.abs().gt(NEGLIGIBLE), large, [hyperbolic::sinh(x) * a, hyperbolic::cosh(x) * b])
}

/// The addition formula `(h + i t) / (1 + i h t)`, with `h = tanh(x)` and `t = tan(y)`. Written with
/// `1 / cosh²(x)` for `1 - h²`, nothing in it cancels.
pub fn tanh<M: Machine>([x, y]: Parts<M>) -> Parts<M> {
    let (h, t, cosh) = (hyperbolic::tanh(x), tan(y), hyperbolic::cosh(x));
    let product = h * t;
    let norm = product.fma(product, 1.0);
    let (re, im) = (product.fma(t, h) / norm, t / norm / cosh / cosh);
    let flat = x.is_infinite() & !y.is_finite();
    [re.unless(flat | x.eq(0.0), h), im.unless(flat | y.eq(0.0), x.like(0.0).times_sign_of(y))]
}
