"""What NumPy's names mean inside a fused function.

NumPy's ufuncs and most of its functions hand Fusile's arrays to Fusile by themselves, so they stay
what they are. Only those that make an array from nothing, such as `zeros`, are replaced.
"""

from __future__ import annotations

import functools
import importlib
import sys
from contextvars import ContextVar
from types import ModuleType
from typing import Any

import numpy

from .._origin import package

is_inside: ContextVar[bool] = ContextVar("is_inside_a_fused_function", default=False)

_MODULES = ("numpy", "numpy.linalg", "numpy.fft", "numpy.random")
# These look for another library's array among their arguments, but are mostly given numbers.
_RANGES = {"linspace", "logspace", "geomspace"}


class _Module:
    """Stands for one of NumPy's modules. To other threads, which may see it, it is still NumPy."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __getattribute__(self, name: str) -> Any:
        module = object.__getattribute__(self, "name")
        if is_inside.get() and (found := _replacement(module, name)) is not None:
            return found
        return getattr(sys.modules[module], name)


_STAND_INS = {name: _Module(name) for name in _MODULES}


@functools.cache
def _replacement(module: str, name: str) -> Any:
    """What replaces the attribute `name` of NumPy's `module`, if anything does."""
    if f"{module}.{name}" in _MODULES:
        importlib.import_module(f"{module}.{name}")
        return _STAND_INS[f"{module}.{name}"]
    ours = importlib.import_module(module.replace("numpy", "fusile"))
    if name.startswith("_") or name not in dir(ours):
        return None
    theirs = getattr(sys.modules[module], name, None)
    dispatches = isinstance(theirs, numpy.ufunc) or hasattr(theirs, "_implementation")
    if isinstance(theirs, type | ModuleType | float) or dispatches and name not in _RANGES:
        return None
    return getattr(ours, name)


def counterpart(value: Any) -> Any:
    """What replaces one of NumPy's modules or functions, if `value` is such and anything does."""
    if type(value) is ModuleType:
        return _STAND_INS.get(value.__name__)
    # Asking any other object for its name could run the user's code.
    if package(getattr(type(value), "__module__", None)) not in ("builtins", "numpy"):
        return None
    name, home = getattr(value, "__name__", None), getattr(value, "__module__", None)
    if isinstance(name, str) and home in _MODULES and vars(sys.modules[home]).get(name) is value:
        return _replacement(home, name)
    return None
