"""Questions about shape, and views that rearrange an array."""

from __future__ import annotations

import types
from typing import Any

import numpy

from . import _core as core
from ._common import as_array, axis_index, integer, integers, is_weak
from ._core import Array, ndarray
from ._fallback import leave_to_numpy, natively, numpy_function, on_host

__all__ = [
    "shape", "ndim", "size", "isscalar", "iterable", "iscomplexobj", "isrealobj", "reshape",
    "ravel", "transpose", "permute_dims", "swapaxes", "moveaxis", "rollaxis", "flip", "fliplr",
    "flipud", "rot90", "expand_dims", "squeeze", "atleast_1d", "atleast_2d", "atleast_3d",
    "broadcast_to", "broadcast_arrays", "broadcast_shapes", "real", "imag", "shares_memory",
    "may_share_memory", "isfortran", "common_type", "min_scalar_type",
]  # fmt: skip

_MADE_UP_ADDRESS = 4096


def _described(a: Any) -> Any:
    """`a`, with an array of NumPy's that takes no memory in the place of any that has elements."""
    if isinstance(a, Array):
        return numpy.broadcast_to(numpy.empty((), a.dtype), a.shape)
    if type(a) not in (list, tuple) or not a or is_weak(a[0]):
        return a
    items = [_described(item) for item in a]
    if not all(type(x) is numpy.ndarray and x.shape == items[0].shape for x in items):
        return items
    dtype = numpy.result_type(*{item.dtype for item in items})
    return numpy.broadcast_to(numpy.empty((), dtype), (len(items), *items[0].shape))


def shape(a: Any) -> tuple[int, ...]:
    """The extent of each axis."""
    return a.shape if isinstance(a, Array) else numpy.shape(_described(a))


def ndim(a: Any) -> int:
    """How many axes it has."""
    return a.ndim if isinstance(a, Array) else numpy.ndim(_described(a))


def size(a: Any, axis: Any = None) -> int:
    """How many elements it has, or how many along `axis`."""
    return a.size if isinstance(a, Array) and axis is None else numpy.size(_described(a), axis)


def isscalar(element: object) -> bool:
    """Whether it is a number, a string or a scalar, and so not an array, even one with no axes."""
    return type(element) is Array or numpy.isscalar(element)


def iterable(y: Any) -> bool:
    """Whether it can be iterated over."""
    return y.ndim > 0 if isinstance(y, Array) else numpy.iterable(y)


def iscomplexobj(x: Any) -> bool:
    """Whether its dtype is complex."""
    return x.dtype.kind == "c" if isinstance(x, Array) else numpy.iscomplexobj(_described(x))


def isrealobj(x: Any) -> bool:
    """Whether its dtype is not complex."""
    return not iscomplexobj(x)


def isfortran(a: Any) -> bool:
    """Whether it lies in columns, and not also in rows."""
    return bool(a.flags.fnc)


def common_type(*arrays: Any) -> Any:
    """The floating-point type in which these arrays meet. Integers count as `float64`."""
    return numpy.common_type(*map(_described, arrays))


def min_scalar_type(a: Any, /) -> Any:
    """The narrowest dtype that holds a number, or else an array's own."""
    return a.dtype if isinstance(a, Array) and a.ndim else on_host(numpy.min_scalar_type, (a,), {})


@natively(core.reshape)
def reshape(a: Any, /, shape: Any, order: Any = "C", *, copy: bool | None = None) -> ndarray:
    """The elements of `a` as `shape`, both read in `order`: a view if NumPy would give one."""
    return as_array(a).reshape(integers(shape), order=order or "C", copy=copy)


@numpy_function
def ravel(a: Any, order: Any = "C") -> ndarray:
    """The elements of `a` along one axis: a view if NumPy would have them in `order`."""
    return as_array(a).ravel(order)


@natively(core.permute_dims)
def transpose(a: Any, axes: Any = None) -> ndarray:
    """A view whose axis `k` is axis `axes[k]` of `a`, or else with all in reverse order."""
    return as_array(a).T if axes is None else as_array(a).transpose(axes)


permute_dims = transpose


@numpy_function
def swapaxes(a: Any, axis1: int, axis2: int) -> ndarray:
    """A view with two axes exchanged."""
    return as_array(a).swapaxes(axis1, axis2)


