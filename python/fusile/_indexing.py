"""Reading and writing at positions, and the arithmetic of positions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

from . import _core as core
from ._common import (
    as_array,
    as_arrays,
    axis_index,
    check_cast,
    integers,
    is_weak,
    like,
    store,
    writable,
)
from ._core import ndarray
from ._fallback import natively, numpy_function
from ._joining import resize

__all__ = [
    "take", "take_along_axis", "put", "put_along_axis", "putmask", "place", "copyto", "choose",
    "compress", "extract", "nonzero", "flatnonzero", "argwhere", "unravel_index",
    "ravel_multi_index", "ndindex", "ndenumerate",
]  # fmt: skip


def _confined(indices: Any, length: int, mode: str) -> Any:
    """`indices` brought into range as `mode` says. With "raise", their use checks them."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not '{mode}'")
    if mode == "raise":
        return indices.astype(int) if getattr(indices, "dtype", None) == core.bool else indices
    wide = core.astype(indices, core.int64)
    return wide % length if mode == "wrap" else core.clip(wide, 0, length - 1)


@natively(core.take)
def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> ndarray:
    """The slices of `a` at `indices` along `axis`, or else its elements at those flat positions."""
    a = as_array(a)
    length = a.size if axis is None else a.shape[axis_index(axis, a.ndim)]
    if mode != "raise":
        indices = as_arrays(a, indices)[1]
    return store(out, core.take(a, _confined(indices, length, mode), axis))


@natively(core.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> ndarray:
    """From each line of `arr` along `axis`, the elements that the same line of `indices` names."""
    return core.take_along_axis(arr, indices, axis)


@natively(core.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    """Sets the elements of `arr` that `take_along_axis` would read."""
    core.put_along_axis(writable(arr), indices, values, axis)


@numpy_function
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    """Sets the elements of `a` at the flat positions `ind` to `v`, repeated as needed."""
    target, places = as_arrays(writable(a), ind)
    values = like(target, v)
    if places.size and values.size:
        places = _confined(places.ravel(), target.size, mode)
        core.put_along_axis(target, places, resize(values, places.size), None)


@numpy_function
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    """Where `mask` is true, sets `a` to `values`, repeated to its size."""
    target = writable(a)
    new = like(target, values)
    if new.size:
        chosen = core.reshape(core.astype(mask, bool), target.shape)
        core._assign_where(target, chosen, resize(new, target.shape))


@numpy_function
def place(arr: Any, mask: Any, vals: Any) -> None:
    """Sets the elements of `arr` where `mask` is true to `vals` in turn, repeated as needed."""
    put(arr, core.flatnonzero(core.reshape(mask, writable(arr).shape)), vals)


@numpy_function
def copyto(dst: Any, src: Any, casting: str = "same_kind", where: Any = True) -> None:
    """Sets `dst` to `src`, broadcast to its shape, where `where` is true."""
    target = writable(dst)
    source = src if is_weak(src) else as_arrays(target, src)[1]
    check_cast(
        core.result_type(src, target) if is_weak(src) else source.dtype, target.dtype, casting
    )
    if where is True:
        target[...] = source
    else:
        core._assign_where(target, where, source)


@numpy_function
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> ndarray:
    """At each position, the element of the choice that `a` names."""
    index, *options = core.broadcast_arrays(*as_arrays(a, *choices))
    if mode == "raise" and core.any((index < 0) | (index >= len(options))):
        raise ValueError(f"choose: an index is not among the {len(options)} choices")
    index = _confined(index, len(options), mode)
    return store(out, core.take_along_axis(core.stack(options), index[None], 0)[0])


@numpy_function
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> ndarray:
    """The slices of `a` along `axis`, or else its elements, for which `condition` is true."""
    flags, values = as_arrays(condition, a)
    if flags.ndim != 1:
        raise ValueError("compress: the condition must have one axis")
    return store(out, core.take(values, core.flatnonzero(flags), axis))


@numpy_function
def extract(condition: Any, arr: Any) -> ndarray:
    """The elements of `arr` for which `condition` is true, both being flattened."""
    return core.take(arr, core.flatnonzero(condition))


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
    return core.stack(core.nonzero(a), 1) if a.ndim else argwhere(a[None])[:, :0]


def _strides(shape: tuple[int, ...], order: str) -> list[int]:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not '{order}'")
    return [math.prod(shape[:k] if order == "F" else shape[k + 1 :]) for k in range(len(shape))]


def _checked(name: str, indices: Any, length: int) -> ndarray:
    found = as_array(indices)
    if found.dtype.kind not in "biu":
        raise TypeError(f"{name}: the indices must be integers")
    if core.any((found < 0) | (found >= length)):
        raise ValueError(f"{name}: an index is out of range for {length} elements")
    return found.astype(core.int64)


@numpy_function
def unravel_index(indices: Any, shape: Any, order: str = "C") -> tuple[ndarray, ...]:
    """For each axis of `shape`, the positions along it of these flat positions."""
    extents = integers(shape)
    flat = _checked("unravel_index", indices, math.prod(extents))
    return tuple(flat // by % n for by, n in zip(_strides(extents, order), extents, strict=True))


@numpy_function
def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C"
) -> ndarray:
    """The inverse of `unravel_index`."""
    extents = integers(dims)
    modes = [mode] * len(extents) if isinstance(mode, str) else mode
    flat: Any = 0
    for at, n, how, by in zip(multi_index, extents, modes, _strides(extents, order), strict=True):
        within = _checked("ravel_multi_index", at, n) if how == "raise" else _confined(at, n, how)
        flat = flat + within * by
    return as_array(flat)


def ndindex(*shape: Any) -> Iterator[tuple[int, ...]]:
    """Each index of an array of this shape, in row-major order."""
    return itertools.product(*map(range, integers(shape[0] if len(shape) == 1 else shape)))


def ndenumerate(arr: Any) -> Iterator[tuple[tuple[int, ...], ndarray]]:
    """Each index of `arr`, with its element."""
    array = as_array(arr)
    return zip(ndindex(array.shape), array.ravel(), strict=True)
