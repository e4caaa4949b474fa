//! Fourier and cosine transforms of any length, along any axes, with NumPy's and SciPy's conventions.
//!
//! ```
//! use fusile::fft::{self, Norm, Transform};
//! use fusile::{Complex, array};
//!
//! let x = array![[1.0, 0.0, -1.0, 0.0], [1.0, 1.0, 1.0, 1.0]];
//! let spectra = fft::rfft(&x, -1);
//! assert_eq!(spectra.abs(), array![[0.0, 2.0, 0.0], [4.0, 0.0, 0.0]]);
//! assert_eq!(fft::irfft(&spectra, -1), x);
//!
//! let both = fft::fft(&x, Transform::along(..).norm(Norm::Forward));
//! assert_eq!(both.to_vec::<Complex<f64>>()[0], Complex::new(0.5, 0.0));
//! ```
//!
//! Halves are transformed in single precision, and integers in double.

mod cosine;

use crate::arguments::{IntegerList, resolve_axis};
use crate::shape::check_shape;
use crate::{Array, Axes, DType, Integers, Kind, Padding, Result};
use fusile_ir::{Fourier, Routine, Shape};
use fusile_runtime::Lazy;

/// Which direction of a transform is divided by its length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The inverse.
    #[default]
    Backward,
    /// Each, by the length's square root, which makes it orthonormal.
    Ortho,
    /// The transform itself.
    Forward,
}

/// Where and how to transform. [`Axes`] alone are one too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transform {
    axes: Axes,
    lengths: Option<IntegerList>,
    norm: Norm,
}

impl Transform {
    /// Along each of `axes`. A real transform halves the last that is listed.
    pub fn along(axes: impl Into<Axes>) -> Transform {
        Transform { axes: axes.into(), lengths: None, norm: Norm::default() }
    }

    /// With the signal cut, or padded with zeros, to one of `lengths` along each axis. -1 leaves an
    /// axis as it is. [`irfft`] needs this for a signal of odd length.
    pub fn lengths(self, lengths: impl Integers) -> Transform {
        Transform { lengths: Some(lengths.list()), ..self }
    }

    /// With this scaling.
    pub fn norm(self, norm: Norm) -> Transform {
        Transform { norm, ..self }
    }

    /// Each axis of `x`, with the signal's length there. The last may hold half a spectrum.
    fn resolve(&self, name: &str, x: &Array, is_halved: bool) -> Result<Vec<(usize, usize)>> {
        let axes = self.axes.listed.clone().unwrap_or_else(|| (0..x.ndim() as isize).collect());
        if let Some(lengths) = self.lengths.as_ref().filter(|lengths| lengths.len() != axes.len()) {
            fail!(Value, "{name}: cannot pair the lengths {lengths:?} with the axes {axes:?}");
        }
        let line = |(at, &axis): (usize, &isize)| {
            let axis = resolve_axis(name, axis, x.ndim())?;
            let extent = x.shape()[axis] as isize;
            let len = match self.lengths.as_ref().map(|lengths| lengths[at]) {
                None if is_halved && at == axes.len() - 1 => 2 * (extent - 1),
                None | Some(-1) => extent,
                Some(len) => len,
            };
            if len < 1 {
                fail!(Value, "{name}: the length along axis {axis} must be at least 1, not {len}");
            }
            Ok((axis, len as usize))
        };
        axes.iter().enumerate().map(line).collect()
    }

    /// `x`, scaled for a transform or its inverse whose lengths multiply to `size`.
    fn scale(&self, x: Array, size: f64, is_inverse: bool) -> Result<Array> {
        let factor = match (self.norm, is_inverse) {
            (Norm::Backward, false) | (Norm::Forward, true) => return Ok(x),
            (Norm::Ortho, _) => size.sqrt().recip(),
            _ => size.recip(),
        };
        x.try_mul(factor)
    }
}

impl<T: Into<Axes>> From<T> for Transform {
    fn from(axes: T) -> Transform {
        Transform::along(axes)
    }
}

