"""NumPy's elementwise functions beyond the Array API's, composed so that they fuse."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from . import _core as core
from ._common import (
    UNSET,
    as_array,
    as_arrays,
    as_operands,
    check_cast,
    device_of,
    integer,
    is_weak,
    like,
    store,
    warn_of,
)
from ._core import ndarray, ufunc
from ._dtypes import finfo, kind_of
from ._fallback import committed, lacks, leave_to_numpy, natively, numpy_function

__all__ = [
    "absolute", "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh",
    "bitwise_not", "conjugate", "invert", "left_shift", "mod", "power", "right_shift",
    "true_divide", "cbrt", "deg2rad", "degrees", "exp2", "fabs", "float_power", "fmax", "fmin",
    "fmod", "heaviside", "logaddexp2", "rad2deg", "radians", "rint", "divmod", "modf", "round",
    "around", "fix", "angle", "sinc", "unwrap", "nan_to_num", "isposinf", "isneginf", "isreal",
    "iscomplex", "isclose", "allclose", "array_equal", "array_equiv", "where", "clip", "select",
    "piecewise",
]  # fmt: skip

absolute, conjugate, mod, power, true_divide = (
    core.abs,
    core.conj,
    core.remainder,
    core.pow,
    core.divide,
)
arccos, arcsin, arctan, arctan2 = core.acos, core.asin, core.atan, core.atan2
arccosh, arcsinh, arctanh = core.acosh, core.asinh, core.atanh
invert = bitwise_not = core.bitwise_invert
left_shift, right_shift = core.bitwise_left_shift, core.bitwise_right_shift


def _composed(function: Callable[..., Any]) -> ufunc:
    made = ufunc._composed(function.__name__, function.__code__.co_argcount, function)
    made.__doc__ = function.__doc__
    return made


def _as_in(function: ufunc, x1: Any, x2: Any) -> list[Any]:
    """The operands in the dtype that `function` computes in. It refuses what that refuses."""
    x1, x2 = as_operands(x1, x2)
    result = function(x1, x2)
    return [like(result, x) if is_weak(x) else x.astype(result.dtype) for x in (x1, x2)]


def _real_float(x: Any) -> Any:
    x = as_array(x)
    if x.dtype.kind == "c":
        leave_to_numpy(f"it needs real numbers, not {x.dtype}")
    return _at_least_half(x)


def _at_least_half(x: ndarray) -> ndarray:
    """Integers as the narrowest floats that hold them, which is what ufuncs compute in."""
    return x if kind_of(x) in "fc" else x.astype(core.result_type(x, core.float16))


def _choose(condition: Any, x: Any, y: Any) -> ndarray:
    """`where`, giving a scalar as a ufunc does."""
    chosen = core.where(condition, x, y)
    return chosen if chosen.ndim else chosen[()]


@_composed
def exp2(x: Any) -> Any:
    """2 to the power `x`."""
    return core.pow(2, _at_least_half(as_array(x)))


@_composed
def cbrt(x: Any) -> Any:
    """The real cube root."""
    x = _real_float(x)
    size = core.abs(x).astype(core.result_type(x, core.float32))
    # A third is not a float, and one step of Newton's method removes the error that this makes.
    root = core.pow(size, 1 / 3)
    refined = root - core.subtract(root, core.divide(size, root * root)) / 3
    return core.copysign(core.where(core.isnan(refined), root, refined).astype(x.dtype), x)


@_composed
def fabs(x: Any) -> Any:
    """The absolute value of a real number, as a float."""
    return abs(_real_float(x))


@_composed
def rint(x: Any) -> Any:
    """The nearest integer, as a float. Ties go to the even one."""
    return core.round(_at_least_half(as_array(x)))


@_composed
def deg2rad(x: Any) -> Any:
    """Degrees as radians."""
    return _real_float(x) * (math.pi / 180)


@_composed
def rad2deg(x: Any) -> Any:
    """Radians as degrees."""
    return _real_float(x) * (180 / math.pi)


radians, degrees = deg2rad, rad2deg


@_composed
def float_power(x1: Any, x2: Any) -> Any:
    """`x1` to the power `x2`, in `float64` or `complex128`."""
    x1, x2 = as_operands(x1, x2)
    dtype = core.result_type(x1, x2, core.float64)
    return core.pow(*(x * 1.0 if is_weak(x) else x.astype(dtype) for x in (x1, x2)))


def _past_nan(extreme: ndarray, x1: Any, x2: Any) -> ndarray:
    if kind_of(extreme) not in "fc":
        return extreme
    x1, x2 = as_operands(x1, x2)
    return _choose(x2 != x2, x1, core.where(x1 != x1, x2, extreme))


@_composed
def fmax(x1: Any, x2: Any) -> Any:
    """The greater of each pair, passing over a NaN."""
    return _past_nan(core.maximum(x1, x2), x1, x2)


@_composed
def fmin(x1: Any, x2: Any) -> Any:
    """The lesser of each pair, passing over a NaN."""
    return _past_nan(core.minimum(x1, x2), x1, x2)


@_composed
def fmod(x1: Any, x2: Any) -> Any:
    """The remainder that has the sign of `x1`, as in C."""
    x1, x2 = _as_in(core.remainder, x1, x2)
    floored = core.remainder(x1, x2)
    if kind_of(floored) == "f":
        return core.copysign(core.remainder(abs(x1), abs(x2)), x1)
    return _choose((floored != 0) & ((x1 < 0) != (x2 < 0)), core.subtract(floored, x2), floored)


@_composed
def heaviside(x1: Any, x2: Any) -> Any:
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""
    x1, x2 = _as_in(core.copysign, x1, x2)
    return _choose(x1 == 0, x2, core.maximum(core.sign(x1), 0))


@_composed
def logaddexp2(x1: Any, x2: Any) -> Any:
    """`log2(2**x1 + 2**x2)`, without overflow."""
    x1, x2 = _as_in(core.copysign, x1, x2)
    unequal = core.maximum(x1, x2) + core.log1p(2 ** -abs(core.subtract(x1, x2))) * math.log2(
        math.e
    )
    return _choose(x1 == x2, x1 + 1, unequal)


@numpy_function
def divmod(x1: Any, x2: Any, /) -> tuple[ndarray, ndarray]:
    """`x1 // x2` and `x1 % x2`."""
    return core.floor_divide(x1, x2), core.remainder(x1, x2)


@numpy_function
def modf(x: Any, /) -> tuple[ndarray, ndarray]:
    """The fractional and the whole part, each with the sign of `x`."""
    x = _real_float(x)
    whole = core.trunc(x)
    return core.copysign(core.where(core.isinf(x), 0, core.subtract(x, whole)), x), whole


@numpy_function
def round(a: Any, decimals: int = 0, out: Any = None) -> ndarray:
    """Each element rounded to so many `decimals`, with ties going to the even one."""
    a, decimals = as_array(a), integer(decimals)
    if a.dtype.kind == "b" and decimals or abs(decimals) > 308:
        leave_to_numpy(f"{a.dtype} cannot be rounded to {decimals} decimals")
    if decimals == 0 or (decimals > 0 and a.dtype.kind in "iu"):
        return store(out, core.round(a), "no")
    if a.dtype.kind == "c":
        rounded = a.copy("K") if a.ndim else core.array(a)
        rounded.real, rounded.imag = round(a.real, decimals), round(a.imag, decimals)
        return store(out, rounded if a.ndim else rounded[()], "no")
    scale = 10.0 ** abs(decimals)
    rounded = core.round(a * scale) / scale if decimals > 0 else core.round(a / scale) * scale
    return store(out, rounded.astype(a.dtype), "no")


around = round


@numpy_function
def fix(x: Any, out: Any = None) -> ndarray:
    """Each element rounded toward zero."""
    return core.trunc(x, out=out)


@numpy_function
def angle(z: Any, deg: bool = False) -> ndarray:
    """The argument of a complex number, in radians or else in degrees."""
    z = as_array(z)
    radians = core.atan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return radians * (180 / math.pi) if deg else radians


@numpy_function
def sinc(x: Any) -> ndarray:
    """`sin(pi x) / (pi x)`, and 1 at 0."""
    turned = core.multiply(as_array(x), math.pi)
    return _choose(turned == 0, 1, core.divide(core.sin(turned), turned))


@numpy_function
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = math.tau) -> ndarray:
    """`p` with multiples of `period` added, so that no step exceeds `discont` or half of it."""
    p, period = as_operands(as_array(p), period)
    dtype = core.result_type(p, period)
    if kind_of(dtype) != "f" or kind_of(p) in "bu" or p.size == 0 or getattr(period, "ndim", 0):
        lacks("integer periods, and unsigned or empty phases")
    phases, half = core.moveaxis(p, axis, -1), period / 2
    steps = core._diff(phases, 1, -1)
    shortest = (steps + half) % period - half
    shortest = core.where((shortest == -half) & (steps > 0), half, shortest)
    jumps = core.where(abs(steps) < (half if discont is None else discont), 0, shortest - steps)
    result = core.array(phases, dtype)
    result[..., 1:] += core.cumulative_sum(jumps, axis=-1)
    return core.moveaxis(result, -1, axis)


@numpy_function
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> ndarray:
    """`x` with `nan` for NaN, and for each infinity a given number or the dtype's limit."""
    result = core.array(x, copy=copy)
    if kind_of(result) in "fc":
        for given in as_operands(*(x for x in (nan, posinf, neginf) if x is not None)):
            check_cast(core.result_type(given), result.real.dtype, "same_kind")
        limits = finfo(result)
        for part in [result.real, result.imag] if result.dtype.kind == "c" else [result]:
            high = float(limits.max) if posinf is None else posinf
            low = float(limits.min) if neginf is None else neginf
            finite = core.where(part == -math.inf, low, core.where(part == math.inf, high, part))
            part[...] = core.where(core.isnan(part), nan, finite)
    return result if result.ndim else result[()]


@numpy_function
def isposinf(x: Any, out: Any = None) -> ndarray:
    """Whether each real element is plus infinity."""
    return store(out, core.isinf(x) & ~core.signbit(x))


@numpy_function
def isneginf(x: Any, out: Any = None) -> ndarray:
    """Whether each real element is minus infinity."""
    return store(out, core.isinf(x) & core.signbit(x))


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
