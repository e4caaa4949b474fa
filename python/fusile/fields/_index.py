"""The indices of a kernel function."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._field import Field

# Farther than any grid reaches.
_FAR = 2**40


@dataclass(frozen=True, eq=False)
class Index:
    """The `i`, `j` or `k` of a kernel function, plus a constant.

    Comparing it with an integer gives a field of truth values. Where such tests rule out a branch
    of `where`, that is not read, so it may reach beyond a wall.
    """

    axis: int
    location: list[int]
    # Whether the index along an axis is from a start up to a stop.
    within: Callable[[int, int, int], Field]
    offset: int = 0

    def __add__(self, step: int) -> Index:
        return replace(self, offset=self.offset + operator.index(step))

    def __sub__(self, step: int) -> Index:
        return self + -step

    __radd__ = __add__

    def __lt__(self, limit: int) -> Field:
        return self._from(-_FAR, limit)

    def __le__(self, limit: int) -> Field:
        return self._from(-_FAR, limit + 1)

    def __gt__(self, limit: int) -> Field:
        return self._from(limit + 1, _FAR)

    def __ge__(self, limit: int) -> Field:
        return self._from(limit, _FAR)

    def __eq__(self, index: int) -> Field:  # type: ignore[override]
        return self._from(index, index + 1)

    def __ne__(self, index: int) -> Field:  # type: ignore[override]
        return ~(self == index)

    __hash__ = object.__hash__

    def _from(self, start: int, stop: int) -> Field:
        return self.within(self.axis, start - self.offset, stop - self.offset)
