//! Whether NumPy has been told to act on floating-point errors.
//!
//! Kernels do not detect them, and would run after the line that caused one. So while `errstate` says
//! anything but "ignore" or "warn", NumPy does the work.

use pyo3::sync::PyOnceLock;
use pyo3::{ffi, prelude::*};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

// Every CPython exports it, though it is not in the stable ABI. Calling the method costs far more.
unsafe extern "C" {
    fn PyContextVar_Get(
        variable: *mut ffi::PyObject,
        default: *mut ffi::PyObject,
        value: *mut *mut ffi::PyObject,
    ) -> std::ffi::c_int;
}

/// Null, or a reference to the latest of NumPy's immutable settings that were found to trap nothing.
static QUIET: AtomicPtr<ffi::PyObject> = AtomicPtr::new(std::ptr::null_mut());

/// Every operation asks, so it compares the settings' object before it reads them.
#[inline]
pub fn is_trapping(py: Python) -> PyResult<bool> {
    static VARIABLE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let variable = VARIABLE.import(py, "numpy._core.umath", "_extobj_contextvar")?;
    let mut settings = std::ptr::null_mut();
    // SAFETY: the call checks the variable's type. It gives a new reference, since the variable has
    // a default, or else leaves null and sets an error.
    let settings = unsafe {
        PyContextVar_Get(variable.as_ptr(), std::ptr::null_mut(), &mut settings);
        Bound::from_owned_ptr_or_err(py, settings)?
    };
    if settings.as_ptr() == QUIET.load(Relaxed) { Ok(false) } else { inspect(settings) }
}

/// Whether it is known that NumPy would do nothing about a floating-point error.
#[inline(always)]
pub fn is_quiet(py: Python) -> bool {
    matches!(is_trapping(py), Ok(false))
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
