"""`jit`: a function that is traced once, and replayed."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any

from .. import _core
from .._explain import Explanation
from .._fuse import fuse
from ._survey import Survey
from ._trace import trace

_MOST_TRACES = 32


class Jitted(_core._Replayer):
    """What `jit` gives. A call that one of its traces serves runs no Python."""

    __module__ = "fusile"

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._untraced = function, fuse(function)
        self._reasons: list[str] = []
        """Why each trace after the first was made."""
        self._paths: list[str] = []
        """What the latest trace's probes look at."""
        self._callbacks: list[Any] = []
        self._numbers: dict[str, Any] = {}
        self._is_input: dict[str, bool] = {}
        """For each number from outside that has been seen to change: whether it can be traced."""

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        return getattr(self, "__qualname__", None) or (jit, (self._function,))

    def explain(self, *arguments: Any, **keywords: Any) -> Explanation:
        """The plans for a call, which is not made, and why the function was traced again."""
        plans = (traced.explain(arguments, keywords) for traced in list(self._traces))
        plan = next(filter(None, plans), None)
        plan = plan or self._trace(arguments, keywords).explain(arguments, keywords)
        assert plan is not None
        text = "\n".join([plan[0], *(f"traced again: {reason}" for reason in self._reasons[-5:])])
        return Explanation._of(text, plan[1], text)

    def _trace(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> _core._Traced:
        objection = self._traces[0].objection(arguments, keywords) if self._traces else None
        if objection is not None and objection < len(self._paths):
            self._note(f"{self._paths[objection]} had changed")
        survey = self._survey(arguments, keywords, self._callbacks)
        # A number is a guard until it changes. Then it is an input, if nothing branches on it.
        moved = [
            path
            for path, number in survey.numbers.items()
            if path not in self._is_input and self._numbers.get(path, number) != number
        ]
        self._is_input |= dict.fromkeys(moved, True)
        try:
            traced, survey = trace(lambda callbacks: self._survey(arguments, keywords, callbacks))
        except TypeError:
            if not any(self._is_input.values()):
                raise
            self._is_input |= dict.fromkeys(moved or self._is_input, False)
            traced, survey = trace(lambda callbacks: self._survey(arguments, keywords, callbacks))
        self._traces[:] = [traced, *self._traces[: _MOST_TRACES - 1]]
        self._paths, self._callbacks = survey.paths, survey.callbacks
        self._numbers |= survey.numbers
        return traced

    def _survey(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], callbacks: list[Any]
    ) -> Survey:
        inputs = {path for path, is_input in self._is_input.items() if is_input}
        return Survey(self._function, arguments, dict(keywords), inputs, callbacks)

    def _note(self, reason: str) -> None:
        self._reasons = [*self._reasons[-_MOST_TRACES:], reason]
        if len(self._reasons) == _MOST_TRACES:
            warnings.warn(
                f"jit: {getattr(self, '__name__', 'a function')} has been traced {_MOST_TRACES} "
                f"times, last because {reason}. Keep what changes in an array or a float.",
                RuntimeWarning,
                stacklevel=3,
            )


def jit(function: Callable[..., Any], /) -> Jitted:
    """Runs a function as `fuse` would, but traces it once and then replays that.

    It is traced again for other dtypes, shapes or overlaps, and when an `int`, a `bool` or a string
    has changed, be that an argument, an attribute or a global. Arrays and floats may change freely.

    >>> import fusile, numpy
    >>> @fusile.jit
    ... def diffuse(u, rate):
    ...     for _ in range(100):
    ...         u[1:-1] += rate * (u[2:] - 2 * u[1:-1] + u[:-2])
    >>> u = numpy.array([0.0, 9.0, 2.0])
    >>> diffuse(u, 0.5)
    >>> u
    array([0., 1., 2.])
    """
    if not callable(function):
        raise TypeError(f"jit: needs a function, not a {type(function).__name__}")
    return Jitted(function)
