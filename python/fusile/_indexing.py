"""Reading and writing at positions, and the arithmetic of positions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy
from numpy import ndindex

from . import _core as core
from ._common import (
    as_array,
    as_arrays,
    as_operands,
    axis_index,
    check_cast,
    integers,
    is_weak,
    like,
    store,
    writable,
)
from ._core import Array, ndarray
from ._fallback import leave_to_numpy, natively, numpy_function
from ._joining import resize

__all__ = [
    "take", "take_along_axis", "put", "put_along_axis", "putmask", "place", "copyto", "choose",
    "compress", "extract", "nonzero", "flatnonzero", "argwhere", "unravel_index",
    "ravel_multi_index", "ndindex", "ndenumerate",
]  # fmt: skip


def _confined(indices: ndarray, length: int, mode: str) -> ndarray:
    """`indices` brought into range as `mode` says. With "raise", their use checks them."""
    if mode != "raise":
        return core._confine(indices, length, mode)
    if indices.dtype.kind not in "biu" or length == 0:
        leave_to_numpy("the indices must be integers, and the array must have elements")
    return indices.astype(int) if indices.dtype == core.bool else indices


@natively(core.take)
def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> ndarray:
    """The slices of `a` at `indices` along `axis`, or else its elements at those flat positions."""
    a = as_array(a)
    length = a.size if axis is None else a.shape[axis_index(axis, a.ndim)]
    return store(out, core.take(a, _confined(as_arrays(a, indices)[1], length, mode), axis), "no")


@natively(core.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> ndarray:
    """From each line of `arr` along `axis`, the elements that the same line of `indices` names."""
    return core.take_along_axis(arr, indices, axis)


@natively(core.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """Sets the elements of `arr` that `take_along_axis` would read."""
    core.put_along_axis(writable(arr), indices, values, axis)


def _values_for(target: ndarray, values: Any, casting: str) -> ndarray:
    """`values` in the dtype of `target`. Only those with a dtype must keep to `casting`."""
    if isinstance(values, numpy.ndarray):
        check_cast(values.dtype, target.dtype, casting)
    return like(target, values)


@numpy_function
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Sets the elements of `a` at the flat positions `ind` to `v`, repeated as needed."""
    target, places = as_arrays(writable(a), ind)
    values = _values_for(target, v, "unsafe")
    places = _confined(
        places.ravel() if places.size or hasattr(ind, "dtype") else places.astype(int),
        target.size,
        mode,
    )
    if places.size and values.size:
        core.put_along_axis(target, places, resize(values, places.size), None)


@numpy_function
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where `mask` is true, sets `a` to `values`, repeated to its size."""
    target = writable(a)
    new = _values_for(target, values, "safe")
    chosen = core.reshape(core.astype(as_arrays(target, mask)[1], bool), target.shape)
    if new.size:
        core._assign_where(target, chosen, resize(new, target.shape))


@numpy_function
def place(arr: Any, mask: Any, vals: Any) -> None:
    """Sets the elements of `arr` where `mask` is true to `vals` in turn, repeated as needed."""
    values = _values_for(writable(arr), vals, "safe")
    if values.size == 0:
        leave_to_numpy("it has no values to place")
    put(arr, core.flatnonzero(core.reshape(as_arrays(arr, mask)[1], arr.shape)), values)


@numpy_function
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Sets `dst` to `src`, broadcast to its shape, where `where` is true."""
    target = writable(dst)
    if where is True and casting == "same_kind" and type(src) is ndarray and src.dtype == dst.dtype:
        target[...] = src
        return
    source = src if is_weak(src) else as_arrays(target, src)[1]
    if is_weak(src) and casting not in ("same_kind", "unsafe"):
        leave_to_numpy(f"it has no rule '{casting}' for Python's numbers")
    own = core.result_type(src, target) if is_weak(src) else source.dtype
    check_cast(own, target.dtype, casting)
    if not is_weak(src) and source.ndim == 0:
        # It wraps as an array does, where an assignment would check its range.
        source = like(target, source)
    if where is True:
        target[...] = source
    else:
        core._assign_where(target, where, source)


@numpy_function
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> ndarray:
    """At each position, the element of the choice that `a` names."""
    if not isinstance(choices, list | tuple | numpy.ndarray) or not 0 < len(choices) < 64:
        leave_to_numpy("it needs a sequence of 1 to 63 choices")
    index, *options = as_operands(a, *choices)
    index, dtype = as_arrays(index, *options)[0], core.result_type(*options)
    if not numpy.can_cast(index.dtype, numpy.intp):
        leave_to_numpy(f"it cannot index with {index.dtype}")
    options = [core.asarray(option, dtype, device=index.device) for option in options]
    index, *options = core.broadcast_arrays(index, *options)
    index = core._confine(index, len(options), mode)
    return store(out, core.take_along_axis(core.stack(options), index[None], 0)[0].copy(), "no")


@numpy_function
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> ndarray:
    """The slices of `a` along `axis`, or else its elements, for which `condition` is true."""
    flags, values = as_arrays(condition, a)
    if flags.ndim != 1:
        leave_to_numpy("the condition must have one axis")
    return store(out, core.take(values, core.flatnonzero(flags), axis), "no")


@numpy_function
def extract(condition: Any, arr: Any) -> ndarray:
    """The elements of `arr` for which `condition` is true, both being flattened."""
    values, chosen = as_arrays(arr, condition)
    return core.take(values, core.flatnonzero(chosen))


@natively(core.nonzero)
def nonzero(a: Any) -> tuple[ndarray, ...]:
    """For each axis of `a`, the positions along it of the non-zero elements."""
    return core.nonzero(a)


@natively(core.flatnonzero)
def flatnonzero(a: Any) -> ndarray:
    """The row-major positions of the non-zero elements of `a`."""
    return core.flatnonzero(a)


@numpy_function
def argwhere(a: Any) -> ndarray:
    """The index of each non-zero element of `a`, as a row."""
    a = as_array(a)
    return core.stack(core.nonzero(a)).T if a.ndim else argwhere(a[None])[:, :0]


def _row_major(order: str) -> slice:
    """What brings the axes of a shape in this `order` into row-major order, and back."""
    if order not in ("C", "F"):
        leave_to_numpy(f"order must be 'C' or 'F', not {order!r}")
    return slice(None, None, 1 if order == "C" else -1)


@numpy_function
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[ndarray, ...]:
    """For each axis of `shape`, the positions along it of these flat positions."""
    turn = _row_major(order)
    return tuple(core._unravel_index(indices, integers(shape)[turn])[turn])


@numpy_function
def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C"
) -> ndarray:
    """The inverse of `unravel_index`."""
    extents = integers(dims)
    modes = mode if isinstance(mode, list | tuple) else [mode] * len(extents)
    if not hasattr(multi_index, "__len__") or not len(multi_index) == len(modes) == len(extents):
        leave_to_numpy(f"it needs an index and a mode for each axis of {extents}")
    turn = _row_major(order)
    return core._ravel_multi_index(as_arrays(*multi_index)[turn], extents[turn], modes[turn])


def ndenumerate(arr: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each index of `arr`, with its element."""
    if not isinstance(arr, Array):
        return numpy.ndenumerate(arr)
    return zip(ndindex(arr.shape), arr.flat, strict=True)
