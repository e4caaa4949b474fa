//! What `eval` and `explain` take: arrays, and objects that name one, as a field does.

use crate::array::{Array, Object};
use crate::number::scalar;
use numpy::PyUntypedArray;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

/// Each of `objects` that is an array, or else what its `__fusile_array__` method returns. NumPy's
/// arrays and scalars are left out, since they have been computed.
pub fn arrays_in<'py>(objects: &Bound<'py, PyTuple>) -> PyResult<SmallVec<[Object<'py>; 2]>> {
    let (name, mut arrays) = (intern!(objects.py(), "__fusile_array__"), SmallVec::new());
    for object in objects {
        let has_method = !object.is_instance_of::<Array>() && object.get_type().hasattr(name)?;
        let array = if has_method { object.call_method0(name)? } else { object };
        if !(scalar::is_numpys(&array) || array.is_instance_of::<PyUntypedArray>()) {
            arrays.push(array.cast_into()?);
        }
    }
    Ok(arrays)
}
