"""One call of a function, traced at the arguments that it is differentiated with respect to."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy

from .. import _core
from .._bodies import flatten, unflatten
from .._core import Array, TraceError, ndarray
from .._creation import empty_like
from .._deferred import resolved
from .._fuse._reach import Reach
from .._jit._survey import is_field
from .._origin import package


def arrays_in(nest: Any) -> list[Any]:
    """The leaves of `nest`, with a field's values in its place."""
    return [leaf._whole if is_field(leaf) else resolved(leaf) for leaf in flatten(nest)]


def like(model: Any, arrays: Iterable[Any]) -> Any:
    """A nest like `model` that has `arrays`. Its fields have no boundary conditions."""
    pairs = zip(flatten(model), arrays, strict=True)
    return unflatten(model, (_field_like(x, new) if is_field(x) else new for x, new in pairs))


def _field_like(model: Any, values: Any) -> Any:
    from ..fields import Field

    window = (model._keywords or {}).get("window")
    return Field(model.grid, model.location, values, window=window)


def stand_in(leaf: Any, placeholder: Any) -> Any:
    """What the function is given in place of `leaf`."""
    if is_field(leaf):
        if leaf._keywords is None:
            return _field_like(leaf, placeholder)
        return leaf._remaker()(placeholder)
    if type(leaf) in (float, complex):
        return _core._weak(placeholder)
    if type(leaf) is not ndarray:
        return placeholder
    # Its layout decides what is a view of it.
    new = empty_like(leaf, dtype=placeholder.dtype)
    new[...] = placeholder
    return new


class Point:
    """A call of `function`, traced with respect to the `arguments` that `argnums` names."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        given: tuple[Sequence[Any], dict[str, Any]],
        argnums: int | Sequence[int],
        has_aux: bool,
    ) -> None:
        self._name, self._function, self._given, self._has_aux = name, function, given, has_aux
        self._is_several = isinstance(argnums, Sequence)
        self._numbers = self._checked(argnums if isinstance(argnums, Sequence) else [argnums])
        self._chosen = tuple(given[0][number] for number in self._numbers)
        self._written: list[tuple[Any, Any]] = []
        self.output: Any = None
        self.aux: Any = None
        self.primals = arrays_in(self._chosen)
        for primal in self.primals:
            if not isinstance(
                primal, Array | numpy.ndarray | numpy.generic | complex | float | int
            ):
                raise TypeError(
                    f"{name}: cannot differentiate with respect to a {type(primal).__name__}. "
                    "Pass floats, arrays or fields, in tuples, lists or dicts."
                )
        others = [x for at, x in enumerate(given[0]) if at not in self._numbers]
        self._outside = [x for x in self._reached(others) if type(x) is ndarray]
        self.derivation = _core._Derivation(self._call, self.primals, self._outside)

    def _checked(self, argnums: Sequence[int]) -> list[int]:
        count, numbers = len(self._given[0]), [*map(operator.index, argnums)]
        if not all(-count <= number < count for number in numbers):
            raise TypeError(f"{self._name}: argnums is {argnums}, but there are {count} arguments")
        if len({number % count for number in numbers}) < len(numbers):
            raise ValueError(f"{self._name}: argnums names an argument twice")
        return [number % count for number in numbers]

    def _reached(self, *roots: Any) -> list[Any]:
        home = package(getattr(self._function, "__module__", None))
        found = Reach([self._function, self._given[1], *roots], home).found
        return [x for x in found.values() if isinstance(x, Array)]

    def _call(self, placeholders: list[Any]) -> tuple[list[Any], list[Any]]:
        leaves, arguments = flatten(self._chosen), list(self._given[0])
        stand_ins = [*map(stand_in, leaves, placeholders)]
        for number, nest in zip(self._numbers, unflatten(self._chosen, stand_ins), strict=True):
            arguments[number] = nest
        before = [*map(_version, stand_ins)]
        self.output = self._function(*arguments, **self._given[1])
        if self._has_aux:
            if not (isinstance(self.output, tuple | list) and len(self.output) == 2):
                raise TypeError(f"{self._name}: with has_aux, the function must return a pair")
            self.output, self.aux = self.output
        after = zip(leaves, stand_ins, before, strict=True)
        self._written = [(x, new) for x, new, old in after if _version(new) != old]
        for leaf, _ in self._written:
            others = [x for x in leaves if x is not leaf] + self._outside
            shares = any(type(x) is ndarray and _overlap(x, leaf) for x in others)
            if shares or sum(x is leaf for x in leaves) > 1:
                raise TraceError(
                    f"{self._name}: the function writes to an argument that it also reaches in "
                    "another way. Pass a copy."
                )
        written = [new for _, new in self._written]
        return arrays_in(self.output), self._reached(arguments, self.aux, written)

    def finish(self, outputs: list[Any]) -> Any:
        """Makes the function's writes to its arguments, and gives its `outputs` as it did."""
        for leaf, new in self._written:
            leaf.set(new.values) if is_field(leaf) else leaf.__setitem__(..., new)
        return like(self.output, outputs)

    def by_argument(self, arrays: Iterable[Any], are_fields: bool = True) -> Any:
        """One of `arrays` for each primal, nested as the arguments are."""
        nests = (like if are_fields else unflatten)(self._chosen, arrays)
        return nests if self._is_several else nests[0]


def _version(leaf: Any) -> Any:
    return leaf._native.version() if is_field(leaf) else _core._version(leaf)


def _overlap(array: Any, leaf: Any) -> bool:
    return type(leaf) is ndarray and _core._share_base(array, leaf)
