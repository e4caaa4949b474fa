"""Arrays made of pieces, and arrays cut into them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any

from . import _core as core
from ._common import (
    along,
    as_array,
    as_arrays,
    axis_index,
    check_cast,
    integers,
    is_sequence,
    positions,
    store,
)
from ._core import ndarray
from ._creation import array
from ._fallback import lacks, natively, numpy_function
from ._shapes import atleast_3d

__all__ = [
    "concat", "concatenate", "stack", "hstack", "vstack", "dstack", "column_stack", "block",
    "unstack", "split", "array_split", "hsplit", "vsplit", "dsplit", "tile", "repeat", "resize",
    "roll", "append", "insert", "delete", "trim_zeros",
]  # fmt: skip


def _parts(arrays: Iterable[Any], dtype: Any, casting: str) -> list[ndarray]:
    parts = as_arrays(*arrays)
    if dtype is None:
        return parts
    for part in parts:
        check_cast(part.dtype, dtype, casting)
    return [part.astype(dtype) for part in parts]


@natively(core.concat)
def concatenate(
    arrays: Iterable[Any],
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> ndarray:
    """Joins arrays along `axis`, or else their flattened elements."""
    return store(out, core.concat(_parts(arrays, dtype, casting), axis), casting)


concat = concatenate


@natively(core.stack)
def stack(
    arrays: Iterable[Any],
    axis: int = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: str = "same_kind",
) -> ndarray:
    """Joins arrays of one shape along a new `axis`."""
    return store(out, core.stack(_parts(arrays, dtype, casting), axis), casting)


@numpy_function
def hstack(tup: Iterable[Any], *, dtype: Any = None, casting: str = "same_kind") -> ndarray:
    """Joins vectors end to end, and other arrays along axis 1."""
    parts = [part if part.ndim else part[None] for part in _parts(tup, dtype, casting)]
    return core.concat(parts, 0 if parts and parts[0].ndim == 1 else 1)


@numpy_function
def vstack(tup: Iterable[Any], *, dtype: Any = None, casting: str = "same_kind") -> ndarray:
    """Joins arrays along axis 0, each vector being a row."""
    parts = _parts(tup, dtype, casting)
    return core.concat([x if x.ndim > 1 else x.reshape(1, x.size) for x in parts], 0)


@numpy_function
def dstack(tup: Iterable[Any]) -> ndarray:
    """Joins arrays along axis 2, after `atleast_3d`."""
    return core.concat([atleast_3d(part) for part in as_arrays(*tup)], 2)


@numpy_function
def column_stack(tup: Iterable[Any]) -> ndarray:
    """Joins arrays along axis 1, each vector being a column."""
    return core.concat([x.reshape(x.size, 1) if x.ndim < 2 else x for x in as_arrays(*tup)], 1)


@numpy_function
def block(arrays: Any) -> ndarray:
    """Joins nested lists of arrays: the innermost along the last axis, and so on outward."""

    def depth(item: Any) -> int:
        if isinstance(item, tuple):
            raise TypeError("block: only lists arrange blocks, not tuples")
        depths = {depth(inner) + 1 for inner in item} if isinstance(item, list) else {0}
        if len(depths) != 1:
            raise ValueError("block: the lists must be equally deep, and none can be empty")
        return depths.pop()

    def blocks(item: Any) -> list[Any]:
        return [x for inner in item for x in blocks(inner)] if isinstance(item, list) else [item]

    def join(item: Any, levels: int) -> ndarray:
        if levels == 0:
            return array(next(converted), ndmin=rank)
        return core.concat([join(inner, levels - 1) for inner in item], -levels)

    levels, parts = depth(arrays), as_arrays(*blocks(arrays))
    converted, rank = iter(parts), max(levels, *(part.ndim for part in parts))
    return join(arrays, levels)


@numpy_function
def unstack(x: Any, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    """The views of `x` at each position along `axis`."""
    slices = core.moveaxis(x, axis, 0)
    return tuple(slices[at] for at in range(len(slices)))


@numpy_function
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """Views of `ary` cut at these positions along `axis`, or into so many nearly equal parts."""
    whole = as_array(ary)
    axis = axis_index(axis, whole.ndim)
    if not is_sequence(indices_or_sections):
        count = int(indices_or_sections)
        if count <= 0:
            raise ValueError(f"array_split: cannot make {count} parts")
        each, extra = divmod(whole.shape[axis], count)
        lengths = [each + 1] * extra + [each] * (count - extra)
        cuts = list(itertools.accumulate(lengths[:-1]))
    else:
        cuts = list(integers(indices_or_sections))
    return [whole[along(axis, slice(*ends))] for ends in itertools.pairwise([0, *cuts, None])]


@numpy_function
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> list[ndarray]:
    """`array_split`, but a number of parts must divide the extent."""
    whole = as_array(ary)
    if not is_sequence(indices_or_sections):
        count = int(indices_or_sections)
        if count > 0 and whole.shape[axis_index(axis, whole.ndim)] % count:
            raise ValueError(f"split: {count} parts cannot be equal. Use array_split.")
    return array_split(whole, indices_or_sections, axis)


@numpy_function
def hsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along axis 1, or a vector's only one."""
    return split(ary, indices_or_sections, int(as_array(ary).ndim != 1))


