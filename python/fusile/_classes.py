"""Makes `fusile.ndarray` mean what `numpy.ndarray` does in a program whose import was changed.

Libraries hand such a program NumPy's arrays, so those are instances too. And a subclass or an array
over a buffer is simply NumPy's, since only that can run the hooks that they rely on.
"""

from __future__ import annotations

from typing import Any

import numpy

from . import _core as core
from ._core import ndarray
from ._fallback import on_host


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
    ndarray.__new__ = staticmethod(_new)  # type: ignore[method-assign,assignment]
    core._set_metaclass(_ArrayClass)
