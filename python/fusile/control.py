"""Loops and branches that depend on data, or that are too long to unroll, with JAX's arguments.

A body is called once, with placeholders. Under `jit` the loop becomes part of the replay, and
elsewhere it runs at once. Arrays are taken and given as by `fuse`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from . import _core
from ._bodies import flatten, fused, pure, require_alike, unflatten
from ._common import is_weak

__all__ = ["cond", "fori_loop", "scan", "while_loop"]


class _Promoted(Exception):
    """A Python number that a loop carries has met a dtype, and the loop must be traced again."""


class _Carried:
    """What a loop carries. A Python number takes the dtype that the body gives it."""

    def __init__(self, name: str, initial: Any) -> None:
        self._name, self._initial = name, initial
        self.values = flatten(initial)

    def nest(self, values: list[Any]) -> Any:
        """What the user's function is given."""
        pairs = zip(values, self.values, strict=True)
        is_traced = _core._is_tracing()
        weak = (
            _core._weak(x) if is_traced and is_weak(first) and type(x) is _core.Array else x
            for x, first in pairs
        )
        return unflatten(self._initial, weak)

    def flat(self, nest: Any) -> list[Any]:
        """What the body has given."""
        require_alike(self._name, nest, self._initial)
        values, pairs = flatten(nest), enumerate(self.values)
        dtypes = {at: _core.result_type(values[at], first) for at, first in pairs if is_weak(first)}
        if any(dtype != _core.result_type(self.values[at]) for at, dtype in dtypes.items()):
            for at, dtype in dtypes.items():
                self.values[at] = dtype.type(self.values[at])
            raise _Promoted
        return values

    def through(self, loop: Callable[[], Any]) -> Any:
        """What `loop` gives, once the dtypes have settled."""
        try:
            return loop()
        except _Promoted:
            return loop()

    def last(self, values: list[Any]) -> Any:
        """What the loop gives."""
        return unflatten(self._initial, values)


def while_loop(
    cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any
) -> Any:
    """Replaces a value by `body_fun` of it, for as long as `cond_fun` of it is true.

    >>> from fusile import control
    >>> control.while_loop(lambda x: x < 100, lambda x: 3 * x, 1.0)
    np.float64(243.0)
    """
    return fused(_while_loop, body_fun, cond_fun, init_val)


def _while_loop(body: Callable[[Any], Any], goes_on: Callable[[Any], Any], initial: Any) -> Any:
    carried = _Carried("while_loop", initial)

    def test(values: list[Any]) -> Any:
        return pure("while_loop", goes_on, carried.nest(values), kept=values)

    def step(values: list[Any]) -> list[Any]:
        return carried.flat(pure("while_loop", body, carried.nest(values)))

    return carried.last(carried.through(lambda: _core._while_loop(test, step, carried.values)))


def fori_loop(lower: Any, upper: Any, body_fun: Callable[[Any, Any], Any], init_val: Any) -> Any:
    """Replaces a value by `body_fun(i, value)`, for each `i` of `range(lower, upper)`.

    The bounds may be traced. The body may write to the arrays that it is given.
    """
    return fused(_fori_loop, body_fun, [lower, upper], init_val)


def _fori_loop(body: Callable[[Any, Any], Any], ends: list[Any], initial: Any) -> Any:
    ends = [end if isinstance(end, _core.Array) else operator.index(end) for end in ends]
    if any(
        isinstance(end, _core.Array) and (end.ndim or end.dtype.kind not in "iu") for end in ends
    ):
        raise TypeError("fori_loop: its bounds must be integers")
    carried = _Carried("fori_loop", initial)

    def step(index: Any, values: list[Any]) -> list[Any]:
        return carried.flat(pure("fori_loop", body, index, carried.nest(values)))

    return carried.last(carried.through(lambda: _core._fori_loop(ends, step, carried.values)))


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
) -> tuple[Any, Any]:
    """Runs `carry, y = f(carry, x)` along the first axis of `xs`, and stacks each `y`.

    >>> import numpy
    >>> from fusile import control
    >>> control.scan(lambda total, x: (total + x, total), 0, numpy.array([1.0, 2.0, 3.0]))
    (np.float64(6.0), array([0., 1., 3.]))
    """
    return fused(_scan, f, init, xs, length, bool(reverse))  # type: ignore[no-any-return]


def _scan(body: Any, initial: Any, stacks: Any, length: int | None, reverse: bool) -> Any:
    carried, model = _Carried("scan", initial), [None]

    def step(values: list[Any], members: list[Any]) -> tuple[list[Any], list[Any]]:
        result = pure("scan", body, carried.nest(values), unflatten(stacks, members), kept=members)
        if not (isinstance(result, tuple | list) and len(result) == 2):
            raise TypeError("scan: the function must return what it carries, and an output or None")
        model[0] = result[1]
        return carried.flat(result[0]), flatten(result[1])

    last, outputs = carried.through(
        lambda: _core._scan_loop(step, carried.values, flatten(stacks), length, reverse)
    )
    return carried.last(last), unflatten(model[0], outputs)


def cond(
    pred: Any, true_fun: Callable[..., Any], false_fun: Callable[..., Any], *operands: Any
) -> Any:
    """`true_fun(*operands)` if `pred` is true, and otherwise `false_fun(*operands)`.

    Only one is run. If `pred` is traced so are both, and they must give the same dtypes and shapes.
    """
    return fused(_cond, true_fun, false_fun, pred, operands)


def _cond(if_true: Any, if_false: Any, condition: Any, operands: tuple[Any, ...]) -> Any:
    models = []

    def traced(branch: Any) -> list[Any]:
        models.append(pure("cond", branch, *operands, kept=flatten(operands)))
        require_alike("cond", models[-1], models[0])
        return flatten(models[-1])

    results = _core._cond(condition, lambda: traced(if_true), lambda: traced(if_false))
    return unflatten(models[0], results)
