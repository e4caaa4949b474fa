//! Correctly rounded quotients and roots, from estimates that are good to some 20 bits.
//!
//! That is all Vulkan promises at either width. Newton's steps bring the estimate within one unit,
//! and then exact residuals choose between it and its neighbour.

use super::scale::{compose, decompose};
use crate::Machine;
use crate::format::{INFINITY, NAN, two_to};
use crate::num::{Num, patch};
use fusile_ir::primitive::{Binary, Unary};

fn newton_steps<M: Machine>(x: Num<M>) -> usize {
    x.by_width(1, 2)
}

/// The float that is `steps` further from zero.
fn neighbour<M: Machine>(x: Num<M>, steps: i64) -> Num<M> {
    (x.bits() + steps).float()
}

pub fn divide<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let limit = two_to(a.bias() / 3);
    let is_moderate = |x: Num<'m, M>| x.abs().gt(1.0 / limit) & x.abs().lt(limit);
    let [usual, _] = divide_magnitudes(a.abs(), b.abs());
    let usual = usual.flip_sign(a.sign_bit() ^ b.sign_bit());
    patch!(if !(is_moderate(b) & (is_moderate(a) | a.eq(0.0))) => divide_any(a, b), else usual)
}

/// The quotient and its residual, where neither can leave the normal range unless `a` is 0.
fn divide_magnitudes<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> [Num<'m, M>; 2] {
    let reciprocal = b.like(1.0).binary(Binary::Div, b);
    let residual = |quotient: Num<'m, M>| (-quotient).fma(b, a);
    let near = (0..newton_steps(a)).fold(a * reciprocal, |x, _| x + residual(x) * reciprocal);
    let rest = residual(near);
    let other = rest.lt(0.0).select(neighbour(near, -1), neighbour(near, 1));
    let other_rest = rest - (other - near) * b;
    let is_nearer = other_rest.abs().lt(rest.abs());
    [near.unless(is_nearer, other), rest.unless(is_nearer, other_rest)]
}

fn divide_any<'m, M: Machine>(a: Num<'m, M>, b: Num<'m, M>) -> Num<'m, M> {
    let (x, y) = (a.abs(), b.abs());
    let [[top, top_exponent], [bottom, bottom_exponent]] = [x, y].map(decompose);
    let [quotient, residual] = divide_magnitudes(top, bottom);
    let is_ordinary = |x: Num<'m, M>| x.gt(0.0) & x.is_finite();
    let special = x * y.min(1.0).unless(y.eq(0.0), INFINITY).unless(y.eq(INFINITY), 0.0);
    compose(quotient, residual, top_exponent - bottom_exponent)
        .unless(!(is_ordinary(x) & is_ordinary(y)), special)
        .unless(y.is_nan(), y)
        .abs()
        .flip_sign(a.sign_bit() ^ b.sign_bit())
}

pub fn sqrt<M: Machine>(a: Num<M>) -> Num<M> {
    let half_range = a.bias() / 2;
    let is_tiny = a.lt(two_to(-half_range));
    let x = a.unless(is_tiny, a * two_to(2 * half_range));
    let estimate = x.unary(Unary::Sqrt);
    let slope = x.like(0.5).binary(Binary::Div, estimate);
    let near = (0..newton_steps(a)).fold(estimate, |root, _| root + (-root).fma(root, x) * slope);
    // Tuckerman's test: the root is right when `root * below < x <= root * above`.
    let [below, above] = [-1, 1].map(|steps| neighbour(near, steps));
    let root = near
        .unless((-near).fma(below, x).le(0.0), below)
        .unless((-near).fma(above, x).gt(0.0), above);
    root.unless(is_tiny, root * two_to(-half_range))
        .unless(!a.gt(0.0), NAN)
        .unless(a.eq(0.0) | a.eq(INFINITY), a + a)
}
