"""Kernels that the user writes."""

from __future__ import annotations

import dis
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import numpy

from . import _core
from ._core import Array, ndarray
from ._explain import Explanation
from ._kernel_watch import Watch

_NUMBERS = (bool, int, float, complex)


class KernelParameter:
    """An array parameter, inside a kernel. Index it with an integer for each axis.

    A load sees the element as it was before the launch, or as this iteration has stored it. The
    launch is refused unless the indices show that no two iterations store to one element. Where
    they may, use `add`, `multiply`, `min` or `max`.
    """

    def __init__(self, tracer: _core._Tracer, name: str, like: Array) -> None:
        self._tracer = tracer
        self._number, shape = tracer.array(name, like.dtype, like.ndim)
        self.shape = tuple(shape)
        self.dtype = like.dtype
        self.ndim = like.ndim

    def __getitem__(self, index: object) -> Array:
        return self._tracer.load(self._number, _indices(index))

    def __setitem__(self, index: object, value: object) -> None:
        self._tracer.store(self._number, _indices(index), value, None)

    def __iter__(self) -> NoReturn:
        raise TypeError("inside a kernel, loop over an array's indices with k.range")

    def add(self, index: object, value: object) -> None:
        """Adds `value` to an element, as other iterations may. Loads do not see it."""
        self._tracer.store(self._number, _indices(index), value, "add")

    def multiply(self, index: object, value: object) -> None:
        """Like `add`, with the product."""
        self._tracer.store(self._number, _indices(index), value, "multiply")

    def min(self, index: object, value: object) -> None:
        """Like `add`, with the least."""
        self._tracer.store(self._number, _indices(index), value, "min")

    def max(self, index: object, value: object) -> None:
        """Like `add`, with the greatest."""
        self._tracer.store(self._number, _indices(index), value, "max")


def _indices(index: object) -> Sequence[object]:
    indices = index if isinstance(index, tuple) else (index,)
    if any(x is None or x is ... or isinstance(x, slice) for x in indices):
        raise IndexError("inside a kernel, an array takes one integer for each axis, and no slice")
    return indices


class KernelLocal:
    """A variable that each iteration has its own copy of."""

    __slots__ = ("_local", "_tracer")

    def __init__(self, tracer: _core._Tracer, value: object, dtype: object) -> None:
        self._tracer = tracer
        self._local = tracer.local(value, dtype)

    @property
    def value(self) -> Array:
        """What it holds now. Assign to this to change it."""
        return self._tracer.get(self._local)

    @value.setter
    def value(self, value: object) -> None:
        self._tracer.set(self._local, value)


class KernelRange:
    """What `KernelBody.range` returns."""

    def __init__(self, counters: Iterator[Array]) -> None:
        self._counters = counters

    def __iter__(self) -> Iterator[Array]:
        # `enumerate`, `zip` and `list` would see one iteration, however many the kernel runs.
        caller = sys._getframe(1)
        instruction = dis.opname[caller.f_code.co_code[caller.f_lasti]]
        if instruction not in ("GET_ITER", "GET_YIELD_FROM_ITER", "FOR_ITER"):
            raise TypeError(
                "k.range goes straight into a `for` statement. To count its iterations, use its "
                "counter or a local. For a number of them that Python knows, use Python's range."
            )
        return self._counters


class KernelBody:
    """The first argument of a kernel's function, which records its loops, branches and locals."""

    def __init__(self, tracer: _core._Tracer, watch: Watch) -> None:
        self._tracer, self._watch = tracer, watch

    def parallel(self, extents: object) -> Any:
        """Starts the parallel loop, which lasts to the end of the function.

        Given one extent it returns the index, and given a tuple, such as a shape, a tuple of them.
        """
        if isinstance(extents, tuple | list):
            return tuple(self._tracer.parallel(extents))
        return self._tracer.parallel([extents])[0]

    def local(self, value: object, dtype: object = None) -> KernelLocal:
        """A local that starts as `value`, and has its dtype unless one is given."""
        return KernelLocal(self._tracer, value, dtype)

    def range(self, start: object, stop: object = None, step: int = 1) -> Iterable[Array]:
        """For a `for` statement, as the built-in is. The bounds may be values of the kernel."""
        start, stop = (0, start) if stop is None else (start, stop)
        return KernelRange(self._count(start, stop, step))

    def _count(self, start: object, stop: object, step: int) -> Iterator[Array]:
        token, counter = self._tracer.begin_for(start, stop, step)
        with self._block(token, is_loop=True):
            yield counter

    @contextmanager
    def _block(self, token: int, *, is_loop: bool) -> Iterator[None]:
        end_block = self._watch.begin_block(is_loop=is_loop)
        yield
        self._tracer.end(token)
        end_block()

    @contextmanager
    def if_(self, condition: object) -> Iterator[None]:
        """For a `with` statement, whose block runs if `condition` is true."""
        with self._block(self._tracer.begin_if(condition), is_loop=False):
            yield

    @contextmanager
    def else_(self) -> Iterator[None]:
        """For a `with` statement straight after that of an `if_`."""
        with self._block(self._tracer.begin_else(), is_loop=False):
            yield

    @contextmanager
    def while_(self, condition: Callable[[], object]) -> Iterator[None]:
        """For a `with` statement, whose block runs for as long as `condition()` is true."""
        if not callable(condition):
            raise TypeError("while_ takes a function, such as `lambda: n.value < limit`")
        token = self._tracer.begin_while()
        with self._block(token, is_loop=True):
            self._tracer.begin_while_body(token, condition())
            yield


