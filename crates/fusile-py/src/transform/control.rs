//! Loops, branches and `vmap`, for functions of flat lists of arrays.

use super::{weak, whole};
use crate::array::traced_view::Scope;
use crate::array::{Object, Value};
use crate::error::{Error, Result};
use crate::import::ArrayLike;
use fusile::control::{choose, loop_along, loop_over, loop_while};
use fusile::internal::{self, Lazy};
use pyo3::prelude::*;

type Any<'py> = Bound<'py, PyAny>;

pub fn values(arrays: Vec<ArrayLike>) -> Result<Vec<Lazy>> {
    let value = |array: &ArrayLike| {
        let (base, lens) = internal::disassemble(array.isolated()?);
        let value = lens.read(&base);
        Ok(if value.is_weak() { value.with_weakness(false) } else { value })
    };
    arrays.iter().map(value).collect()
}

pub fn wrapped(py: Python<'_>, values: Vec<Lazy>) -> Result<Vec<Value<'_>>> {
    values.into_iter().map(|value| whole(value).wrap(py)).collect()
}

#[pyfunction]
fn _while_loop<'py>(
    goes_on: Any<'py>,
    body: Any<'py>,
    carried: Vec<ArrayLike>,
) -> Result<Vec<Value<'py>>> {
    let py = body.py();
    let goes_on = |all: &[Lazy]| {
        Ok(goes_on.call1((wrapped(py, all.to_vec())?,))?.extract::<ArrayLike>()?.isolated()?)
    };
    let body = |all| values(body.call1((wrapped(py, all)?,))?.extract()?);
    wrapped(py, loop_while::<Error>(("while_loop", None), goes_on, body, values(carried)?)?)
}

#[pyfunction]
fn _fori_loop<'py>(
    ends: [ArrayLike; 2],
    body: Any<'py>,
    carried: Vec<ArrayLike>,
) -> Result<Vec<Value<'py>>> {
    let py = body.py();
    let body =
        |index: Lazy, all| values(body.call1((weak(py, &index)?, wrapped(py, all)?))?.extract()?);
    wrapped(
        py,
        loop_over::<Error>("fori_loop", ends.map(|end| end.value()), body, values(carried)?)?,
    )
}

#[pyfunction]
fn _scan_loop<'py>(
    body: Any<'py>,
    carried: Vec<ArrayLike>,
    stacks: Vec<ArrayLike>,
    length: Option<usize>,
    is_reversed: bool,
) -> Result<(Vec<Value<'py>>, Vec<Value<'py>>)> {
    let py = body.py();
    let body = |all, members| {
        let (next, others) = body.call1((wrapped(py, all)?, wrapped(py, members)?))?.extract()?;
        Ok([values(next)?, values(others)?])
    };
    let [last, filled] =
        loop_along::<Error>((length, is_reversed), body, values(carried)?, &values(stacks)?)?;
    Ok((wrapped(py, last)?, wrapped(py, filled)?))
}

#[pyfunction]
fn _cond<'py>(
    condition: ArrayLike,
    if_true: Any<'py>,
    if_false: Any<'py>,
) -> Result<Vec<Value<'py>>> {
    let branch = |function: &Any| values(function.call0()?.extract()?);
    wrapped(
        if_true.py(),
        choose::<Error>(&condition.isolated()?, || branch(&if_true), || branch(&if_false))?,
    )
}

/// The results of `function` for each of `count` members of `stacks`, which all have that many.
#[pyfunction]
fn _vmap<'py>(function: Any<'py>, count: usize, stacks: Vec<ArrayLike>) -> Result<Vec<Value<'py>>> {
    let py = function.py();
    let member = |members| values(function.call1((wrapped(py, members)?,))?.extract()?);
    wrapped(py, internal::map_any::<Error>(count, values(stacks)?, member)?)
}

/// Calls `function`, and returns its result and whether it wrote to any of `arrays`. Such writes are undone.
#[pyfunction]
fn _watching<'py>(function: Any<'py>, arrays: Vec<Object>) -> Result<(Value<'py>, bool)> {
    let mut kept = Vec::new();
    for array in &arrays {
        let (slot, value) = (&array.get().form()?.slot, array.get().base());
        value.isolate().map_err(fusile::Error::from)?;
        kept.push((slot, value.clone(), slot.set_aside(value)));
    }
    let _scope = Scope::begin();
    let (result, mut has_written) = (function.call0(), false);
    for (slot, value, contents) in kept.into_iter().rev() {
        has_written |= slot.read().version() != value.version();
        slot.put_back(contents);
    }
    Ok((result?, has_written))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _while_loop, _fori_loop, _scan_loop, _cond, _vmap, _watching);
    Ok(())
}