@numpy_function
def vsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along axis 0."""
    return split(ary, indices_or_sections, 0)


@numpy_function
def dsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along axis 2."""
    return split(ary, indices_or_sections, 2)


@numpy_function
def tile(A: Any, reps: Any) -> ndarray:
    """All of `A`, repeated so many times along each of the last axes."""
    return core._tile(A, reps)


@natively(core.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> ndarray:
    """Each slice of `a` along `axis`, or else each element, as many times as `repeats` says."""
    return core.repeat(a, repeats, axis)


@numpy_function
def resize(a: Any, new_shape: Any) -> ndarray:
    """The elements of `a` in row-major order, repeated or cut to fill `new_shape`."""
    flat, shape = as_array(a).ravel(), integers(new_shape)
    size = math.prod(shape)
    if flat.size == 0 or min(shape, default=1) <= 0:
        return core.zeros(shape, flat.dtype, device=flat.device)
    return core._tile(flat, -(-size // flat.size))[:size].reshape(shape)


@natively(core.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> ndarray:
    """The elements moved `shift` places along `axis`, or else in row-major order, cyclically."""
    return core.roll(a, shift, axis)


@numpy_function
def append(arr: Any, values: Any, axis: int | None = None) -> ndarray:
    """`arr` and then `values`, along `axis` or else flattened."""
    return core.concat([arr, values], axis)


def _line(arr: Any, axis: int | None) -> tuple[ndarray, int]:
    whole = as_array(arr)
    return (whole.ravel(), 0) if axis is None else (whole, axis_index(axis, whole.ndim))


def _position(index: Any, length: int, limit: int) -> int:
    position = operator.index(index)
    if not -length <= position < limit:
        raise IndexError(f"index {position} is out of range for an axis of extent {length}")
    return position + length if position < 0 else position


@numpy_function
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> ndarray:
    """`arr` with `values` before the positions `obj` along `axis`, or else flattened."""
    whole, axis = _line(arr, axis)
    length, shape = whole.shape[axis], list(whole.shape)
    places = positions(length, whole)[obj] if isinstance(obj, slice) else as_arrays(whole, obj)[1]
    places = core.flatnonzero(places) if places.dtype == core.bool else places
    if places.ndim > 1:
        raise ValueError("insert: the positions must be one integer or a vector")
    new = array(values, whole.dtype, ndmin=whole.ndim, device=whole.device)
    if places.size == 1:
        at = _position(places.item(), length, length + 1)
        new = core.moveaxis(new, 0, axis) if places.ndim == 0 else new
        shape[axis] = new.shape[axis]
        before, after = whole[along(axis, slice(at))], whole[along(axis, slice(at, None))]
        return core.concat([before, core.broadcast_to(new, shape), after], axis)
    places = core.where(places < 0, places + length, places).astype(core.int64)
    places = places + core.argsort(core.argsort(places))
    shape[axis] += places.size
    is_old = core.ones(shape[axis], core.bool, device=whole.device)
    is_old[places] = False
    result = core.empty(shape, whole.dtype, device=whole.device)
    result[along(axis, places)] = new
    result[along(axis, is_old)] = whole
    return result


@numpy_function
def delete(arr: Any, obj: Any, axis: int | None = None) -> ndarray:
    """`arr` without the positions `obj` along `axis`, or else flattened."""
    whole, axis = _line(arr, axis)
    length = whole.shape[axis]
    if type(obj) is int:
        at = _position(obj, length, length)
        sides = [slice(at), slice(at + 1, None)]
        return core.concat([whole[along(axis, side)] for side in sides], axis)
    is_kept = core.ones(length, core.bool, device=whole.device)
    is_kept[obj,] = False
    return core.take(whole, core.flatnonzero(is_kept), axis)


@numpy_function
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    """A vector without the zeros at its front ("f"), its back ("b") or both."""
    (found,) = core.nonzero(filt) if as_array(filt).ndim == 1 else lacks("more axes than one")
    if found.size == 0:
        return filt[:0]
    start = int(found[0]) if "f" in trim.lower() else None
    return filt[start : int(found[-1]) + 1 if "b" in trim.lower() else None]
