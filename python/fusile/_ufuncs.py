"""The keywords and methods of ufuncs. A plain call is native, and never comes here."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from . import _core as core
from ._common import (
    UNSET,
    along,
    as_array,
    as_arrays,
    as_operands,
    axis_index,
    axis_indices,
    check_cast,
    device_of,
    flag,
    is_weak,
    store,
    writable,
)
from ._core import ndarray, ufunc
from ._fallback import find, lacks, leave_to_numpy, retry
from ._reductions import REDUCTIONS, ROWS
from ._scans import scan_accumulator

# The reduction that is each ufunc's `reduce`, by the ufunc's name.
_FOLDS = {row.folds: row for row in ROWS.values() if row.folds}


def _their_name(function: ufunc) -> str:
    library = "scipy.special" if function.__module__ == "fusile.special" else "numpy"
    return f"{library}.{function.__name__}"


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes `function` a method of ufuncs, which leaves to NumPy's the calls that it refuses."""
    name = function.__name__

    def otherwise(ours: Any, refusal: Exception, given: tuple[Any, ...], named: Any) -> Any:
        self, *operands = given
        path = _their_name(self) + ("" if name == "_call" else f".{name}")
        return retry(path, functools.partial(ours, self), refusal, tuple(operands), named)

    setattr(ufunc, name, functools.update_wrapper(core._Function([function], otherwise), function))
    return function


ufunc.nout = 1


def _numpys(name: str) -> property:
    return property(lambda self: getattr(find(_their_name(self)), name))


for _name in ("nargs", "ntypes", "signature", "types", "resolve_dtypes"):
    setattr(ufunc, _name, _numpys(_name))


@_method
def _call(
    self: ufunc,
    *operands: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: Any = "K",
    subok: bool = True,
) -> ndarray:
    if len(operands) == self.nin + 1 and out is None:
        operands, out = operands[:-1], operands[-1]
    out = _only(out)
    if casting not in ("same_kind", "unsafe") and len({*map(_own_dtype, operands)}) > 1:
        lacks(f"the rule {casting!r} for operands of different dtypes")
    if order not in ("K", "C", "F"):
        lacks(f"the order {order!r}")
    if out is not None and device_of(*operands) in (None, "cpu"):
        writable(out)
    if dtype is not None and self._has_one_dtype:
        device = device_of(*operands, out)
        operands = tuple(_cast(operand, dtype, casting, device) for operand in operands)
    result = self._apply(*operands)
    if dtype is not None and result.dtype != dtype:
        lacks(f"a loop that gives {dtype} for these operands")
    if casting not in ("same_kind", "unsafe") and self._has_one_dtype:
        check_cast(_own_dtype(operands[0]), result.dtype, casting)
    if out is None:
        if where is not True:
            if _own_dtype(where) != core.bool:
                leave_to_numpy("where must hold bools")
            result = core.where(where, result, core.zeros_like(result))[()]
        return result if order == "K" else result.copy(order)
    if where is not True:
        check_cast(result.dtype, writable(out).dtype, casting)
        core._assign_where(out, where, result)
        return out  # type: ignore[no-any-return]
    if result.shape != getattr(out, "shape", result.shape):
        result = core.broadcast_to(result, out.shape)
    return store(out, result, casting)


def _only(out: Any) -> Any:
    """`out`, which a ufunc may be given in a tuple."""
    return out[0] if isinstance(out, tuple) and len(out) == 1 else out


def _own_dtype(operand: Any) -> Any:
    return as_array(operand).dtype


def _cast(operand: Any, dtype: Any, casting: str, device: str | None) -> ndarray:
    own = core.result_type(operand, dtype) if is_weak(operand) else as_array(operand).dtype
    check_cast(own, dtype, casting)
    return core.asarray(operand, dtype, device=device)


@_method
def outer(self: ufunc, A: Any, B: Any, /, **keywords: Any) -> ndarray:
    """The function of each element of `A` with each element of `B`."""
    if self.nin != 2:
        leave_to_numpy("only a function of two operands has it")
    first, second = (A, B) if type(A) is type(B) is ndarray else as_arrays(A, B)
    return self(first[(..., *[None] * second.ndim)], second, **keywords)


@_method
def reduce(
    self: ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = UNSET,
    where: Any = True,
) -> ndarray:
    """Folds the function over `axis`."""
    row, values = _FOLDS.get(self.__name__), as_array(array)
    if row and dtype is out is None and initial is UNSET and where is True and keepdims is False:
        return REDUCTIONS[row.__name__](values, axis)
    out, keepdims = _only(out), flag(keepdims)
    given = [("out", out, None), ("initial", initial, UNSET), ("where", where, True)]
    keywords = {key: value for key, value, default in given if value is not default}
    if self._is_predicate and (dtype is not None or initial is not UNSET):
        lacks("this fold")
    if row and "dtype" in row.parameters:
        return REDUCTIONS[row.__name__](values, axis, dtype, keepdims=keepdims, **keywords)
    values = values if dtype is None else values.astype(dtype)
    if row:
        return REDUCTIONS[row.__name__](values, axis, keepdims=keepdims, **keywords)
    if not self._is_associative or keywords.keys() - {"out"} or values.size == 0:
        lacks("this fold")
    # It folds in any grouping, so a logarithmic number of array operations does it.
    axes = axis_indices(axis, values.ndim)
    values = _as_result(self, values)
    for one in axes:
        while (length := values.shape[one]) > 1:
            half = length // 2
            pairs = self(values[along(one, slice(half))], values[along(one, slice(half, 2 * half))])
            odd = values[along(one, slice(2 * half, None))]
            values = core.concat([pairs, odd], one) if length % 2 else pairs
    return store(out, values if keepdims else core.squeeze(values, axes)[()], "no")


@_method
def accumulate(
    self: ufunc, array: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> ndarray:
    """The running fold of the function along `axis`."""
    row, values, out = _FOLDS.get(self.__name__), as_array(array), _only(out)
    dtype = scan_accumulator(values, dtype, out)
    axis = axis_index(axis, values.ndim)
    if row and not self._is_predicate:
        return store(out, row.accumulate(values, axis, dtype))
    if not self._is_associative:
        lacks("this fold")
    values = _as_result(self, values if dtype is None else values.astype(dtype))
    if row:
        return store(out, row.accumulate(values, axis, None))
    span = 1
    while span < values.shape[axis]:
        rest = self(values[along(axis, slice(-span))], values[along(axis, slice(span, None))])
        values, span = core.concat([values[along(axis, slice(span))], rest], axis), 2 * span
    return store(out, values)


def _as_result(function: ufunc, values: ndarray) -> ndarray:
    return values.astype(function(values, values).dtype)


@_method
def reduceat(self: ufunc, *arguments: Any, **keywords: Any) -> ndarray:
    """Folds the function over slices. It runs in NumPy."""
    lacks("folds over slices")


@_method
def at(self: ufunc, a: Any, indices: Any, b: Any = None, /) -> None:
    """Updates `a[indices]` in place with `b`, once for each time that they name an element."""
    target = writable(a)
    if self in (core.add, core.subtract):
        _, b = as_operands(target, b)
        dtype = core.result_type(target, b)
        # The native update would widen all of `target`, however few elements it changes.
        if dtype != target.dtype and dtype.kind in "fc" and target.device == "cpu":
            lacks(f"updates of {target.dtype} by {dtype} values")
        terms = b if self is core.add else -core.asarray(b, dtype, device=target.device)
        core._add_at(target, indices, terms)
    elif self in (core.maximum, core.minimum):
        core._extreme_at(target, indices, b, self is core.maximum)
    else:
        lacks("this update")
