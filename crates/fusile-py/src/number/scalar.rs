//! NumPy's scalars, which are Fusile's too.

use crate::array::{Array, Value};
use crate::dtype;
use crate::error::Result;
use fusile::internal::Scalar;
use fusile::internal::trace::is_tracing;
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

/// The `bytes` of an element as [`Scalar::words`] gives them. Two words stay in registers, where a scalar is copied
/// through memory in pieces that stall the processor.
#[inline(always)]
pub fn words(bytes: &[u8]) -> [u64; 2] {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    match bytes.len() {
        8 => [word(&bytes[..8]), 0],
        4 => [word(&bytes[..4]), 0],
        16 => [word(&bytes[..8]), word(&bytes[8..16])],
        _ => [word(bytes), 0],
    }
}

/// NumPy's scalar for `scalar`.
#[inline(always)]
pub fn to_numpy(py: Python<'_>, scalar: Scalar) -> Result<Value<'_>> {
    from_words(py, scalar.dtype(), scalar.words())
}

#[inline(always)]
fn from_words(py: Python<'_>, dtype: DType, [low, high]: [u64; 2]) -> Result<Value<'_>> {
    let own = own_types(py).iter().find(|own| own.1 == dtype && dtype != DType::Bool);
    let Some((class, _)) = own else { return Ok(to_any_numpy(py, scalar_of(dtype, low, high))?) };
    // SAFETY: this is `PyArrayScalar_New` and `PyArrayScalar_ASSIGN`, for a header and two words.
    unsafe {
        let object = ffi::PyObject_Malloc(size_of::<ffi::PyObject>() + size_of::<[u64; 2]>());
        let object = ffi::PyObject_Init(object.cast(), class.as_ptr().cast());
        let Some(made) = Bound::from_owned_ptr_or_opt(py, object) else {
            return Err(PyErr::fetch(py).into());
        };
        object.add(1).cast::<[u64; 2]>().write([low, high]);
        Ok(made)
    }
}

fn scalar_of(dtype: DType, low: u64, high: u64) -> Scalar {
    Scalar::read(dtype, &(u128::from(high) << 64 | u128::from(low)).to_le_bytes())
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

/// What the caller gets for `scalar`: NumPy's, except in the libraries that `fusile._standard` knows,
/// and in a trace, where the arrays that its methods make must be able to take traced values.
#[inline(always)]
pub fn result(py: Python<'_>, scalar: Scalar) -> Result<Value<'_>> {
    element(py, scalar.dtype(), scalar.words())
}

/// The same for the scalar of `dtype` that has these [`words`].
#[inline(always)]
pub fn element(py: Python<'_>, dtype: DType, [low, high]: [u64; 2]) -> Result<Value<'_>> {
    match HAS_STANDARD_CONSUMERS.load(Relaxed) || is_tracing() {
        true => result_for_any(py, scalar_of(dtype, low, high)),
        false => from_words(py, dtype, [low, high]),
    }
}

#[inline(never)]
fn result_for_any(py: Python<'_>, scalar: Scalar) -> Result<Value<'_>> {
    if is_tracing() || py.import("fusile._standard")?.call_method0("is_calling")?.is_truthy()? {
        let array = Array::scalar(scalar);
        array.settle(Some(Device::Cpu))?;
        return Ok(array.wrap_isolated(py)?.into_any());
    }
    to_numpy(py, scalar)
}

/// Notes who is asking for Fusile's namespace.
pub fn note_consumer(py: Python) -> PyResult<()> {
    let is_consumer = py.import("fusile._standard")?.call_method0("note_caller")?.is_truthy()?;
    HAS_STANDARD_CONSUMERS.fetch_or(is_consumer, Relaxed);
    Ok(())
}
