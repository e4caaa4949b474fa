"""The counter-based generator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from .. import _core
from .._core import ndarray

_Shape: TypeAlias = int | Sequence[int]


class Key:
    """A place in a stream of random numbers, each a function of the seed and its own position.

    Its arrays take no memory, fuse with the work that uses them, and are the same on every device.
    Drawing does not change a key: for other numbers, take a `child` or move `at` another position.

    >>> x, y = (key.uniform(100_000) for key in Key(7).split())
    >>> print(f"{4 * (x**2 + y**2 < 1).mean():.1f}")
    3.1
    """

    __module__ = "fusile.random"
    __slots__ = ("_key",)

    def __init__(self, seed: int, position: int = 0) -> None:
        self._key = _core._Key(seed, position)

    @property
    def seed(self) -> int:
        """What names its stream, from 0 to 2**64 - 1."""
        return self._key.state()[0]

    @property
    def position(self) -> int:
        """That of the first element that it draws. The others follow in row-major order."""
        return self._key.state()[1]

    def at(self, position: int) -> Key:
        """The same stream, from `position`."""
        return Key(self.seed, position)

    def child(self, number: int) -> Key:
        """The start of a stream that is independent of this one, and of those for other numbers."""
        return Key(*self._key.child(number).state())

    def split(self, count: int = 2) -> list[Key]:
        """Its first `count` children."""
        return [self.child(number) for number in range(count)]

    def bits(
        self, shape: _Shape = (), dtype: object = "uint64", *, device: str | None = None
    ) -> ndarray:
        """Random bits, as unsigned integers."""
        return self._key.draw("bits", shape, dtype, device)

    def uniform(
        self, shape: _Shape = (), dtype: object = "float64", *, device: str | None = None
    ) -> ndarray:
        """Floats from 0 up to but not including 1."""
        return self._key.draw("uniform", shape, dtype, device)

    def normal(
        self, shape: _Shape = (), dtype: object = "float64", *, device: str | None = None
    ) -> ndarray:
        """Floats of the standard normal distribution."""
        return self._key.draw("normal", shape, dtype, device)

    def integers(
        self,
        low: int,
        high: int,
        shape: _Shape = (),
        dtype: object = "int64",
        *,
        device: str | None = None,
    ) -> ndarray:
        """Integers from `low` up to but not including `high`."""
        return self._key.integers(low, high, shape, dtype, device)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Key) and self._key.state() == other._key.state()

    def __hash__(self) -> int:
        return hash(self._key.state())

    def __reduce__(self) -> Any:
        return Key, self._key.state()

    def __repr__(self) -> str:
        return f"Key({self.seed}, position={self.position})"
