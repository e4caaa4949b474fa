//! Saving a file from Python so that a failure leaves the old one.

use fusile::internal::replace_through;
use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

enum Failure {
    System(std::io::Error),
    Python(PyErr),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Failure {
        Failure::System(error)
    }
}

/// Calls `write` with the descriptor of a new file, which then takes the place of `path`.
#[pyfunction]
fn _replace_file(path: &Bound<PyAny>, write: &Bound<PyAny>) -> PyResult<()> {
    let fill = |file: &std::fs::File, _| {
        write.call1((file.as_raw_fd(),)).map(drop).map_err(Failure::Python)
    };
    replace_through(&path.extract::<PathBuf>()?, fill).map_err(|failure| match failure {
        Failure::System(error) => match error.raw_os_error() {
            Some(code) => {
                PyOSError::new_err((code, error.kind().to_string(), path.clone().unbind()))
            }
            None => error.into(),
        },
        Failure::Python(error) => error,
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _replace_file);
    Ok(())
}
