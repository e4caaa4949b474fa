"""`vmap`: a function of one member of a stack, applied to them all at once."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from . import _core
from ._bodies import flatten, fused, pure, unflatten
from ._nests import is_tuple


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """Maps `fun` over an axis of its arguments, with JAX's arguments and `fuse`'s conventions.

    `in_axes` has an axis for each argument, or `None` for one that is the same for all. Keywords
    are mapped over their first axes. The function is called once, with placeholders.

    >>> import fusile, numpy
    >>> rows = numpy.array([[1.0, 2.0], [3.0, 4.0]])
    >>> fusile.vmap(numpy.dot, in_axes=(0, None))(rows, numpy.array([1.0, 10.0]))
    array([21., 43.])
    """
    if not callable(fun):
        raise TypeError(f"vmap: needs a function, not a {type(fun).__name__}")

    @functools.wraps(fun)
    def mapped(*arguments: Any, **keywords: Any) -> Any:
        return fused(_map, fun, (arguments, keywords), (in_axes, 0), out_axes, axis_size)

    return mapped


def _axes(axes: Any, nest: Any) -> list[int | None]:
    """The axis of each leaf of `nest`, of whose outer levels `axes` is a copy."""
    if type(axes) is dict and type(nest) is dict and axes.keys() == nest.keys():
        return [axis for key in sorted(nest) for axis in _axes(axes[key], nest[key])]
    if not isinstance(axes, tuple | list | dict):
        return [axes if axes is None else operator.index(axes)] * len(flatten(nest))
    if not (type(nest) is list or is_tuple(nest)) or len(axes) != len(nest):
        raise ValueError(f"vmap: the axes {axes!r} do not match what they are for")
    return [axis for pair in zip(axes, nest, strict=True) for axis in _axes(*pair)]


def _map(function: Any, given: Any, in_axes: Any, out_axes: Any, count: int | None) -> Any:
    leaves, axes, model = flatten(given), _axes(in_axes, given), [None]
    mapped = [at for at, axis in enumerate(axes) if axis is not None]
    stacks = [_core.moveaxis(leaves[at], axes[at] or 0, 0) for at in mapped]
    counts = {len(stack) for stack in stacks} | {count} - {None}
    if len(counts) != 1:
        raise ValueError(
            f"vmap: needs one extent for the mapped axes, not {sorted(map(str, counts))}"
        )

    def member(members: list[Any]) -> list[Any]:
        values = dict(enumerate(leaves)) | dict(zip(mapped, members, strict=True))
        arguments, keywords = unflatten(given, values.values())
        body = functools.partial(function, **keywords) if keywords else function
        model[0] = pure("vmap", body, *arguments, kept=values.values())
        return flatten(model[0])

    results = _core._vmap(member, counts.pop() or 0, stacks)
    axes = _axes(out_axes, model[0])
    if None in axes:
        raise ValueError(
            "vmap: every result has the mapped axis. Take [0] of one that is the same for all."
        )
    moved = [
        _core.moveaxis(x, 0, axis) if axis else x for x, axis in zip(results, axes, strict=True)
    ]
    return unflatten(model[0], moved)
