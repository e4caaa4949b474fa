"""The `unique` family. Each part of a result is computed only when it is read."""

from __future__ import annotations

from typing import NamedTuple

from . import _core
from ._core import ndarray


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


def unique_all(x: object, /) -> UniqueAllResult:
    """The distinct elements of `x` in order, where each first occurs, which of them each element
    of `x` is, and how often each occurs. Each NaN is distinct."""
    return _find(x, equal_nan=False)


def unique_counts(x: object, /) -> UniqueCountsResult:
    """The distinct elements of `x` in order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


def unique_inverse(x: object, /) -> UniqueInverseResult:
    """The distinct elements of `x` in order, and which of them each element of `x` is."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


def unique_values(x: object, /) -> ndarray:
    """The distinct elements of `x` in order."""
    return unique_all(x).values


def unique(
    x: object,
    /,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> ndarray | tuple[ndarray, ...]:
    """NumPy's `unique`: the distinct elements, and the parts of `unique_all` that are asked for."""
    values, *parts = _find(x, equal_nan)
    wanted = [return_index, return_inverse, return_counts]
    extras = [part for part, is_wanted in zip(parts, wanted, strict=True) if is_wanted]
    return (values, *extras) if extras else values
