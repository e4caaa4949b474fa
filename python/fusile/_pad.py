"""NumPy's `pad`, whose arguments take many forms."""

from __future__ import annotations

import operator
from typing import Any

from . import _core
from ._core import ndarray
from ._fallback import lacks, numpy_function


@numpy_function
def pad(
    array: object, pad_width: object, mode: str = "constant", *, constant_values: object = 0
) -> ndarray:
    """`array` with more elements before and after those along each axis.

    `pad_width` and `constant_values` are each one number, one `(before, after)` pair, or a pair for
    each axis. `mode` is "constant", "edge", "reflect", "symmetric" or "wrap".
    """
    if mode in ("empty", "linear_ramp", "maximum", "mean", "median", "minimum"):
        lacks(f"the mode '{mode}'")
    padded = _core.asarray(array)
    rank = padded.ndim
    widths = [(operator.index(a), operator.index(b)) for a, b in _pairs(pad_width, rank)]
    if any(width < 0 for pair in widths for width in pair):
        raise ValueError(f"pad: the widths {widths} cannot be negative")
    if mode != "constant" and constant_values != 0:
        raise ValueError(f"pad: the mode '{mode}' takes no constant_values")
    if rank == 0 or _items(constant_values) is None:
        return _core._pad(padded, widths, mode, constant_values)
    for axis, values in enumerate(_pairs(constant_values, rank)):
        before, after = widths[axis]
        for side, value in zip([(before, 0), (0, after)], values, strict=True):
            only = [side if other == axis else (0, 0) for other in range(rank)]
            padded = _core._pad(padded, only, mode, value)
    return padded


def _items(value: Any) -> list[Any] | None:
    """The items of a sequence, or `None` for a number."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, list | tuple) else None


def _stretch(value: object, count: int) -> list[Any]:
    items = _items(value) or [value]
    if len(items) not in (1, count):
        raise ValueError(f"pad: expected 1 or {count} items in {value!r}")
    return items * count if len(items) == 1 else items


def _pairs(value: object, rank: int) -> list[list[Any]]:
    """`value` broadcast to a pair for each axis."""
    nested = any(_items(item) is not None for item in _items(value) or ())
    return [_stretch(pair, 2) for pair in _stretch(value if nested else [value], rank)]
