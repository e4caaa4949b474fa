//! Bessel functions of orders 0 and 1: a series near 0, and an asymptotic form beyond.

use super::coefficients::*;
use crate::Machine;
use crate::exp::exp_times;
use crate::num::Num;
use crate::polynomial::Table;
use crate::trig::{cos, sin};

pub fn i0<M: Machine>(x: Num<M>) -> Num<M> {
    modified(x, x.like(1.0), [&I0_NEAR, &I0_FAR])
}

pub fn i1<M: Machine>(x: Num<M>) -> Num<M> {
    modified(x, x.abs() * 0.5, [&I1_NEAR, &I1_FAR]).times_sign_of(x)
}

/// The function of `|x|` whose series has this `first` term.
fn modified<'m, M: Machine>(
    x: Num<'m, M>,
    first: Num<'m, M>,
    [near, far]: [&Table; 2],
) -> Num<'m, M> {
    const FAR: f64 = 8.0;
    // Beyond this it is infinite.
    let (size, square) = (x.abs().clamp((FAR, 1000.0)), x * x);
    let [asymptotic] = exp_times(size, 0, [far.at(2.0 * FAR / size - 1.0) / size.sqrt()]);
    x.abs().gt(FAR).select(asymptotic, (first * square).fma(near.at(square), first))
}

pub fn j0<M: Machine>(x: Num<M>) -> Num<M> {
    let (sine, cosine) = (sin(x.abs()), cos(x));
    oscillating(x, x.like(1.0), [sine + cosine, sine - cosine], [&J0_ZEROS, &J0_NEAR, &J0_P, &J0_Q])
}

pub fn j1<M: Machine>(x: Num<M>) -> Num<M> {
    let (sine, cosine, tables) = (sin(x.abs()), cos(x), [&J1_ZEROS, &J1_NEAR, &J1_P, &J1_Q]);
    oscillating(x, x.abs() * 0.5, [sine - cosine, -(sine + cosine)], tables).times_sign_of(x)
}

/// The function of `|x|` whose series has this `first` term. The `phase` is √2 times the cosine and the sine of
/// Hankel's angle, which is never rounded since they are made from those of `x`.
fn oscillating<'m, M: Machine>(
    x: Num<'m, M>,
    first: Num<'m, M>,
    phase: [Num<'m, M>; 2],
    [zeros, near, p, q]: [&Table; 4],
) -> Num<'m, M> {
    const FAR: f64 = 5.0;
    let square = x * x;
    let vanishing =
        zeros.of(x).iter().fold(first, |product, &zero| product * square.fma(-zero, 1.0));
    let reciprocal = 1.0 / x.abs().max(FAR);
    let t = (reciprocal * reciprocal).fma(2.0 * FAR * FAR, -1.0);
    let asymptotic = p.at(t).fma(phase[0], -(q.at(t) * reciprocal * phase[1])) * reciprocal.sqrt();
    x.abs().gt(FAR).select(asymptotic, vanishing * square.fma(near.at(square), 1.0))
}
