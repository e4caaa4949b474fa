"""Calls a function with the names that it has for NumPy meaning Fusile.

NumPy itself is not patched, since libraries that the function calls need its real arrays. The
function is instead made anew over another dict of globals, for each call.
"""

from __future__ import annotations

import builtins
import dis
import functools
import importlib
import sys
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, get_args

from .._core import Array, bfloat16, ndarray

# The modules of NumPy that Fusile has, or can find names for.
_MODULES = ("numpy", "numpy.linalg", "numpy.fft", "numpy.random")


def call_with_fusile_as_numpy(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """Calls `function`. One that is not written in Python has no names to change."""
    if isinstance(function, functools.partial):
        arguments, keywords = function.args + arguments, function.keywords | keywords
        return call_with_fusile_as_numpy(function.func, arguments, keywords)
    if isinstance(function, MethodType):
        arguments = (function.__self__, *arguments)
        return call_with_fusile_as_numpy(function.__func__, arguments, keywords)
    if isinstance(function, FunctionType):
        function = _Globals(function.__globals__).adopt(function)
    return function(*arguments, **keywords)


class _Globals(dict[str, Any]):
    """A module's globals as they are at each look, with NumPy's things replaced."""

    def __init__(self, real: dict[str, Any]) -> None:
        super().__init__({name: real[name] for name in _IDENTITY if name in real})
        self["__builtins__"] = _BUILTINS
        self.real = real
        self.adopted: dict[FunctionType, FunctionType] = {}

    def __missing__(self, name: str) -> Any:
        value = self.replace(self.real[name] if name in self.real else _BUILTINS[name])
        # Looking here is slow, and a module or a function is not rebound in the middle of a call.
        if isinstance(value, ModuleType | FunctionType | type) or name not in self.real:
            self[name] = value
        return value

    def replace(self, value: Any) -> Any:
        if isinstance(value, FunctionType) and value.__globals__ is self.real:
            return self.adopt(value)
        return _counterpart(value)

    def adopt(self, function: FunctionType) -> FunctionType:
        """`function`, over these globals."""
        if function in self.adopted:
            return self.adopted[function]
        if _needs_real_globals(function.__code__):
            return function
        self.adopted[function] = function  # It may be in its own closure.
        cells = function.__closure__ and tuple(map(self.cell, function.__closure__))
        twin = FunctionType(
            function.__code__, self, function.__name__, function.__defaults__, cells
        )
        twin.__kwdefaults__, twin.__dict__ = function.__kwdefaults__, function.__dict__
        self.adopted[function] = twin
        return twin

    def cell(self, cell: CellType) -> CellType:
        try:
            value = cell.cell_contents
        except ValueError:
            return cell
        replaced = self.replace(value)
        return cell if replaced is value else CellType(replaced)


@functools.lru_cache(maxsize=1024)
def _needs_real_globals(code: CodeType) -> bool:
    """Whether it assigns to a global or has a class's body, which both bypass `__missing__`."""
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    used = {instruction.opname for instruction in dis.get_instructions(code)}
    direct = {"STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_NAME"}
    return bool(used & direct) or any(map(_needs_real_globals, inner))


def _counterpart(value: Any) -> Any:
    """Fusile's module or function for one of NumPy's, and anything else as it is."""
    if isinstance(value, ModuleType):
        return _ours(value.__name__) if value.__name__ in _MODULES else value
    if callable(value) and not isinstance(value, type):
        name, home = getattr(value, "__name__", ""), getattr(value, "__module__", "numpy")
        if home in _MODULES and vars(sys.modules[home]).get(name) is value:
            return getattr(_ours(home), name) if name in dir(_ours(home)) else value
    return value


@functools.cache
def _ours(name: str) -> ModuleType:
    return importlib.import_module(name.replace("numpy", "fusile"))


def _import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    # Compiled code imports through its caller's builtins too, passing a list, and needs NumPy.
    module = builtins.__import__(name, globals, locals, fromlist, level)
    return module if isinstance(fromlist, list) else _counterpart(module)


def _isinstance(value: Any, kinds: Any, /) -> bool:
    """The answer that NumPy's objects would give, whichever library made `value` or `kinds`."""
    if isinstance(value, kinds):
        return True
    import numpy

    if isinstance(value, ndarray):
        return isinstance(numpy.empty(0), kinds)
    if isinstance(value, Array):
        return value.dtype is not bfloat16 and isinstance(value.dtype.type(0), kinds)
    return isinstance(value, numpy.ndarray) and _has_ndarray(kinds)


def _has_ndarray(kinds: Any) -> bool:
    members = kinds if isinstance(kinds, tuple) else get_args(kinds)
    return kinds is ndarray or any(map(_has_ndarray, members))


_BUILTINS = vars(builtins) | {"__import__": _import, "isinstance": _isinstance}
# What the interpreter reads from a function's globals without going through `__missing__`.
_IDENTITY = ("__name__", "__package__", "__spec__", "__file__", "__loader__")
