"""Tuples, lists and dicts, with arrays somewhere inside."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any


def _items(nest: Any) -> Any:
    """What it holds, or None if it is a leaf."""
    if type(nest) in (tuple, list) or isinstance(nest, tuple) and hasattr(nest, "_make"):
        return nest
    return nest.values() if type(nest) is dict else None


def leaves(nest: Any) -> Iterator[Any]:
    """Whatever it holds that is not itself a nest."""
    waiting, seen = [nest], set()
    while waiting:
        one = waiting.pop()
        if (items := _items(one)) is None:
            yield one
        elif id(one) not in seen:
            seen.add(id(one))
            waiting.extend(items)


def map_leaves(
    change: Callable[[Any], Any], nest: Any, copied: list[tuple[Any, Any]] | None = None
) -> Any:
    """`nest` with each leaf changed. A part in which none changes stays the same object. Each
    list or dict that does not is added to `copied`, beside its copy."""
    done: dict[int, Any] = {}

    def visit(one: Any) -> Any:
        if (items := _items(one)) is None:
            return change(one)
        if id(one) not in done:
            done[id(one)] = one  # It may hold itself.
            new = [visit(item) for item in items]
            if any(a is not b for a, b in zip(new, items, strict=True)):
                done[id(one)] = _rebuild(one, new)
                if copied is not None and not isinstance(one, tuple):
                    copied.append((one, done[id(one)]))
        return done[id(one)]

    return visit(nest)


def _rebuild(like: Any, items: list[Any]) -> Any:
    if isinstance(like, dict):
        return dict(zip(like, items, strict=True))
    return getattr(like, "_make", type(like))(items)
