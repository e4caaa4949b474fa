"""`ndarray.flat`, which behaves as NumPy's `flatiter`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy

from . import _core as core
from ._common import as_arrays, like
from ._core import Array, ndarray
from ._core import _Unsupported as Unsupported
from ._fallback import leave_to_numpy, run
from ._joining import resize


def _flattened(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda self, other: compare(self.base.ravel(), other)


def _coordinates(position: Any, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """The index of a row-major position, or of many. Only its first part is unbounded."""
    index = []
    for extent in shape[:0:-1]:
        index.append(position % extent)
        position = position // extent
    return (position, *index[::-1]) if shape else ()


class Flat:
    """An array's elements in row-major order, to iterate over, index and assign to."""

    __slots__ = ("_base", "_index")

    base = property(operator.attrgetter("_base"), doc="The array.")
    index = property(operator.attrgetter("_index"), doc="The position of the next element.")

    def __init__(self, base: Array) -> None:
        self._base, self._index = base if type(base) is ndarray else core.array(base), 0

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return numpy.flatiter

    @property
    def coords(self) -> tuple[int, ...]:
        """The index of the next element."""
        return _coordinates(self._index, self._base.shape) if len(self) else (0,) * self._base.ndim

    def copy(self) -> ndarray:
        """A new vector of the elements."""
        return self._base.flatten()

    def __len__(self) -> int:
        return self._base.size

    def __iter__(self) -> Flat:
        return self

    def __next__(self) -> Any:
        if self._index >= self._base.size:
            raise StopIteration
        self._index += 1
        return self._base[_coordinates(self._index - 1, self._base.shape)]

    def __getitem__(self, key: Any) -> Any:
        self._index = 0
        try:
            return self._base[self._located(key)]
        except Unsupported as refusal:
            return self._in_numpy(operator.getitem, refusal, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        self._index = 0
        try:
            index, values = self._located(key), like(self._base, value)
            if values.size == 0 or values.ndim and type(index[0]) is int:
                leave_to_numpy("it needs a number for each position")
            is_whole = isinstance(key, slice) and self._base.flags.c_contiguous
            if values.ndim:
                values = resize(values, index[0].shape)
            # A slice of a view is written with no array of positions.
            target, index = (self._base.ravel(), key) if is_whole else (self._base, index)
            target[index] = values
        except Unsupported as refusal:
            self._in_numpy(operator.setitem, refusal, key, value)

    def _located(self, key: Any) -> tuple[Any, ...]:
        """The array's own key for the elements at the row-major positions `key`."""
        base, size = self._base, len(self)
        if size == 0 or base.ndim == 0:
            leave_to_numpy("the array has no elements, or no axes")
        if key is ... or isinstance(key, slice):
            ends = (slice(None) if key is ... else key).indices(size)
            return _coordinates(core.arange(*ends, device=base.device), base.shape)
        if type(key) is not int:
            places = as_arrays(base, key)[1]
            if places.dtype == core.bool and places.shape == (size,) and hasattr(key, "dtype"):
                return _coordinates(core.flatnonzero(places), base.shape)
            if isinstance(key, tuple) or places.dtype.kind not in "iu":
                leave_to_numpy("it takes one integer, slice, array of integers or mask")
            if places.ndim:
                # A negative position gives a negative first coordinate, which counts from the end.
                return _coordinates(places.astype(core.int64), base.shape)
            key = places.item()
        if not -size <= key < size:
            raise IndexError(f"index {key} is out of bounds for size {size}")
        return _coordinates(key, base.shape)

    def _in_numpy(self, action: Callable[..., Any], refusal: Exception, *arguments: Any) -> Any:
        def on_flat(base: Any, *rest: Any) -> Any:
            return action(base.flat, *rest)

        return run(f"numpy.flatiter ({refusal})", on_flat, (self._base, *arguments), {}, None)

    def __array__(self, dtype: Any = None, /, *, copy: bool | None = None) -> Any:
        return self._base.ravel().__array__(dtype, copy=copy)

    __eq__, __ne__ = _flattened(operator.eq), _flattened(operator.ne)
    __lt__, __le__ = _flattened(operator.lt), _flattened(operator.le)
    __gt__, __ge__ = _flattened(operator.gt), _flattened(operator.ge)


def _assign(self: Array, value: Any) -> None:
    Flat(self)[:] = value


flat = property(Flat, _assign, doc=Flat.__doc__)
