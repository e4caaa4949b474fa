"""Averages, quantiles, covariances and histograms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from . import _core as core
from ._common import (
    as_array,
    as_arrays,
    as_operands,
    flag,
    inexact,
    integer,
    is_known,
    is_weak,
    like,
    store,
    warn_of,
)
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import for_numpy, lacks, leave_to_numpy, natively, numpy_function
from ._shapes import atleast_2d, iterable, ndim, size

__all__ = [
    "average", "median", "nanmedian", "quantile", "nanquantile", "percentile", "nanpercentile",
    "cov", "corrcoef", "bincount", "histogram", "histogram2d",
]  # fmt: skip


@numpy_function
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """The mean, by `weights` if there are any; and with `returned`, the sum of the weights."""
    keepdims = flag(keepdims)
    if weights is None:
        a = as_array(a)
        mean = core.mean(a, axis, keepdims=keepdims)
        total: Any = like(mean, a.size / max(mean.size, 1))
    else:
        a, weights = as_arrays(a, weights)
        mean, total = core._average(a, weights, axis, keepdims)
        if core.any(total == 0):
            raise ZeroDivisionError("average: the weights sum to zero")
    return (mean, core.broadcast_to(total, mean.shape).copy()[()]) if returned else mean


@numpy_function
def median(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> ndarray:
    """The middle element, or the mean of the middle two, or NaN if there is one."""
    return store(out, _quantiles(as_array(a), 0.5, axis, keepdims, "mean", False), "no")


@numpy_function
def nanmedian(
    a: Any, axis: Any = None, out: Any = None, overwrite_input: bool = False, keepdims: bool = False
) -> ndarray:
    """`median`, passing over NaN."""
    return store(out, _quantiles(as_array(a), 0.5, axis, keepdims, "mean", True), "no")


def _quantiles(
    a: ndarray, fractions: Any, axis: Any, keepdims: bool, method: str, skips_nan: bool
) -> ndarray:
    if a.size == 0:
        if method != "mean":
            leave_to_numpy("an empty array has no quantiles")
        nothing = core.divide(core.sum(inexact(a), axis, keepdims=flag(keepdims)), 0)
        if nothing.size:
            warn_of("Mean of empty slice")
        return nothing
    found = core._quantiles(a, fractions, axis, flag(keepdims), method, skips_nan)
    if skips_nan and not found.ndim and is_known(found != found) and core.all(core.isnan(a)):
        warn_of("All-NaN slice encountered")
    return found


def _quantile_function(name: str, whole: int, skips_nan: bool, doc: str) -> Callable[..., ndarray]:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
        *,
        weights: Any = None,
    ) -> ndarray:
        if weights is not None or method not in (
            "linear",
            "lower",
            "higher",
            "nearest",
            "midpoint",
        ):
            lacks(f"weights, and the method {method!r}")
        a = as_array(a)
        fractions = q if is_weak(q) else as_arrays(a, q)[1]
        fractions = fractions if whole == 1 else fractions / whole
        kind = kind_of(core.result_type(fractions))
        if kind not in "iuf" or ndim(fractions) > 2 or size(fractions) == 0:
            leave_to_numpy("q must hold real numbers, along at most two axes")
        if not core.all((fractions >= 0) & (fractions <= 1)):
            leave_to_numpy(f"q must be from 0 to {whole}")
        if method == "linear" and kind != "f":
            # The ends of the range are elements, which keep their dtype.
            method = "lower"
        elif method in ("linear", "midpoint"):
            if a.dtype == core.bool:
                leave_to_numpy("bools cannot be subtracted")
            if kind == "f":
                a = a.astype(core.result_type(a, fractions))
            elif not is_weak(fractions):
                a = a.astype(core.float64)
        return store(out, _quantiles(a, fractions, axis, keepdims, method, skips_nan), "no")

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
    if any(part.ndim > 2 or part.size == 0 for part in parts):
        leave_to_numpy("the observations must have elements, along at most two axes")
    if not rowvar and len(parts) == 2 and parts[1].shape[:-1] == (1,):
        parts[1] = parts[1][0]
    rows = core.concat([atleast_2d(x) if rowvar or x.ndim < 2 else x.T for x in parts])
    rows = rows.astype(core.result_type(rows, core.float64) if dtype is None else dtype)
    ddof = int(not bias) if ddof is None else integer(ddof)
    covariances, freedom = core._cov(rows, ddof, fweights, aweights)
    if is_known(freedom <= 0):
        warn_of("Degrees of freedom <= 0 for slice")
    return covariances


@numpy_function
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> ndarray:
    """Pearson's correlations of the variables that `cov` takes."""
    return core._correlations(cov(x, y, rowvar, dtype=dtype))


@natively(core.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> ndarray:
    """How often each of 0, 1, 2 and so on occurs in the vector `x`, or the sum of its `weights`."""
    return core.bincount(x, weights, minlength)


@natively(core.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[ndarray, ndarray]:
    """How many elements fall in each bin, and the edges. `bins` is their number, or the edges."""
    a = as_array(a)
    if range is not None and not isinstance(bins, str):
        ends = as_operands(*range)
        if len(ends) != 2 or any(getattr(end, "ndim", 0) for end in ends):
            leave_to_numpy("the range must be two numbers")
        range = [end if is_weak(end) else end.item() for end in ends]
        if core.result_type(*ends, 1.0) == core.float64:
            a = a.astype(core.result_type(a, *ends))
        elif not iterable(bins):
            # The edges are worked out in the narrow dtype of the ends.
            like_a, limits = numpy.empty(0, a.dtype), tuple(map(for_numpy, ends))
            edges = numpy.histogram_bin_edges(like_a, integer(bins), limits)
            bins = core.array(edges, device=a.device)
    return core.histogram(a, bins, range, bool(density), weights)


@numpy_function
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> tuple[ndarray, ndarray, ndarray]:
    """`histogram` of points in the plane, and the edges on each axis. `bins` may be a pair."""
    xs, ys = as_arrays(x, y)
    if xs.ndim != 1 or xs.shape != ys.shape:
        leave_to_numpy(f"it needs vectors of one length, not {xs.shape} and {ys.shape}")
    if "c" in (kind_of(xs), kind_of(ys)):
        leave_to_numpy("it needs real numbers")
    xs, ys = (x.astype(core.result_type(xs, ys)) for x in (xs, ys))
    x_bins, y_bins = bins if iterable(bins) and len(bins) == 2 else (bins, bins)
    x_range, y_range = (None, None) if range is None else range
    x_edges, y_edges = _edges(xs, x_bins, x_range), _edges(ys, y_bins, y_range)
    return core._histogram2d((xs, ys), (x_edges, y_edges), weights, bool(density)), x_edges, y_edges


def _edges(values: ndarray, bins: Any, range: Any) -> ndarray:
    if isinstance(bins, str):
        leave_to_numpy("it needs the number of bins or their edges, not a rule")
    # Unlike `histogram`'s, these edges take their dtype from the range alone.
    dtype = None if range is None else core.result_type(*as_operands(*range), 1.0)
    return histogram(values if dtype is None else values[:0].astype(dtype), bins, range)[1]
