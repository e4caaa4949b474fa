"""Operators whose other operand is no plain array or number, or that only NumPy can do."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy

from . import _core, _fallback
from ._core import Array
from ._nests import map_leaves

# Each by the name of its ufunc.
_PLAIN: dict[str, Callable[..., Any]] = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul,
    "divide": operator.truediv, "floor_divide": operator.floordiv, "remainder": operator.mod,
    "pow": operator.pow, "matmul": operator.matmul, "divmod": divmod,
    "bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor,
    "bitwise_left_shift": operator.lshift, "bitwise_right_shift": operator.rshift,
    "equal": operator.eq, "not_equal": operator.ne, "less": operator.lt, "less_equal": operator.le,
    "greater": operator.gt, "greater_equal": operator.ge, "negative": operator.neg,
    "positive": operator.pos, "abs": operator.abs, "bitwise_invert": operator.invert,
    "square": lambda x: x**2,
}  # fmt: skip


def operate(name: str, operands: tuple[Any, ...]) -> Any:
    """What NumPy's operator would do. `name` is its ufunc's, with an "i" before it if in place."""
    if name == "setitem":
        target, key, value = operands
        # What is written to the host's memory has to come there, from whatever device.
        is_on_host = target.device == "cpu" or _core._is_shared(target)
        rest = map_leaves(_fallback.for_numpy, (key, value)) if is_on_host else (key, value)
        return _in_numpy(name, operator.setitem, (target, *rest))
    if name not in _PLAIN:
        return _in_place(name[1:], *operands)
    # One on the left has had its turn.
    if any(map(_takes_over, operands[1:])):
        return NotImplemented
    if any(_fallback.is_foreign(type(other), "__array_ufunc__") for other in operands):
        return getattr(numpy, name)(*operands)
    return _in_numpy(name, _PLAIN[name], operands)


def _takes_over(other: Any) -> bool:
    """Whether it has asked NumPy's arrays to leave the operators to it, as a sparse matrix has."""
    if hasattr(type(other), "__array_ufunc__"):
        return other.__array_ufunc__ is None
    return getattr(other, "__array_priority__", 0) > 0


def _in_place(name: str, target: Array, other: Any) -> None:
    if _takes_over(other):
        raise TypeError(
            f"{name}: a {type(other).__name__} cannot update an array in place. Assign the result "
            "of the plain operator to its name."
        )
    update = getattr(operator, f"i{_PLAIN[name].__name__.rstrip('_')}")
    _in_numpy(name, update, (target, other))


def _in_numpy(name: str, function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    if _core._is_trapping():
        return _fallback.trapped(function, function, operands, {})
    return _fallback.run(name, function, operands, {}, None)
