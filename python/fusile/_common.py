"""What the package's functions share: arguments as arrays and axes, and results into `out`."""

from __future__ import annotations

import contextlib
import operator
import sys
import warnings
from typing import Any

import numpy

from . import _core as core
from ._core import Array, ndarray
from ._dtypes import DType, can_cast, kind_of
from ._fallback import leave_to_numpy

UNSET: Any = numpy._NoValue
"""An argument that was left out. Libraries pass NumPy's own on to its functions."""

_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def as_array(value: Any) -> ndarray:
    """`value` itself if it is Fusile's, so that a scalar or a selection stays one."""
    return value if isinstance(value, Array) else core._array_like(value)  # type: ignore[return-value]


def as_arrays(*values: Any) -> list[ndarray]:
    """Each value as an array. Those that have no device go to that of the others."""
    for value in values:
        if type(value) is not ndarray:
            device = device_of(*values)
            return [_on(device, x) for x in values]
    return [*values]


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
    index = integer(axis)
    if not -rank <= index < rank:
        if rank == 0:
            leave_to_numpy("an array with no axes has no axis to name")
        raise numpy.exceptions.AxisError(index, rank)
    return index % rank


def integer(value: Any) -> int:
    """`value` as an `int`. NumPy knows which of its functions take a bool or a float for one."""
    if type(value) is int:
        return value
    if not isinstance(value, bool):
        with contextlib.suppress(TypeError):
            return operator.index(value)
    leave_to_numpy(f"it needs an integer, not a {type(value).__name__}")


def flag(value: Any) -> bool:
    """A keyword such as `keepdims`, which may be unset."""
    return value is not UNSET and bool(value)


def integers(value: Any) -> tuple[int, ...]:
    """One integer or a sequence of them, as a tuple."""
    return tuple(map(integer, value if is_sequence(value) else [value]))


def is_sequence(value: Any) -> bool:
    """Whether it can be iterated over, which an array with no axes cannot."""
    return hasattr(value, "__iter__") and getattr(value, "ndim", 1) > 0


def axis_indices(axis: Any, rank: int) -> tuple[int, ...]:
    """The axes that `axis` names; `None` names them all."""
    axes = tuple(range(rank) if axis is None else (axis_index(x, rank) for x in integers(axis)))
    if len(set(axes)) < len(axes):
        leave_to_numpy(f"the axes {axis} repeat")
    return axes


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
    if casting not in _CASTINGS:
        leave_to_numpy(f"it has no rule of casting named {casting!r}")
    if from_ != to and not can_cast(from_, to, casting):
        leave_to_numpy(f"cannot cast {from_} to {to} under the rule '{casting}'")


def store(out: Any, result: ndarray, casting: str = "safe") -> ndarray:
    """Gives `result`, or else writes it to `out`, which may be NumPy's, and gives that.

    Each of NumPy's functions has its own way with an `out` of another shape or a narrower dtype.
    """
    if out is None:
        return result
    if not isinstance(out, numpy.ndarray):
        leave_to_numpy(f"out must be an array, not a {type(out).__name__}")
    if out.shape != result.shape:
        leave_to_numpy(f"out has the shape {out.shape}, but the result has {result.shape}")
    check_cast(result.dtype, out.dtype, casting)
    out[...] = result
    return out  # type: ignore[return-value]


def singular_cutoff(rcond: Any) -> float | None:
    """NumPy's `rcond`. LAPACK takes one that is out of range for the unit roundoff."""
    if rcond is None:
        return None
    return float(rcond) if 0 <= rcond < 1 else 2.0**-53


def laid_out_like(prototype: ndarray, new: ndarray) -> ndarray:
    """`new`, in columns if `prototype` is, and otherwise in rows."""
    return core.asarray(new, order="F" if prototype.ndim > 1 and prototype.flags.fnc else "C")


def is_known(condition: Any) -> bool:
    """Whether `condition` is true and already computed. No warning is worth an evaluation."""
    return type(condition) in (bool, numpy.bool) and bool(condition)


def warn_of(trouble: str, category: type[Warning] = RuntimeWarning) -> None:
    """Gives one of NumPy's warnings, at the line that called a function of this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(trouble, category, stacklevel=level)
