//! NumPy's scalars, which are Fusile's too.

use crate::array::{Array, Value};
use crate::dtype;
use crate::error::Result;
use fusile::internal::Scalar;
use fusile::{DType, Device};
use numpy::npyffi::{NpyTypes, PY_ARRAY_API, get_type_object};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::types::PyFloat;
use pyo3::{ffi, prelude::*};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether any library has asked for Fusile's namespace in order to compare it with others.
static HAS_STANDARD_CONSUMERS: AtomicBool = AtomicBool::new(false);

/// Room for an element of any dtype that Fusile has.
#[derive(Default)]
#[repr(align(16))]
struct Element([u8; 16]);

#[inline]
pub fn double(value: f64) -> Scalar {
    Scalar::from_parts(DType::Float64, [value.to_bits(), 0])
}

/// Whether `object` is one of NumPy's scalars, of any dtype.
#[inline]
pub fn is_numpys(object: &Bound<PyAny>) -> bool {
    // SAFETY: both objects are alive.
    unsafe {
        let generic = get_type_object(object.py(), NpyTypes::PyGenericArrType_Type);
        ffi::PyObject_TypeCheck(object.as_ptr(), generic) != 0
    }
}

/// The value of `object`, if it is one of NumPy's scalars and Fusile has its dtype.
#[inline]
pub fn from_numpy(object: &Bound<PyAny>) -> Option<Scalar> {
    if !is_numpys(object) {
        return None;
    }
    if let Ok(float) = object.cast::<PyFloat>() {
        return Some(double(float.value()));
    }
    let (py, mut element) = (object.py(), Element::default());
    // SAFETY: the object is a scalar, and one whose dtype Fusile has fits in an element.
    unsafe {
        let descr = PY_ARRAY_API.PyArray_DescrFromScalar(py, object.as_ptr());
        let descr = Bound::from_owned_ptr_or_err(py, descr.cast()).ok()?;
        let dtype = dtype::held(descr.cast_unchecked::<PyArrayDescr>())?;
        PY_ARRAY_API.PyArray_ScalarAsCtype(py, object.as_ptr(), element.0.as_mut_ptr().cast());
        if dtype == DType::BFloat16 {
            // For a dtype that is not its own, NumPy gives the element's address.
            return Some(Scalar::read(dtype, &**element.0.as_ptr().cast::<*const [u8; 2]>()));
        }
        Some(Scalar::read(dtype, &element.0))
    }
}

/// NumPy's scalar for `scalar`.
#[inline]
pub fn to_numpy(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    let (descr, mut element) = (dtype::descr(py, scalar.dtype())?, Element::default());
    scalar.write(&mut element.0);
    let (data, no_base) = (element.0.as_mut_ptr().cast(), std::ptr::null_mut());
    // SAFETY: the data is an aligned element of that dtype, which NumPy copies.
    unsafe {
        let made = PY_ARRAY_API.PyArray_Scalar(py, data, descr.as_dtype_ptr(), no_base);
        Bound::from_owned_ptr_or_err(py, made)
    }
}

/// What the caller gets for `scalar`: NumPy's, except in the libraries that `fusile._standard` knows.
#[inline]
pub fn result(py: Python<'_>, scalar: Scalar) -> Result<Value<'_>> {
    if HAS_STANDARD_CONSUMERS.load(Relaxed)
        && py.import("fusile._standard")?.call_method0("is_calling")?.is_truthy()?
    {
        let array = Array::scalar(scalar);
        array.settle(Some(Device::Cpu))?;
        return Ok(array.wrap_isolated(py)?.into_any());
    }
    Ok(to_numpy(py, scalar)?)
}

/// Notes who is asking for Fusile's namespace.
pub fn note_consumer(py: Python) -> PyResult<()> {
    let is_consumer = py.import("fusile._standard")?.call_method0("note_caller")?.is_truthy()?;
    HAS_STANDARD_CONSUMERS.fetch_or(is_consumer, Relaxed);
    Ok(())
}
