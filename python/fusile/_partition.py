"""Partial sorts. A rank near either end of the lines is selected; otherwise they are sorted."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import as_array, axis_index, integers, positions
from ._core import ndarray
from ._dtypes import kind_of
from ._fallback import leave_to_numpy, numpy_function

__all__ = ["partition", "argpartition"]

# Selecting pays when a line is this many times longer than what is selected, and there is much.
_RARITY = 256
_LARGE = 32768


@numpy_function
def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> ndarray:
    """`a` with its `kth` least element in place, and none greater before it."""
    a = _plain(a, kind, order)
    # Short lines are sorted faster than their positions are found and followed.
    places = _by_selection(a, kth, axis, shortest=_LARGE)
    if places is None:
        return core.sort(a, axis, stable=False)
    return core.take_along_axis(a, places, axis)


@numpy_function
def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> ndarray:
    """The positions of the elements that `partition` gives."""
    a = _plain(a, kind, order)
    places = _by_selection(a, kth, axis)
    return core.argsort(a, axis) if places is None else places


def _plain(a: Any, kind: str, order: Any) -> ndarray:
    if kind != "introselect" or order is not None:
        leave_to_numpy("the only kind is 'introselect', and there are no fields to order by")
    return as_array(a)


def _ranks(kth: Any, length: int) -> list[int]:
    ranks = integers(kth)
    if not ranks:
        leave_to_numpy("it needs a kth")
    if length and any(not -length <= rank < length for rank in ranks):
        leave_to_numpy(f"kth {kth} is out of range for {length} elements")
    return [rank + length if rank < 0 else rank for rank in ranks]


def _by_selection(a: ndarray, kth: Any, axis: int | None, shortest: int = 0) -> ndarray | None:
    """An order in which only one end of each line is sorted, if that is little and has `kth`."""
    a, axis = (a.ravel(), 0) if axis is None else (a, axis_index(axis, a.ndim))
    length = a.shape[axis]
    ranks = _ranks(kth, length)
    if a.size < _LARGE or length < shortest or a.dtype.kind == "c":
        return None
    least, greatest, last = max(ranks) + 1, length - min(ranks), length - 1
    if min(least, greatest) * _RARITY > length:
        return None
    lines = core.moveaxis(a, axis, -1)
    if least <= greatest:
        order = _led_by(core.top_k(lines, least, mode="smallest")[1], length)
    else:
        order = last - _led_by(last - _greatest(lines, greatest), length)[..., ::-1]
    return core.moveaxis(order, -1, axis)


def _greatest(lines: ndarray, count: int) -> ndarray:
    """The positions of each line's last elements in sorted order, the very last first."""
    _, numbers = core.top_k(lines, count)
    if kind_of(lines) != "f":
        return numbers
    # NaNs sort above the numbers, but `top_k` takes them after.
    is_nan, nans = core.top_k(core.isnan(lines).astype(core.int32), count)
    after_nans = core.maximum(positions(count, lines) - is_nan.sum(-1, keepdims=True), 0)
    return core.where(is_nan, nans, core.take_along_axis(numbers, after_nans, -1))


def _led_by(leaders: ndarray, length: int) -> ndarray:
    """Permutations that start with `leaders`. What they displace takes the places they leave."""
    *stack, count = leaders.shape
    order = core.broadcast_to(positions(length, leaders), (*stack, length)).copy()
    is_displaced = core.ones((*stack, count + 1), core.bool, device=leaders.device)
    core.put_along_axis(is_displaced, core.minimum(leaders, count), False, -1)
    core.put_along_axis(order, core.sort(leaders), core.argsort(is_displaced[..., :count]), -1)
    order[..., :count] = leaders
    return order
