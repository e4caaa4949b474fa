//! The window functions of signal processing.

use crate::{Array, DType, Result};
use std::f64::consts::{PI, TAU};

/// The shape of a [window](Array::taper).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Taper {
    /// A raised cosine that falls to 0: NumPy's `hanning`.
    Hann,
    /// A raised cosine that falls to 0.08.
    Hamming,
    /// A sum of two cosines.
    Blackman,
    /// A triangle.
    Bartlett,
}

impl Array {
    fallible! {
        /// The symmetric window of `len` points, which peaks at 1.
        ///
        /// ```
        /// # use fusile::{Array, Taper, array};
        /// assert_eq!(Array::taper(Taper::Bartlett, 5), array![0.0, 0.5, 1.0, 0.5, 0.0]);
        /// ```
        fn taper / try_taper(shape: Taper, len: usize) -> Array = taper(shape, len);
    }
}

fn taper(shape: Taper, len: usize) -> Result<Array> {
    if len < 2 {
        return Array::try_ones(len, DType::Float64);
    }
    let x = Array::try_arange(1.0 - len as f64, len, 2)?.try_div(len - 1)?;
    let cosine = |frequency: f64| (&x * frequency).cos();
    Ok(match shape {
        Taper::Hann => 0.5 + 0.5 * cosine(PI),
        Taper::Hamming => 0.54 + 0.46 * cosine(PI),
        Taper::Blackman => 0.42 + 0.5 * cosine(PI) + 0.08 * cosine(TAU),
        Taper::Bartlett => 1 - x.abs(),
    })
}
