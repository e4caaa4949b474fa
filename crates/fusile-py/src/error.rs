//! Fusile's errors as the exceptions that NumPy raises.

use fusile::ErrorKind;
use pyo3::exceptions::*;
use pyo3::prelude::*;

pub type Result<T> = std::result::Result<T, Error>;

pyo3::create_exception!(
    fusile._core,
    Unsupported,
    PyTypeError,
    "Fusile does not take this call, and has done nothing. NumPy may take it."
);
pyo3::create_exception!(
    fusile._core,
    LeftToNumPy,
    Unsupported,
    "Only NumPy can give this call its meaning, so its user has nothing to change."
);

pyo3::create_exception!(
    fusile,
    TraceError,
    PyTypeError,
    "A traced function did what a replay could not repeat, such as branching on a traced value."
);

/// An exception that `?` can make of one of Fusile's errors, which a `PyErr` cannot be.
///
/// It is boxed so that a result fits in registers, where an exception's eight words would be copied at every return.
pub struct Error(pub Box<PyErr>);

impl From<PyErr> for Error {
    #[cold]
    fn from(error: PyErr) -> Error {
        Error(Box::new(error))
    }
}

impl From<Error> for PyErr {
    #[cold]
    fn from(error: Error) -> PyErr {
        *error.0
    }
}

impl From<fusile::internal::trace::Error> for Error {
    fn from(error: fusile::internal::trace::Error) -> Error {
        fusile::Error::from(error).into()
    }
}

impl From<fusile::Error> for Error {
    fn from(error: fusile::Error) -> Error {
        let message = error.to_string();
        Error::from(match error.kind() {
            ErrorKind::Axis => Python::attach(|py| match numpy_exception(py, "AxisError") {
                Ok(class) => PyErr::from_type(class, message),
                Err(error) => error,
            }),
            ErrorKind::Index => PyIndexError::new_err(message),
            ErrorKind::Type => PyTypeError::new_err(message),
            ErrorKind::Trace => TraceError::new_err(message),
            ErrorKind::LinAlg => Python::attach(|py| {
                let class =
                    py.import("numpy.linalg").and_then(|module| module.getattr("LinAlgError"));
                class
                    .and_then(|class| class.call1((message,)))
                    .map_or_else(|error| error, PyErr::from_value)
            }),
            ErrorKind::Overflow => PyOverflowError::new_err(message),
            ErrorKind::Memory => PyMemoryError::new_err(message),
            ErrorKind::Io => PyOSError::new_err(message),
            ErrorKind::Interrupted => Python::attach(crate::evaluate::interruption),
            ErrorKind::Internal | ErrorKind::Ranks => PyRuntimeError::new_err(message),
            _ => PyValueError::new_err(message),
        })
    }
}

/// `result`, or if the library rejected the arguments, a refusal. NumPy then gives its own error or
/// its own meaning, so the package need not repeat the library's checks.
pub fn refused<T>(result: fusile::Result<T>) -> Result<T> {
    result.map_err(|error| match error.kind() {
        ErrorKind::Shape | ErrorKind::Type | ErrorKind::Value | ErrorKind::LinAlg => {
            LeftToNumPy::new_err(error.to_string()).into()
        }
        _ => error.into(),
    })
}

pub fn numpy_exception<'py>(
    py: Python<'py>,
    name: &str,
) -> PyResult<Bound<'py, pyo3::types::PyType>> {
    Ok(py.import("numpy.exceptions")?.getattr(name)?.cast_into()?)
}

/// Returns this exception, with a formatted message.
macro_rules! raise {
    ($exception:ident, $($message:tt)+) => {
        return Err(pyo3::exceptions::$exception::new_err(format!($($message)+)).into())
    };
}

/// Returns [`LeftToNumPy`], with a formatted message.
macro_rules! leave_to_numpy {
    ($($message:tt)+) => {
        return Err($crate::error::LeftToNumPy::new_err(format!($($message)+)).into())
    };
}

/// Adds functions to a module.
macro_rules! add_functions {
    ($module:expr, $($function:ident),* $(,)?) => {
        $($crate::function::add($module, pyo3::wrap_pyfunction!($function, $module)?.into_any())?;)*
    };
}
