"""The objects that make arrays when they are indexed: `mgrid`, `ogrid`, `r_`, `c_` and `s_`."""

from __future__ import annotations

import abc
import math
import re
from typing import Any

from numpy import index_exp, s_

from . import _core as core
from ._common import as_arrays, as_operands, device_of, is_weak
from ._core import ndarray
from ._creation import array, meshgrid
from ._fallback import lacks, leave_to_numpy, numpy_function, publish

__all__ = ["mgrid", "ogrid", "r_", "c_", "s_", "index_exp", "ix_"]


class _Indexed(abc.ABC):
    """Fusile's version of NumPy's object of this name, which takes the keys that it cannot."""

    def __init__(self, name: str) -> None:
        self._index = publish(self._make, [self._make], f"numpy.{name}.__getitem__")

    def __getitem__(self, key: Any) -> Any:
        return self._index(key)

    @abc.abstractmethod
    def _make(self, key: Any) -> Any: ...


def _numbers(key: Any) -> tuple[Any, Any, Any]:
    """A slice's start, stop and step, as Python's numbers."""
    if not isinstance(key, slice) or key.stop is None:
        leave_to_numpy("it needs slices that have a stop")
    given: Any = (
        0 if key.start is None else key.start,
        key.stop,
        1 if key.step is None else key.step,
    )
    if not all(is_weak(x) or x.ndim == 0 and x.dtype.char in "lqdD" for x in as_operands(*given)):
        lacks("slices of narrow numbers")
    start, stop, step = (x if is_weak(x) else x.item() for x in given)
    if step == 0 or complex in (type(start), type(stop)):
        leave_to_numpy("a slice needs real ends, and a step other than zero")
    return start, stop, step


def _range(key: Any, device: str | None = None) -> ndarray:
    """A slice's values. An imaginary step is their number, and then the stop is the last."""
    start, stop, step = _numbers(key)
    if isinstance(step, complex):
        return core.linspace(start, stop, int(abs(step)), device=device)
    return core.arange(start, stop, step, device=device)


def _grid_line(key: Any) -> Any:
    """`_range`, rounded as in NumPy's grids, which multiply out every value."""
    start, stop, step = _numbers(key)
    if isinstance(step, complex):
        count = int(abs(step))
        step = (stop - start) / (count - 1) if count != 1 else 1.0
    elif (count := math.ceil((stop - start) / step)) < 0:
        leave_to_numpy("a slice steps away from its stop")
    return core.arange(count, dtype=core.result_type(start, stop, step, 0)) * step + start


class _Grid(_Indexed):
    """Indexed by slices, gives each one's values along its own axis of the grid that they span."""

    def __init__(self, name: str, sparse: bool) -> None:
        super().__init__(name)
        self.sparse = sparse

    def _make(self, key: Any) -> Any:
        if not isinstance(key, tuple) or not key:
            return _grid_line(key) if isinstance(_numbers(key)[2], complex) else _range(key)
        lines = [_grid_line(one) for one in key]
        dtype = core.result_type(*lines)
        grids = meshgrid(*(x.astype(dtype) for x in lines), sparse=self.sparse, indexing="ij")
        return grids if self.sparse else core.stack(grids)


class _Joiner(_Indexed):
    """Indexed by arrays, numbers and slices, joins them.

    A leading string "axis,rank,place" says along which axis, how many axes each gets, and where its
    own go among those.
    """

    def __init__(self, name: str, *settings: int) -> None:
        super().__init__(name)
        self._settings = settings

    def _make(self, key: Any) -> ndarray:
        items, settings = list(key) if isinstance(key, tuple) else [key], self._settings
        if items and isinstance(items[0], str):
            if not re.fullmatch(r"-?\d+(, ?-?\d+){0,2}", items[0]):
                leave_to_numpy("only NumPy makes matrices")
            given = [int(field) for field in items.pop(0).split(",")]
            settings = (*given, *settings[len(given) :])
        if not items:
            leave_to_numpy("it has nothing to join")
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


mgrid, ogrid = _Grid("mgrid", sparse=False), _Grid("ogrid", sparse=True)
r_, c_ = _Joiner("r_", 0, 1, -1), _Joiner("c_", -1, 2, 0)


@numpy_function
def ix_(*args: Any) -> tuple[ndarray, ...]:
    """The key that selects every combination of these vectors' positions."""
    lines = as_arrays(*args)
    if any(line.ndim != 1 for line in lines):
        leave_to_numpy("each index must have one axis")
    lines = [
        core.flatnonzero(x)
        if x.dtype == core.bool or not (x.size or hasattr(given, "dtype"))
        else x
        for x, given in zip(lines, args, strict=True)
    ]
    return meshgrid(*lines, copy=False, sparse=True, indexing="ij")
