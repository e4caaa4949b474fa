//! The functions that read, write or count at positions.

use crate::arguments::is_weak;
use crate::array::{Array, NdArray, Value};
use crate::error::Result;
use crate::import::{ArrayLike, Input};
use crate::index::integers;
use crate::small;
use crate::sorting::{along, pair};
use fusile::Histogram;
use fusile::internal::{self, Write};
use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

/// The slices of `x` at `indices` along `axis`, or else its elements at those flat positions.
#[pyfunction]
#[pyo3(signature = (x, indices, /, axis = None))]
fn take<'py>(
    x: ArrayLike<'py>,
    indices: &Bound<'py, PyAny>,
    axis: Option<isize>,
) -> Result<Value<'py>> {
    let is_by_rows = axis.map_or(x.ndim() == 1, |axis| axis == 0)
        && indices.cast::<Array>().is_ok_and(|indices| indices.get().element_type().is_integer());
    if let Some(taken) = is_by_rows.then(|| small::take(&x, indices)).flatten() {
        return taken;
    }
    let (py, indices, (value, axis)) = (x.0.py(), integers(indices)?, along(&x, axis)?);
    Array::plain_result(value.try_take(&indices, axis)?).wrap(py)
}

/// From each line of `x` along `axis`, the elements that the matching line of `indices` names.
#[pyfunction]
#[pyo3(signature = (x, indices, /, axis = Some(-1)))]
fn take_along_axis<'py>(
    x: ArrayLike<'py>,
    indices: &Bound<PyAny>,
    axis: Option<isize>,
) -> Result<Value<'py>> {
    let (py, indices, (value, axis)) = (x.0.py(), integers(indices)?, along(&x, axis)?);
    Array::row_major(value.try_take_along_axis(&indices, axis)?).wrap(py)
}

/// Sets the elements of `x` that `take_along_axis` would read.
#[pyfunction]
#[pyo3(signature = (x, indices, values, /, axis))]
fn put_along_axis(
    x: &Bound<NdArray>,
    indices: &Bound<PyAny>,
    values: &Bound<PyAny>,
    axis: Option<isize>,
) -> Result<()> {
    let (py, x, indices) = (x.py(), x.as_super().get(), integers(indices)?);
    x.write(py, &Input::of(values, Some(x.element_type()))?, |lens, values| match axis {
        Some(axis) => internal::put_along_axis(lens, &indices, values, axis),
        None => internal::put_along_axis(&lens.clone().reshape(-1)?, &indices, values, 0),
    })
}

/// For each axis of `x`, the positions along it of the non-zero elements.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn nonzero(x: ArrayLike<'_>) -> Result<Bound<'_, PyTuple>> {
    let (py, value) = (x.0.py(), x.value());
    let positions = value.try_nonzero()?.into_iter();
    let arrays: Vec<Value> =
        positions.map(|x| Array::row_major(x).wrap(py)).collect::<Result<_>>()?;
    Ok(PyTuple::new(py, arrays)?)
}

/// The row-major positions of the non-zero elements of `x`.
#[pyfunction]
#[pyo3(signature = (x, /))]
fn flatnonzero(x: ArrayLike) -> Result<Value> {
    let (py, value) = (x.0.py(), x.value());
    Array::row_major(internal::flat_nonzero(&value)?).wrap(py)
}

/// Each slice of `x` along `axis`, or else each element, as many times as `repeats` says.
#[pyfunction]
#[pyo3(signature = (x, repeats, /, axis = None))]
fn repeat<'py>(
    x: ArrayLike<'py>,
    repeats: &Bound<PyAny>,
    axis: Option<isize>,
) -> Result<Value<'py>> {
    let (py, repeats, (value, axis)) = (x.0.py(), integers(repeats)?, along(&x, axis)?);
    Array::row_major(value.try_repeat(repeats, axis)?).wrap(py)
}

