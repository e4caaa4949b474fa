//! Whether NumPy has been told to act on floating-point errors.
//!
//! Kernels do not detect them, and would run after the line that caused one. So while `errstate` says
//! anything but "ignore" or "warn", NumPy does the work.

use pyo3::sync::PyOnceLock;
use pyo3::{ffi, prelude::*};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// Null, or a reference to the latest of NumPy's immutable settings that were found to trap nothing.
static QUIET: AtomicPtr<ffi::PyObject> = AtomicPtr::new(std::ptr::null_mut());

/// Every operation asks, so it compares the settings' object before it reads them.
#[inline]
pub fn is_trapping(py: Python) -> PyResult<bool> {
    static CURRENT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let find = || py.import("numpy._core.umath")?.getattr("_extobj_contextvar")?.getattr("get");
    let settings = CURRENT.get_or_try_init(py, || find().map(Bound::unbind))?.bind(py).call0()?;
    if settings.as_ptr() == QUIET.load(Relaxed) { Ok(false) } else { inspect(settings) }
}

#[cold]
fn inspect(settings: Bound<PyAny>) -> PyResult<bool> {
    let actions = settings.py().import("numpy")?.call_method0("geterr")?.call_method0("values")?;
    for action in actions.try_iter()? {
        if !matches!(&*action?.extract::<String>()?, "ignore" | "warn") {
            return Ok(true);
        }
    }
    // SAFETY: the old settings, if there were any, are a reference that only `QUIET` had.
    unsafe { ffi::Py_XDECREF(QUIET.swap(settings.into_ptr(), Relaxed)) };
    Ok(false)
}

/// Whether NumPy has been told to act on floating-point errors.
#[pyfunction]
fn _is_trapping(py: Python) -> PyResult<bool> {
    is_trapping(py)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _is_trapping);
    Ok(())
}
