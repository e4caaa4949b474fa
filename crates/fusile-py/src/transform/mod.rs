//! What `jit`, `vmap`, `control`, `export` and the derivatives need of the runtime's traces.

mod control;
mod derivative;
mod guards;
mod inputs;
mod jit;
mod library;

use crate::array::{Array, Value};
use crate::error::{Result, TraceError};
use fusile::internal::{self, Lazy, Lens, trace};
use pyo3::prelude::*;

/// All of `value`, in a row-major array of its own, or a scalar if it has no axes.
fn whole(value: Lazy) -> Array {
    let lens = Lens::whole(&value);
    Array::plain_result(internal::assemble(value, lens))
}

/// The traced number `value`, as one that stands for a number of Python's own.
pub fn weak<'py>(py: Python<'py>, value: &Lazy) -> Result<Value<'py>> {
    whole(value.with_weakness(true)).wrap(py)
}

/// A traced scalar, as one that stands for a number of Python's own.
#[pyfunction]
fn _weak(number: crate::array::Object) -> Result<Value> {
    weak(number.py(), &number.get().base())
}

/// Whether this thread is tracing a function.
#[pyfunction]
fn _is_tracing() -> bool {
    trace::is_tracing()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("TraceError", module.py().get_type::<TraceError>())?;
    add_functions!(module, _is_tracing, _weak);
    control::register(module)?;
    derivative::register(module)?;
    module.add_class::<library::Library>()?;
    jit::register(module)
}
