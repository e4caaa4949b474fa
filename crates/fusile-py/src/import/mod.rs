//! Arrays from whatever Python has: numbers, nested sequences, buffers and other libraries' arrays.

mod borrowed;
mod buffer;
mod dlpack;
mod nested;
mod region;
mod share;

pub use share::shared;

use crate::array::{Array, NdArray, Object, warn_if_imaginary_is_lost};
use crate::error::Result;
use crate::{layout, number};
use fusile::internal::{self, Operand};
use fusile::{DType, Number};
use pyo3::prelude::*;

/// A new array with the elements of `object`, as `dtype` if one is given.
pub fn convert(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Array> {
    match existing(object)? {
        Some(array) => cast(object.py(), array, dtype),
        None => from_items(object, dtype),
    }
}

/// [`convert`], for what is no array.
pub fn from_items(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Array> {
    Ok(Array::row_major(nested::read(object, dtype)?))
}

/// A copy of `object`, if it is an array of any library's.
pub fn existing(object: &Bound<PyAny>) -> Result<Option<Array>> {
    if let Ok(array) = object.cast::<Array>() {
        let array = array.get().formed()?;
        return Ok(Some(Array::new(array.value(), layout::like(array))));
    }
    if nested::is_plain(object)? {
        return Ok(None);
    }
    if let Some(array) = buffer::read(object, None)? {
        return Ok(Some(array));
    }
    if !object.hasattr("__array__")? && !object.hasattr("__array_interface__")? {
        return Ok(None);
    }
    let (bits, dtype) = as_buffer(object)?;
    buffer::read(&bits, Some(dtype.0))
}

/// What NumPy makes of `object`, in a form that the buffer protocol can describe, and its dtype.
fn as_buffer<'py>(object: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, crate::dtype::Spec)> {
    object.py().import("fusile._numpy")?.call_method1("as_buffer", (object,))?.extract()
}

pub fn cast(py: Python, array: Array, dtype: Option<DType>) -> Result<Array> {
    let Some(dtype) = dtype.filter(|&dtype| dtype != array.element_type()) else {
        return Ok(array);
    };
    warn_if_imaginary_is_lost(py, array.element_type(), dtype)?;
    Ok(Array::new(array.value().astype(dtype), layout::like(&array)))
}

/// An argument that is made an array, if it is not one.
pub struct ArrayLike<'py>(pub Object<'py>);

impl<'py> FromPyObject<'_, 'py> for ArrayLike<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let MaybeSelected(array) = object.extract()?;
        array.form()?;
        Ok(array)
    }
}

/// An [`ArrayLike`], for a function that has no need to count a selection.
pub struct MaybeSelected<'py>(pub ArrayLike<'py>);

impl<'py> FromPyObject<'_, 'py> for MaybeSelected<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(MaybeSelected(ArrayLike(match object.cast::<Array>() {
            Ok(array) => array.to_owned(),
            Err(_) => crate::create::converted(&object, None, None, "K")?,
        })))
    }
}

impl std::ops::Deref for ArrayLike<'_> {
    type Target = Array;

    fn deref(&self) -> &Array {
        self.0.get()
    }
}

/// An operand: an array, or one of Python's own numbers, which is weak.
pub enum Input<'py> {
    Array(Object<'py>),
    Weak(Number),
}

impl<'py> Input<'py> {
    /// `object` as an operand. A sequence takes `dtype`, if one is given.
    pub fn of(object: &Bound<'py, PyAny>, dtype: Option<DType>) -> Result<Input<'py>> {
        if let Ok(array) = object.cast_exact::<NdArray>() {
            return Ok(Input::Array(array.clone().into_super()));
        }
        if let Some(number) = number::weak(object)? {
            return Ok(Input::Weak(number));
        }
        Ok(Input::Array(match object.cast::<Array>() {
            Ok(array) => array.clone(),
            Err(_) => convert(object, dtype)?.wrap_operand(object.py())?,
        }))
    }

    pub fn array(&self) -> Option<&Array> {
        match self {
            Input::Array(array) => Some(array.get()),
            Input::Weak(_) => None,
        }
    }

    /// Gives it a [form](Array::form), if it is an array.
    pub fn form(&self) -> Result<()> {
        match self {
            Input::Array(array) => array.get().form().map(drop),
            Input::Weak(_) => Ok(()),
        }
    }

    pub fn operand(&self) -> Operand<'static> {
        match self {
            Input::Array(array) => array.get().value().into(),
            Input::Weak(number) => Operand::Weak(*number),
        }
    }

    /// Its value, if it has one element.
    pub fn number(&self) -> Result<Number> {
        Ok(match self {
            Input::Array(array) => internal::to_number(array.get().only()?),
            Input::Weak(number) => *number,
        })
    }
}

/// As an argument, it has a [form](Array::form).
impl<'py> FromPyObject<'_, 'py> for Input<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let input = Input::of(&object, None)?;
        input.form()?;
        Ok(input)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    use dlpack::from_dlpack;
    add_functions!(module, from_dlpack);
    module.add_class::<borrowed::Borrowed>()
}
