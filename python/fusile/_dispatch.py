"""NumPy's protocols, by which `numpy.sin(x)` and `numpy.median(x)` call Fusile's and stay lazy."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Collection
from typing import Any

import numpy

from . import _core, _fallback
from ._common import as_array, is_weak
from ._core import Array, ndarray
from ._nests import leaves

_MODULES = {"numpy", "numpy.fft", "numpy.linalg", "numpy.lib.stride_tricks"}
# These take a device. The other functions that take `like` make their array and then move it.
_PLACED = {"arange", "array", "asanyarray", "asarray", "empty", "eye", "full", "ones", "zeros"}
# Fusile's are always complex, as the standard asks, but NumPy's are so only from version 2.5.
_DEPEND_ON_VERSION = {"numpy.linalg.eig", "numpy.linalg.eigvals"}

OWN_UFUNCS: dict[Any, _core.ufunc] = {}
"""Fusile's ufunc for each of NumPy's that has been met, so that a plain call runs no Python."""


@functools.cache
def own_version(module: str, name: str) -> Any:
    """Fusile's own version of a function of NumPy's, if it has one."""
    if module not in _MODULES:
        return None
    return vars(importlib.import_module(module.replace("numpy", "fusile", 1))).get(name)


def _special(ufunc: Any, inputs: tuple[Any, ...]) -> Any:
    """Fusile's result, if `ufunc` is SciPy's and Fusile has the loop that SciPy would choose."""
    ours = _core._SPECIAL.get(name := ufunc.__name__)
    if not ours or id(getattr(sys.modules.get("scipy.special"), name, None)) != id(ufunc):
        return None
    inputs = tuple(x if is_weak(x) else as_array(x) for x in inputs)
    given = [type(x) if is_weak(x) else x.dtype for x in inputs]
    *loop, result = ufunc.resolve_dtypes((*given, None))
    if result.kind != "f" or result.itemsize > 8 or {*loop} != {result}:
        return None
    return ours(*(x if is_weak(x) else x.astype(result, copy=False) for x in inputs))


def array_ufunc(
    ufunc: Any, method: str, inputs: tuple[Any, ...], keywords: dict[str, Any] | None
) -> Any:
    """`__array_ufunc__`."""
    keywords, name, is_call = keywords or {}, ufunc.__name__, method == "__call__"
    is_numpys = getattr(numpy, name, None) is ufunc
    path = ("numpy." if is_numpys else "") + name + ("" if is_call else f".{method}")
    theirs = ufunc if is_call else getattr(ufunc, method)
    for operand in (*inputs, *keywords.get("out", ())):
        if _fallback.is_foreign(type(operand), "__array_ufunc__"):
            result = operand.__array_ufunc__(ufunc, method, *inputs, **keywords)
            # A library may know only NumPy's arrays, as Dask does.
            is_declined = result is NotImplemented
            return _fallback.run(path, theirs, inputs, keywords, None) if is_declined else result
    if is_call and not keywords and (result := _special(ufunc, inputs)) is not None:
        return result
    ours = own_version("numpy", name) if is_numpys else None
    if isinstance(ours, _core.ufunc):
        OWN_UFUNCS[ufunc] = ours
    found = ours if is_call else getattr(ours, method, None)
    return found(*inputs, **keywords) if found else _fallback.run(path, theirs, inputs, keywords)


def array_function(
    self: Array,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    """`__array_function__`."""
    name = f"{function.__module__}.{function.__name__}"
    for kind in types:
        if _fallback.is_foreign(kind, "__array_function__"):
            other: Any = next((x for x in leaves((arguments, keywords)) if type(x) is kind), None)
            if other is None:
                return NotImplemented
            result = other.__array_function__(function, types, arguments, keywords)
            is_declined = result is NotImplemented
            return (
                _fallback.run(name, function, arguments, keywords, None) if is_declined else result
            )
    if name in _DEPEND_ON_VERSION:
        return _fallback.run(name, function, arguments, keywords, None)
    ours = own_version(function.__module__, function.__name__)
    # Only a function that makes arrays is called with no dispatcher, and `self` is its `like`.
    is_like = not hasattr(function, "_implementation")
    if ours is None:
        result = _fallback.run(name, function, arguments, keywords)
    elif is_like and function.__name__ in _PLACED:
        return ours(*arguments, **{"device": self.device, **keywords})
    else:
        result = ours(*arguments, **keywords)
    return result.to_device(self.device) if is_like and type(result) is ndarray else result
