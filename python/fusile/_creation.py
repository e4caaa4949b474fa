"""Creating arrays: from data, from constants, and from ranges."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy

from . import _core as core
from ._common import UNSET, as_array, as_arrays, as_operands, device_of, integer, integers, is_weak
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import committed, lacks, leave_to_numpy, natively, numpy_function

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
    if not 0 <= integer(ndmin) <= 32:
        leave_to_numpy(f"an array cannot have {ndmin} axes")
    if subok and _is_subclass(object):
        leave_to_numpy("a subclass stays NumPy's")
    made = core.array(object, dtype, device=device, copy=copy, order=order or "K")
    return made[(None,) * (ndmin - made.ndim)] if ndmin > made.ndim else made


def _is_subclass(value: Any) -> bool:
    return isinstance(value, numpy.ndarray) and type(value) not in (ndarray, numpy.ndarray)


@natively(core.asarray)
def asarray(
    a: Any,
    dtype: Any = None,
    order: Any = None,
    *,
    device: _Device = None,
    copy: bool | None = None,
) -> ndarray:
    """An array with the elements of `a`. It shares the memory of one that needs no conversion."""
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
    rows = core.asarray(a, dtype, order="C") if type(a) is ndarray and a.ndim else None
    return array(a, dtype, copy=None, order="C", ndmin=1) if rows is None else rows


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
        extents = integers(shape)
        # The axes from the slowest to the fastest: those of `a` if it has as many.
        axes = [*range(len(extents))]
        if order in ("A", "a"):
            order = "F" if like.flags.fnc else "C"
        elif len(axes) == like.ndim and not like.flags.c_contiguous:
            axes.sort(key=lambda axis: -(axis if like.flags.fnc else abs(like.strides[axis])))
        like = core.empty([extents[axis] for axis in axes], like.dtype, device=like.device)
        like = core.moveaxis(like, range(len(axes)), axes)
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
    start: Any = 0, stop: Any = UNSET, step: Any = 1, dtype: Any = None, *, device: _Device = None
) -> ndarray:
    """The values from `start` up to but not including `stop`, `step` apart."""
    if stop is UNSET:
        # The native form takes a lone positional end, so this is a lone `start=`, or nothing.
        leave_to_numpy("it needs a stop")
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
    start, stop = as_operands(start, stop)
    num, endpoint, natural = integer(num), bool(endpoint), core.result_type(start, stop, 1.0)
    intervals = num - endpoint
    if num < 0:
        leave_to_numpy(f"an extent cannot be {num}")
    is_line = axis in (0, -1) and all(is_weak(end) or end.ndim == 0 for end in (start, stop))
    # The native form counts in `float64`. NumPy counts in the ends' dtype, but has no `bfloat16`.
    if is_line and (natural == core.float64 or natural.kind == "V"):
        values = core.linspace(start, stop, num, endpoint, dtype=dtype, device=device)
    else:
        home = device or device_of(start, stop)
        first, last = (core.asarray(end, natural, device=home) for end in (start, stop))
        values = core._progression(first, last, num, endpoint, False)
        if dtype is not None and core.result_type(dtype).kind in "iu":
            values = core.floor(values)
        values = core.asarray(core.moveaxis(values, 0, axis), dtype)
    if not retstep:
        return values
    span = core.subtract(stop, start, dtype=natural)
    return values, core.divide(span, intervals) if intervals > 0 else math.nan


@numpy_function
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> ndarray:
    """`base` to the powers that `linspace` gives."""
    if not is_weak(base) and as_array(base).ndim:
        lacks("several bases")
    return core.asarray(core.pow(base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


@numpy_function
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> ndarray:
    """`num` values from `start` to `stop`, each a constant multiple of the one before."""
    first, last = as_arrays(start, stop)
    natural = core.result_type(first, last, core.float64 if dtype is None else dtype, 1.0)
    if kind_of(natural) == "c":
        lacks("complex sequences")
    if integer(num) < 0:
        leave_to_numpy(f"an extent cannot be {num}")
    ends = first.astype(natural), last.astype(natural)
    values = core._progression(*ends, num, bool(endpoint), True)
    return core.asarray(core.moveaxis(values, 0, axis), dtype)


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
    nearest = min(max(integer(k), -sys.maxsize), sys.maxsize)
    matrix = core.eye(N, M, nearest, dtype, device=device)
    if order not in ("C", "F"):
        leave_to_numpy(f"the order must be 'C' or 'F', not {order!r}")
    return matrix if order == "C" else core.asarray(matrix, order=order)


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
        leave_to_numpy(f"indexing must be 'xy' or 'ij', not '{indexing}'")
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
    shape = integers(tuple(dimensions))
    if min(shape, default=0) < 0:
        leave_to_numpy(f"the extents {shape} cannot be negative")
    grids = meshgrid(*(core.arange(n, dtype=dtype) for n in shape), sparse=sparse, indexing="ij")
    return grids if sparse else core.stack(grids) if grids else core.empty(0, dtype)


@numpy_function
def fromfunction(
    function: Callable[..., Any], shape: Any, *, dtype: Any = float, **keywords: Any
) -> Any:
    """`function` of the `indices` of a grid of this shape."""
    if "like" in keywords:
        leave_to_numpy("`like` names the library to use")
    grids = meshgrid(*indices(shape, dtype, sparse=True), indexing="ij")
    with committed():
        return function(*grids, **keywords)


def _window(name: str, length: int) -> ndarray:
    return core._taper(name, max(integer(length), 0))


@numpy_function
def hanning(M: int) -> ndarray:
    """The Hann window of `M` points."""
    return _window("hanning", M)


@numpy_function
def hamming(M: int) -> ndarray:
    """The Hamming window of `M` points."""
    return _window("hamming", M)


@numpy_function
def blackman(M: int) -> ndarray:
    """The Blackman window of `M` points."""
    return _window("blackman", M)


@numpy_function
def bartlett(M: int) -> ndarray:
    """The triangular window of `M` points."""
    return _window("bartlett", M)
