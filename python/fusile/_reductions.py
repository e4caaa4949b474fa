"""Reductions and scans with all of NumPy's keywords."""

from __future__ import annotations

import math
from typing import Any

import numpy

from . import _core as core
from ._common import (
    UNSET,
    as_array,
    as_arrays,
    axis_indices,
    check_cast,
    flag,
    inexact,
    is_known,
    like,
    store,
    warn_of,
)
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import lacks, leave_to_numpy, natively, numpy_function

__all__ = [
    "sum", "prod", "min", "max", "amin", "amax", "ptp", "argmin", "argmax", "all", "any", "mean",
    "var", "std", "count_nonzero", "cumsum", "cumprod", "cumulative_sum", "cumulative_prod",
]  # fmt: skip


def _selected(a: ndarray, where: Any) -> ndarray:
    mask = as_arrays(a, where)[1]
    if mask.dtype != core.bool:
        leave_to_numpy(f"where must hold bools, not {mask.dtype}")
    return core.broadcast_to(mask, a.shape)


def _masked(values: Any, where: Any, neutral: Any) -> ndarray:
    """`values`, with an element that changes no result where `where` is false."""
    a = as_array(values)
    if where is True:
        return a
    return core.where(_selected(a, where), a, like(a, neutral))


@natively(core.sum)
def sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """The sum over `axis`, or else of all elements."""
    if initial is not UNSET and _has_negative_zero(initial):
        lacks("sums that start from -0.0")
    return _total(core.sum, core.add, _masked(a, where, 0), axis, dtype, out, keepdims, initial)


