"""NumPy's elementwise functions that are no ufuncs, and so have signatures of their own."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Sequence
from typing import Any

from . import _core as core
from ._common import (
    UNSET,
    as_array,
    as_arrays,
    as_operands,
    axis_index,
    check_cast,
    device_of,
    integer,
    is_weak,
    store,
    warn_of,
)
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import committed, lacks, leave_to_numpy, natively, numpy_function

__all__ = [
    "divmod", "modf", "round", "around", "fix", "angle", "sinc", "unwrap", "nan_to_num", "isposinf",
    "isneginf", "isreal", "iscomplex", "isclose", "allclose", "array_equal", "array_equiv", "where",
    "clip", "select", "piecewise",
]  # fmt: skip


@numpy_function
def divmod(x1: Any, x2: Any, /) -> tuple[ndarray, ndarray]:
    """`x1 // x2` and `x1 % x2`."""
    return core.floor_divide(x1, x2), core.remainder(x1, x2)


@numpy_function
def modf(x: Any, /) -> tuple[ndarray, ndarray]:
    """The fractional and the whole part, each with the sign of `x`."""
    return core._modf(x)


@numpy_function
def round(a: Any, decimals: int = 0, out: Any = None) -> ndarray:
    """Each element rounded to so many `decimals`, with ties going to the even one."""
    a, decimals = as_array(a), integer(decimals)
    if abs(decimals) > sys.float_info.max_10_exp:
        leave_to_numpy(f"no float has {decimals} decimals")
    rounded = core._around(a, decimals) if decimals else core._elementwise("round", a)
    return store(out, rounded, "no")


around = round


@numpy_function
def fix(x: Any, out: Any = None) -> ndarray:
    """Each element rounded toward zero."""
    return core.trunc(x, out=out)


@numpy_function
def angle(z: Any, deg: bool = False) -> ndarray:
    """The argument of a complex number, in radians or else in degrees."""
    radians = core._angle(z)
    return radians * (180 / math.pi) if deg else radians


@numpy_function
def sinc(x: Any) -> ndarray:
    """`sin(pi x) / (pi x)`, and 1 at 0."""
    return core._elementwise("sinc", x)


@numpy_function
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = math.tau) -> ndarray:
    """`p` with multiples of `period` added, so that no step exceeds `discont` or half of it."""
    p, period = as_operands(as_array(p), period)
    dtype = core.result_type(p, period)
    if kind_of(dtype) != "f" or kind_of(p) in "bu" or p.size == 0 or getattr(period, "ndim", 0):
        lacks("integer periods, and unsigned or empty phases")
    threshold = period / 2 if discont is None else discont
    return core._unwrap(p, period, threshold, axis_index(axis, p.ndim))


@numpy_function
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> ndarray:
    """`x` with `nan` for NaN, and for each infinity a given number or the dtype's limit."""
    result = core.array(x, copy=copy)
    if kind_of(result) in "fc":
        for given in as_operands(*(x for x in (nan, posinf, neginf) if x is not None)):
            check_cast(core.result_type(given), result.real.dtype, "same_kind")
        result[...] = core._nan_to_num(result, nan, posinf, neginf)
    return result if result.ndim else result[()]


@numpy_function
def isposinf(x: Any, out: Any = None) -> ndarray:
    """Whether each real element is plus infinity."""
    return store(out, core._elementwise("isposinf", x))


@numpy_function
def isneginf(x: Any, out: Any = None) -> ndarray:
    """Whether each real element is minus infinity."""
    return store(out, core._elementwise("isneginf", x))


@numpy_function
def isreal(x: Any) -> ndarray:
    """Whether each element's imaginary part is zero."""
    return (x.imag if is_weak(x) else core.imag(x)) == 0


@numpy_function
def iscomplex(x: Any) -> ndarray:
    """Whether each element's imaginary part is not zero."""
    return core.imag(x) != 0


