"""Sorting, searching, and arrays as sets."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import as_array, as_arrays, integers
from ._core import ndarray
from ._fallback import lacks, leave_to_numpy, natively, numpy_function
from ._joining import concatenate
from ._unique import unique

__all__ = [
    "sort", "argsort", "partition", "argpartition", "lexsort", "searchsorted", "digitize", "isin",
    "union1d", "intersect1d", "setdiff1d", "setxor1d",
]  # fmt: skip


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
def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> ndarray:
    """`a` with its `kth` least element in place, and none greater before it."""
    return core._partition(_plain(a, kind, order), integers(kth), axis)


@numpy_function
def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> ndarray:
    """The positions of the elements that `partition` gives."""
    return core._argpartition(_plain(a, kind, order), integers(kth), axis)


def _plain(a: Any, kind: str, order: Any) -> ndarray:
    if kind != "introselect" or order is not None:
        leave_to_numpy("the only kind is 'introselect', and there are no fields to order by")
    return as_array(a)


@numpy_function
def lexsort(keys: Any, axis: int = -1) -> ndarray:
    """The positions that sort by the last of `keys`, then by the one before, and so on."""
    return core._lexsort(as_arrays(*keys), axis)


@natively(core.searchsorted)
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> ndarray:
    """Where each of `v` would go in the vector `a`, which is sorted, or is so by `sorter`."""
    return core.searchsorted(a, v, side, sorter)


@numpy_function
def digitize(x: Any, bins: Any, right: bool = False) -> ndarray:
    """The bin of each element, among edges that rise or fall. With `right`, bins end closed."""
    values, edges = as_arrays(x, bins)
    return core._digitize(values, edges, bool(right))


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
    return core._isin(values, candidates, bool(invert))


def _combine(name: str, ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    first, second = as_arrays(ar1, ar2)
    return core._combine_sets(name, first, second, bool(assume_unique))


@numpy_function
def union1d(ar1: Any, ar2: Any) -> Any:
    """The distinct elements that are in either, in order."""
    return unique(concatenate([ar1, ar2], None))


@numpy_function
def intersect1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, return_indices: bool = False
) -> Any:
    """The distinct elements that are in both, in order, and where each first occurs in either."""
    if return_indices:
        return tuple(core._locate_intersection(*as_arrays(ar1, ar2)))
    return _combine("intersect1d", ar1, ar2, assume_unique)


@numpy_function
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The distinct elements of `ar1` that are not in `ar2`: in order, unless `assume_unique`."""
    return _combine("setdiff1d", ar1, ar2, assume_unique)


@numpy_function
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> ndarray:
    """The distinct elements that are in exactly one, in order."""
    return _combine("setxor1d", ar1, ar2, assume_unique)
