//! Small steps, straight from Python's objects to the library's [plain cases](Plain).
//!
//! NumPy takes about 200 ns over such a step, so here nothing is cloned, converted or locked on the way. A
//! function that gives nothing has changed no value, and its caller takes the general path.

mod compute;
mod create;
mod key;
mod read;
mod write;

pub use compute::{binary, choose, matmul, norm, reduce, unary};
pub use create::{fill, join};
pub use read::{get, part, reshape, take, view};
pub use write::{set, update};

use crate::arguments::exactly;
use crate::array::{Array, Form, NdArray, Value};
use crate::error::Result;
use crate::number::scalar;
use fusile::internal::{Lazy, Pane, Reduced, WINDOW_RANK};
use pyo3::prelude::*;

type Any<'py> = Bound<'py, PyAny>;

/// The form of `object`, if it is an array whose shape is known.
#[inline(always)]
fn formed<'a>(object: &'a Any) -> Option<&'a Form> {
    exactly::<NdArray>(object)?.as_super().get().known_form()
}

/// The elements of `array`, if they are computed and no other library may be writing them.
///
/// # Safety
/// Until they are dropped, this thread stays attached, runs no Python, and does not write to `array`.
#[inline(always)]
unsafe fn lent(array: &Form) -> Option<Pane<'_>> {
    // SAFETY: as the caller promises.
    unsafe { array.slot.peek() }?.pane(array.window()?)
}

/// [`lent`], if they are few enough for a small step.
#[inline(always)]
unsafe fn lent_if_small(array: &Form) -> Option<Pane<'_>> {
    // SAFETY: as the caller promises.
    if Lazy::is_small(array.window()?.count()) { unsafe { lent(array) } } else { None }
}

/// The object for the `result` of a fold or a product.
#[inline(always)]
pub fn wrap(py: Python<'_>, result: Reduced) -> Result<Value<'_>> {
    match result {
        Reduced::Scalar(known) => scalar::result(py, known),
        Reduced::Array(value) => Array::wrap_plain(py, value),
    }
}

/// A short `shape` as extents, among which a negative one is too long for any array.
#[inline]
fn extents<'a>(shape: &[isize], room: &'a mut [usize; WINDOW_RANK]) -> Option<&'a mut [usize]> {
    let extents = room.get_mut(..shape.len())?;
    extents.iter_mut().zip(shape).for_each(|(extent, &given)| *extent = given as usize);
    Some(extents)
}
