"""Questions about shape, and views that rearrange an array."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy

from . import _core as core
from ._common import as_array, axis_index, axis_indices, integers, is_weak
from ._core import Array, ndarray
from ._dtypes import generic
from ._fallback import natively, numpy_function, on_host

__all__ = [
    "shape", "ndim", "size", "isscalar", "iterable", "iscomplexobj", "isrealobj", "reshape",
    "ravel", "transpose", "permute_dims", "swapaxes", "moveaxis", "rollaxis", "flip", "fliplr",
    "flipud", "rot90", "expand_dims", "squeeze", "atleast_1d", "atleast_2d", "atleast_3d",
    "broadcast_to", "broadcast_arrays", "broadcast_shapes", "real", "imag", "shares_memory",
    "may_share_memory",
]  # fmt: skip


@numpy_function
def shape(a: Any) -> tuple[int, ...]:
    """The extent of each axis."""
    return tuple((a if hasattr(a, "shape") else as_array(a)).shape)


@numpy_function
def ndim(a: Any) -> int:
    """How many axes it has."""
    return a.ndim if isinstance(a, Array) else len(shape(a))


@numpy_function
def size(a: Any, axis: Any = None) -> int:
    """How many elements it has, or how many along `axis`."""
    extents = shape(a)
    return math.prod(extents[one] for one in axis_indices(axis, len(extents)))


def isscalar(element: object) -> bool:
    """Whether it is a number, a string or a scalar, and so not an array, even one with no axes."""
    return isinstance(element, (numbers.Number, str, bytes, generic))


def iterable(y: Any) -> bool:
    """Whether it can be iterated over."""
    try:
        return y.ndim > 0 if isinstance(y, Array) else iter(y) is not None
    except TypeError:
        return False


@numpy_function
def iscomplexobj(x: Any) -> bool:
    """Whether its dtype is complex."""
    return bool((x if hasattr(x, "dtype") else as_array(x)).dtype.kind == "c")


@numpy_function
def isrealobj(x: Any) -> bool:
    """Whether its dtype is not complex."""
    return not iscomplexobj(x)


@natively(core.reshape)
def reshape(
    a: Any, shape: Any = None, order: Any = "C", *, newshape: Any = None, copy: bool | None = None
) -> ndarray:
    """The elements of `a` as `shape`, both read in `order`: a view if NumPy would give one."""
    return as_array(a).reshape(newshape if shape is None else shape, order=order or "C", copy=copy)


@numpy_function
def ravel(a: Any, order: Any = "C") -> ndarray:
    """The elements of `a` along one axis: a view if NumPy would have them in `order`."""
    return as_array(a).ravel(order)


@natively(core.permute_dims)
def transpose(a: Any, axes: Any = None) -> ndarray:
    """A view whose axis `k` is axis `axes[k]` of `a`, or else with all in reverse order."""
    return as_array(a).transpose(axes)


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
    return core.flip(m, 1)


@numpy_function
def flipud(m: Any) -> ndarray:
    """`flip` along axis 0."""
    return core.flip(m, 0)


@numpy_function
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> ndarray:
    """A view turned by `k` right angles, from the first of `axes` toward the second."""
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
    converted = [core.asarray(x) for x in arrays]
    views = [
        core.expand_dims(x, new_axes[x.ndim]) if x.ndim < len(new_axes) else x for x in converted
    ]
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
    """The arrays, broadcast against each other. Those that had to be are read-only."""
    return core.broadcast_arrays(*args)


@numpy_function
def broadcast_shapes(*args: Any) -> tuple[int, ...]:
    """The shape to which these shapes broadcast."""
    empties = [core.empty(integers(one), core.bool) for one in ((), *args)]
    return core.broadcast_arrays(*empties)[0].shape


@numpy_function
def real(val: Any) -> Any:
    """A view of the real part. A Python number gives a Python number."""
    return val.real if is_weak(val) else core.real(val)


@numpy_function
def imag(val: Any) -> Any:
    """As `real`, for the imaginary part. That of a real array is read-only zeros."""
    return val.imag if is_weak(val) else core.imag(val)


def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether the two are views of one array, so that a write to one might show in the other."""
    if not (_is_private(a) and _is_private(b)):
        return _ask_numpy("may_share_memory", a, b)
    return core._share_base(a, b) and a.size > 0 and b.size > 0


def _is_private(x: Any) -> bool:
    return isinstance(x, Array) and not core._is_shared(x)


def _ask_numpy(name: str, a: Any, b: Any) -> bool:
    """For another library's array, which can only share memory that is on the host."""
    if any(_is_private(x) and x.device != "cpu" for x in (a, b)):
        return False
    return bool(on_host(getattr(numpy, name), (a, b), {}))


def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether the two are views that have an element in common."""
    if not (_is_private(a) and _is_private(b)):
        return _ask_numpy("shares_memory", a, b)
    if not may_share_memory(a, b):
        return False
    is_in_a = core.zeros(core._slot_size(a), core.bool, device=a.device)
    is_in_a[core._positions(a)] = True
    return bool(core.any(is_in_a[core._positions(b)]))