@numpy_function
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> ndarray:
    """Whether each element of `a` is within `atol + rtol * abs(b)` of that of `b`."""
    a, b = as_operands(a, b)
    if not all(math.isfinite(x) for x in (rtol, atol) if isinstance(x, float)):
        warn_of(f"One of rtol or atol is not valid, atol: {atol}, rtol: {rtol}")
    if is_weak(a) != is_weak(b):
        dtype, device = core.result_type(a, b, 1.0), device_of(a, b)
        a, b = (core.asarray(x, dtype, device=device) if is_weak(x) else x for x in (a, b))
    close = core._isclose(a, b, rtol, atol)
    return close | ((a != a) & (b != b)) if equal_nan else close


@numpy_function
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds for every element."""
    return bool(core.all(isclose(a, b, rtol, atol, equal_nan)))


@numpy_function
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether the two have the same shape and equal elements."""
    a, b = as_arrays(a1, a2)
    if a.shape != b.shape:
        return False
    return bool(core.all((a == b) | (core.isnan(a) & core.isnan(b)) if equal_nan else a == b))


@numpy_function
def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether the two broadcast against each other, and then have equal elements."""
    a, b = as_arrays(a1, a2)
    pairs = zip(a.shape[::-1], b.shape[::-1], strict=False)
    return all(m == n or 1 in (m, n) for m, n in pairs) and bool(core.all(a == b))


@natively(core.where)
def where(condition: Any, x: Any = UNSET, y: Any = UNSET, /) -> Any:
    """`x` where `condition` is true, and `y` elsewhere. With neither, it is `nonzero`."""
    if x is not UNSET and y is UNSET:
        leave_to_numpy("give both choices, or neither")
    return core.nonzero(condition) if x is UNSET else core.where(condition, x, y)


@natively(core.clip)
def clip(
    a: Any,
    a_min: Any = UNSET,
    a_max: Any = UNSET,
    out: Any = None,
    *,
    min: Any = UNSET,
    max: Any = UNSET,
) -> ndarray:
    """The elements of `a`, limited to the range from `a_min` to `a_max`, or `min` to `max`."""
    if a_min is UNSET and a_max is UNSET:
        a_min, a_max = (None if bound is UNSET else bound for bound in (min, max))
    elif a_min is UNSET or a_max is UNSET or min is not UNSET or max is not UNSET:
        leave_to_numpy("give both a_min and a_max, or else min or max by name")
    return store(out, core.clip(a, a_min, a_max), "same_kind")


# The Array API standard looks for its own names in these places.
clip.__signature__ = inspect.signature(lambda a, min=None, max=None, out=None: None)  # type: ignore[attr-defined]


@numpy_function
def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> ndarray:
    """At each position, the choice of the first condition that holds, or else `default`."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        leave_to_numpy("it needs at least one condition, and a choice for each")
    conditions = as_arrays(*condlist)
    if any(condition.dtype != core.bool for condition in conditions):
        leave_to_numpy("the conditions must be arrays of bools")
    _, *choices = as_operands(conditions[0], *choicelist, default)
    result = core.asarray(choices[-1], core.result_type(*choices), device=conditions[0].device)
    for condition, choice in zip(conditions[::-1], choices[-2::-1], strict=True):
        result = core.where(condition, choice, result)
    return core.asarray(result, order="C")


@numpy_function
def piecewise(x: Any, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> ndarray:
    """Each function or constant, where its condition holds. One more serves for the rest."""
    x, *conditions = (
        as_arrays(x, *condlist) if isinstance(condlist, list) else as_arrays(x, condlist)
    )
    if x.ndim == 0 or not conditions or any(condition.shape != x.shape for condition in conditions):
        lacks("conditions of another shape than the array's")
    masks = [condition.astype(core.bool) for condition in conditions]
    if len(funclist) == len(masks) + 1:
        masks.append(~core.any(core.stack(masks), 0))
    if len(funclist) != len(masks):
        leave_to_numpy(f"{len(funclist)} functions do not suit {len(masks)} conditions")
    result = core.zeros_like(x)
    with committed():
        for mask, piece in zip(masks, funclist, strict=True):
            if not callable(piece):
                result[mask] = piece
            # A function may fail on no elements, as one that takes their maximum does.
            elif (chosen := x[mask]).size:
                result[mask] = piece(chosen, *args, **kw)
    return result
