//! `str`, `repr` and `format`.

use crate::array::Array;
use crate::error::Result;
use crate::number::scalar;
use fusile::internal;
use pyo3::prelude::*;

/// What the built-in function `form` gives, if the user has changed NumPy's print options.
fn customised(array: &Bound<Array>, form: &str) -> PyResult<Option<String>> {
    array.py().import("fusile._printing")?.call_method1("customised", (array, form))?.extract()
}

#[pymethods]
impl Array {
    fn __str__(slf: &Bound<Self>) -> Result<String> {
        if let Some(constant) = slf.get().without_derivative(slf.py())? {
            return Ok(constant.str()?.to_string());
        }
        if let Some(text) = customised(slf, "str")? {
            return Ok(text);
        }
        Ok(internal::to_str(&slf.get().exportable()?, None)?)
    }

    fn __repr__(slf: &Bound<Self>) -> Result<String> {
        if let Some(constant) = slf.get().without_derivative(slf.py())? {
            return Ok(constant.repr()?.to_string());
        }
        let array = slf.get().formed()?;
        if array.is_scalar() {
            return Ok(scalar::to_numpy(slf.py(), array.only()?)?.repr()?.to_string());
        }
        if let Some(text) = customised(slf, "repr")? {
            return Ok(text);
        }
        Ok(internal::to_repr(&array.exportable()?, None)?)
    }

    fn __format__(slf: &Bound<Self>, spec: &str) -> Result<String> {
        if let Some(constant) = slf.get().without_derivative(slf.py())? {
            return Ok(constant.call_method1("__format__", (spec,))?.extract()?);
        }
        match slf.get() {
            _ if spec.is_empty() => Array::__str__(slf),
            array if array.ndim() > 0 => {
                raise!(PyTypeError, "only a scalar takes the format '{spec}'")
            }
            _ => Ok(slf.call_method0("item")?.call_method1("__format__", (spec,))?.extract()?),
        }
    }
}
