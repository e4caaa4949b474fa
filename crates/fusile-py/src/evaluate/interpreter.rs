//! Lets the runtime release the interpreter's lock, and hear of Ctrl-C.

use fusile::internal::embedding::{self, Hooks};
use pyo3::{ffi, prelude::*};

pub fn install() {
    embedding::install(Hooks { unlocked, is_interrupted });
}

fn unlocked(work: &mut (dyn FnMut() + Send)) {
    Python::attach(|py| py.detach(work));
}

/// No handler is run here, where it could wait for ever on the arrays being computed. The signal is
/// left pending, and stops the evaluation only if all that it will do is raise `KeyboardInterrupt`.
fn is_interrupted() -> bool {
    let look = |py: Python| {
        // SAFETY: the thread is attached. The call takes the signal, and only in the main thread.
        if unsafe { ffi::PyOS_InterruptOccurred() } == 0 {
            return false;
        }
        let stops = has_default_handler(py).unwrap_or(false);
        // SAFETY: it can be called at any time.
        unsafe { ffi::PyErr_SetInterrupt() };
        stops
    };
    Python::try_attach(look).unwrap_or(false)
}

fn has_default_handler(py: Python) -> PyResult<bool> {
    let signal = py.import("signal")?;
    let handler = signal.call_method1("getsignal", (signal.getattr("SIGINT")?,))?;
    Ok(handler.is(signal.getattr("default_int_handler")?))
}
