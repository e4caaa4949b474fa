"""The variables of running functions: their names, and the items and attributes behind those."""

from __future__ import annotations

import contextlib
import itertools
import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from types import FrameType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple

import numpy

from . import _core

# The attributes of their objects, such as a logger's, are not the program's variables.
_LIBRARIES = sys.stdlib_module_names | {"fusile", "numpy"}
_SCALARS = {bool, int, float, complex, str, bytes, type(None)}
# A NumPy array has no version, and may be a huge table. So only its start is compared.
_COMPARED_ELEMENTS = 1 << 16

# A frame's position, and how the variable is written there.
Name = tuple[int, str]


class Variable(NamedTuple):
    """A variable as it was at one moment."""

    value: object
    # It differs once the variable is assigned another value, or its value is changed in place.
    state: object
    read: Callable[[], object]
    write: Callable[[object], None]


Named = Iterator[tuple[str, Variable]]


def variables_of(frames: list[FrameType]) -> dict[Name, Variable]:
    """Every variable that the code of `frames` can reach, the nearest first."""
    found: dict[Name, Variable] = {}
    waiting = deque((position, _of_frame(frame)) for position, frame in enumerate(frames))
    entered: set[int] = set()
    while waiting:
        position, named = waiting.popleft()
        for name, variable in named:
            found[position, name] = variable
            if type(variable.value) not in _SCALARS and id(variable.value) not in entered:
                entered.add(id(variable.value))
                waiting.append((position, _inside(name, variable.value)))
    return found


def _of_frame(frame: FrameType) -> Named:
    def read(name: str) -> object:
        return frame.f_locals[name]

    def write(name: str, value: object) -> None:
        frame.f_locals[name] = value
        if sys.version_info < (3, 13):
            import ctypes

            # `f_locals` is a copy there, which debuggers write back in this way.
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)

    yield from _globals(frame.f_code.co_names, frame.f_globals)
    for name, value in list(frame.f_locals.items()):
        yield name, Variable(value, _state(value), partial(read, name), partial(write, name))


def _globals(names: tuple[str, ...], namespace: dict[str, Any]) -> Named:
    return ((name, _item(namespace, name, namespace[name])) for name in names if name in namespace)


def _inside(name: str, value: Any) -> Named:
    kind = type(value)
    if issubclass(kind, tuple):
        for at, item in enumerate(value):
            if type(item) not in _SCALARS:
                yield from _inside(f"{name}[{at}]", item)
    elif issubclass(kind, list | deque | dict):
        for key, item in list(value.items() if issubclass(kind, dict) else enumerate(value)):
            yield f"{name}[{key!r}]", _item(value, key, item)
    elif kind is FunctionType and not _is_of_library(value):
        yield from _globals(value.__code__.co_names, value.__globals__)
        for free, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # It has not been assigned yet.
                yield f"{name}'s {free}", _attribute(cell, "cell_contents", cell.cell_contents)
    elif kind is SimpleNamespace or not _is_of_library(value if issubclass(kind, type) else kind):
        for key, item in _attributes(value).items():
            yield f"{name}.{key}", _attribute(value, key, item)


def _is_of_library(definition: object) -> bool:
    return str(definition.__module__).partition(".")[0] in _LIBRARIES


def _attributes(owner: Any) -> dict[str, object]:
    """The data in its class, its dict and its slots. No property is computed."""
    is_class = issubclass(type(owner), type)
    found = {
        key: value
        for base in reversed((owner if is_class else type(owner)).__mro__)
        for key, value in vars(base).items()
        if not key.startswith("__") and not hasattr(type(value), "__get__")
    }
    # The default state of an object is its dict, or a pair of that and its slots.
    state: Any = None if is_class else object.__getstate__(owner)
    for part in state if isinstance(state, tuple) else [state]:
        found |= part or {}
    return found


def _item(holder: Any, key: object, value: object) -> Variable:
    read, write = partial(operator.getitem, holder, key), partial(operator.setitem, holder, key)
    return Variable(value, _state(value), read, write)


def _attribute(owner: object, key: str, value: object) -> Variable:
    # The owner's own `__setattr__` may check or convert what it is given.
    assign: Any = type.__setattr__ if issubclass(type(owner), type) else object.__setattr__
    return Variable(value, _state(value), partial(getattr, owner, key), partial(assign, owner, key))


def _state(value: Any) -> object:
    kind = type(value)
    if kind in _SCALARS:
        # By its text, NaN equals itself, and the two zeros differ.
        return repr(value)
    if issubclass(kind, tuple):
        return tuple(map(_state, value))
    if issubclass(kind, numpy.generic):
        return kind, value.tobytes()
    if kind is _core.ndarray:
        return id(value), _core._Tracer.version(value)
    if issubclass(kind, numpy.ndarray):
        return id(value), numpy.asarray(value).flat[:_COMPARED_ELEMENTS].tobytes()
    if issubclass(kind, list | deque | set) or hasattr(kind, "__length_hint__"):
        return id(value), operator.length_hint(value)
    if kind is itertools.count:
        return id(value), repr(value)
    return id(value)