@natively(core.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """The product over `axis`, or else of all elements."""
    a = _masked(a, where, 1)
    return _total(core.prod, core.multiply, a, axis, dtype, out, keepdims, initial)


def _total(
    fold: Any, pair: Any, a: ndarray, axis: Any, dtype: Any, out: Any, keepdims: bool, initial: Any
) -> ndarray:
    total = fold(a, axis, _accumulator(a, dtype, out), keepdims=flag(keepdims))
    return store(out, total if initial is UNSET else pair(total, _initial(total, initial)))


def _has_negative_zero(number: Any) -> bool:
    parts = (
        (number.real, number.imag) if isinstance(number, float | complex | numpy.inexact) else ()
    )
    return True in [part == 0 and math.copysign(1, part) < 0 for part in parts]


def _initial(total: ndarray, initial: Any) -> ndarray:
    if initial is None or (start := like(total, initial)).ndim:
        leave_to_numpy("initial must be one number")
    return start


def _accumulator(a: Any, dtype: Any, out: Any) -> Any:
    """With no `dtype`, NumPy accumulates in the one that `a` and `out` have in common."""
    if dtype is not None or not isinstance(out, numpy.ndarray):
        return dtype
    check_cast(as_array(a).dtype, out.dtype, "safe")
    return out.dtype


def extreme(is_max: bool, a: Any, axis: Any, keepdims: bool, initial: Any, where: Any) -> ndarray:
    """`max` or `min`, with no `out`."""
    a = as_array(a)
    fold, pair = (core.max, core.maximum) if is_max else (core.min, core.minimum)
    if initial is UNSET or initial is None:
        if where is not True:
            leave_to_numpy("where needs initial, for when it selects nothing")
        return fold(a, axis, keepdims=flag(keepdims))
    initial = _initial(a, initial)
    if a.size == 0:
        return core.full_like(core.any(a, axis, keepdims=flag(keepdims)), initial, a.dtype)[()]
    return pair(fold(_masked(a, where, initial), axis, keepdims=flag(keepdims)), initial)


@natively(core.min)
def min(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """The least element, or NaN if there is one."""
    return store(out, extreme(False, a, axis, keepdims, initial, where))


@natively(core.max)
def max(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """The greatest element, or NaN if there is one."""
    return store(out, extreme(True, a, axis, keepdims, initial, where))


amin, amax = min, max


@numpy_function
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
    """The greatest element less the least."""
    a = as_array(a)
    return store(
        out, core.subtract(max(a, axis, None, keepdims), min(a, axis, None, keepdims)), "no"
    )


@natively(core.argmin)
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """The position of the first least element, or of the first NaN."""
    return store(out, core.argmin(a, axis, keepdims=flag(keepdims)), "no")


@natively(core.argmax)
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """The position of the first greatest element, or of the first NaN."""
    return store(out, core.argmax(a, axis, keepdims=flag(keepdims)), "no")


@natively(core.all)
def all(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> ndarray:
    """Whether every element is non-zero."""
    return store(out, core.all(_masked(a, where, 1), axis, keepdims=flag(keepdims)))


@natively(core.any)
def any(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> ndarray:
    """Whether any element is non-zero."""
    return store(out, core.any(_masked(a, where, 0), axis, keepdims=flag(keepdims)))


@numpy_function
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    """How many elements are non-zero."""
    return core.sum(core.astype(a, core.bool), axis, keepdims=flag(keepdims))


def _average(
    a: ndarray, axis: Any, keepdims: bool, where: Any, ddof: float = 0, trouble: str = ""
) -> ndarray:
    """The sum of the floats that `where` selects, over their number less `ddof`.

    It warns of `trouble` if it can tell with no evaluation that there are too few.
    """
    wide = core.result_type(a, core.float32)
    count = core.sum(_selected(a, where), axis, keepdims=keepdims)
    most = math.prod(a.shape[one] for one in axis_indices(axis, a.ndim))
    if trouble and (most <= ddof and count.size or not count.ndim and is_known(count <= ddof)):
        warn_of(trouble)
    total = core.sum(_masked(a, where, 0), axis, wide, keepdims=keepdims)
    freedom = core.maximum(count.astype(total.real.dtype) - ddof, 0)
    return core.divide(total, freedom).astype(a.dtype)


def _floats(a: Any, dtype: Any) -> ndarray:
    """`a` in the dtype of its mean."""
    values = inexact(a) if dtype is None else core.astype(a, dtype)
    if kind_of(values) not in "fc":
        lacks("integer averages with where or mean")
    return values


@natively(core.mean)
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> ndarray:
    """The arithmetic mean over `axis`, or else of all elements."""
    dtype = _accumulator(inexact(a), dtype, out)
    if where is True:
        return store(out, core.mean(a, axis, dtype, keepdims=flag(keepdims)))
    values = _floats(a, dtype)
    return store(out, _average(values, axis, flag(keepdims), where, 0, "Mean of empty slice"))


@natively(core.var)
def var(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = UNSET,
    correction: Any = UNSET,
) -> ndarray:
    """The sum of squared deviations from the mean, over `n - ddof`. `correction` is `ddof`."""
    ddof, keepdims = degrees_lost(ddof, correction), flag(keepdims)
    is_centred = mean is not UNSET and mean is not None
    if where is True and not is_centred:
        return store(out, core.var(a, axis, dtype, ddof=ddof, keepdims=keepdims))
    values = _floats(a, dtype)
    if dtype is not None and "c" in (kind_of(values), kind_of(as_array(a))):
        lacks("a dtype for the variance of complex numbers")
    deviations = core.subtract(values, mean if is_centred else _average(values, axis, True, where))
    if deviations.shape != values.shape or kind_of(deviations) != kind_of(values):
        leave_to_numpy("the mean must broadcast to the array's shape, and be real if that is")
    squares = core.multiply(deviations, deviations.conj()).real
    squares = squares if dtype is None else squares.astype(dtype)
    trouble = "Degrees of freedom <= 0 for slice."
    return store(out, _average(squares, axis, keepdims, where, ddof, trouble))


def degrees_lost(ddof: Any, correction: Any) -> Any:
    """`ddof`, or `correction`, which is the Array API's name for it."""
    if correction is UNSET or correction is None:
        return ddof
    if ddof != 0:
        leave_to_numpy("give either ddof or correction, which mean the same")
    return correction


@natively(core.std)
def std(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = UNSET,
    correction: Any = UNSET,
) -> ndarray:
    """The square root of `var`."""
    variance = var(
        a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    return store(out, core.sqrt(variance))


def scan_accumulator(a: Any, dtype: Any, out: Any) -> Any:
    """The dtype to scan in. It refuses an `out` with no axes, which would crash NumPy."""
    if getattr(out, "ndim", 1) == 0:
        raise ValueError("out must have the shape of the running results, which have an axis")
    return _accumulator(a, dtype, out)


@natively(core.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """The running sum along `axis`, or else of all elements."""
    return store(out, core.cumsum(a, axis, scan_accumulator(a, dtype, out)))


@natively(core.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """The running product along `axis`, or else of all elements."""
    return store(out, core.cumprod(a, axis, scan_accumulator(a, dtype, out)))


@natively(core.cumulative_sum)
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
    **order: bool,
) -> ndarray:
    """The running sum along `axis`. It takes `exclusive` and `reverse` as `cumulative_min` does."""
    dtype = scan_accumulator(x, dtype, out)
    sums = core.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial, **order)
    return store(out, sums)


@natively(core.cumulative_prod)
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
    **order: bool,
) -> ndarray:
    """The running product along `axis`. It takes what `cumulative_sum` does."""
    dtype = scan_accumulator(x, dtype, out)
    found = core.cumulative_prod(
        x, axis=axis, dtype=dtype, include_initial=include_initial, **order
    )
    return store(out, found)
