//! New arrays: filled, or joined from others.

use super::{Any, extents, formed, lent};
use fusile::internal::{Lazy, Pane, Scalar};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};
use smallvec::SmallVec;

/// More parts than this are left to the general path, which watches the memory that they take.
const MOST_PARTS: usize = 64;

/// The array of `shape` with `value` everywhere.
#[inline]
pub fn fill(value: Scalar, shape: &[isize]) -> Option<Lazy> {
    Lazy::fill_at_once(value, extents(shape, &mut Default::default())?)
}

/// `concatenate(arrays, axis)`, for a list or a tuple of arrays.
pub fn join(arrays: &Any, axis: isize) -> Option<Lazy> {
    let objects: SmallVec<[Any; 4]> = match arrays.cast_exact::<PyTuple>() {
        Ok(items) => items.iter().take(MOST_PARTS).collect(),
        Err(_) => arrays.cast_exact::<PyList>().ok()?.iter().take(MOST_PARTS).collect(),
    };
    let mut parts = SmallVec::<[Pane; 4]>::new();
    for object in &objects {
        // SAFETY: joining only computes.
        parts.push(unsafe { lent(formed(object)?) }?);
    }
    let axis = fusile::internal::position(axis, parts.first()?.shape().len())?;
    (parts.len() < MOST_PARTS).then(|| Lazy::concat_at_once(&parts, axis))?
}
