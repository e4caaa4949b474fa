//! Python functions inside expressions, and their exceptions on the way back out through Rust.

use crate::array::Array;
use crate::error::{Error, Result};
use crate::import;
use fusile::ErrorKind;
use fusile::internal::embedding::unlocked;
use fusile::internal::trace::is_tracing;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::cell::{Cell, RefCell};

thread_local! {
    /// The functions that traces have called. They may read what a replay must guard.
    static CALLED: RefCell<Vec<Py<PyAny>>> = const { RefCell::new(Vec::new()) };
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// What `function` returns for `arrays`.
pub fn call<'a>(
    function: &Py<PyAny>,
    arrays: impl IntoIterator<Item = &'a fusile::Array>,
) -> fusile::Result<fusile::Array> {
    attached(|py| {
        if is_tracing() {
            CALLED.with_borrow_mut(|called| called.push(function.clone_ref(py)));
        }
        let wrap = |array: &fusile::Array| Array::row_major(array.clone()).wrap_operand(py);
        let arguments = arrays.into_iter().map(wrap).collect::<Result<Vec<_>>>()?;
        let result = function.bind(py).call1(PyTuple::new(py, arguments)?)?;
        Ok(import::convert(&result, None)?.isolated()?)
    })
}

/// Does `work` in Python for Rust's sake. An exception is kept for [`raised_or`].
pub fn attached<T>(work: impl FnOnce(Python) -> Result<T>) -> fusile::Result<T> {
    Python::attach(work).map_err(|error: Error| {
        RAISED.set(Some(error.into()));
        fusile::Error::new(ErrorKind::Value, "a Python function raised an exception")
    })
}

/// Does work that may compute, and [`call`] functions, while other Python threads run.
pub fn detached<T: Send>(work: impl Send + FnOnce() -> fusile::Result<T>) -> Result<T> {
    unlocked(work).map_err(raised_or)
}

/// The exception that has caused `error`, if one has.
pub fn raised_or(error: fusile::Error) -> Error {
    RAISED.take().map_or_else(|| error.into(), Error::from)
}

/// The functions that fields have called within this thread's traces, since it last asked.
#[pyfunction]
pub fn _take_callbacks() -> Vec<Py<PyAny>> {
    CALLED.take()
}
