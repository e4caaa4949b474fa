"""NumPy's generators, taking and giving Fusile's arrays. Scalars stay NumPy's or Python's own.

Each class derives from NumPy's, so that other libraries accept it, yet draws from a plain generator
that it holds: NumPy's methods call each other, and expect NumPy's arrays back.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy

from .. import _core
from .._core import Array
from .._fallback import adopt, for_numpy

# Where each method that writes to an array takes it: by this keyword, or at this position.
_TARGETS = {
    "permuted": ("out", 2),
    "random": ("out", 2),
    "shuffle": ("x", 0),
    "standard_exponential": ("out", 3),
    "standard_gamma": ("out", 3),
    "standard_normal": ("out", 2),
}


def _draw(
    name: str, draw: Callable[..., Any], given: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    """Calls NumPy's method of this name, on arguments among which there is an array."""
    keyword, position = _TARGETS.get(name, ("", len(given)))
    target: Any = given[position] if position < len(given) else named.get(keyword)
    is_on_gpu = isinstance(target, Array) and target.device != "cpu"
    written = numpy.array(target) if is_on_gpu else for_numpy(target)

    def export(value: Any) -> Any:
        return written if value is target else for_numpy(value)

    result = draw(*map(export, given), **{key: export(value) for key, value in named.items()})
    if is_on_gpu:
        target[...] = written
    return target if result is written and result is not None else adopt(result)


def _call(
    name: str, draw: Callable[..., Any], given: tuple[Any, ...], named: dict[str, Any]
) -> Any:
    for value in (*given, *named.values()) if named else given:
        if isinstance(value, (Array, numpy.ndarray)):
            return _draw(name, draw, given, named)
    return adopt(draw(*given, **named))


def function(name: str, draw: Callable[..., Any]) -> Callable[..., Any]:
    """The function `numpy.random.<name>`, for Fusile's arrays."""

    def adapted(*given: Any, **named: Any) -> Any:
        return _call(name, draw, given, named)

    adapted.__name__ = adapted.__qualname__ = name
    adapted.__module__, adapted.__doc__ = "fusile.random", draw.__doc__
    return adapted


def _method(name: str, unbound: Callable[..., Any]) -> Callable[..., Any]:
    def adapted(self: Any, *given: Any, **named: Any) -> Any:
        return _call(name, getattr(self._plain, name), given, named)

    adapted.__name__ = adapted.__qualname__ = name
    adapted.__doc__ = unbound.__doc__
    return adapted


def _require_seed(seed: Any) -> None:
    if seed is None and _core._is_tracing():
        raise _core.TraceError(
            "a stream with no seed would give the same numbers at each replay. "
            "Draw them outside, and pass them in."
        )


class _Adapter:
    """Forwards every public method of the NumPy class that follows it among a class's bases."""

    def __init_subclass__(cls) -> None:
        if _Adapter in cls.__bases__:
            cls.__module__ = "fusile.random"
            for name, member in vars(cls.__bases__[-1]).items():
                if callable(member) and not name.startswith("_") and name not in vars(cls):
                    setattr(cls, name, _method(name, member))


class Generator(_Adapter, numpy.random.Generator):
    """`numpy.random.Generator`, with the same stream."""

    def __init__(self, bit_generator: numpy.random.BitGenerator) -> None:
        super().__init__(bit_generator)
        self._plain = numpy.random.Generator(bit_generator)

    def spawn(self, n_children: int) -> list[numpy.random.Generator]:
        """So many independent generators."""
        return [type(self)(bits) for bits in self.bit_generator.spawn(n_children)]

    def __reduce__(self) -> Any:
        return type(self), (self.bit_generator,)


class RandomState(_Adapter, numpy.random.RandomState):
    """`numpy.random.RandomState`, with the same stream."""

    def __init__(self, seed: Any = None) -> None:
        _require_seed(seed)
        self._plain = numpy.random.RandomState(for_numpy(seed))
        super().__init__(self._plain._bit_generator)

    def __reduce__(self) -> Any:
        # The state has more than the bit generator's: a normal number may be waiting.
        return type(self), (self._bit_generator,), self.get_state(legacy=False)

    def __setstate__(self, state: Any) -> None:
        self.set_state(state)


def default_rng(seed: Any = None) -> Generator:
    """A generator with the stream of `numpy.random.default_rng(seed)`."""
    if isinstance(seed, Generator):
        return seed
    _require_seed(seed)
    return Generator(numpy.random.default_rng(for_numpy(seed)).bit_generator)
