"""Arrays in pickles. Users store these, so every version that was ever written stays readable.

Version 1 is the call `fusile._pickle.restore(1, dtype, shape, layout, elements)`: the dtype's name,
a tuple of extents, "C", "F" or "scalar", and little-endian bytes in that order. There is no device:
an array is restored on the default one.
"""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._core import Array, ndarray

_VERSION = 1


def reduce(array: Array) -> tuple[Any, ...]:
    """`__reduce__`."""
    by_rows, by_columns, *_ = core._flags(array)
    layout = "scalar" if type(array) is not ndarray else "F" if by_columns and not by_rows else "C"
    elements = core._to_bytes(array.T if layout == "F" else array)
    return restore, (_VERSION, array.dtype.name, array.shape, layout, elements)


def restore(version: int, *fields: Any) -> Array:
    """The array that `reduce` described."""
    if version != _VERSION:
        raise ValueError(f"this array was pickled in format {version}. Upgrade Fusile to read it.")
    dtype, shape, layout, elements = fields
    if layout == "F":
        return core._from_bytes(elements, dtype, shape[::-1]).T.copy("F")
    array = core._from_bytes(elements, dtype, shape)
    return array[()] if layout == "scalar" else array
