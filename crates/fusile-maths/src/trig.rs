//! The sine, cosine and tangent.
//!
//! The sine and cosine reduce by π rather than π/2, so one polynomial serves both and no lane has a
//! choice to make. Three fused multiply-adds take off the multiple of π; huge angles are patched.

use super::Machine;
use super::coefficients::{PI, SIN, TAN};
use super::format::two_to;
use super::huge_angle::{reduce_by_half_pi, reduce_by_pi};
use super::num::{Num, patch};
use std::f64::consts::{FRAC_1_PI, FRAC_2_PI};

pub fn sin<M: Machine>(x: Num<M>) -> Num<M> {
    let shifted = x.fma(FRAC_1_PI, x.shifter());
    sine_from(x, x.like(0.0), shifted, shifted - x.shifter())
}

pub fn cos<M: Machine>(x: Num<M>) -> Num<M> {
    let x = x.abs();
    let shifted = x.fma(FRAC_1_PI, 0.5) + x.shifter();
    sine_from(x, x.like(0.5), shifted, shifted - x.shifter() - 0.5)
}

pub fn tan<M: Machine>(x: Num<M>) -> Num<M> {
    let shifted = x.fma(FRAC_2_PI, x.shifter());
    let r = subtract_multiple(x, shifted - x.shifter(), 0.5);
    let [r, parity] = patch!(if is_huge(x) => reduce_by_half_pi(x), else [r, parity(shifted)]);
    let z = r * r;
    let r_over_tan = z.fma(TAN.at(z), 1.0);
    let odd = parity.is_sign_negative();
    odd.select(-r_over_tan, r) / odd.select(r, r_over_tan)
}

/// `sin(x + phase π)`, given the nearest integer to `x / π + phase`: in the low bits of `shifted`,
/// and as `multiple + phase`.
fn sine_from<'m, M: Machine>(
    x: Num<'m, M>,
    phase: Num<'m, M>,
    shifted: Num<'m, M>,
    multiple: Num<'m, M>,
) -> Num<'m, M> {
    let r = subtract_multiple(x, multiple, 1.0).flip_sign(parity(shifted));
    let r = patch!(if is_huge(x) => reduce_by_pi(x, phase), else r);
    let z = r * r;
    // Adding zero makes the cube of -0 positive, which lets the sum keep the sign.
    let cube = z.fma(r, 0.0);
    cube.fma(SIN.at(z), r).clamp((-1.0, 1.0))
}

/// `x - n scale π`.
fn subtract_multiple<'m, M: Machine>(x: Num<'m, M>, n: Num<'m, M>, scale: f64) -> Num<'m, M> {
    PI.of(x).iter().fold(x, |r, &part| n.fma(-part * scale, r))
}

/// The lowest bit, moved to the sign's place.
fn parity<M: Machine>(shifted: Num<M>) -> Num<M> {
    shifted.bits() << i64::from(shifted.dtype().bits() - 1)
}

fn is_huge<M: Machine>(x: Num<M>) -> Num<M> {
    x.abs().gt(two_to(x.by_width(18, 36)))
}
