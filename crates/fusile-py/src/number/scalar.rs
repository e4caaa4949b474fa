//! NumPy's scalars, which are Fusile's too.

use crate::array::{Array, Value};
use crate::dtype;
use crate::error::Result;
use fusile::internal::Scalar;
use fusile::{DType, Device};
use numpy::npyffi::{NpyTypes, PY_ARRAY_API, get_type_object};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;
use pyo3::{ffi, prelude::*};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether any library has asked for Fusile's namespace in order to compare it with others.
static HAS_STANDARD_CONSUMERS: AtomicBool = AtomicBool::new(false);

/// Room for an element of any dtype that Fusile has.
#[derive(Default)]
#[repr(align(16))]
struct Element([u8; 16]);

/// The types of NumPy's own scalars, the commonest first.
#[inline]
fn own_types(py: Python<'_>) -> &[(Py<PyType>, DType)] {
    static TYPES: PyOnceLock<Vec<(Py<PyType>, DType)>> = PyOnceLock::new();
    TYPES.get_or_init(py, || {
        let mut dtypes = DType::ALL;
        dtypes.sort_by_key(|&x| {
            [DType::Float64, DType::Int64, DType::Float32, DType::Int32].map(|common| x != common)
        });
        let class = |dtype| Some((dtype::descr(py, dtype).ok()?.typeobj().unbind(), dtype));
        dtypes.into_iter().filter(|&dtype| dtype != DType::BFloat16).filter_map(class).collect()
    })
}

/// The bytes of a scalar's element, which follow its header, as NumPy's `arrayscalars.h` declares.
///
/// # Safety
/// `object` is of one of [`own_types`], with `dtype`, and outlives the bytes.
#[inline]
unsafe fn element_of<'a>(object: *mut ffi::PyObject, dtype: DType) -> &'a [u8] {
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(object.add(1).cast(), dtype.size()) }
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

/// [`from_numpy`], for the commonest type alone.
#[inline(always)]
pub fn from_float64(object: &Bound<PyAny>) -> Option<Scalar> {
    let is_float64 = own_types(object.py())[0].0.as_ptr() == object.get_type_ptr().cast();
    // SAFETY: it is called for an instance of that type.
    let element = || unsafe { element_of(object.as_ptr(), DType::Float64) };
    is_float64.then(|| Scalar::read(DType::Float64, element()))
}

/// The value of `object`, if it is one of NumPy's scalars and Fusile has its dtype.
#[inline]
pub fn from_numpy(object: &Bound<PyAny>) -> Option<Scalar> {
    let py = object.py();
    if let Some(dtype) = own_types(py)
        .iter()
        .find(|own| own.0.as_ptr() == object.get_type_ptr().cast())
        .map(|own| own.1)
    {
        // SAFETY: it is an instance of that type.
        return Some(Scalar::read(dtype, unsafe { element_of(object.as_ptr(), dtype) }));
    }
    is_numpys(object).then(|| from_any_numpy(object))?
}

fn from_any_numpy(object: &Bound<PyAny>) -> Option<Scalar> {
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
#[inline(always)]
pub fn to_numpy(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    let dtype = scalar.dtype();
    let own = own_types(py).iter().find(|own| own.1 == dtype && dtype != DType::Bool);
    let Some((class, _)) = own else { return to_any_numpy(py, scalar) };
    // SAFETY: this is `PyArrayScalar_New` and `PyArrayScalar_ASSIGN`, for a header and two words.
    unsafe {
        let object = ffi::PyObject_Malloc(size_of::<ffi::PyObject>() + size_of::<[u64; 2]>());
        let object = ffi::PyObject_Init(object.cast(), class.as_ptr().cast());
        let made = Bound::from_owned_ptr_or_err(py, object)?;
        object.add(1).cast::<[u64; 2]>().write(scalar.words());
        Ok(made)
    }
}

#[inline(never)]
fn to_any_numpy(py: Python<'_>, scalar: Scalar) -> PyResult<Bound<'_, PyAny>> {
    let dtype = scalar.dtype();
    let (descr, mut element) = (dtype::descr(py, dtype)?, Element::default());
    scalar.write(&mut element.0);
    let (data, no_base) = (element.0.as_mut_ptr().cast(), std::ptr::null_mut());
    // SAFETY: the data is an aligned element of that dtype, which NumPy copies.
    unsafe {
        let made = PY_ARRAY_API.PyArray_Scalar(py, data, descr.as_dtype_ptr(), no_base);
        Bound::from_owned_ptr_or_err(py, made)
    }
}

/// What the caller gets for `scalar`: NumPy's, except in the libraries that `fusile._standard` knows.
#[inline(always)]
pub fn result(py: Python<'_>, scalar: Scalar) -> Result<Value<'_>> {
    if HAS_STANDARD_CONSUMERS.load(Relaxed) {
        result_for_any(py, scalar)
    } else {
        Ok(to_numpy(py, scalar)?)
    }
}

#[inline(never)]
fn result_for_any(py: Python<'_>, scalar: Scalar) -> Result<Value<'_>> {
    if py.import("fusile._standard")?.call_method0("is_calling")?.is_truthy()? {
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
