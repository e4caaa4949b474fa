//! `fusile._core`, the native part of the Python package.
//!
//! The `fusile` crate's arrays are values. This crate adds what NumPy has and they lack: views that
//! share their base (`array`), and the strides that decide between a view and a copy (`layout`).
//!
//! It has the arrays, their operators and indexing, and a binding for each of the library's functions.
//! The arithmetic is the library's: the package's Python only gives those bindings NumPy's signatures.

#![allow(unexpected_cfgs, reason = "the expansion of `#[pymethods]` names newer targets")]

#[macro_use]
mod error;

mod allocator;
mod arguments;
mod array;
mod choose;
mod composed;
mod create;
mod dtype;
mod elementwise;
mod errstate;
mod evaluate;
mod export;
mod fft;
mod fields;
mod files;
mod function;
mod import;
mod index;
mod join;
mod kernel;
mod layout;
mod linalg;
mod number;
mod operators;
mod policy;
mod product;
mod random;
mod reduce;
mod region;
mod scan;
mod selected;
mod small;
mod sorting;
mod storage;
mod take;
mod testing;
mod transform;
mod ufunc;
mod views;

use pyo3::prelude::*;

// Slots rely on the interpreter's lock, and so does telling who holds shared memory.
#[pymodule(gil_used = true)]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    array::register(module)?;
    choose::register(module)?;
    composed::register(module)?;
    create::register(module)?;
    dtype::register(module)?;
    errstate::register(module)?;
    evaluate::register(module)?;
    fft::register(module)?;
    fields::register(module)?;
    files::register(module)?;
    function::register(module)?;
    import::register(module)?;
    join::register(module)?;
    product::register(module)?;
    kernel::register(module)?;
    linalg::register(module)?;
    policy::register(module)?;
    random::register(module)?;
    reduce::register(module)?;
    scan::register(module)?;
    sorting::register(module)?;
    storage::register(module)?;
    take::register(module)?;
    testing::register(module)?;
    transform::register(module)?;
    ufunc::register(module)?;
    views::register(module)?;
    // PyO3 lists everything there, and without it `import *` leaves out what starts with `_`.
    module.delattr("__all__")
}
