"""The `unique` family. Each part of a result is computed only when it is read."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import _core
from ._common import as_array, integer
from ._core import ndarray
from ._fallback import lacks, numpy_function


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def _find(x: object, equal_nan: bool) -> UniqueAllResult:
    firsts, runs = _core._unique(x, equal_nan)
    return UniqueAllResult(*firsts, *runs)


@numpy_function
def unique_all(x: object, /) -> UniqueAllResult:
    """The distinct elements of `x` in order, where each first occurs, which of them each element
    of `x` is, and how often each occurs. Each NaN is distinct."""
    return _find(x, equal_nan=False)


@numpy_function
def unique_counts(x: object, /) -> UniqueCountsResult:
    """The distinct elements of `x` in order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


@numpy_function
def unique_inverse(x: object, /) -> UniqueInverseResult:
    """The distinct elements of `x` in order, and which of them each element of `x` is."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


@numpy_function
def unique_values(x: object, /) -> ndarray:
    """The distinct elements of `x` in order."""
    return unique_all(x).values


@numpy_function
def unique(
    ar: object,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """NumPy's `unique`: the distinct elements, and the parts of `unique_all` that are asked for."""
    array = as_array(ar)
    if axis is not None and (array.ndim != 1 or integer(axis) not in (0, -1)):
        lacks("distinct slices along an axis")
    values, *parts = _find(array, bool(equal_nan))
    wanted = [return_index, return_inverse, return_counts]
    extras = [part for part, is_wanted in zip(parts, wanted, strict=True) if is_wanted]
    return (values, *extras) if extras else values