fallible! {
    /// The discrete Fourier transform.
    fn fft / try_fft(x: &Array, how: impl Into<Transform>) -> Array =
        fourier("fft", Fourier::Forward, x, &how.into());
    /// The inverse of [`fft`].
    fn ifft / try_ifft(x: &Array, how: impl Into<Transform>) -> Array =
        fourier("ifft", Fourier::Backward, x, &how.into());
    /// The Fourier transform of real numbers, less the negative frequencies of its last axis.
    fn rfft / try_rfft(x: &Array, how: impl Into<Transform>) -> Array =
        fourier("rfft", Fourier::FromReal, x, &how.into());
    /// The inverse of [`rfft`].
    fn irfft / try_irfft(x: &Array, how: impl Into<Transform>) -> Array =
        fourier("irfft", Fourier::ToReal, x, &how.into());
    /// The discrete cosine transform of type `kind`, from 1 to 4. Type 2 is the usual one.
    fn dct / try_dct(x: &Array, kind: u8, how: impl Into<Transform>) -> Array =
        cosine::transform("dct", x, kind, &how.into(), false);
    /// The inverse of [`dct`] of type `kind`.
    fn idct / try_idct(x: &Array, kind: u8, how: impl Into<Transform>) -> Array =
        cosine::transform("idct", x, kind, &how.into(), true);
}

fn fourier(name: &str, kind: Fourier, x: &Array, how: &Transform) -> Result<Array> {
    use Fourier::*;
    let axes = how.resolve(name, x, kind == ToReal)?;
    if kind == FromReal && x.dtype().is_complex() {
        fail!(Type, "{name}: needs real numbers, not {}. Use fft.", x.dtype());
    }
    if axes.is_empty() && matches!(kind, FromReal | ToReal) {
        fail!(Index, "{name}: needs an axis to transform along");
    }
    let is_inverse = matches!(kind, Backward | ToReal);
    let others = if is_inverse { Backward } else { Forward };
    let last = |at: usize| if at == axes.len() - 1 { kind } else { others };
    let mut steps: Vec<_> = axes.iter().enumerate().map(|(at, &line)| (last(at), line)).collect();
    if kind != ToReal {
        steps.reverse();
    }
    let step = |x: Array, (kind, (axis, len))| lines(name, kind, &x, axis, len);
    let result = steps.into_iter().try_fold(inexact(x), step)?;
    how.scale(result, axes.iter().map(|&(_, len)| len as f64).product(), is_inverse)
}

/// `x` in a dtype that can be transformed.
fn inexact(x: &Array) -> Array {
    let is_exact = x.dtype().kind() < Kind::Float;
    x.astype(if is_exact { DType::Float64 } else { x.dtype().promote(DType::Float32) })
}

/// `x`, cut or padded with zeros to `len` along `axis`.
fn resized(name: &str, x: &Array, axis: usize, len: usize) -> Result<Array> {
    let Some(missing @ 1..) = len.checked_sub(x.shape()[axis]) else {
        return Ok(x.stretch(axis, 0, len));
    };
    check_shape(name, &shape_with(x, axis, len))?;
    let widths: Vec<_> = (0..x.ndim()).map(|k| (0, if k == axis { missing } else { 0 })).collect();
    x.try_pad(&widths, Padding::Constant(0.into()))
}

fn shape_with(x: &Array, axis: usize, len: usize) -> Shape {
    let mut shape = Shape::from_slice(x.shape());
    shape[axis] = len;
    shape
}

/// The unscaled transform of each line along `axis`, as a signal of length `len`.
fn lines(name: &str, kind: Fourier, x: &Array, axis: usize, len: usize) -> Result<Array> {
    let (real, complex, half) =
        (x.dtype().real(), x.dtype().promote(DType::Complex64), len / 2 + 1);
    let (from, to) = match kind {
        Fourier::Forward | Fourier::Backward => ((complex, len), (complex, len)),
        Fourier::FromReal => ((real, len), (complex, half)),
        Fourier::ToReal => ((complex, half), (real, len)),
        Fourier::Cosine2 | Fourier::Cosine3 => ((real, len), (real, len)),
    };
    let x = resized(name, x, axis, from.1)?.astype(from.0);
    let (routine, shape) = (Routine::Fourier(kind, axis as u8), shape_with(&x, axis, to.1));
    Ok(Array::whole(Lazy::call(routine, to.0, &shape, &[&x.value()])))
}
