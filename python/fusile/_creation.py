"""Creating arrays: from data, from constants, and from ranges."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from typing import Any

from . import _core as core
from ._common import as_array, as_arrays, integers, is_weak, positions
from ._core import ndarray
from ._fallback import committed, natively, numpy_function

__all__ = [
    "array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "astype", "copy",
    "zeros", "ones", "empty", "full", "zeros_like", "ones_like", "empty_like", "full_like",
    "arange", "linspace", "logspace", "geomspace", "eye", "identity", "indices", "fromfunction",
    "meshgrid", "hanning", "hamming", "blackman", "bartlett",
]  # fmt: skip

_Device = str | None


@natively(core.array)
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: bool | None = True,
    order: Any = "K",
    subok: bool = False,
    ndmin: int = 0,
    device: _Device = None,
) -> ndarray:
    """A new array with the elements of `object`, and at least `ndmin` axes."""
    made = core.array(object, dtype, device=device, copy=copy, order=order or "K")
    return made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made


@natively(core.asarray)
def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: _Device = None,
    copy: bool | None = None,
) -> ndarray:
    """An array with the elements of `a`. It shares the memory of an array that needs no conversion."""
    return core.asarray(a, dtype, device=device, copy=copy, order=order or "K")


@numpy_function
def asanyarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: _Device = None,
    copy: bool | None = None,
) -> ndarray:
    """`asarray`, but a subclass of NumPy's array stays what it is."""
    return asarray(a, dtype, order, device=device, copy=copy)


@numpy_function
def ascontiguousarray(a: Any, dtype: Any = None) -> ndarray:
    """`a` in row-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="C", ndmin=1)


@numpy_function
def asfortranarray(a: Any, dtype: Any = None) -> ndarray:
    """`a` in column-major order, with at least one axis."""
    return array(a, dtype, copy=None, order="F", ndmin=1)


@natively(core.astype)
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: _Device = None) -> ndarray:
    """The elements of `x` as `dtype`."""
    return core.astype(x, dtype, copy=copy, device=device)


@numpy_function
def copy(a: Any, order: Any = "K", subok: bool = False) -> ndarray:
    """An array with the same elements, which no write to `a` reaches."""
    return core.array(a, order=order)


@natively(core.zeros)
def zeros(shape: Any, dtype: Any = None, order: Any = "C", *, device: _Device = None) -> ndarray:
    """An array of zeros."""
    return core.zeros(shape, dtype, order or "C", device=device)


@natively(core.ones)
def ones(shape: Any, dtype: Any = None, order: Any = "C", *, device: _Device = None) -> ndarray:
    """An array of ones."""
    return core.ones(shape, dtype, order or "C", device=device)


@natively(core.empty)
def empty(shape: Any, dtype: Any = None, order: Any = "C", *, device: _Device = None) -> ndarray:
    """An array of elements to be overwritten."""
    return core.empty(shape, dtype, order or "C", device=device)


@natively(core.full)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C", *, device: _Device = None
) -> ndarray:
    """An array with `fill_value` everywhere."""
    return core.full(shape, fill_value, dtype, order or "C", device=device)


@natively(core.full_like)
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: _Device = None,
) -> ndarray:
    """An array with `fill_value` everywhere, and by default the shape and dtype of `a`."""
    return _like(a, fill_value, dtype, order, shape, device)


def _like(a: Any, fill_value: Any, dtype: Any, order: Any, shape: Any, device: _Device) -> ndarray:
    like = as_array(a)
    if shape is not None:
        like = core.empty(shape, like.dtype, device=like.device)
    return core.full_like(like, fill_value, dtype, order or "K", device=device)


@natively(core.zeros_like)
def zeros_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: _Device = None,
) -> ndarray:
    """`full_like`, of zeros."""
    return _like(a, 0, dtype, order, shape, device)


@natively(core.ones_like)
def ones_like(
    a: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: _Device = None,
) -> ndarray:
    """`full_like`, of ones."""
    return _like(a, 1, dtype, order, shape, device)


@natively(core.empty_like)
def empty_like(
    prototype: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: _Device = None,
) -> ndarray:
    """`full_like`, of elements to be overwritten."""
    return _like(prototype, 0, dtype, order, shape, device)


@natively(core.arange)
def arange(
    start: Any = 0, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: _Device = None
) -> ndarray:
    """The values from `start` up to but not including `stop`, `step` apart."""
    return core.arange(start, stop, step, dtype, device=device)


@numpy_function
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: _Device = None,
) -> Any:
    """`num` evenly spaced values from `start` to `stop`, and with `retstep` their spacing."""
    start, stop = (end if is_weak(end) else as_array(end) for end in (start, stop))
    intervals = operator.index(num) - bool(endpoint)
    if all(is_weak(end) or end.ndim == 0 for end in (start, stop)):
        values = core.linspace(start, stop, num, bool(endpoint), dtype=dtype, device=device)
    elif num < 0:
        raise ValueError(f"linspace: an extent cannot be {num}")
    else:
        span = core.subtract(stop * 1.0, start)
        counts = positions(num, span).astype(span.dtype).reshape(num, *[1] * span.ndim)
        values = counts * (span / max(intervals, 1)) + start
        if endpoint and num > 1:
            values[-1] = stop
        if dtype is not None and core.result_type(dtype).kind in "iu":
            values = core.floor(values)
        values = core.asarray(core.moveaxis(values, 0, axis), dtype, device=device)
    if not retstep:
        return values
    return values, core.subtract(stop * 1.0, start) / intervals if intervals > 0 else math.nan


@numpy_function
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> ndarray:
    """`base` to the powers that `linspace` gives."""
    powers = linspace(start, stop, num, endpoint, axis=axis)
    return core.asarray(core.pow(float(base), powers), dtype)


@numpy_function
def geomspace(
    start: float, stop: float, num: int = 50, endpoint: bool = True, dtype: Any = None
) -> ndarray:
    """`num` values from `start` to `stop`, each a constant multiple of the one before."""
    start, stop = float(start), float(stop)
    if start == 0 or stop == 0:
        raise ValueError("geomspace: a geometric sequence cannot include zero")
    sign = math.copysign(1, start)
    values = sign * logspace(core.log10(sign * start), core.log10(sign * stop), num, endpoint)
    values[:1] = start
    if endpoint and num > 1:
        values[-1] = stop
    return core.asarray(values, dtype)


@numpy_function
def eye(
    N: int,
    M: int | None = None,
    k: int = 0,
    dtype: Any = None,
    order: Any = "C",
    *,
    device: _Device = None,
) -> ndarray:
    """A matrix with ones on the diagonal `k` above the main one, and zeros elsewhere."""
    nearest = min(max(operator.index(k), -sys.maxsize), sys.maxsize)
    matrix = core.eye(N, M, nearest, dtype, device=device)
    return matrix if order == "C" else matrix.copy(order)


@numpy_function
def identity(n: int, dtype: Any = None) -> ndarray:
    """The identity matrix."""
    return core.eye(n, dtype=dtype)


@numpy_function
def meshgrid(
    *xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[ndarray, ...]:
    """Each vector along its own axis of the grid that they span. "xy" exchanges the first two."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing must be 'xy' or 'ij', not '{indexing}'")
    axes = [*range(len(xi))]
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    vectors = zip(as_arrays(*xi), axes, strict=True)
    lines = [x.reshape([x.size if k == axis else 1 for k in range(len(xi))]) for x, axis in vectors]
    grids = lines if sparse else core.broadcast_arrays(*lines)
    return tuple(grid.copy() if copy else grid for grid in grids)