/// How often each of 0, 1, 2 and so on occurs in the vector `x`, or else the sum of its `weights`.
#[pyfunction]
#[pyo3(signature = (x, /, weights = None, minlength = 0))]
fn bincount<'py>(
    x: &Bound<'py, PyAny>,
    weights: Option<ArrayLike>,
    minlength: isize,
) -> Result<Value<'py>> {
    let Ok(min_len) = minlength.try_into() else {
        raise!(PyValueError, "bincount: minlength cannot be negative");
    };
    let (py, x, weights) = (x.py(), integers(x)?, weights.map(|weights| weights.value()));
    Array::row_major(x.try_bincount(weights.as_ref(), min_len)?).wrap(py)
}

/// How many elements of `x` fall in each bin, and the bins' edges. `bins` is a number of equal bins
/// over `range`, or the edges.
#[pyfunction]
#[pyo3(signature = (x, /, bins = None, range = None, density = None, weights = None))]
fn histogram<'py>(
    x: ArrayLike<'py>,
    bins: Option<&Bound<PyAny>>,
    range: Option<[Bound<PyAny>; 2]>,
    density: Option<bool>,
    weights: Option<ArrayLike>,
) -> Result<(Value<'py>, Value<'py>)> {
    let mut how = bins.map_or(Ok(Histogram::equal(10)), bins_from)?;
    if let Some([first, last]) = range {
        how = how.range(weak_end(&first)?, weak_end(&last)?);
    }
    if let Some(weights) = weights {
        how = how.weights(weights.value());
    }
    if density == Some(true) {
        how = how.density();
    }
    let (py, value) = (x.0.py(), x.value());
    pair(py, value.try_histogram(&how)?)
}

/// An end with a dtype of its own takes part in that of the edges, which the caller must work out.
fn weak_end(end: &Bound<PyAny>) -> PyResult<f64> {
    if !is_weak(end) {
        raise!(PyTypeError, "histogram: the range must hold Python's own numbers");
    }
    end.extract()
}

fn bins_from(bins: &Bound<PyAny>) -> Result<Histogram> {
    if bins.is_instance_of::<PyString>() {
        raise!(PyTypeError, "histogram: give the number of bins or their edges, not a rule");
    }
    let edges: ArrayLike = bins.extract()?;
    Ok(match edges.ndim() {
        0 => Histogram::equal(bins.extract::<isize>()?.max(0) as usize),
        _ => Histogram::edges(edges.value()),
    })
}

/// Adds `b` to `a[indices]`, once for each time that they name an element.
#[pyfunction]
fn _add_at(a: &Bound<NdArray>, indices: &Bound<PyAny>, b: &Bound<PyAny>) -> Result<()> {
    a.as_super().get().merge_at(indices, b, Write::add)
}

/// Leaves in `a[indices]` the greatest, or else the least, of what it held and of `b`.
#[pyfunction]
fn _extreme_at(
    a: &Bound<NdArray>,
    indices: &Bound<PyAny>,
    b: &Bound<PyAny>,
    is_max: bool,
) -> Result<()> {
    a.as_super().get().merge_at(indices, b, |lens, key, b| Write::extreme(lens, key, b, is_max))
}

/// Sets `target` to `value` where `mask` is true, in one step that other threads cannot come between.
#[pyfunction]
fn _assign_where(target: &Bound<NdArray>, mask: ArrayLike, value: Input) -> Result<()> {
    let (py, target) = (target.py(), target.as_super().get());
    if mask.element_type() != fusile::DType::Bool {
        raise!(PyTypeError, "where must hold bools, not {}", mask.element_type());
    }
    target.write(py, &value, |lens, value| {
        let (mask, value) =
            (mask.value().try_broadcast_to(lens.shape())?, internal::fit(lens, value)?);
        let value = internal::assemble(value.clone(), internal::Lens::whole(&value));
        Ok(Write::choice(lens.clone(), &mask, &value))
    })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, take, take_along_axis, put_along_axis, nonzero, flatnonzero, repeat);
    add_functions!(module, bincount, histogram, _add_at, _extreme_at, _assign_where);
    Ok(())
}
