"""Arrays made of pieces, and arrays cut into them."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable
from typing import Any

import numpy

from . import _core as core
from ._common import (
    along,
    as_array,
    as_arrays,
    as_operands,
    axis_index,
    check_cast,
    device_of,
    integer,
    integers,
    is_sequence,
    is_weak,
    laid_out_like,
    like,
    positions,
    store,
)
from ._core import ndarray
from ._creation import array
from ._fallback import lacks, leave_to_numpy, natively, numpy_function
from ._shapes import atleast_3d

__all__ = [
    "concat", "concatenate", "stack", "hstack", "vstack", "dstack", "column_stack", "block",
    "unstack", "split", "array_split", "hsplit", "vsplit", "dsplit", "tile", "repeat", "resize",
    "roll", "append", "insert", "delete", "trim_zeros",
]  # fmt: skip


def _parts(
    arrays: Any, dtype: Any = None, casting: str = "same_kind", out: Any = None
) -> list[ndarray]:
    """The arrays, cast to `dtype` or to that of `out` if there is either."""
    if not hasattr(arrays, "__getitem__"):
        raise TypeError("arrays to stack must be in a list or a tuple")
    if out is not None and dtype is not None:
        leave_to_numpy("give at most one of out and dtype")
    parts, dtype = as_arrays(*arrays), getattr(out, "dtype", dtype)
    if not parts or dtype is None and casting == "same_kind":
        return parts
    dtype = core.result_type(*parts) if dtype is None else dtype
    for part in parts:
        check_cast(part.dtype, dtype, casting)
    return [core.astype(part, dtype) for part in parts]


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
    if axis is None and isinstance(arrays, list | tuple) and any(map(is_weak, arrays)):
        operands = as_operands(*arrays)
        common = core.result_type(*operands)
        arrays = [
            core.asarray(x, common, device=device_of(*operands)) if is_weak(x) else x
            for x in operands
        ]
    return store(out, core.concat(_parts(arrays, dtype, casting, out), axis))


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
    return store(out, core.stack(_parts(arrays, dtype, casting, out), axis))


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
    return core.concat([atleast_3d(part) for part in _parts(tup)], 2)


@numpy_function
def column_stack(tup: Iterable[Any]) -> ndarray:
    """Joins arrays along axis 1, each vector being a column."""
    return core.concat([x.reshape(x.size, 1) if x.ndim < 2 else x for x in _parts(tup)], 1)


@numpy_function
def block(arrays: Any) -> ndarray:
    """Joins nested lists of arrays: the innermost along the last axis, and so on outward."""

    def depth(item: Any) -> int:
        if isinstance(item, tuple):
            leave_to_numpy("only lists arrange blocks, not tuples")
        depths = {depth(inner) + 1 for inner in item} if isinstance(item, list) else {0}
        if len(depths) != 1:
            leave_to_numpy("the lists must be equally deep, and none can be empty")
        return depths.pop()

    def blocks(item: Any) -> list[Any]:
        return [x for inner in item for x in blocks(inner)] if isinstance(item, list) else [item]

    def join(item: Any, levels: int) -> ndarray:
        if levels == 0:
            return array(next(converted), ndmin=rank)
        return core.concat([join(inner, levels - 1) for inner in item], -levels)

    levels, parts = depth(arrays), as_arrays(*blocks(arrays))
    converted, rank = iter(parts), max(levels, *(part.ndim for part in parts))
    return join(arrays, levels) if levels else core.array(parts[0], order="C")


@numpy_function
def unstack(x: Any, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    """The views of `x` at each position along `axis`."""
    if as_array(x).ndim == 0:
        leave_to_numpy("it needs an array with an axis")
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
            leave_to_numpy(f"cannot make {count} parts")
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
        if count <= 0 or whole.shape[axis_index(axis, whole.ndim)] % indices_or_sections:
            leave_to_numpy(f"{count} parts cannot be equal. Use array_split.")
    return array_split(whole, indices_or_sections, axis)


def _with_axes(ary: Any, least: int) -> ndarray:
    if (whole := as_array(ary)).ndim < least:
        leave_to_numpy(f"it needs an array with at least {least} axes")
    return whole


@numpy_function
def hsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along axis 1, or a vector's only one."""
    return split(_with_axes(ary, 1), indices_or_sections, int(as_array(ary).ndim != 1))


