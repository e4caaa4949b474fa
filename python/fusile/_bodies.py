"""What `vmap` and the loops share: nests as flat lists, and bodies that write nothing outside."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _core
from ._core import TraceError, ndarray
from ._fuse._call import call
from ._fuse._reach import Reach
from ._nests import is_tuple
from ._origin import package


def flatten(nest: Any) -> list[Any]:
    """The arrays and numbers in tuples, lists and dicts. `None` holds none."""
    if nest is None:
        return []
    if type(nest) is dict:
        return flatten([nest[key] for key in sorted(nest)])
    return [leaf for item in nest for leaf in flatten(item)] if _is_sequence(nest) else [nest]


def unflatten(model: Any, values: Iterable[Any]) -> Any:
    """A nest like `model` whose leaves are `values`."""

    def like(nest: Any, rest: Iterator[Any]) -> Any:
        if type(nest) is dict:
            items = {key: like(nest[key], rest) for key in sorted(nest)}
            return {key: items[key] for key in nest}
        if _is_sequence(nest):
            return getattr(nest, "_make", type(nest))([like(item, rest) for item in nest])
        return None if nest is None else next(rest)

    return like(model, iter(values))


def _is_sequence(nest: Any) -> bool:
    return type(nest) is list or is_tuple(nest)


def require_alike(name: str, nest: Any, model: Any) -> None:
    """Refuses a `nest` that does not have its leaves where `model` does."""
    ours, theirs = (unflatten(x, ["array"] * len(flatten(x))) for x in (nest, model))
    if ours != theirs:
        raise TypeError(f"{name}: gives {ours!r} where it needs {theirs!r}")


def fused(function: Callable[..., Any], body: Any, *arguments: Any) -> Any:
    """Calls `function` with `fuse`'s conventions, for a user's `body`."""
    try:
        return call(function, (body, *arguments), {}, package(getattr(body, "__module__", None)))
    finally:
        if not _core._is_tracing():
            _core._take_callbacks()  # Only `jit` has a use for them.


def pure(name: str, body: Callable[..., Any], *arguments: Any, kept: Iterable[Any] = ()) -> Any:
    """Traces a call of `body`, which may not write to an array that it reaches, nor to `kept`."""
    reach = Reach([body], package(getattr(body, "__module__", None)))
    arrays = [x for x in (*reach.found.values(), *kept) if type(x) is ndarray]
    result, has_written = _core._watching(lambda: body(*arguments), arrays)
    if has_written:
        raise TraceError(
            f"{name}: the function writes to an array from outside it. "
            "Write to a copy, or to what a loop carries, and return that."
        )
    return result
