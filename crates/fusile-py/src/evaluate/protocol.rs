//! What `eval` and `explain` take: arrays, and objects that name one, as a field does.

use crate::array::{Array, Object};
use pyo3::intern;
use pyo3::prelude::*;

/// `object` if it is an array, and otherwise what its `__fusile_array__` method returns.
pub fn array_of(object: Bound<'_, PyAny>) -> PyResult<Object<'_>> {
    let name = intern!(object.py(), "__fusile_array__");
    let has_method = !object.is_instance_of::<Array>() && object.get_type().hasattr(name)?;
    let array = if has_method { object.call_method0(name)? } else { object };
    Ok(array.cast_into()?)
}
