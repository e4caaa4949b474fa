"""The reductions and scans that pass over NaN."""

from __future__ import annotations

import math
from typing import Any

from . import _core as core
from ._common import UNSET, as_array, as_arrays, flag, is_known, store, warn_of
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import lacks, leave_to_numpy, numpy_function
from ._reductions import (
    argmax,
    argmin,
    cumprod,
    cumsum,
    degrees_lost,
    extreme,
    mean,
    prod,
    sum,
    var,
)

__all__ = [
    "nansum", "nanprod", "nanmin", "nanmax", "nanargmin", "nanargmax", "nanmean", "nanvar",
    "nanstd", "nancumsum", "nancumprod",
]  # fmt: skip


def _without_nan(a: Any, neutral: float) -> ndarray:
    a = as_array(a)
    return core.where(core.isnan(a), neutral, a) if kind_of(a) in "fc" else a


@numpy_function
def nansum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """`sum`, passing over NaN."""
    return sum(_without_nan(a, 0), axis, dtype, out, keepdims, initial, where)


@numpy_function
def nanprod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """`prod`, passing over NaN."""
    return prod(_without_nan(a, 1), axis, dtype, out, keepdims, initial, where)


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
    if kind_of(a) == "c" or isinstance(initial, float) and math.isnan(initial):
        lacks("complex numbers, and NaN as the initial value")
    numbers = _without_nan(a, -math.inf if is_max else math.inf)
    found = extreme(is_max, numbers, axis, keepdims, initial, where)
    if numbers is a or initial is not UNSET and initial is not None:
        return found
    is_all_nan = core.all(core.isnan(a), axis, keepdims=flag(keepdims))
    if is_known(is_all_nan):
        warn_of("All-NaN slice encountered")
    return core.where(is_all_nan, math.nan, found)[()]


@numpy_function
def nanmin(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """The least element that is not NaN, or NaN if there is none."""
    return store(out, _nan_extreme(False, a, axis, keepdims, initial, where))


@numpy_function
def nanmax(
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """The greatest element that is not NaN, or NaN if there is none."""
    return store(out, _nan_extreme(True, a, axis, keepdims, initial, where))


def _with_a_number(a: Any, axis: Any, neutral: float) -> ndarray:
    a = as_array(a)
    if a.size and kind_of(a) in "fc" and core.any(core.all(core.isnan(a), axis)):
        leave_to_numpy("a line holds nothing but NaN, so no position is its extreme's")
    return _without_nan(a, neutral)


@numpy_function
def nanargmin(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """`argmin`, passing over NaN. It computes whether a line holds nothing else, an error."""
    return argmin(_with_a_number(a, axis, math.inf), axis, out, keepdims=keepdims)


@numpy_function
def nanargmax(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> ndarray:
    """`argmax`, passing over NaN. It computes whether a line holds nothing else, an error."""
    return argmax(_with_a_number(a, axis, -math.inf), axis, out, keepdims=keepdims)


def _require_room_for_nan(a: ndarray, dtype: Any, out: Any) -> None:
    kinds = {kind_of(core.result_type(x)) for x in (dtype, out) if x is not None}
    if kind_of(a) in "fc" and not kinds <= {"f", "c"}:
        leave_to_numpy("dtype and out must be inexact, to hold NaN")


def _counted(a: ndarray, where: Any, dtype: Any, out: Any) -> Any:
    """Which elements take part in an average."""
    _require_room_for_nan(a, dtype, out)
    if kind_of(a) not in "fc":
        return where
    return ~core.isnan(a) if where is True else ~core.isnan(a) & as_arrays(a, where)[1]


@numpy_function
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> ndarray:
    """`mean`, passing over NaN."""
    a = as_array(a)
    return mean(a, axis, dtype, out, keepdims, where=_counted(a, where, dtype, out))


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
    mean: Any = UNSET,
    correction: Any = UNSET,
) -> ndarray:
    """`var`, passing over NaN. It is NaN where no more than `ddof` elements are left."""
    a, ddof = as_array(a), degrees_lost(ddof, correction)
    counted = _counted(a, where, dtype, out)
    variance = var(a, axis, dtype, None, ddof, keepdims, where=counted, mean=mean)
    if kind_of(a) not in "fc":
        return store(out, variance)
    is_enough = core.sum(counted, axis, keepdims=flag(keepdims)) > ddof
    return store(out, core.where(is_enough, variance, math.nan)[()])


@numpy_function
def nanstd(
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
    """The square root of `nanvar`."""
    _require_room_for_nan(as_array(a), dtype, out)
    rest = {"where": where, "mean": mean, "correction": correction}
    return store(out, core.sqrt(nanvar(a, axis, dtype, None, ddof, keepdims, **rest)))
