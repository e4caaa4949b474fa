//! The package's public functions: a common case that runs no Python, and a way out of it.

use crate::array::Array;
use crate::dtype::PyDType;
use pyo3::exceptions::{PyNotImplementedError, PyTypeError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};

/// Whether `error` may mean only that a keyword, a dtype or a case is not Fusile's.
pub fn is_refusal(py: Python, error: &PyErr) -> bool {
    error.is_instance_of::<PyTypeError>(py) || error.is_instance_of::<PyNotImplementedError>(py)
}

/// Refuses a masked array, a pandas `Series` and the like. NumPy lets those decide what its functions
/// mean, which a conversion would lose.
#[inline]
pub fn refuse_foreign(arguments: &Bound<PyTuple>) -> PyResult<()> {
    for argument in arguments.iter_borrowed() {
        let is_common = argument.is_instance_of::<Array>()
            || argument.is_instance_of::<PyInt>()
            || argument.is_instance_of::<PyFloat>()
            || argument.is_instance_of::<PyTuple>()
            || argument.is_instance_of::<PyList>()
            || argument.is_instance_of::<PyDType>();
        if is_common || !argument.hasattr(intern!(arguments.py(), "__array_ufunc__"))? {
            continue;
        }
        let name = argument.get_type().name()?;
        if name != "ndarray" && name != "memmap" && !argument.is_instance_of::<PyType>() {
            raise!(PyNotImplementedError, "the type {name} gives it its own meaning");
        }
    }
    Ok(())
}

/// Calls `first`, and if that refuses, `otherwise(refusal, arguments, keywords)`.
#[pyclass(frozen, dict, name = "_Function", module = "fusile._core")]
struct Function {
    first: Py<PyAny>,
    otherwise: Py<PyAny>,
    /// Its job is to convert, so it takes [foreign](refuse_foreign) arrays too.
    converts: bool,
}

#[pymethods]
impl Function {
    #[new]
    #[pyo3(signature = (first, otherwise, converts = false))]
    fn new(first: Py<PyAny>, otherwise: Py<PyAny>, converts: bool) -> Function {
        Function { first, otherwise, converts }
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        let admitted = if self.converts { Ok(()) } else { refuse_foreign(arguments) };
        match admitted.and_then(|()| self.first.bind(py).call(arguments, keywords)) {
            Err(error) if is_refusal(py, &error) => {
                let keywords = keywords.cloned().unwrap_or_else(|| PyDict::new(py));
                self.otherwise.bind(py).call1((error.into_value(py), arguments, keywords))
            }
            result => result,
        }
    }

    /// In a class it is a method.
    fn __get__<'py>(
        slf: Bound<'py, Self>,
        instance: Option<&Bound<'py, PyAny>>,
        _owner: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        static METHOD: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        match instance {
            Some(instance) => {
                METHOD.import(slf.py(), "types", "MethodType")?.call1((slf, instance))
            }
            None => Ok(slf.into_any()),
        }
    }

    fn __repr__(slf: &Bound<Self>) -> PyResult<String> {
        Ok(format!("<function {}.{}>", slf.getattr("__module__")?, slf.getattr("__name__")?))
    }

    /// Pickles as its module's attribute.
    fn __reduce__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyString>> {
        Ok(slf.getattr("__name__")?.cast_into()?)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Function>()
}
