//! The arithmetic of indices.

use super::result;
use crate::arguments::Integers;
use crate::array::{Array, Value};
use crate::error::{Result, refused};
use crate::import::ArrayLike;
use fusile::internal::{self, OutOfRange};
use pyo3::prelude::*;

fn out_of_range(mode: &str) -> Result<OutOfRange> {
    Ok(match mode {
        "raise" => OutOfRange::Raise,
        "wrap" => OutOfRange::Wrap,
        "clip" => OutOfRange::Clip,
        _ => leave_to_numpy!("mode must be 'raise', 'wrap' or 'clip', not '{mode}'"),
    })
}

#[pyfunction]
fn _confine<'py>(indices: ArrayLike<'py>, extent: usize, mode: &str) -> Result<Value<'py>> {
    let confined = internal::confine("index", &indices.value(), extent, out_of_range(mode)?);
    result(&indices, refused(confined)?)
}

#[pyfunction]
fn _unravel_index(positions: ArrayLike, shape: Integers) -> Result<Vec<Value>> {
    let indices = refused(positions.value().try_unravel_index(&shape[..]))?;
    indices.into_iter().map(|along| result(&positions, along)).collect()
}

#[pyfunction]
fn _ravel_multi_index<'py>(
    py: Python<'py>,
    indices: Vec<ArrayLike>,
    shape: Integers,
    modes: Vec<String>,
) -> Result<Value<'py>> {
    let indices: Vec<_> = indices.iter().map(|along| along.value()).collect();
    let modes = modes.iter().map(|mode| out_of_range(mode)).collect::<Result<Vec<_>>>()?;
    Array::plain_result(refused(internal::flat_positions(&indices, &shape, &modes))?).wrap(py)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _confine, _unravel_index, _ravel_multi_index);
    Ok(())
}
