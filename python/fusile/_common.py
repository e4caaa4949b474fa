"""What the package's functions share: arguments as arrays and axes, and results into `out`."""

from __future__ import annotations

import operator
from typing import Any

import numpy

from . import _core as core
from ._core import Array, ndarray
from ._dtypes import DType, can_cast, kind_of
from ._fallback import leave_to_numpy


def as_array(value: Any) -> ndarray:
    """`value` itself if it is Fusile's, so that a scalar or a selection stays one."""
    return value if isinstance(value, Array) else core._array_like(value)  # type: ignore[return-value]


def as_arrays(*values: Any) -> list[ndarray]:
    """Each value as an array. Those that have no device go to that of the others."""
    device = device_of(*values)
    return [_on(device, x) for x in values]


def _on(device: str | None, value: Any) -> ndarray:
    return value if isinstance(value, Array) else core._array_like(value, device)  # type: ignore[return-value]


def device_of(*values: Any) -> str | None:
    """The device of the first of `values` that is Fusile's."""
    for value in values:
        if isinstance(value, Array):
            return value.device
    return None


def as_operands(*values: Any) -> list[Any]:
    """`as_arrays`, but Python's own numbers stay as they are, and so stay weak."""
    device = device_of(*values)
    return [x if isinstance(x, Array) or is_weak(x) else _on(device, x) for x in values]


def is_weak(value: object) -> bool:
    """Whether it is one of Python's own numbers, which take the dtype of the arrays they meet."""
    return type(value) in (bool, int, float, complex)


def inexact(value: Any) -> ndarray:
    """`value` as an array of floating point: `float64` if it holds integers."""
    array = as_array(value)
    return array if kind_of(array) in "fc" else array.astype(core.float64)


def like(array: Array, value: Any) -> ndarray:
    """`value` with the dtype of `array`, and on its device."""
    return core.asarray(value, array.dtype, device=array.device)


def positions(length: int, beside: Array) -> ndarray:
    """`arange(length)`, on the device of another array."""
    return core.arange(length, device=beside.device)


def axis_index(axis: Any, rank: int) -> int:
    """The axis that `axis` names among `rank`."""
    index = operator.index(axis)
    if not -rank <= index < rank:
        raise numpy.exceptions.AxisError(index, rank)
    return index % rank


def integers(value: Any) -> tuple[int, ...]:
    """One integer or a sequence of them, as a tuple."""
    return tuple(map(operator.index, value if is_sequence(value) else [value]))


def is_sequence(value: Any) -> bool:
    """Whether it can be iterated over, which an array with no axes cannot."""
    return hasattr(value, "__iter__") and getattr(value, "ndim", 1) > 0


def axis_indices(axis: Any, rank: int) -> tuple[int, ...]:
    """The axes that `axis` names; `None` names them all."""
    return tuple(range(rank) if axis is None else (axis_index(x, rank) for x in integers(axis)))


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The key that applies `index` to `axis`, which is not negative."""
    return (*[slice(None)] * axis, index)


def writable(target: Any) -> ndarray:
    """`target`, if it is Fusile's. NumPy writes to any other."""
    if type(target) is not ndarray:
        leave_to_numpy(f"it writes to a {type(target).__name__} that is not Fusile's")
    return target


def check_cast(from_: DType, to: Any, casting: str) -> None:
    """Refuses a cast that breaks the rule `casting`."""
    if from_ != to and not can_cast(from_, to, casting):
        raise TypeError(f"cannot cast {from_} to {to} under the rule '{casting}'")


def store(out: Any, result: ndarray, casting: str = "same_kind") -> ndarray:
    """Gives `result`, or else writes it to `out`, which may be NumPy's, and gives that."""
    if out is None:
        return result
    if isinstance(out, tuple):
        (only,) = out
        return store(only, result, casting)
    if not isinstance(out, numpy.ndarray):
        raise TypeError(f"out must be an array, not a {type(out).__name__}")
    if out.shape != result.shape:
        leave_to_numpy(f"out has the shape {out.shape}, but the result has {result.shape}")
    check_cast(result.dtype, out.dtype, casting)
    out[...] = result
    return out  # type: ignore[no-any-return]