@numpy_function
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    """For each axis of a grid of this shape, every element's position along it."""
    shape = integers(dimensions)
    grids = meshgrid(*(core.arange(n, dtype=dtype) for n in shape), sparse=sparse, indexing="ij")
    return grids if sparse else core.stack(grids) if grids else core.empty(0, dtype)


@numpy_function
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **keywords: Any
) -> Any:
    """`function` of the `indices` of a grid of this shape."""
    lines = (core.arange(n, dtype=dtype) for n in integers(shape))
    grids = meshgrid(*lines, indexing="ij")
    with committed():
        return function(*grids, **keywords)


def _window(length: int, shape: Callable[[ndarray], ndarray]) -> ndarray:
    """`shape` of `length` points from -1 to 1."""
    if length < 2:
        return core.ones(max(length, 0))
    return shape(core.arange(1.0 - length, length, 2) / (length - 1))


@numpy_function
def hanning(M: int) -> ndarray:
    """The Hann window of `M` points."""
    return _window(M, lambda x: 0.5 + 0.5 * core.cos(math.pi * x))


@numpy_function
def hamming(M: int) -> ndarray:
    """The Hamming window of `M` points."""
    return _window(M, lambda x: 0.54 + 0.46 * core.cos(math.pi * x))


@numpy_function
def blackman(M: int) -> ndarray:
    """The Blackman window of `M` points."""
    return _window(M, lambda x: 0.42 + 0.5 * core.cos(math.pi * x) + 0.08 * core.cos(math.tau * x))


@numpy_function
def bartlett(M: int) -> ndarray:
    """The triangular window of `M` points."""
    return _window(M, lambda x: 1 - abs(x))
