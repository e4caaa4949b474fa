//! Conversions between an index along each axis and one row-major position.

use crate::shape::shape_from;
use crate::{Array, DType, Integers, Kind, Result};
use fusile_ir::{Shape, element_count};
use std::borrow::Borrow;

/// What becomes of an index that is negative or past the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutOfRange {
    /// It is an error, so the indices are computed at once.
    Raise,
    /// It is taken modulo the extent.
    Wrap,
    /// It moves to the nearer end.
    Clip,
}

impl Array {
    fallible! {
        /// For each axis of `shape`, the indices along it of these row-major positions. This computes
        /// the positions, to check their range.
        ///
        /// ```
        /// use fusile::{array, ravel_multi_index};
        ///
        /// let indices = array![5, 7].unravel_index([3, 4]);
        /// assert_eq!(indices, [array![1, 1], array![1, 3]]);
        /// assert_eq!(ravel_multi_index(&indices, [3, 4]), array![5, 7]);
        /// ```
        fn unravel_index / try_unravel_index(&self, shape: impl Integers) -> Vec<Array> =
            unravel(self, &shape.list());
    }
}

fallible! {
    /// The inverse of [`Array::unravel_index`]. This computes the indices, to check their range.
    fn ravel_multi_index / try_ravel_multi_index(indices: &[impl Borrow<Array>], shape: impl Integers)
        -> Array = flat_positions(indices, &shape.list(), &vec![OutOfRange::Raise; indices.len()]);
}

/// `indices` as `Int64` positions below `extent`.
pub fn confine(operation: &str, indices: &Array, extent: usize, mode: OutOfRange) -> Result<Array> {
    if indices.dtype().kind() >= Kind::Float {
        fail!(Type, "{operation}: the indices must be integers, not {}", indices.dtype());
    }
    let Some(last) = extent.checked_sub(1) else {
        fail!(Value, "{operation}: there is no element to index");
    };
    let wide = indices.astype(DType::Int64);
    match mode {
        OutOfRange::Wrap => wide.try_rem(extent),
        OutOfRange::Clip => wide.try_clip(0, last),
        OutOfRange::Raise => {
            if wide.try_less(0)?.try_logical_or(wide.try_greater(last)?)?.try_any(..)?.try_item()? {
                fail!(Value, "{operation}: an index is out of range for {extent} elements");
            }
            Ok(wide)
        }
    }
}

/// The row-major positions in `shape` of `indices`, each of which has its own mode.
pub fn flat_positions(
    indices: &[impl Borrow<Array>],
    shape: &[isize],
    modes: &[OutOfRange],
) -> Result<Array> {
    const NAME: &str = "ravel_multi_index";
    let shape = with_axes(NAME, shape)?;
    if indices.len() != shape.len() || modes.len() != shape.len() {
        fail!(Shape, "{NAME}: needs one array of indices for each axis of {shape:?}");
    }
    let along = |axis: usize| confine(NAME, indices[axis].borrow(), shape[axis], modes[axis]);
    (1..shape.len())
        .try_fold(along(0)?, |flat, axis| flat.try_mul(shape[axis])?.try_add(along(axis)?))
}

fn unravel(positions: &Array, shape: &[isize]) -> Result<Vec<Array>> {
    let shape = with_axes("unravel_index", shape)?;
    let flat = confine("unravel_index", positions, element_count(&shape), OutOfRange::Raise)?;
    let along = |axis: usize| {
        flat.try_floor_divide(element_count(&shape[axis + 1..]))?.try_rem(shape[axis])
    };
    (0..shape.len()).map(along).collect()
}

fn with_axes(operation: &str, extents: &[isize]) -> Result<Shape> {
    let shape = shape_from(operation, extents)?;
    if shape.is_empty() {
        fail!(Shape, "{operation}: the shape needs an axis");
    }
    Ok(shape)
}