@natively(core.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> ndarray:
    """A view with the axes `source` at the places `destination`."""
    return core.moveaxis(a, source, destination)


@numpy_function
def rollaxis(a: Any, axis: int, start: int = 0) -> ndarray:
    """A view with `axis` moved to just before the axis `start`."""
    a = as_array(a)
    axis, start = axis_index(axis, a.ndim), start if start == a.ndim else axis_index(start, a.ndim)
    return core.moveaxis(a, axis, start - (axis < start))


@natively(core.flip)
def flip(m: Any, axis: Any = None) -> ndarray:
    """A view with the elements in reverse order along `axis`, or else along every axis."""
    return core.flip(m, axis)


@numpy_function
def fliplr(m: Any) -> ndarray:
    """`flip` along axis 1."""
    if as_array(m).ndim < 2:
        leave_to_numpy("it needs at least two axes")
    return core.flip(m, 1)


@numpy_function
def flipud(m: Any) -> ndarray:
    """`flip` along axis 0."""
    return core.flip(m, 0)


@numpy_function
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> ndarray:
    """A view turned by `k` right angles, from the first of `axes` toward the second."""
    k, axes = integer(k), integers(axes)
    if len(axes) != 2:
        leave_to_numpy("it needs two axes")
    turned = core.flip(m, axes) if k % 4 > 1 else core.flip(core.flip(m, axes), axes)
    first, second = axes
    return core.flip(turned, second).swapaxes(first, second) if k % 2 else turned


@natively(core.expand_dims)
def expand_dims(a: Any, axis: Any) -> ndarray:
    """A view with new axes of extent 1, at these places in the result."""
    return core.expand_dims(a, axis)


@natively(core.squeeze)
def squeeze(a: Any, axis: Any = None) -> ndarray:
    """A view without these axes of extent 1, or else without all such."""
    return core.squeeze(a, axis)


def _raised(arrays: tuple[Any, ...], *new_axes: tuple[int, ...]) -> Any:
    """Each array with the `new_axes` for its rank, if there are any."""
    views = []
    for x in arrays:
        x = x if type(x) is ndarray else core.asarray(x)
        views.append(core.expand_dims(x, new_axes[x.ndim]) if x.ndim < len(new_axes) else x)
    return views[0] if len(views) == 1 else tuple(views)


@numpy_function
def atleast_1d(*arys: Any) -> Any:
    """Each array with at least one axis."""
    return _raised(arys, (0,))


@numpy_function
def atleast_2d(*arys: Any) -> Any:
    """Each array with at least two axes. A vector becomes a row."""
    return _raised(arys, (0, 1), (0,))


@numpy_function
def atleast_3d(*arys: Any) -> Any:
    """Each array with at least three axes: `atleast_2d`, and a last one."""
    return _raised(arys, (0, 1, 2), (0, 2), (2,))


@natively(core.broadcast_to)
def broadcast_to(array: Any, shape: Any, subok: bool = False) -> ndarray:
    """A read-only view that repeats the elements of `array` to fill `shape`."""
    return core.broadcast_to(array, shape)


@natively(core.broadcast_arrays)
def broadcast_arrays(*args: Any, subok: bool = False) -> tuple[ndarray, ...]:
    """The arrays, broadcast against each other. Those that repeat their elements are read-only."""
    return core.broadcast_arrays(*args)


def broadcast_shapes(*args: Any) -> tuple[int, ...]:
    """The shape to which these shapes broadcast."""
    return numpy.broadcast_shapes(*args)


@numpy_function
def real(val: Any) -> Any:
    """A view of the real part. A Python number gives a Python number."""
    return val.real if is_weak(val) else core.real(val)


@numpy_function
def imag(val: Any) -> Any:
    """As `real`, for the imaginary part. That of a real array is read-only zeros."""
    return val.imag if is_weak(val) else core.imag(val)


def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether the ranges of memory that the two span overlap."""
    return _overlap(numpy.may_share_memory, a, b, max_work)


def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether the two are views that have an element in common."""
    return _overlap(numpy.shares_memory, a, b, max_work)


def _overlap(question: Any, a: Any, b: Any, max_work: Any) -> bool:
    """NumPy answers from addresses and strides, so no element is computed."""
    if not (_is_private(a) or _is_private(b)):
        return bool(on_host(question, (a, b, max_work), {}))
    if not type(a) is type(b) is ndarray:
        return False
    if not (core._share_base(a, b) or (core._shared_address(a) and core._shared_address(b))):
        return False
    return bool(question(_outline(a), _outline(b), max_work))


def _is_private(x: Any) -> bool:
    return isinstance(x, Array) and not core._is_shared(x)


def _outline(x: ndarray) -> Any:
    """NumPy's array that lies as `x` would, at a GPU's address or a made-up one. Never read it."""
    interface = {
        "version": 3,
        "data": ((core._shared_address(x) or _MADE_UP_ADDRESS) + core._byte_offset(x), True),
        "typestr": f"|V{x.itemsize}",
        "shape": x.shape,
        "strides": x.strides,
    }
    return numpy.asarray(types.SimpleNamespace(__array_interface__=interface))
