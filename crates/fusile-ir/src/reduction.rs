//! The ways to fold many elements into one, with NumPy's meaning.

use crate::Elementwise::{self, Add, Maximum, Minimum, Multiply};
use crate::{DType, Scalar};

/// A way to fold many elements into one. On bools, `Min` is "all" and `Max` is "any".
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum, in the operand's dtype.
    Sum,
    /// The product, in the operand's dtype.
    Prod,
    /// The least element, or NaN if there is one.
    Min,
    /// The greatest element, or NaN if there is one.
    Max,
    /// The row-major position of the first NaN, or else of the first least element.
    ArgMin,
    /// The row-major position of the first NaN, or else of the first greatest element.
    ArgMax,
}

impl Reduction {
    /// The Array API's name.
    pub fn name(self) -> &'static str {
        match self {
            Reduction::Sum => "sum",
            Reduction::Prod => "prod",
            Reduction::Min => "min",
            Reduction::Max => "max",
            Reduction::ArgMin => "argmin",
            Reduction::ArgMax => "argmax",
        }
    }

    /// The operation that folds in one more element's value.
    pub fn step(self) -> Elementwise {
        match self {
            Reduction::Sum => Add,
            Reduction::Prod => Multiply,
            Reduction::Min | Reduction::ArgMin => Minimum,
            Reduction::Max | Reduction::ArgMax => Maximum,
        }
    }

    /// What folding no elements of `dtype` gives, before any position is taken.
    pub fn identity(self, dtype: DType) -> Scalar {
        let is_least = self.step() == Minimum;
        match self {
            Reduction::Sum => Scalar::from_i64(dtype, 0),
            Reduction::Prod => Scalar::from_i64(dtype, 1),
            _ if dtype == DType::Bool => Scalar::from_i64(dtype, is_least.into()),
            _ => {
                let farthest = if is_least { f64::INFINITY } else { f64::NEG_INFINITY };
                Scalar::from_parts(dtype, [Scalar::from_f64(dtype, farthest).parts()[0]; 2])
            }
        }
    }

    /// Whether it gives a position rather than a value.
    pub fn finds_position(self) -> bool {
        matches!(self, Reduction::ArgMin | Reduction::ArgMax)
    }

    /// Whether it is defined on elements of `dtype`. Bools and half floats are widened by the
    /// caller before they are summed or multiplied.
    pub fn accepts(self, dtype: DType) -> bool {
        !matches!(self, Reduction::Sum | Reduction::Prod)
            || !(dtype.is_half() || dtype == DType::Bool)
    }

    /// The dtype of its result, for elements of `dtype`.
    pub fn result(self, dtype: DType) -> DType {
        if self.finds_position() { DType::Int64 } else { dtype }
    }
}
