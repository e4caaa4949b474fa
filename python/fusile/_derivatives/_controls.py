"""What a function can say about its own derivative."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from .. import _core
from .._bodies import flatten, fused, unflatten
from .._core import Array, TraceError
from .._deferred import DeferredArray, resolved
from .._jit._survey import is_field
from ._point import arrays_in, like, stand_in

Function = Callable[..., Any]


def stop_gradient(x: Any) -> Any:
    """`x` as a constant, to every derivative that is being taken. It may be a nest.

    Outside `jit` the result can be printed, and become a Python number or NumPy's array.
    """

    def stopped(leaf: Any) -> Any:
        if is_field(leaf):
            return stand_in(leaf, _core._Part(stopped(leaf.part)))
        leaf = resolved(leaf)
        return _core._stop_gradient(leaf) if isinstance(leaf, Array) else leaf

    return unflatten(x, map(stopped, flatten(x))) if _core._is_tracing() else x


def checkpoint(fun: Function) -> Function:
    """`fun`, of which reverse mode stores nothing, but does it again on its way back.

    Around the step of a Python loop, it makes memory grow as the square root of the steps.
    """
    if not callable(fun):
        raise TypeError(f"checkpoint: needs a function, not a {type(fun).__name__}")

    @functools.wraps(fun, updated=())
    def repeated(*arguments: Any, **keywords: Any) -> Any:
        return _core._checkpoint(lambda: fun(*arguments, **keywords))

    return repeated


def custom_vjp(fun: Function, nondiff_argnums: Sequence[int] = ()) -> Function:
    """`fun`, with a derivative of its own, which `defvjp(fwd, bwd)` gives it.

    `fwd` takes its arguments, and returns its result and any residuals. `bwd` takes the arguments
    at `nondiff_argnums`, those residuals and the result's cotangent, and returns a tuple with a
    cotangent or `None` for each other argument. Outside `jit`, both may call any library.

    >>> import fusile, math
    >>> sine = fusile.custom_vjp(lambda x: math.sin(x))
    >>> sine.defvjp(lambda x: (sine(x), x), lambda x, g: (g * math.cos(x),))
    >>> fusile.grad(sine)(0.0)
    np.float64(1.0)
    """
    forward: Function | None = None
    backward: Function | None = None

    def defvjp(fwd: Function, bwd: Function) -> None:
        nonlocal forward, backward
        forward, backward = fwd, bwd

    @functools.wraps(fun, updated=())
    def with_rule(*arguments: Any, **keywords: Any) -> Any:
        if not _core._is_tracing():
            return fun(*arguments, **keywords)
        given = arguments
        if keywords or getattr(fun, "__defaults__", None):
            bound = inspect.signature(fun).bind(*arguments, **keywords)
            bound.apply_defaults()
            if bound.kwargs:
                raise TypeError("custom_vjp: the function cannot take keywords alone")
            given = bound.args
        results = _Call(forward, backward, given, nondiff_argnums).results()
        return results[0] if results else fun(*arguments, **keywords)

    with_rule.defvjp = defvjp  # type: ignore[attr-defined]
    return with_rule


def _is_numeric(leaf: Any) -> bool:
    return is_field(leaf) or isinstance(leaf, Array | numpy.ndarray | DeferredArray)


def _numeric(nest: Any) -> list[Any]:
    """The arrays and fields among the leaves of `nest`."""
    return [*filter(_is_numeric, flatten(nest))]


def _with(nest: Any, arrays: list[Any]) -> Any:
    """`nest`, with `arrays` in place of its own."""
    rest = iter(arrays)
    return unflatten(
        nest, [stand_in(x, next(rest)) if _is_numeric(x) else x for x in flatten(nest)]
    )


class _Call:
    """One call of a function that has its own rule, for one derivative."""

    def __init__(self, forward: Any, backward: Any, arguments: Any, fixed: Sequence[int]) -> None:
        self._forward, self._backward, self._arguments = forward, backward, arguments
        self._fixed = [arguments[at] for at in sorted(fixed)]
        self._free = {at: x for at, x in enumerate(arguments) if at not in fixed}
        self._output = self._residuals = None

    def results(self) -> list[Any]:
        """The function's result, or nothing if no derivative is being taken of its arguments."""
        outputs = _core._with_rule(self._run, arrays_in(_numeric(self._free)))
        return [] if outputs is None else [like(self._output, outputs)]

    def _run(self, inputs: list[Any]) -> tuple[list[Any], list[Any], Function]:
        if self._forward is None:
            raise TraceError("custom_vjp: the function has no rule yet. Call its defvjp.")
        for array in filter(lambda x: x.ndim, inputs):
            array.flags.writeable = False
        arguments = dict(enumerate(self._arguments)) | _with(self._free, inputs)
        pair = fused(operator.call, self._forward, *arguments.values())
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError("custom_vjp: fwd must return the result and the residuals")
        self._output, self._residuals = pair
        return arrays_in(self._output), arrays_in(_numeric(self._residuals)), self._pull

    def _pull(self, arrays: list[Any]) -> list[Any]:
        count = len(_numeric(self._residuals))
        given = _with(self._residuals, arrays[:count]), like(self._output, arrays[count:])
        pulled = fused(operator.call, self._backward, *self._fixed, *given)
        if not (isinstance(pulled, tuple | list) and len(pulled) == len(self._free)):
            raise TypeError(f"custom_vjp: bwd must return a tuple of {len(self._free)} cotangents")
        cotangents = []
        for argument, cotangent in zip(self._free.values(), pulled, strict=True):
            leaves = flatten(argument)
            found = [None] * len(leaves) if cotangent is None else arrays_in(cotangent)
            if len(found) != len(leaves):
                raise TypeError("custom_vjp: a cotangent must be nested as its argument is")
            for leaf, array, value in zip(leaves, found, arrays_in(leaves), strict=True):
                if _is_numeric(leaf):
                    cotangents.append(
                        _core.zeros(value.shape, "float32") if array is None else array
                    )
        return cotangents
