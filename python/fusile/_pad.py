"""NumPy's `pad`, whose arguments take many forms."""

from __future__ import annotations

from typing import Any

import numpy

from . import _core as core
from ._common import as_array, laid_out_like
from ._core import ndarray
from ._fallback import lacks, leave_to_numpy, numpy_function

_Pairs = list[list[Any]]


@numpy_function
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> ndarray:
    """`array` with more elements before and after those along each axis.

    `pad_width` and `constant_values` are each one number, one `(before, after)` pair, or a pair for
    each axis. `mode` is "constant", "edge", "reflect", "symmetric" or "wrap".
    """
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        lacks(f"the mode {mode!r}")
    constants = kwargs.pop("constant_values", 0) if mode == "constant" else 0
    if mode in ("reflect", "symmetric") and kwargs.get("reflect_type") == "even":
        del kwargs["reflect_type"]
    if kwargs:
        lacks(f"{', '.join(kwargs)} in the mode '{mode}'")
    padded = as_array(array)
    rank = padded.ndim
    widths = [(before, after) for before, after in _pairs(pad_width, rank, "i")]
    if any(width < 0 for pair in widths for width in pair):
        leave_to_numpy(f"the widths {widths} cannot be negative")
    if mode != "constant" and any(
        n == 0 and any(w) for n, w in zip(padded.shape, widths, strict=True)
    ):
        leave_to_numpy(f"an empty axis has nothing to extend in the mode '{mode}'")
    values = _pairs(constants, rank, "biufcV")
    if all(repr(value) == repr(values[0][0]) for pair in values for value in pair):
        return _padded(padded, widths, mode, values[0][0] if rank else 0)
    for axis, (before, after) in enumerate(widths):
        for side, value in zip([(before, 0), (0, after)], values[axis], strict=True):
            only = [side if other == axis else (0, 0) for other in range(rank)]
            padded = _padded(padded, only, mode, value)
    return laid_out_like(as_array(array), padded)


def _padded(array: ndarray, widths: list[tuple[int, int]], mode: str, constant: Any) -> ndarray:
    try:
        return core._pad(array, widths, mode, constant)
    except OverflowError:
        leave_to_numpy(f"{array.dtype} cannot hold {constant}")


def _pairs(given: Any, rank: int, kinds: str) -> _Pairs:
    """`given` broadcast to a pair of numbers for each axis, if they are of these `kinds`."""
    if type(given) is int:
        return [[given, given]] * rank
    numbers = numpy.asarray(given)
    *rows, columns = numbers.shape or (1,)
    if numbers.dtype.kind not in kinds or rows not in ([], [1], [rank]) or columns not in (1, 2):
        leave_to_numpy(f"it needs one number, one pair or {rank} pairs, not {given!r}")
    pairs: _Pairs = numpy.broadcast_to(numbers, (rank, 2)).tolist()
    return pairs
