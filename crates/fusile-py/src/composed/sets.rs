//! Partial and lexicographic sorts, bins, and arrays as sets.

use super::result;
use crate::array::{Array, Value};
use crate::error::{Result, refused};
use crate::import::ArrayLike;
use crate::layout::Order;
use crate::sorting::along;
use fusile::Side;
use fusile::internal::{self, SetOperation};
use pyo3::prelude::*;

#[pyfunction]
fn _partition(x: ArrayLike, ranks: Vec<isize>, axis: Option<isize>) -> Result<Value> {
    let (value, axis) = along(&x, axis)?;
    let order = Order::Kept.of(value.ndim(), Some(&x));
    Array::new(refused(value.try_partition(ranks, axis))?, order).wrap(x.0.py())
}

#[pyfunction]
fn _argpartition(x: ArrayLike, ranks: Vec<isize>, axis: Option<isize>) -> Result<Value> {
    let (value, axis) = along(&x, axis)?;
    result(&x, refused(value.try_argpartition(ranks, axis))?)
}

#[pyfunction]
fn _lexsort<'py>(py: Python<'py>, keys: Vec<ArrayLike>, axis: isize) -> Result<Value<'py>> {
    let keys: Vec<_> = keys.iter().map(|key| key.value()).collect();
    Array::row_major(refused(fusile::try_lexsort(&keys, axis))?).wrap(py)
}

#[pyfunction]
fn _digitize<'py>(x: ArrayLike<'py>, edges: ArrayLike, is_right: bool) -> Result<Value<'py>> {
    let closed = if is_right { Side::Right } else { Side::Left };
    result(&x, refused(x.value().try_digitize(&edges.value(), closed))?)
}

#[pyfunction]
fn _isin<'py>(x: ArrayLike<'py>, candidates: ArrayLike, invert: bool) -> Result<Value<'py>> {
    let found = refused(x.value().try_isin(&candidates.value()))?;
    Array::row_major(if invert { found.logical_not() } else { found }).wrap(x.0.py())
}

/// NumPy's function of two sets with this `name`.
#[pyfunction]
fn _combine_sets<'py>(
    name: &str,
    a: ArrayLike<'py>,
    b: ArrayLike,
    are_distinct: bool,
) -> Result<Value<'py>> {
    let operation = match name {
        "intersect1d" => SetOperation::Intersection,
        "setdiff1d" => SetOperation::Difference,
        "setxor1d" => SetOperation::Exclusion,
        _ => raise!(PyValueError, "there is no function of sets named '{name}'"),
    };
    let chosen = internal::combine_sets(operation, &a.value(), &b.value(), are_distinct)?;
    Array::selected(chosen).wrap(a.0.py())
}

#[pyfunction]
fn _locate_intersection<'py>(a: ArrayLike<'py>, b: ArrayLike) -> Result<Vec<Value<'py>>> {
    let parts = internal::locate_intersection(&a.value(), &b.value())?;
    parts.into_iter().map(|part| Array::selected(part).wrap(a.0.py())).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _partition, _argpartition, _lexsort, _digitize, _isin);
    add_functions!(module, _combine_sets, _locate_intersection);
    Ok(())
}
