//! The package's public functions: a common case that runs no Python, and a way out of it.

use pyo3::exceptions::{PyNotImplementedError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyTuple, PyType};

/// Whether `error` may mean only that a keyword, a dtype or a case is not Fusile's.
pub fn is_refusal(py: Python, error: &PyErr) -> bool {
    error.is_instance_of::<PyTypeError>(py) || error.is_instance_of::<PyNotImplementedError>(py)
}

/// Calls `first`, and if that refuses, `otherwise(refusal, arguments, keywords)`.
#[pyclass(frozen, dict, name = "_Function", module = "fusile._core")]
struct Function {
    first: Py<PyAny>,
    otherwise: Py<PyAny>,
}

#[pymethods]
impl Function {
    #[new]
    fn new(first: Py<PyAny>, otherwise: Py<PyAny>) -> Function {
        Function { first, otherwise }
    }

    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = arguments.py();
        match self.first.bind(py).call(arguments, keywords) {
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
