//! The transforms as array operations, which is how a GPU runs them.
//!
//! This is Stockham's algorithm, which needs no reordering. Each stage is a short sum of products and
//! a view, so it becomes one kernel, and the work before and after the transform fuses into the first
//! and the last. A length with a large prime factor becomes a convolution (Bluestein), and a cosine
//! transform a Fourier transform of the same length (Makhoul).

use super::cosine::scale_at;
use super::resized;
use super::roots::Roots;
use crate::{Array, DType, Result, s, try_concat};
use fusile_ir::{Fourier, element_count};

/// Sums of up to this many terms are written out in a kernel.
const WIDEST_BUTTERFLY: usize = 8;

/// Up to this prime, a stage that sums directly costs less than Bluestein's three transforms.
const LARGEST_PRIME: usize = 61;

/// What [`Routine::Fourier`](fusile_ir::Routine::Fourier) gives, for a signal of length `len`.
pub(super) fn transform(kind: Fourier, x: &Array, axis: usize, len: usize) -> Result<Array> {
    let (outer, inner) = (&x.shape()[..axis], &x.shape()[axis + 1..]);
    let x = &x.try_reshape([element_count(outer), x.shape()[axis], element_count(inner)])?;
    let (half, quarter_wave) =
        (len.div_ceil(2), Roots::Ramp { len, order: 4 * len, first: 0, step: 1 });
    let result = match kind {
        Fourier::Forward => forward(x)?,
        Fourier::Backward => forward(&x.conj())?.conj(),
        Fourier::FromReal => forward(x)?.stretch(1, 0, len / 2 + 1),
        Fourier::ToReal => {
            forward(&try_concat(&[x.conj(), x.stretch(1, 1, half - 1).try_flip(1)?], 1)?)?.real()
        }
        Fourier::Cosine2 => {
            let folded = try_concat(
                &[x.try_slice(s![.., ..;2])?, x.try_slice(s![.., 1..;2])?.try_flip(1)?],
                1,
            )?;
            forward(&folded)?.try_mul(quarter_wave.along(x, 1)?)?.real().try_mul(2.0)?
        }
        Fourier::Cosine3 => {
            let turned =
                scale_at(x.try_mul(2.0)?, 1, &[0], 0.5)?.try_mul(quarter_wave.along(x, 1)?)?;
            let folded = forward(&turned)?.real();
            let pairs = [folded.stretch(1, 0, half), folded.try_flip(1)?.stretch(1, 0, half)];
            let shape = [x.shape()[0], 2 * half, x.shape()[2]];
            crate::try_stack(&pairs, 2)?.try_reshape(shape)?.stretch(1, 0, len)
        }
    };
    Ok(result.try_reshape([outer, &result.shape()[1..2], inner].concat())?.copy())
}

/// The Fourier transform along the middle of three axes.
fn forward(x: &Array) -> Result<Array> {
    let &[outer, len, inner] = x.shape() else { unreachable!("it has three axes") };
    let Some(radices) = radices(len) else { return convolve(x) };
    let mut state = x.astype(x.dtype().promote(DType::Complex64));
    let (mut left, mut done) = (len, inner);
    for radix in radices {
        left /= radix;
        let butterfly = Roots::Products { rows: radix, columns: radix, order: radix }.like(x)?;
        let terms = state.try_reshape([outer, radix, left, 1, done])?;
        state = terms.try_mul(butterfly.try_reshape([radix, 1, radix, 1])?)?.try_sum(1)?;
        if left > 1 {
            let twiddles = Roots::Products { rows: left, columns: radix, order: left * radix };
            state = state.try_mul(twiddles.like(x)?.try_reshape([left, radix, 1])?)?;
        }
        done *= radix;
    }
    state.try_reshape(x.shape())
}

/// Factors of `len` for its stages, unless one would be too large.
fn radices(mut len: usize) -> Option<Vec<usize>> {
    let mut radices = Vec::new();
    while len > 1 {
        let mut candidates =
            (2..=WIDEST_BUTTERFLY).rev().chain(WIDEST_BUTTERFLY + 1..=LARGEST_PRIME);
        let radix = candidates.find(|&radix| len.is_multiple_of(radix))?;
        radices.push(radix);
        len /= radix;
    }
    Some(radices)
}

fn convolve(x: &Array) -> Result<Array> {
    let (len, chirp) = (x.shape()[1], Roots::Chirp(x.shape()[1]).along(x, 1)?);
    let padded = (2 * len - 1).next_power_of_two();
    let wrapped = chirp.stretch(1, 1, len - 1).try_flip(1)?;
    let filter = try_concat(&[resized("fft", &chirp, 1, padded - (len - 1))?, wrapped], 1)?.conj();
    let signal = resized("fft", &x.try_mul(&chirp)?, 1, padded)?;
    let product = forward(&signal)?.try_mul(forward(&filter)?)?;
    let convolved = forward(&product.conj())?.conj().stretch(1, 0, len);
    convolved.try_mul(chirp)?.try_mul((padded as f64).recip())
}
