"""Partial sorts. A rank near either end of a vector is selected; otherwise lines are sorted."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import as_array, axis_index, integers, positions
from ._core import ndarray
from ._fallback import numpy_function

__all__ = ["partition", "argpartition"]

# Selecting pays when the vector is this many times longer than what is selected, and than `_FEW`.
_RARITY = 1024
_FEW = 32


@numpy_function
def partition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect") -> ndarray:
    """`a` with its `kth` least element in place, and none greater before it."""
    a = as_array(a)
    order = _by_selection(a, _ranks(a, kth, axis))
    return core.sort(a, axis, stable=False) if order is None else core.take(a, order)


@numpy_function
def argpartition(a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect") -> ndarray:
    """The positions of the elements that `partition` gives."""
    a = as_array(a)
    order = _by_selection(a, _ranks(a, kth, axis))
    return core.argsort(a, axis) if order is None else order


def _ranks(a: ndarray, kth: Any, axis: int | None) -> list[int]:
    length, ranks = a.size if axis is None else a.shape[axis_index(axis, a.ndim)], integers(kth)
    if length and any(not -length <= rank < length for rank in ranks):
        raise ValueError(f"partition: kth {kth} is out of range for {length} elements")
    return [rank + length if rank < 0 else rank for rank in ranks]


def _by_selection(a: ndarray, ranks: list[int]) -> ndarray | None:
    """An order in which only one end of a vector is sorted, if that is little and has `ranks`."""
    if a.ndim != 1 or a.dtype.kind == "c" or not ranks:
        return None
    least, greatest, last = max(ranks) + 1, a.size - min(ranks), a.size - 1
    if max(min(least, greatest), _FEW) * _RARITY > a.size:
        return None
    if least <= greatest:
        return _led_by(core.top_k(a, least, mode="smallest")[1], a.size)
    return last - _led_by(last - _greatest(a, greatest), a.size)[::-1]


def _greatest(a: ndarray, count: int) -> ndarray:
    """The positions of the last elements in sorted order, the very last first."""
    _, numbers = core.top_k(a, count)
    if a.dtype.kind != "f":
        return numbers
    # NaNs sort above the numbers, but `top_k` takes them after.
    is_nan, nans = core.top_k(core.isnan(a).astype(core.int32), count)
    return core.where(is_nan, nans, numbers[core.maximum(positions(count, a) - is_nan.sum(), 0)])


def _led_by(leaders: ndarray, length: int) -> ndarray:
    """A permutation that starts with `leaders`. What they displace takes the places they leave."""
    order, count = positions(length, leaders), leaders.size
    is_displaced = core.ones(count + 1, core.bool, device=leaders.device)
    is_displaced[core.minimum(leaders, count)] = False
    order[core.sort(leaders)] = core.argsort(is_displaced[:count])
    order[:count] = leaders
    return order
