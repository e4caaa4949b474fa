//! Operations that no loop nest can express, and that each device implements in its own way.

use crate::Decomposition;
use crate::launch::Launch;
use crate::program::Combine;
use std::sync::Arc;

/// A function of whole arrays. Its operands and its results lie in row-major order, and none is empty.
///
/// Those that compare elements take NumPy's order: the two zeros are equal, NaN is last whichever
/// way the rest go, and complex numbers go by their real parts first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Each row of a real array, sorted.
    Sort {
        /// Whether the greatest come first.
        descending: bool,
        /// Whether zeros of both signs keep their order.
        stable: bool,
    },
    /// The positions in each row of the elements that a stable sort would put first, as many as
    /// the result's rows have room for.
    ArgSort {
        /// Whether the greatest come first.
        descending: bool,
    },
    /// How many elements of a sorted vector come before each element of the second operand.
    SearchSorted {
        /// Whether equal ones count.
        after_equals: bool,
    },
    /// The flat positions of the true elements of a bool array. The result has one element for each.
    Nonzero,
    /// Each position in an `Int64` vector, as many times as its element there says.
    Repeat,
    /// The first operand, with the rows that the second names changed by those of the third, which
    /// has one for each index or one for all. The indices are `Int64` and in range, and a negative
    /// one counts from the end.
    Scatter {
        /// How many leading axes, taken together, number the rows.
        axes: u8,
        /// How it merges the rows, which it cannot do to halves. A CPU cannot multiply, nor compare
        /// complex numbers. If it does not merge them, the last write to a row wins.
        combine: Option<Combine>,
    },
    /// A transform of each line along an axis, with no scaling. For a GPU, a graph pass
    /// rewrites it, unless a vendor's library has it.
    Fourier(Fourier, u8),
    /// The forward transform of complex lines of this length, which fit a GPU workgroup's memory. They
    /// lie along the middle of three axes, and the second operand holds the roots of unity. Unlike other
    /// routines it fuses with its neighbours.
    ShortFourier(u16),
    /// The [factors](Decomposition::factors) of each matrix of a stack, and then one
    /// [status](crate::Failure::status) for them all. A matrix that fails has NaN for factors. They are in
    /// double precision wherever the device has that.
    Decomposition(Decomposition),
    /// A kernel that a user wrote.
    User(Arc<Launch>),
}

/// The transforms of single- and double-precision lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fourier {
    /// Of complex numbers, with the exponent's sign negative.
    Forward,
    /// Of complex numbers, with it positive.
    Backward,
    /// From `n` real numbers to the first `n / 2 + 1` of their forward transform.
    FromReal,
    /// From those back to real numbers.
    ToReal,
    /// SciPy's cosine transform of type 2.
    Cosine2,
    /// SciPy's of type 3, which is its inverse but for a factor of `2 * n`.
    Cosine3,
}

impl Routine {
    /// Its name, for people.
    pub fn name(&self) -> &str {
        match self {
            Routine::Sort { .. } => "sort",
            Routine::ArgSort { .. } => "argsort",
            Routine::SearchSorted { .. } => "searchsorted",
            Routine::Nonzero => "nonzero",
            Routine::Repeat => "repeat",
            Routine::Scatter { combine: None, .. } => "scatter",
            Routine::Scatter { combine: Some(Combine::Add), .. } => "scatter-add",
            Routine::Scatter { .. } => "combining scatter",
            Routine::Fourier(Fourier::Forward, _) | Routine::ShortFourier(_) => "fft",
            Routine::Fourier(Fourier::Backward, _) => "ifft",
            Routine::Fourier(Fourier::FromReal, _) => "rfft",
            Routine::Fourier(Fourier::ToReal, _) => "irfft",
            Routine::Fourier(Fourier::Cosine2 | Fourier::Cosine3, _) => "dct",
            Routine::Decomposition(method) => method.name(),
            Routine::User(launch) => &launch.code.name,
        }
    }

    /// The operand whose buffer the result with this number must take over. Nothing else may read it.
    pub fn donor(&self, result: usize) -> Option<usize> {
        let Routine::User(launch) = self else { return None };
        launch.donors[result].map(usize::from)
    }

    /// Whether it can turn its first operand into its result, in the same buffer.
    pub fn works_in_place(&self) -> bool {
        match self {
            Routine::Fourier(kind, _) => !matches!(kind, Fourier::FromReal | Fourier::ToReal),
            _ => matches!(self, Routine::Sort { .. } | Routine::Scatter { .. }),
        }
    }
}
