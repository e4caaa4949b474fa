//! NumPy's dtypes, which are Fusile's too.

use crate::error::Result;
use crate::number::{self, scalar};
use fusile::{DType, Kind, internal};
use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyString, PyTuple, PyType};

/// NumPy's object for `dtype`. That of `bfloat16` comes from `ml_dtypes`, when it is first needed.
#[inline]
pub fn descr(py: Python<'_>, dtype: DType) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DESCRS: [PyOnceLock<Py<PyArrayDescr>>; DType::ALL.len()] =
        [const { PyOnceLock::new() }; DType::ALL.len()];
    let create = || {
        let module = py.import(if dtype == DType::BFloat16 { "ml_dtypes" } else { "numpy" })?;
        PyArrayDescr::new(py, module.getattr(dtype.name())?).map(Bound::unbind)
    };
    Ok(DESCRS[dtype as usize].get_or_try_init(py, create)?.bind(py))
}

/// Fusile's dtype for `given`, if its arrays can hold all that that means. They have no other byte
/// order, and no metadata.
#[inline]
pub fn held(given: &Bound<PyArrayDescr>) -> Option<DType> {
    let kind = match given.kind() {
        b'b' => Kind::Bool,
        b'i' => Kind::Signed,
        b'u' => Kind::Unsigned,
        b'f' | b'V' => Kind::Float,
        b'c' => Kind::Complex,
        _ => return None,
    };
    let is_brain_float = given.kind() == b'V' && given.typeobj().name().ok()? == "bfloat16";
    let dtype = if is_brain_float { DType::BFloat16 } else { DType::of(kind, given.itemsize())? };
    let usual = descr(given.py(), dtype).ok()?;
    let is_plain = || given.getattr("metadata").is_ok_and(|metadata| metadata.is_none());
    (given.is(usual) || given.is_equiv_to(usual) && is_plain()).then_some(dtype)
}

/// Whatever names a dtype to NumPy: a dtype, a string or a type.
#[derive(Clone, Copy)]
pub struct Spec(pub DType);

impl FromPyObject<'_, '_> for Spec {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Spec> {
        if object.cast::<PyString>().is_ok_and(|name| *name == "bfloat16") {
            return Ok(Spec(DType::BFloat16));
        }
        // `PyArrayDescr::new` panics on it, and its meaning depends on the function.
        if object.is_none() {
            leave_to_numpy!("None names no dtype");
        }
        let given = PyArrayDescr::new(object.py(), object)?;
        match held(&given) {
            Some(dtype) => Ok(Spec(dtype)),
            None => leave_to_numpy!(
                "Fusile has no dtype {given}: its arrays hold bools and numbers, in this machine's byte order"
            ),
        }
    }
}

pub fn chosen(spec: Option<Spec>) -> Option<DType> {
    spec.map(|spec| spec.0)
}

/// The dtype in which these arrays, dtypes and Python numbers meet.
#[pyfunction]
#[pyo3(signature = (*arrays_and_dtypes))]
fn result_type<'py>(arrays_and_dtypes: &Bound<'py, PyTuple>) -> Result<Bound<'py, PyArrayDescr>> {
    if arrays_and_dtypes.is_empty() {
        raise!(PyValueError, "result_type: needs at least one array or dtype");
    }
    let (mut strong, mut weak) = (Vec::new(), Vec::new());
    for item in arrays_and_dtypes {
        if let Some(number) = number::weak(&item)? {
            weak.push(number);
        } else if scalar::is_numpys(&item)
            || item.hasattr("__array__")? && !item.is_instance_of::<PyType>()
        {
            strong.push(item.getattr("dtype")?.extract::<Spec>()?.0);
        } else {
            strong.push(item.extract::<Spec>()?.0);
        }
    }
    let common = internal::result_type(strong.into_iter(), weak.into_iter());
    Ok(descr(arrays_and_dtypes.py(), common)?.clone())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    for dtype in DType::ALL.into_iter().filter(|&dtype| dtype != DType::BFloat16) {
        module.add(dtype.name(), descr(module.py(), dtype)?.typeobj())?;
    }
    add_functions!(module, result_type);
    Ok(())
}