@numpy_function
def vsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along axis 0."""
    return split(_with_axes(ary, 2), indices_or_sections, 0)


@numpy_function
def dsplit(ary: Any, indices_or_sections: Any) -> list[ndarray]:
    """`split` along axis 2."""
    return split(_with_axes(ary, 3), indices_or_sections, 2)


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
    # Unlike `concatenate`, it gives Python's numbers their own dtypes.
    return core.concat([numpy.array(x) if is_weak(x) else x for x in (arr, values)], axis)


def _line(arr: Any, axis: int | None) -> tuple[ndarray, int]:
    whole = as_array(arr)
    return (whole.ravel(), 0) if axis is None else (whole, axis_index(axis, whole.ndim))


def _position(index: Any, length: int, limit: int) -> int:
    position = integer(index)
    if not -length <= position < limit:
        raise IndexError(f"index {position} is out of bounds for an axis of extent {length}")
    return position + length if position < 0 else position


def _is_empty_list(obj: Any) -> bool:
    return isinstance(obj, list | tuple | range) and not obj


@numpy_function
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> ndarray:
    """`arr` with `values` before the positions `obj` along `axis`, or else flattened."""
    whole, axis = _line(arr, axis)
    length, shape = whole.shape[axis], list(whole.shape)
    places = positions(length, whole)[obj] if isinstance(obj, slice) else as_arrays(whole, obj)[1]
    if places.ndim == 1 and places.dtype == core.bool and hasattr(obj, "ndim"):
        places = core.flatnonzero(places)
    if places.ndim > 1 or places.dtype.kind not in "iu" and not _is_empty_list(obj):
        leave_to_numpy("the positions must be one integer or a vector of them")
    new = array(like(whole, values), ndmin=whole.ndim)
    if new.ndim > whole.ndim:
        leave_to_numpy("the values have more axes than the array")
    if places.size == 1:
        at = _position(places.item(), length, length + 1)
        new = core.moveaxis(new, 0, axis) if places.ndim == 0 else new
        shape[axis] = new.shape[axis]
        before, after = whole[along(axis, slice(at))], whole[along(axis, slice(at, None))]
        joined = core.concat([before, core.broadcast_to(new, shape), after], axis)
        return laid_out_like(whole, joined)
    places = core.where(places < 0, places + length, places).astype(core.int64)
    places = places + core.argsort(core.argsort(places))
    shape[axis] += places.size
    is_old = core.ones(shape[axis], core.bool, device=whole.device)
    is_old[places] = False
    result = core.empty(shape, whole.dtype, device=whole.device)
    result[along(axis, places)] = new
    result[along(axis, is_old)] = whole
    return laid_out_like(whole, result)


@numpy_function
def delete(arr: Any, obj: Any, axis: int | None = None) -> ndarray:
    """`arr` without the positions `obj` along `axis`, or else flattened."""
    whole, axis = _line(arr, axis)
    length = whole.shape[axis]
    is_kept = core.ones(length, core.bool, device=whole.device)
    if isinstance(obj, slice):
        is_kept[obj] = False
        return laid_out_like(whole, core.take(whole, core.flatnonzero(is_kept), axis))
    if type(obj) is not int:
        places = as_arrays(whole, obj)[1]
        is_mask = places.dtype == core.bool and places.shape == (length,)
        if not (is_mask or places.dtype.kind in "iu" or _is_empty_list(obj)):
            leave_to_numpy("the positions must be integers, or a bool for each")
        if is_mask or places.size != 1:
            is_kept[obj,] = False
            return core.take(whole, core.flatnonzero(is_kept), axis)
        obj = places.item()
    at = _position(obj, length, length)
    sides = [whole[along(axis, side)] for side in (slice(at), slice(at + 1, None))]
    return laid_out_like(whole, core.concat(sides, axis))


@numpy_function
def trim_zeros(filt: Any, trim: str = "fb", axis: Any = None) -> Any:
    """A vector without the zeros at its front ("f"), its back ("b") or both."""
    if trim not in ("f", "b", "fb", "bf"):
        leave_to_numpy(f"trim must be 'f', 'b' or 'fb', not {trim!r}")
    if as_array(filt).ndim != 1 or axis not in (None, 0, -1):
        lacks("more axes than one")
    (found,) = core.nonzero(filt)
    if found.size == 0:
        return filt[:0]
    start = int(found[0]) if "f" in trim else None
    return filt[start : int(found[-1]) + 1 if "b" in trim else None]
