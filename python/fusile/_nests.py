"""Tuples, lists and dicts, with arrays somewhere inside."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

# These hold nothing, so a long list of them is passed over with no Python run for each.
ATOMS = frozenset({bool, int, float, complex, str, bytes, type(None), range})


def is_tuple(value: Any) -> bool:
    """Whether it is a tuple that can be made anew from its items."""
    return type(value) is tuple or isinstance(value, tuple) and hasattr(value, "_make")


def _items(nest: Any) -> Any:
    """What it holds, or None if it is a leaf."""
    if type(nest) is list or is_tuple(nest):
        return nest
    return nest.values() if type(nest) is dict else None


def leaves(nest: Any) -> Iterator[Any]:
    """Whatever it holds that is not itself a nest, less some of Python's numbers and strings."""
    waiting, seen = [nest], set()
    while waiting:
        one = waiting.pop()
        if (items := _items(one)) is None:
            yield one
        elif id(one) not in seen and not ATOMS.issuperset(map(type, items)):
            seen.add(id(one))
            waiting.extend(items)


def map_leaves(change: Callable[[Any], Any], nest: Any, done: dict[int, Any] | None = None) -> Any:
    """`nest` with its `leaves` changed. A part in which none changes stays the same object."""
    if (items := _items(nest)) is None:
        return change(nest)
    done = {} if done is None else done
    if id(nest) not in done:
        done[id(nest)] = nest  # It may hold itself.
        if not ATOMS.issuperset(map(type, items)):
            done[id(nest)] = rebuilt(nest, [map_leaves(change, item, done) for item in items])
    return done[id(nest)]


def rebuilt(nest: Any, items: list[Any]) -> Any:
    """A nest like this one that holds `items`, or itself if it does already."""
    if all(new is old for new, old in zip(items, _items(nest), strict=True)):
        return nest
    if isinstance(nest, dict):
        return dict(zip(nest, items, strict=True))
    return getattr(nest, "_make", type(nest))(items)
