"""Reductions and scans with all of NumPy's keywords, and those that pass over NaN."""

from __future__ import annotations

import math
from typing import Any

from . import _core as core
from ._common import as_array, as_arrays, inexact, like, store
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import natively, numpy_function

__all__ = [
    "sum", "prod", "min", "max", "amin", "amax", "ptp", "argmin", "argmax", "all", "any", "mean",
    "var", "std", "count_nonzero", "cumsum", "cumprod", "cumulative_sum", "cumulative_prod",
    "nansum", "nanprod", "nanmin", "nanmax", "nanargmin", "nanargmax", "nanmean", "nanvar",
    "nanstd", "nancumsum", "nancumprod",
]  # fmt: skip


def _selected(a: ndarray, where: Any) -> ndarray:
    return core.broadcast_to(as_arrays(a, where)[1], a.shape)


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
    initial: Any = None,
    where: Any = True,
) -> ndarray:
    """The sum over `axis`, or else of all elements."""
    total = core.sum(_masked(a, where, 0), axis, _dtype(dtype, out), keepdims=bool(keepdims))
    return store(out, total if initial is None else total + like(total, initial))


@natively(core.prod)
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> ndarray:
    """The product over `axis`, or else of all elements."""
    total = core.prod(_masked(a, where, 1), axis, _dtype(dtype, out), keepdims=bool(keepdims))
    return store(out, total if initial is None else total * like(total, initial))


def _dtype(dtype: Any, out: Any) -> Any:
    """NumPy accumulates in the dtype of `out`, unless it is told another."""
    return getattr(out, "dtype", None) if dtype is None else dtype


def _extreme(is_max: bool, a: Any, axis: Any, keepdims: bool, initial: Any, where: Any) -> ndarray:
    a = as_array(a)
    fold, pair = (core.max, core.maximum) if is_max else (core.min, core.minimum)
    if initial is None:
        if where is not True:
            raise ValueError(f"{fold.__name__}: where needs initial, for when it selects nothing")
        return fold(a, axis, keepdims=bool(keepdims))
    if a.size == 0:
        return core.full_like(core.any(a, axis, keepdims=bool(keepdims)), initial, a.dtype)[()]
    return pair(fold(_masked(a, where, initial), axis, keepdims=bool(keepdims)), like(a, initial))


