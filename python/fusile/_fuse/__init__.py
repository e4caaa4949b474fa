"""`fuse`: NumPy's arrays in and out, and Fusile's inside."""

from __future__ import annotations

import functools
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any, ParamSpec, TypeVar

from .._origin import package
from ._call import call

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def fuse(function: Callable[_Parameters, _Result], /) -> Callable[_Parameters, _Result]:
    """Runs a function that was written for NumPy with Fusile's arrays.

    The NumPy arrays that it reaches are borrowed, be they arguments, attributes or globals, and
    writes to them have landed when it returns. It returns ordinary NumPy arrays. Neither needs a
    copy. In the function, and in those of the user's that it calls, `numpy` makes Fusile's arrays.

    Called with a Fusile array, or from another fused function, it returns Fusile's arrays.

    >>> import fusile, numpy
    >>> @fusile.fuse
    ... def normalise(x):
    ...     x -= x.mean()
    ...     return numpy.sqrt(numpy.sum(x * x))
    >>> x = numpy.array([1.0, 7.0, 1.0, 7.0])
    >>> normalise(x), x
    (np.float64(6.0), array([-3.,  3., -3.,  3.]))
    """
    if not callable(function):
        raise TypeError(f"fuse: needs a function, not a {type(function).__name__}")

    @functools.wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        target: Any = function
        while type(target) is functools.partial:
            arguments, keywords = target.args + arguments, target.keywords | keywords
            target = target.func
        home = package(getattr(target, "__module__", None))
        result = call(target, arguments, keywords, home)
        return _fused_steps(result, home) if type(result) is GeneratorType else result

    return fused


def _fused_steps(generator: Generator[Any, Any, Any], home: str) -> Generator[Any, Any, Any]:
    """`generator`, with the work from each `yield` to the next as one fused call."""
    resume: Callable[[Any], Any] = generator.send
    given: Any = None
    while True:
        is_finished, value = call(_step, (resume, given), {}, home)
        if is_finished:
            return value
        try:
            resume, given = generator.send, (yield value)
        except GeneratorExit:
            generator.close()
            raise
        except BaseException as error:
            resume, given = generator.throw, error


def _step(resume: Callable[[Any], Any], given: Any) -> tuple[bool, Any]:
    try:
        return False, resume(given)
    except StopIteration as stop:
        return True, stop.value
