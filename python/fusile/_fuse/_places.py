"""The places in which a program keeps its arrays.

They are read and written beneath any `__setattr__` or `__setitem__` of the user's, since a swap is
no change of the program's: a frozen dataclass must allow it, and an observer must not hear of it.
"""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any, NamedTuple


class Access(NamedTuple):
    """How to reach one kind of place, given its holder and its key."""

    load: Callable[[Any, Any], Any]
    store: Callable[[Any, Any, Any], None]


ITEMS: dict[Any, Access] = {
    kind: Access(kind.__getitem__, kind.__setitem__) for kind in (list, collections.deque)
} | {dict: Access(dict.get, dict.__setitem__)}
ENTRY = ITEMS[dict]
ATTRIBUTE = Access(getattr, setattr)
CLASS_ATTRIBUTE = Access(lambda kind, name: vars(kind).get(name), type.__setattr__)
SLOT = Access(
    lambda holder, slot: slot.__get__(holder), lambda holder, slot, x: slot.__set__(holder, x)
)


class Place(NamedTuple):
    """Where `value` was found."""

    access: Access
    holder: Any
    key: Any
    value: Any

    def replace(self, old: Any, new: Any) -> None:
        """Puts `new` there, if `old` is there still."""
        try:
            is_there = self.access.load(self.holder, self.key) is old
        except (AttributeError, IndexError, ValueError):
            return
        if is_there and new is not old:
            self.access.store(self.holder, self.key, new)
