"""Sorting, searching, and arrays as sets."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import as_arrays
from ._core import ndarray
from ._fallback import lacks, leave_to_numpy, natively, numpy_function
from ._joining import concatenate
from ._unique import unique

__all__ = [
    "sort", "argsort", "lexsort", "searchsorted", "digitize", "isin", "union1d",
    "intersect1d", "setdiff1d", "setxor1d",
]  # fmt: skip

# Up to this many candidates are each compared, which fuses. More are looked up or searched for.
_COMPARED = 32
# A table of integers may have this many entries for each element that makes or reads it.
_SPARSENESS = 8


def _refuse_fields(order: Any) -> None:
    if order is not None:
        lacks("arrays with fields to order by")


@natively(core.sort)
def sort(
    a: Any,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = None,
) -> ndarray:
    """The elements sorted along `axis`, or else all of them. NaNs are last in either direction."""
    _refuse_fields(order)
    return core.sort(a, axis, kind, descending=descending, stable=stable)


@natively(core.argsort)
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: Any = None,
    order: Any = None,
    *,
    descending: bool = False,
    stable: bool | None = None,
) -> ndarray:
    """The positions along `axis` of the elements that `sort` gives. Equal ones keep their order."""
    _refuse_fields(order)
    return core.argsort(a, axis, kind, descending=descending, stable=stable)


@numpy_function
def lexsort(keys: Any, axis: int = -1) -> ndarray:
    """The positions that sort by the last of `keys`, then by the one before, and so on."""
    columns = as_arrays(*keys)
    if not columns or any(key.shape != columns[0].shape or key.ndim == 0 for key in columns):
        leave_to_numpy("it needs at least one key, and all of one shape")
    order = core.argsort(columns[0], axis)
    for key in columns[1:]:
        _, order = core.sort_by_key(core.take_along_axis(key, order, axis), order, axis)
    return order


@natively(core.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> ndarray:
    """Where each of `v` would go in the vector `a`, which is sorted, or is so by `sorter`."""
    return core.searchsorted(a, v, side, sorter)


@numpy_function
def digitize(x: Any, bins: Any, right: bool = False) -> ndarray:
    """The bin of each element, among edges that rise or fall. With `right`, bins end closed."""
    values, edges = as_arrays(x, bins)
    side: Any = "left" if right else "right"
    if edges.ndim != 1 or "c" in (values.dtype.kind, edges.dtype.kind):
        leave_to_numpy("it needs real numbers, and a vector of bins")
    if core.all(edges[:-1] <= edges[1:]):
        return core.searchsorted(edges, values, side)
    if not core.all(edges[:-1] >= edges[1:]):
        leave_to_numpy("the bins must rise or fall monotonically")
    return edges.size - core.searchsorted(edges[::-1], values, side)


@numpy_function
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: Any = None,
) -> ndarray:
    """Whether each element is among `test_elements`, or with `invert` is not."""
    values, candidates = as_arrays(element, test_elements)
    is_for_a_table = values.dtype.kind in "biu" and candidates.dtype.kind in "biu"
    if kind not in (None, "sort") and not (kind == "table" and is_for_a_table):
        leave_to_numpy("kind must be None, 'sort' or, for integers, 'table'")
    candidates = candidates.ravel()
    if candidates.size <= _COMPARED:
        found = core.any(values == candidates.reshape(candidates.size, *[1] * values.ndim), 0)
    elif (looked_up := _in_table(values, candidates)) is not None:
        found = looked_up
    else:
        ordered = core.sort(candidates, stable=False)
        nearest = core.minimum(core.searchsorted(ordered, values), ordered.size - 1)
        found = core.take(ordered, nearest) == values
    return core.asarray(~found if invert else found, order="C")


def _in_table(values: ndarray, candidates: ndarray) -> ndarray | None:
    """`isin` by a flag for each integer in the candidates' range, unless there are too many."""
    dtype = core.result_type(values, candidates, core.int32)
    if dtype.kind != "i":
        return None
    least, greatest = int(candidates.min()), int(candidates.max())
    if greatest - least > min(_SPARSENESS * (values.size + candidates.size), 2**31 - 1):
        return None
    table = core.zeros(greatest - least + 1, core.bool, device=values.device)
    table[candidates.astype(dtype) - least] = True
    nearest = core.clip(values.astype(dtype), least, greatest)
    return core.take(table, nearest - least) & (nearest == values)


@numpy_function
def union1d(ar1: Any, ar2: Any) -> Any:
    """The distinct elements that are in either, in order."""
    return unique(concatenate([ar1, ar2], None))


@numpy_function
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both, in order, and where each first occurs in either."""
    if not return_indices:
        both = core.sort(core.concat(_distinct(ar1, ar2, assume_unique)))
        return both[:-1][both[1:] == both[:-1]]
    (first, in_first), (second, in_second) = (unique(x, True) for x in as_arrays(ar1, ar2))
    both, places = core.sort_by_key(
        core.concat([first, second]), core.concat([in_first, in_second])
    )
    is_twice = both[1:] == both[:-1]
    return both[:-1][is_twice], places[:-1][is_twice], places[1:][is_twice]


def _distinct(ar1: Any, ar2: Any, assume_unique: bool) -> list[ndarray]:
    return [x.ravel() if assume_unique else unique(x) for x in as_arrays(ar1, ar2)]


@numpy_function
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The distinct elements of `ar1` that are not in `ar2`: in order, unless `assume_unique`."""
    values, others = as_arrays(ar1, ar2)
    values = values.ravel() if assume_unique else unique(values)
    return values[isin(values, others, invert=True)]


@numpy_function
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The distinct elements that are in exactly one, in order."""
    both = core.sort(core.concat(_distinct(ar1, ar2, assume_unique)))
    if both.size == 0:
        return both
    is_border = core._pad(both[1:] != both[:-1], [(1, 1)], "constant", True)
    return both[is_border[1:] & is_border[:-1]]
