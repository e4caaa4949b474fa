//! The four cosine transforms and their scalings. Types 1 and 4 are longer Fourier transforms.

use super::{Norm, Transform, inexact, lines, resized};
use crate::{Array, DType, Result, try_concat};
use fusile_ir::{Elementwise, Fourier, Roots, Shape};
use fusile_runtime::Lazy;
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

pub(super) fn transform(
    name: &str,
    x: &Array,
    kind: u8,
    how: &Transform,
    is_inverse: bool,
) -> Result<Array> {
    if !(1..=4).contains(&kind) {
        fail!(Value, "{name}: the type must be 1, 2, 3 or 4, not {kind}");
    }
    let (axes, mut x) = (how.resolve(name, x, false)?, inexact(x));
    if x.dtype().is_complex() {
        let part = |part: Array| transform(name, &part, kind, how, is_inverse).map(|x| x.value());
        let parts = [&part(x.real())?, &part(x.imag())?];
        return Ok(Array::whole(Lazy::elementwise(Elementwise::Complex, &parts)));
    }
    let kind = if is_inverse && matches!(kind, 2 | 3) { 5 - kind } else { kind };
    let mut size = 1.0;
    for (axis, len) in axes {
        if kind == 1 && len < 2 {
            fail!(Value, "{name}: type 1 needs a length of at least 2");
        }
        // The ends count half as much as the rest, which an orthonormal transform must undo.
        let (ends_in, ends_out): (&[usize], &[usize]) = match (kind, how.norm) {
            (1, Norm::Ortho) => (&[0, len - 1], &[0, len - 1]),
            (2, Norm::Ortho) => (&[], &[0]),
            (3, Norm::Ortho) => (&[0], &[]),
            _ => (&[], &[]),
        };
        let weighted = scale_at(resized(name, &x, axis, len)?, axis, ends_in, SQRT_2)?;
        x = scale_at(unscaled(name, kind, &weighted, axis)?, axis, ends_out, FRAC_1_SQRT_2)?;
        size *= 2.0 * (len - usize::from(kind == 1)) as f64;
    }
    how.scale(x, size, is_inverse)
}

fn unscaled(name: &str, kind: u8, x: &Array, axis: usize) -> Result<Array> {
    let len = x.shape()[axis];
    match kind {
        1 => {
            let mirror = x.stretch(axis, 1, len - 2).try_flip(axis)?;
            let even = try_concat(&[x, &mirror], axis as isize)?;
            Ok(lines(name, Fourier::FromReal, &even, axis, 2 * (len - 1))?.real().copy())
        }
        2 => lines(name, Fourier::Cosine2, x, axis, len),
        3 => lines(name, Fourier::Cosine3, x, axis, len),
        _ => {
            let turn = |x: &Array, first| {
                let roots = Roots::Ramp { len, order: 8 * len, first, step: 2 };
                let table = Lazy::roots(roots, x.dtype().promote(DType::Complex64), x.device())?;
                let mut shape = Shape::from_elem(1, x.ndim());
                shape[axis] = len;
                x.try_mul(Array::whole(table).try_reshape(&shape[..])?)
            };
            let spectrum = lines(name, Fourier::Forward, &turn(x, 0)?, axis, 2 * len)?;
            turn(&spectrum.stretch(axis, 0, len), 1)?.real().try_mul(2.0)
        }
    }
}

/// `x`, with its elements at `positions` along `axis` multiplied by `factor`.
fn scale_at(mut x: Array, axis: usize, positions: &[usize], factor: f64) -> Result<Array> {
    for &position in positions {
        x.view_mut()
            .try_swap_axes(0, axis as isize)?
            .try_slice([position.into()])?
            .try_mul_assign(factor)?;
    }
    Ok(x)
}