@natively(core.min)
def min(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> ndarray:
    """The least element, or NaN if there is one."""
    return store(out, _extreme(False, a, axis, keepdims, initial, where), "unsafe")


@natively(core.max)
def max(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> ndarray:
    """The greatest element, or NaN if there is one."""
    return store(out, _extreme(True, a, axis, keepdims, initial, where), "unsafe")


amin, amax = min, max


@numpy_function
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> ndarray:
    """The greatest element less the least."""
    a = as_array(a)
    return store(out, max(a, axis, keepdims=keepdims) - min(a, axis, keepdims=keepdims))


@natively(core.argmin)
def argmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """The position of the first least element, or of the first NaN."""
    return store(out, core.argmin(a, axis, keepdims=bool(keepdims)))


@natively(core.argmax)
def argmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """The position of the first greatest element, or of the first NaN."""
    return store(out, core.argmax(a, axis, keepdims=bool(keepdims)))


@natively(core.all)
def all(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> ndarray:
    """Whether every element is non-zero."""
    return store(out, core.all(_masked(a, where, 1), axis, keepdims=bool(keepdims)))


@natively(core.any)
def any(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> ndarray:
    """Whether any element is non-zero."""
    return store(out, core.any(_masked(a, where, 0), axis, keepdims=bool(keepdims)))


@numpy_function
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    """How many elements are non-zero."""
    return core.sum(core.astype(a, core.bool), axis, keepdims=keepdims)


def _average(a: ndarray, axis: Any, keepdims: bool, where: Any, ddof: float = 0) -> ndarray:
    """The sum of the floats that `where` selects, over their number less `ddof`."""
    wide = core.result_type(a, core.float32)
    count = core.sum(_selected(a, where), axis, keepdims=keepdims)
    total = core.sum(_masked(a, where, 0), axis, wide, keepdims=keepdims)
    return (total / core.maximum(count.astype(total.real.dtype) - ddof, 0)).astype(a.dtype)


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
    if where is True:
        return store(out, core.mean(a, axis, dtype, keepdims=bool(keepdims)), "unsafe")
    values = inexact(a) if dtype is None else core.astype(a, dtype)
    return store(out, _average(values, axis, bool(keepdims), where), "unsafe")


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
    mean: Any = None,
    correction: float | None = None,
) -> ndarray:
    """The sum of squared deviations from the mean, over `n - ddof`. `correction` is `ddof`."""
    ddof, keepdims = ddof if correction is None else correction, bool(keepdims)
    if where is True and mean is None:
        return store(out, core.var(a, axis, dtype, ddof=ddof, keepdims=keepdims), "unsafe")
    values = inexact(a) if dtype is None else core.astype(a, dtype)
    deviations = values - (_average(values, axis, True, where) if mean is None else mean)
    squares = (deviations * deviations.conj()).real
    return store(out, _average(squares, axis, keepdims, where, ddof), "unsafe")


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
    mean: Any = None,
    correction: float | None = None,
) -> ndarray:
    """The square root of `var`."""
    variance = var(
        a, axis, dtype, None, ddof, keepdims, where=where, mean=mean, correction=correction
    )
    return store(out, core.sqrt(variance), "unsafe")


@natively(core.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """The running sum along `axis`, or else of all elements."""
    return store(out, core.cumsum(a, axis, _dtype(dtype, out)), "unsafe")


@natively(core.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """The running product along `axis`, or else of all elements."""
    return store(out, core.cumprod(a, axis, _dtype(dtype, out)), "unsafe")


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
    sums = core.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial, **order)
    return store(out, sums, "unsafe")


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
    found = core.cumulative_prod(
        x, axis=axis, dtype=dtype, include_initial=include_initial, **order
    )
    return store(out, found, "unsafe")


def _without_nan(a: Any, neutral: float) -> ndarray:
    a = as_array(a)
    return core.where(core.isnan(a), neutral, a) if kind_of(a) in "fc" else a


@numpy_function
def nansum(a: Any, *arguments: Any, **keywords: Any) -> ndarray:
    """`sum`, passing over NaN."""
    return sum(_without_nan(a, 0), *arguments, **keywords)


@numpy_function
def nanprod(a: Any, *arguments: Any, **keywords: Any) -> ndarray:
    """`prod`, passing over NaN."""
    return prod(_without_nan(a, 1), *arguments, **keywords)


@numpy_function
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """`cumsum`, passing over NaN."""
    return cumsum(_without_nan(a, 0), axis, dtype, out)


@numpy_function
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """`cumprod`, passing over NaN."""
    return cumprod(_without_nan(a, 1), axis, dtype, out)


def _nan_extreme(
    is_max: bool, a: Any, axis: Any, keepdims: bool, initial: Any, where: Any
) -> ndarray:
    a = as_array(a)
    numbers = _without_nan(a, -math.inf if is_max else math.inf)
    found = _extreme(is_max, numbers, axis, keepdims, initial, where)
    if numbers is a or initial is not None:
        return found
    return core.where(core.all(core.isnan(a), axis, keepdims=keepdims), math.nan, found)[()]


@numpy_function
def nanmin(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> ndarray:
    """The least element that is not NaN, or NaN if there is none."""
    return store(out, _nan_extreme(False, a, axis, keepdims, initial, where), "unsafe")


@numpy_function
def nanmax(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> ndarray:
    """The greatest element that is not NaN, or NaN if there is none."""
    return store(out, _nan_extreme(True, a, axis, keepdims, initial, where), "unsafe")


def _with_a_number(a: Any, axis: Any, neutral: float) -> ndarray:
    a = as_array(a)
    if a.size and kind_of(a) in "fc" and core.any(core.all(core.isnan(a), axis)):
        raise ValueError("a line holds nothing but NaN, so no position is its extreme's")
    return _without_nan(a, neutral)


@numpy_function
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """`argmin`, passing over NaN. It computes whether a line holds nothing else, an error."""
    return argmin(_with_a_number(a, axis, math.inf), axis, out, keepdims=keepdims)


@numpy_function
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """`argmax`, passing over NaN. It computes whether a line holds nothing else, an error."""
    return argmax(_with_a_number(a, axis, -math.inf), axis, out, keepdims=keepdims)


@numpy_function
def nanmean(a: Any, *arguments: Any, where: Any = True, **keywords: Any) -> ndarray:
    """`mean`, passing over NaN."""
    a = as_array(a)
    return mean(a, *arguments, where=~core.isnan(a) & where, **keywords)


@numpy_function
def nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    where: Any = True,
    mean: Any = None,
    correction: float | None = None,
) -> ndarray:
    """`var`, passing over NaN. It is NaN where no more than `ddof` elements are left."""
    a, ddof = as_array(a), ddof if correction is None else correction
    counted = ~core.isnan(a) & where
    variance = var(a, axis, dtype, None, ddof, keepdims, where=counted, mean=mean)
    is_enough = core.sum(counted, axis, keepdims=keepdims) > ddof
    return store(out, core.where(is_enough, variance, math.nan)[()], "unsafe")


@numpy_function
def nanstd(
    a: Any, axis: Any = None, dtype: Any = None, out: Any = None, *arguments: Any, **keywords: Any
) -> ndarray:
    """The square root of `nanvar`."""
    return store(out, core.sqrt(nanvar(a, axis, dtype, None, *arguments, **keywords)), "unsafe")
