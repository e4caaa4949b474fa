"""Averages, quantiles, covariances and histograms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core as core
from ._common import as_array, as_arrays, axis_indices, inexact, is_weak, like, store
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import natively, numpy_function
from ._shapes import atleast_2d, iterable

__all__ = [
    "average", "median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile",
    "cov", "corrcoef", "bincount", "histogram", "histogram2d",
]  # fmt: skip


@numpy_function
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The mean, by `weights` if there are any; and with `returned`, the sum of the weights."""
    if weights is None:
        a = as_array(a)
        mean = core.mean(a, axis, keepdims=keepdims)
        total: Any = like(mean, a.size / max(mean.size, 1))
    else:
        a, weights = as_arrays(a, weights)
        a = inexact(a)
        if weights.shape != a.shape:
            axes = axis_indices(axis, a.ndim)
            if axis is None:
                raise TypeError("average: weights of another shape than the array's need an axis")
            if weights.shape != tuple(a.shape[one] for one in axes):
                raise ValueError(f"average: weights {weights.shape} do not fit {axes} of {a.shape}")
            weights = core.moveaxis(
                weights[(...,) + (None,) * (a.ndim - len(axes))], range(len(axes)), axes
            )
        weights = weights.astype(core.result_type(a, weights))
        total = core.sum(weights, axis, keepdims=keepdims)
        if core.any(total == 0):
            raise ZeroDivisionError("average: the weights sum to zero")
        mean = core.sum(a * weights, axis, keepdims=keepdims) / total
    return (mean, core.broadcast_to(total, mean.shape).copy()[()]) if returned else mean


@numpy_function
def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> ndarray:
    """The middle element, or the mean of the middle two, or NaN if there is one."""
    return store(out, core._quantiles(a, 0.5, axis, keepdims, "midpoint", False))


@numpy_function
def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> ndarray:
    """`median`, passing over NaN."""
    return store(out, core._quantiles(a, 0.5, axis, keepdims, "midpoint", True))


def _quantile_function(name: str, whole: int, skips_nan: bool, doc: str) -> Callable[..., ndarray]:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> ndarray:
        a = as_array(a)
        fractions = (q if is_weak(q) else as_arrays(a, q)[1]) / whole
        if not core.all((fractions >= 0) & (fractions <= 1)):
            raise ValueError(f"{name}: q must be from 0 to {whole}")
        if kind_of(a) == "f" and method in ("linear", "midpoint"):
            a = a.astype(core.result_type(a, fractions))
        return store(out, core._quantiles(a, fractions, axis, keepdims, method, skips_nan))

    function.__name__, function.__qualname__, function.__doc__ = name, name, doc
    return numpy_function(function)


quantile = _quantile_function(
    "quantile",
    1,
    False,
    "The values that are the fractions `q` of the way through the sorted ones.",
)
nanquantile = _quantile_function("nanquantile", 1, True, "`quantile`, passing over NaN.")
percentile = _quantile_function("percentile", 100, False, "`quantile`, with `q` in hundredths.")
nanpercentile = _quantile_function("nanpercentile", 100, True, "`percentile`, passing over NaN.")


@numpy_function
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> ndarray:
    """The covariances of the variables in the rows of `m` and `y`, or without `rowvar` columns."""
    parts = as_arrays(m) if y is None else as_arrays(m, y)
    if any(part.ndim > 2 for part in parts):
        raise ValueError("cov: the observations can have at most two axes")
    rows = core.concat([atleast_2d(x) if rowvar or x.ndim < 2 else x.T for x in parts])
    rows = rows.astype(core.result_type(rows, core.float64) if dtype is None else dtype)
    ddof = int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        centred = rows - core.mean(rows, 1, keepdims=True)
        return (_products(centred, centred) / max(rows.shape[1] - ddof, 0)).squeeze()
    often, trusted = (
        1.0 if x is None else inexact(as_arrays(rows, x)[1]) for x in (fweights, aweights)
    )
    weights = as_array(often * trusted)
    if core.any(weights < 0):
        raise ValueError("cov: the weights cannot be negative")
    centred, total = rows - average(rows, 1, weights, keepdims=True), core.sum(weights)
    freedom = core.maximum(total - ddof * core.sum(weights * trusted) / total, 0)
    return core.squeeze(_products(centred, centred * weights) / freedom)


def _products(rows: ndarray, others: ndarray) -> ndarray:
    """`rows @ others.mH`. So few rows would leave most of a matrix kernel's tile empty."""
    return core.vecdot(others, rows[:, None]) if len(rows) <= 4 else rows @ others.mH


@numpy_function
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> ndarray:
    """Pearson's correlations of the variables that `cov` takes."""
    covariances = cov(x, y, rowvar, dtype=dtype)
    if covariances.ndim == 0:
        return covariances / covariances
    deviations = core.sqrt(covariances.diagonal().real)
    correlations = covariances / deviations[:, None] / deviations
    correlations.real = core.clip(correlations.real, -1, 1)
    return correlations


@natively(core.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> ndarray:
    """How often each of 0, 1, 2 and so on occurs in the vector `x`, or the sum of its `weights`."""
    return core.bincount(x, weights, minlength)


@natively(core.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[ndarray, ndarray]:
    """How many elements fall in each bin, and the edges. `bins` is their number, or the edges."""
    return core.histogram(a, bins, range, bool(density), weights)


@numpy_function
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[ndarray, ndarray, ndarray]:
    """`histogram` of points in the plane, and the edges on each axis. `bins` may be a pair."""
    xs, ys = as_arrays(x, y)
    if xs.ndim != 1 or xs.shape != ys.shape:
        raise ValueError(f"histogram2d: needs vectors of one length, not {xs.shape} and {ys.shape}")
    x_bins, y_bins = bins if iterable(bins) and len(bins) == 2 else (bins, bins)
    x_range, y_range = (None, None) if range is None else range
    (rows, x_edges), (columns, y_edges) = _bin(xs, x_bins, x_range), _bin(ys, y_bins, y_range)
    # A border of bins takes the points that are outside.
    height, width = x_edges.size + 1, y_edges.size + 1
    counts = core.bincount(rows * width + columns, weights, height * width)
    counts = counts.reshape(height, width)[1:-1, 1:-1].astype(core.float64)
    if density:
        areas = core.outer(core._diff(x_edges, 1, 0), core._diff(y_edges, 1, 0))
        counts = counts / areas / counts.sum()
    return counts, x_edges, y_edges


def _bin(values: ndarray, bins: Any, range: Any) -> tuple[ndarray, ndarray]:
    """How many edges each value has passed, the last bin being closed, and the edges."""
    _, edges = core.histogram(values, bins, range)
    return core.searchsorted(edges, values, "right") - (values == edges[-1]), edges
