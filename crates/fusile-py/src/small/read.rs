//! Elements, views and gathers.

use super::key::Key;
use super::{Any, extents, formed, lent};
use crate::array::{Access, Array, Form, Value};
use crate::error::Result;
use crate::number::scalar;
use fusile::DType;
use fusile::internal::{Lazy, Window};
use pyo3::prelude::*;

/// `array[key]`.
#[inline(always)]
pub fn get<'py>(array: &Array, key: &Any<'py>) -> Option<Result<Value<'py>>> {
    if formed(key).is_some() {
        return take(array, key);
    }
    let (py, array, mut key) = (key.py(), array.known_form()?, Key::of(key));
    let cursor = key.locate(array.window()?)?;
    match cursor.element().filter(|_| key.is_spent()) {
        Some(position) => element(py, array, position),
        None => view(py, array, key.slice(&mut cursor.slicer())?),
    }
}

/// `array[position]`, for a position that is in range.
#[inline]
pub fn part<'py>(py: Python<'py>, array: &Array, position: usize) -> Option<Result<Value<'py>>> {
    let array = array.known_form()?;
    let mut cursor = array.window()?.cursor();
    cursor.at(position as isize)?;
    match cursor.element() {
        Some(position) => element(py, array, position),
        None => view(py, array, cursor.slicer().finish()?),
    }
}

#[inline(always)]
fn element<'py>(py: Python<'py>, array: &Form, position: usize) -> Option<Result<Value<'py>>> {
    // SAFETY: the bytes are copied at once.
    let bytes = unsafe { array.slot.peek() }?.element_at_once(position)?;
    Some(scalar::element(py, array.lens.dtype(), scalar::words(bytes)))
}

/// `array[key]`, for a key that is one array.
#[inline(never)]
pub fn take<'py>(array: &Array, key: &Any<'py>) -> Option<Result<Value<'py>>> {
    // SAFETY: taking only computes.
    let taken = unsafe { Lazy::take_at_once(lent(array.known_form()?)?, lent(formed(key)?)?) }?;
    Some(Array::wrap_plain(key.py(), taken))
}

/// The view of what `window` shows of the slot of `array`.
#[inline(always)]
pub fn view<'py>(py: Python<'py>, array: &Form, window: &Window) -> Option<Result<Value<'py>>> {
    let dtype = array.lens.dtype();
    // SAFETY: the reference is not kept.
    let is_plain = unsafe { array.slot.peek() }?.is_settled()
        && array.access != Access::Scalar
        && (dtype != DType::Bool || window.count() > 0);
    if !is_plain {
        return None;
    }
    Some(Array::wrap_window(py, array.slot.clone(), (window, dtype), array.access, false))
}

/// `array.reshape(shape)`, if it shows all of its slot in order.
#[inline]
pub fn reshape<'py>(py: Python<'py>, array: &Array, shape: &[isize]) -> Option<Result<Value<'py>>> {
    let (array, room) = (array.known_form()?, &mut Default::default());
    let (window, extents) = (array.window()?, extents(shape, room)?);
    if let Some(unknown) = extents.iter().position(|&extent| extent == usize::MAX) {
        extents[unknown] = 1;
        let others =
            extents.iter().try_fold(1, |count: usize, &extent| count.checked_mul(extent))?;
        extents[unknown] = window.count().checked_div(others)?;
    }
    view(py, array, &window.reshaped(extents)?)
}