class Kernel:
    """A parallel loop, as `kernel` makes it. Call it with the arguments that follow `k`."""

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._name = getattr(function, "__name__", "kernel")
        self._traced: dict[tuple[object, ...], _core._Kernel] = {}
        functools.update_wrapper(self, function)

    def __call__(self, *arguments: object) -> None:
        traced, operands = self._bind(arguments)
        traced.run(operands)

    def explain(self, *arguments: object) -> Explanation:
        """How it would be run: its checks, its cost and its split. Nothing is written."""
        traced, operands = self._bind(arguments)
        return Explanation._of(*traced.explain(operands))

    def _bind(self, arguments: Sequence[object]) -> tuple[_core._Kernel, list[Any]]:
        operands: list[Any] = [
            x if type(x) in _NUMBERS or isinstance(x, Array) else _convert(x) for x in arguments
        ]
        signature = tuple(
            type(x) if type(x) in _NUMBERS else (type(x), x.dtype, x.ndim) for x in operands
        )
        traced = self._traced.get(signature)
        if traced is None:
            watch = Watch(self._name)
            # A traced value has no elements for NumPy to check.
            with numpy.errstate(all="ignore"):
                traced = watch.checked(lambda: self._trace(operands, watch))
            self._traced[signature] = traced
        for given, is_written in zip(arguments, traced.written, strict=True):
            if is_written and not isinstance(given, numpy.ndarray | Array):
                raise TypeError(
                    f"{self._name}: an argument that is stored to must be an array, "
                    f"not {type(given).__name__}"
                )
        return traced, operands

    def _trace(self, operands: Sequence[Any], watch: Watch) -> _core._Kernel:
        import inspect

        tracer = _core._Tracer(self._name)
        named = list(inspect.signature(self._function).parameters.values())[1:]
        parameters: list[object] = []
        for number, operand in enumerate(operands):
            is_named = (
                number < len(named) and named[number].kind != inspect.Parameter.VAR_POSITIONAL
            )
            name = named[number].name if is_named else f"argument {number + 1}"
            if type(operand) is ndarray:
                parameters.append(KernelParameter(tracer, name, operand))
            else:
                parameters.append(tracer.scalar(name, getattr(operand, "dtype", type(operand))))
        if self._function(KernelBody(tracer, watch), *parameters) is not None:
            raise TypeError(f"{self._name}: a kernel returns nothing, and stores to its arguments")
        return tracer.finish()


def _convert(argument: object) -> Any:
    if isinstance(argument, numpy.ndarray) and not argument.dtype.isnative:
        argument = argument.astype(argument.dtype.newbyteorder("="))
        argument.flags.writeable = False
    array = _core.asarray(argument)
    return array[()] if array.ndim == 0 else array


def kernel(function: Callable[..., None]) -> Kernel:
    """Makes a parallel loop of `function`, for what array operations cannot say.

    The function is called to record the loop, once or twice for each combination of dtypes and
    ranks. It gets a `KernelBody`, and then a `KernelParameter` for each array and a scalar for each
    number. Only a local carries a value round a loop or out of a block: a plain variable that would
    do so is an error.

    >>> import fusile
    >>> @fusile.kernel
    ... def lower_sums(k, out, a):
    ...     i = k.parallel(out.shape[0])
    ...     total = k.local(0, a.dtype)
    ...     for j in k.range(i + 1):
    ...         total.value += a[i, j]
    ...     out[i] = total.value
    >>> out = fusile.empty(3)
    >>> lower_sums(out, fusile.ones((3, 3)))
    >>> out
    array([1., 2., 3.])
    """
    return Kernel(function)
