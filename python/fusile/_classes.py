"""Makes Fusile's arrays pass for NumPy's, and `fusile.ndarray` mean what `numpy.ndarray` does.

An array's `__class__` is `numpy.ndarray`, which `isinstance` believes and C code does not.

Libraries hand a program NumPy's arrays, so those are instances too. And a subclass or an array
over a buffer is simply NumPy's, since only that can run the hooks that they rely on.
"""

from __future__ import annotations

import functools
import sys
from types import CodeType
from typing import Any

import numpy

from . import _core as core
from ._core import ndarray
from ._fallback import on_host
from ._origin import is_library, package

# These convert what they do not know too, though they never name `__array__`.
_CONVERTERS = {("pandas", "isin"), ("pandas", "ensure_arraylike_for_datetimelike")}


def asker_converts() -> bool:
    """Whether the code that is asking for an array's class is better told that it is not NumPy's.

    A library's function that looks for `__array__` converts what it does not know, but keeps what
    it takes for NumPy's. So pandas would store Fusile's array in an index, and then fail at the
    first search, which is compiled.
    """
    frame = sys._getframe(1)
    return _converts(frame.f_code, frame.f_globals.get("__name__"))


@functools.lru_cache(maxsize=1024)
def _converts(code: CodeType, module: object) -> bool:
    name = package(module)
    return is_library(name) and "__array__" in code.co_consts or (name, code.co_name) in _CONVERTERS


class _ArrayClass(type):
    def __new__(mcs, name: str, bases: tuple[type, ...], members: Any, **keywords: Any) -> Any:
        theirs = tuple(numpy.ndarray if base is ndarray else base for base in bases)
        return type(name, theirs, members, **keywords)

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, numpy.ndarray)

    def __subclasscheck__(cls, other: type) -> bool:
        return other is ndarray or issubclass(other, numpy.ndarray)


def _new(cls: type, *arguments: Any, **keywords: Any) -> Any:
    """`ndarray(shape)` is `empty(shape)`. NumPy makes the others."""
    if cls is not ndarray:
        return numpy.ndarray.__new__(cls, *arguments, **keywords)
    return on_host(numpy.ndarray, arguments, keywords)


def install() -> None:
    """Gives `ndarray` these meanings."""
    ndarray.__new__ = staticmethod(_new)  # type: ignore[method-assign]
    core._set_metaclass(_ArrayClass)
