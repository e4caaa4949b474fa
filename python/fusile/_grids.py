"""The objects that make arrays when they are indexed: `mgrid`, `ogrid`, `r_`, `c_` and `s_`."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import as_arrays, as_operands, device_of
from ._core import ndarray
from ._creation import array, meshgrid
from ._fallback import numpy_function

__all__ = ["mgrid", "ogrid", "r_", "c_", "s_", "index_exp", "ix_"]


def _range(key: slice, device: str | None = None) -> ndarray:
    """A slice's values. An imaginary step is their number, and then the stop is the last."""
    start, step = key.start or 0, 1 if key.step is None else key.step
    if isinstance(step, complex):
        return core.linspace(start, key.stop, int(abs(step)), device=device)
    return core.arange(start, key.stop, step, device=device)


class _Grid:
    """Indexed by slices, gives each one's values along its own axis of the grid that they span."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            return _range(key)
        lines = [_range(one) for one in key]
        dtype = core.result_type(*lines)
        grids = meshgrid(*(x.astype(dtype) for x in lines), sparse=self._sparse, indexing="ij")
        return grids if self._sparse else core.stack(grids)


class _Joiner:
    """Indexed by arrays, numbers and slices, joins them.

    A leading string "axis,rank,place" says along which axis, how many axes each gets, and where its
    own go among those.
    """

    def __init__(self, *settings: int) -> None:
        self._settings = settings

    def __getitem__(self, key: Any) -> ndarray:
        items, settings = list(key) if isinstance(key, tuple) else [key], self._settings
        if items and isinstance(items[0], str):
            given = [int(field) for field in items.pop(0).split(",")]
            settings = (*given, *settings[len(given) :])
        axis, rank, place = settings
        device = device_of(*items)
        items = as_operands(*(_range(x, device) if isinstance(x, slice) else x for x in items))
        dtype, parts = core.result_type(*items), []
        for item in items:
            part, own = array(item, dtype, ndmin=rank, device=device), getattr(item, "ndim", 0)
            if own < rank:
                first = place if place >= 0 else place + rank - own + 1
                part = core.moveaxis(part, range(rank - own, rank), range(first, first + own))
            parts.append(part)
        return core.concat(parts, axis)


class _Key:
    """Gives back what it is indexed by."""

    def __init__(self, as_tuple: bool) -> None:
        self._as_tuple = as_tuple

    def __getitem__(self, key: Any) -> Any:
        return (key,) if self._as_tuple and not isinstance(key, tuple) else key


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_, c_ = _Joiner(0, 1, -1), _Joiner(-1, 2, 0)
s_, index_exp = _Key(as_tuple=False), _Key(as_tuple=True)


@numpy_function
def ix_(*args: Any) -> tuple[ndarray, ...]:
    """The key that selects every combination of these vectors' positions."""
    lines = as_arrays(*args)
    if any(line.ndim != 1 for line in lines):
        raise ValueError("ix_: each index must have one axis")
    lines = [core.flatnonzero(x) if x.dtype == core.bool or x.size == 0 else x for x in lines]
    return meshgrid(*lines, sparse=True, indexing="ij")
