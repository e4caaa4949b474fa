//! Tables of roots of unity. Each root comes from an exact integer exponent, so that the error does
//! not grow with the length.

use crate::{DType, Scalar};

/// A vector of powers of `exp(-2πi / order)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Roots {
    /// The exponent at `[row, column]`, in row-major order, is their product.
    Products { rows: usize, columns: usize, order: usize },
    /// The exponent at `k` is `first + k * step`.
    Ramp { len: usize, order: usize, first: usize, step: usize },
    /// The exponent at `k` is its square, and the order is twice the length.
    Chirp(usize),
}

impl Roots {
    /// How many there are.
    pub fn count(self) -> usize {
        match self {
            Roots::Products { rows, columns, .. } => rows * columns,
            Roots::Ramp { len, .. } | Roots::Chirp(len) => len,
        }
    }

    /// The one at position `at`, as a complex number of `dtype`.
    pub fn root(self, at: usize, dtype: DType) -> Scalar {
        let (exponent, order) = match self {
            Roots::Products { columns, order, .. } => {
                ((at / columns * (at % columns)) as i128, order)
            }
            Roots::Ramp { order, first, step, .. } => ((first + at * step) as i128, order),
            Roots::Chirp(len) => ((at as i128).pow(2), 2 * len),
        };
        // Whole quarter turns are exact, and leave at most an eighth.
        let order = order as i128;
        let quarters = (8 * exponent + order) / (2 * order);
        let rest = (4 * exponent - quarters * order) as f64 / order as f64;
        let (sin, cos) = (rest * std::f64::consts::FRAC_PI_2).sin_cos();
        let parts = [[cos, -sin], [-sin, -cos], [-cos, sin], [sin, cos]][(quarters % 4) as usize];
        Scalar::from_parts(dtype, parts.map(|x| Scalar::from_f64(dtype.real(), x).parts()[0]))
    }
}
