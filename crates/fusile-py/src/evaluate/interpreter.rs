//! Lets the runtime release the interpreter's lock, run signal handlers, and hold off forks.

use crate::array::Writing;
use fusile::internal::embedding::{self, Hooks};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::types::{PyCFunction, PyDict};
use pyo3::{ffi, prelude::*};
use std::cell::RefCell;
use std::ffi::{c_int, c_void};

thread_local! {
    /// What a signal handler raised, until the operation that it stopped has unwound.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

pub fn install(py: Python) -> PyResult<()> {
    embedding::install(Hooks { unlocked, is_interrupted, line: super::lines::current });
    let folders = py.import("sys")?.getattr("path")?.try_iter()?;
    embedding::look_for_libraries_in(
        folders.filter_map(|folder| folder.ok()?.extract().ok()).collect(),
    );
    let (hooks, hook) =
        (PyDict::new(py), |run: fn()| PyCFunction::new_closure(py, None, None, move |_, _| run()));
    hooks.set_item("before", hook(embedding::before_fork)?)?;
    hooks.set_item("after_in_parent", hook(|| embedding::after_fork(false))?)?;
    hooks.set_item("after_in_child", hook(|| embedding::after_fork(true))?)?;
    py.import("os")?.call_method("register_at_fork", (), Some(&hooks)).map(drop)
}

fn unlocked(work: &mut (dyn FnMut() + Send)) {
    Python::attach(|py| py.detach(work));
}

fn is_interrupted() -> bool {
    let look = |py: Python| match Writing::is_under_way() {
        _ if RAISED.with_borrow(Option::is_some) => true,
        true => is_ctrl_c_pending(py),
        false => py.check_signals().map_err(postpone).is_err(),
    };
    Python::try_attach(look).unwrap_or(false)
}

/// The exception that stopped an evaluation.
pub fn interruption(py: Python) -> PyErr {
    let raised = RAISED.take().or_else(|| py.check_signals().err());
    raised.unwrap_or_else(|| PyKeyboardInterrupt::new_err(()))
}

/// Has Python raise `error` at its next instruction, unless [`interruption`] takes it first. An
/// evaluation that nobody asked for has no caller to raise it to.
fn postpone(error: PyErr) {
    extern "C" fn raise(_: *mut c_void) -> c_int {
        RAISED.take().map_or(0, |error| {
            Python::attach(|py| error.restore(py));
            -1
        })
    }
    RAISED.set(Some(error));
    // SAFETY: it can be called at any time, and the function takes no argument of its own.
    unsafe { ffi::Py_AddPendingCall(Some(raise), std::ptr::null_mut()) };
}

/// A handler could wait for ever on the array that is being written. So the signal is left pending,
/// and stops the write only if all that it will do is raise `KeyboardInterrupt`.
fn is_ctrl_c_pending(py: Python) -> bool {
    // SAFETY: the thread is attached. The call takes the signal, and only in the main thread.
    if unsafe { ffi::PyOS_InterruptOccurred() } == 0 {
        return false;
    }
    let stops = has_default_handler(py).unwrap_or(false);
    // SAFETY: it can be called at any time.
    unsafe { ffi::PyErr_SetInterrupt() };
    stops
}

/// It asks the built-in module, since running any Python would run the other signals' handlers.
fn has_default_handler(py: Python) -> PyResult<bool> {
    let signal = py.import("_signal")?;
    let handler = signal.call_method1("getsignal", (signal.getattr("SIGINT")?,))?;
    Ok(handler.is(signal.getattr("default_int_handler")?))
}
