//! The line of the user's that a thread is at. Every recorded operation asks, so the answer for each
//! instruction is kept.

use crate::array::Shared;
use fusile::internal::embedding::Line;
use pyo3::types::PyString;
use pyo3::{ffi, intern, prelude::*};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::ffi::c_int;
use std::sync::LazyLock;

/// A program that keeps making new code is not followed beyond so many instructions.
const MOST_KNOWN: usize = 1 << 16;

// Every CPython exports these, though they are not in the stable ABI.
unsafe extern "C" {
    safe fn PyGILState_Check() -> c_int;
    fn PyFrame_GetLasti(frame: *mut ffi::PyObject) -> c_int;
    fn PyFrame_GetBack(frame: *mut ffi::PyObject) -> *mut ffi::PyObject;
}

/// By the address of a code object and an offset in it: the object, which keeps that address its own, and the
/// line, unless it is one of the package's.
type Known = FxHashMap<(usize, c_int), (Py<PyAny>, Option<&'static Line>)>;

static KNOWN: LazyLock<Shared<RefCell<Known>>> = LazyLock::new(|| Shared::new(RefCell::default()));

pub fn current() -> Option<&'static Line> {
    if PyGILState_Check() == 0 {
        return None;
    }
    // SAFETY: the thread is attached. Each function takes a live frame, and all but the first give new references.
    unsafe {
        let py = Python::assume_attached();
        let _paused = Uncollected::begin();
        let mut frame = Bound::from_borrowed_ptr_or_opt(py, ffi::PyEval_GetFrame().cast())?;
        loop {
            let code =
                Bound::from_owned_ptr(py, ffi::PyFrame_GetCode(frame.as_ptr().cast()).cast());
            let key = (code.as_ptr().addr(), PyFrame_GetLasti(frame.as_ptr()));
            let known = KNOWN.borrow().get(&key).map(|known| known.1);
            if let Some(line) = known.or_else(|| learn(key, &frame, code))? {
                return Some(line);
            }
            frame = Bound::from_owned_ptr_or_opt(py, PyFrame_GetBack(frame.as_ptr()))?;
        }
    }
}

/// Asking for a frame makes its object, which could start a collection and so run any Python. The recorder
/// asks with slots locked.
struct Uncollected(bool);

impl Uncollected {
    /// # Safety
    /// The thread stays attached until it is dropped.
    unsafe fn begin() -> Uncollected {
        // SAFETY: as the caller promises.
        Uncollected(unsafe { ffi::PyGC_Disable() } != 0)
    }
}

impl Drop for Uncollected {
    fn drop(&mut self) {
        if self.0 {
            // SAFETY: the thread is still attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}

#[cold]
fn learn(
    key: (usize, c_int),
    frame: &Bound<PyAny>,
    code: Bound<PyAny>,
) -> Option<Option<&'static Line>> {
    let py = frame.py();
    (KNOWN.borrow().len() < MOST_KNOWN).then_some(())?;
    let module =
        frame.getattr(intern!(py, "f_globals")).ok()?.get_item(intern!(py, "__name__")).ok();
    let name = module.as_ref().and_then(|name| name.cast::<PyString>().ok()?.to_str().ok());
    let mut line = None;
    if name.is_none_or(|name| name.split('.').next() != Some("fusile")) {
        let path: std::path::PathBuf =
            code.getattr(intern!(py, "co_filename")).ok()?.extract().ok()?;
        let file = path.file_name()?.to_string_lossy().into_owned();
        let number = frame.getattr(intern!(py, "f_lineno")).ok()?.extract().ok()?;
        line = Some(&*Box::leak(Box::new(Line { file, number })));
    }
    KNOWN.borrow_mut().insert(key, (code.unbind(), line));
    Some(line)
}
