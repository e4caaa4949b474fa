//! Sorting, searching and the `unique` family.

use crate::arguments::require_axes;
use crate::array::{Array, NdArray, Value};
use crate::error::Result;
use crate::import::ArrayLike;
use crate::index::integers;
use crate::layout::Order;
use fusile::internal;
use fusile::{Side, SortOrder};
use pyo3::prelude::*;

type Pair<'py> = (Value<'py>, Value<'py>);

/// Two new arrays.
pub fn pair(py: Python<'_>, (a, b): (fusile::Array, fusile::Array)) -> Result<Pair<'_>> {
    Ok((Array::row_major(a).wrap(py)?, Array::row_major(b).wrap(py)?))
}

/// `x` and `axis`, or all its elements along one axis.
pub fn along(x: &Array, axis: Option<isize>) -> Result<(fusile::Array, isize)> {
    require_axes(x.ndim(), axis.is_some())?;
    Ok(match axis {
        Some(axis) => (x.value(), axis),
        None => (x.value().try_reshape(-1)?, 0),
    })
}

fn order(axis: isize, descending: bool) -> SortOrder {
    if descending { fusile::descending(axis) } else { axis.into() }
}

/// Whether a sort must be stable. NumPy's `kind` says that too.
fn is_stable(kind: Option<&str>, stable: Option<bool>) -> Result<bool> {
    match (kind, stable) {
        (None, stable) => Ok(stable.unwrap_or(true)),
        (Some(_), Some(_)) => raise!(PyValueError, "give either kind or stable"),
        (Some("stable" | "mergesort"), _) => Ok(true),
        (Some("quicksort" | "heapsort"), _) => Ok(false),
        (Some(kind), _) => leave_to_numpy!(
            "kind must be 'stable', 'mergesort', 'quicksort' or 'heapsort', not '{kind}'"
        ),
    }
}

/// The elements of `x` sorted along `axis`, or else all of them. NaNs are last in either direction.
#[pyfunction]
#[pyo3(signature = (x, /, axis = Some(-1), kind = None, *, descending = false, stable = None))]
fn sort<'py>(
    x: ArrayLike<'py>,
    axis: Option<isize>,
    kind: Option<&str>,
    descending: bool,
    stable: Option<bool>,
) -> Result<Value<'py>> {
    let (value, axis) = along(&x, axis)?;
    let sorted = internal::sort(&value, order(axis, descending), is_stable(kind, stable)?)?;
    let layout = Order::Kept.of(sorted.ndim(), Some(&x));
    Array::new(sorted, layout).wrap(x.0.py())
}

/// The positions along `axis` of the elements that `sort` gives. Equal ones keep their order.
#[pyfunction]
#[pyo3(signature = (x, /, axis = Some(-1), kind = None, *, descending = false, stable = None))]
fn argsort<'py>(
    x: ArrayLike<'py>,
    axis: Option<isize>,
    kind: Option<&str>,
    descending: bool,
    stable: Option<bool>,
) -> Result<Value<'py>> {
    is_stable(kind, stable)?;
    let (value, axis) = along(&x, axis.filter(|&axis| x.ndim() > 0 || !matches!(axis, -1 | 0)))?;
    Array::row_major(value.try_argsort(order(axis, descending))?).wrap(x.0.py())
}

/// `keys` sorted along `axis`, and `values`, which has the same shape, moved with them.
#[pyfunction]
#[pyo3(signature = (keys, values, /, axis = -1, *, descending = false))]
fn sort_by_key<'py>(
    keys: ArrayLike<'py>,
    values: ArrayLike<'py>,
    axis: isize,
    descending: bool,
) -> Result<Pair<'py>> {
    let sorted = fusile::try_sort_by_key(&keys.value(), &values.value(), order(axis, descending))?;
    pair(keys.0.py(), sorted)
}

/// The `k` largest or smallest elements along `axis`, the most extreme first, and their positions.
#[pyfunction]
#[pyo3(signature = (x, k, /, *, axis = Some(-1), mode = "largest"))]
fn top_k<'py>(x: ArrayLike<'py>, k: isize, axis: Option<isize>, mode: &str) -> Result<Pair<'py>> {
    if !matches!(mode, "largest" | "smallest") {
        raise!(PyValueError, "top_k: mode must be 'largest' or 'smallest', not '{mode}'");
    }
    let Ok(k) = k.try_into() else { raise!(PyValueError, "top_k: k cannot be negative") };
    let (value, axis) = along(&x, axis)?;
    pair(x.0.py(), internal::first("top_k", &value, order(axis, mode == "largest"), k)?)
}

/// Where each element of `x2` would go in the vector `x1`, which is sorted, or is so in the order
/// of `sorter`.
#[pyfunction]
#[pyo3(signature = (x1, x2, /, side = "left", sorter = None))]
fn searchsorted<'py>(
    x1: ArrayLike<'py>,
    x2: ArrayLike<'py>,
    side: &str,
    sorter: Option<&Bound<PyAny>>,
) -> Result<Value<'py>> {
    let side = match side {
        "left" => Side::Left,
        "right" => Side::Right,
        _ => leave_to_numpy!("searchsorted: side must be 'left' or 'right', not '{side}'"),
    };
    let (py, mut sorted) = (x1.0.py(), x1.value());
    if let Some(sorter) = sorter.map(integers).transpose()? {
        if sorter.shape() != sorted.shape() {
            raise!(
                PyValueError,
                "searchsorted: the sorter must have the shape {:?}",
                sorted.shape()
            );
        }
        sorted = sorted.try_take(&sorter, 0)?;
    }
    Array::plain_result(sorted.try_searchsorted(&x2.value(), side)?).wrap(py)
}

/// The values, indices, inverse and counts behind the `unique` functions.
#[pyfunction(name = "_unique")]
fn unique<'py>(x: ArrayLike<'py>, equal_nan: bool) -> Result<(Pair<'py>, Pair<'py>)> {
    let (py, value) = (x.0.py(), x.value());
    let unique = internal::unique(&value, equal_nan)?;
    Ok((pair(py, (unique.values, unique.indices))?, pair(py, (unique.inverse, unique.counts))?))
}

#[pymethods]
impl NdArray {
    /// Sorts it in place along `axis`.
    #[pyo3(signature = (axis = -1, kind = None, *, descending = false, stable = None))]
    fn sort(
        slf: &Bound<Self>,
        axis: isize,
        kind: Option<&str>,
        descending: bool,
        stable: Option<bool>,
    ) -> Result<()> {
        let array = slf.as_super().get();
        let lens = &array.form()?.lens;
        array.check_writable()?;
        let sorted =
            internal::sort(&array.value(), order(axis, descending), is_stable(kind, stable)?)?;
        array.store(lens, internal::fit(lens, &sorted.into())?)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, sort, argsort, sort_by_key, top_k, searchsorted, unique);
    Ok(())
}
