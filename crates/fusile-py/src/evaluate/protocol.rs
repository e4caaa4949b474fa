//! What `eval` and `explain` take: arrays, and objects that name one, as a field does.

use crate::array::{NdArray, Object};
use crate::number::scalar;
use numpy::PyUntypedArray;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

/// Each of `objects` that is an array, or else what its `__fusile_array__` method returns. NumPy's
/// arrays and scalars are left out, since they have been computed.
#[inline]
pub fn arrays_in<'py>(objects: &Bound<'py, PyTuple>) -> PyResult<SmallVec<[Object<'py>; 2]>> {
    let mut arrays = SmallVec::new();
    for object in objects.iter_borrowed() {
        match object.cast_exact::<NdArray>() {
            Ok(array) => arrays.push(array.to_owned().into_super()),
            Err(_) => arrays.extend(named_by(&object)?),
        }
    }
    Ok(arrays)
}

fn named_by<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Object<'py>>> {
    let name = intern!(object.py(), "__fusile_array__");
    let has_method = object.get_type().hasattr(name)?;
    let array = if has_method { object.call_method0(name)? } else { object.clone() };
    let is_numpys = scalar::is_numpys(&array) || array.is_instance_of::<PyUntypedArray>();
    Ok(if is_numpys { None } else { Some(array.cast_into()?) })
}
