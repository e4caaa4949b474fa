"""NumPy's protocols, by which `numpy.sin(x)` and `numpy.median(x)` call Fusile's and stay lazy."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Collection
from typing import Any

from . import _fallback
from ._core import Array, DType

_MODULES = {"numpy", "numpy.fft", "numpy.linalg", "numpy.lib.stride_tricks"}


@functools.cache
def own_version(module: str, name: str) -> Any:
    """Fusile's own version of a function of NumPy's, if it has one."""
    if module not in _MODULES:
        return None
    return vars(importlib.import_module(module.replace("numpy", "fusile", 1))).get(name)


def _is_subclass(kind: type) -> bool:
    """Whether it is such as a masked array, whose meaning a conversion would lose."""
    ndarray = sys.modules["numpy"].ndarray
    return kind is not ndarray and issubclass(kind, ndarray)


@functools.lru_cache(maxsize=1024)
def _for_ufunc(ufunc: Any, method: str, *kinds: type) -> Callable[..., Any]:
    """What serves a ufunc's method for operands of these types, as in `numpy.float64(2) * x`."""
    if any(_fallback.is_foreign(kind, "__array_ufunc__") for kind in kinds):
        return lambda *inputs, **keywords: NotImplemented
    name, is_call = ufunc.__name__, method == "__call__"
    is_numpys = getattr(sys.modules["numpy"], name, None) is ufunc
    ours = own_version("numpy", name) if is_numpys and not any(map(_is_subclass, kinds)) else None
    found: Callable[..., Any] | None = ours if is_call else getattr(ours, method, None)
    name = ("numpy." if is_numpys else "") + name + ("" if is_call else f".{method}")
    theirs = ufunc if is_call else getattr(ufunc, method)
    return found or (lambda *inputs, **keywords: _fallback.run(name, theirs, inputs, keywords))


def array_ufunc(self: Array, ufunc: Any, method: str, /, *inputs: Any, **keywords: Any) -> Any:
    """`__array_ufunc__`."""
    kinds = map(type, inputs + keywords.get("out", ()))
    return _for_ufunc(ufunc, method, *kinds)(*inputs, **keywords)


def array_function(
    self: Array,
    function: Callable[..., Any],
    types: Collection[type],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
) -> Any:
    """`__array_function__`."""
    if any(_fallback.is_foreign(kind, "__array_function__") for kind in types):
        return NotImplemented
    name = f"{function.__module__}.{function.__name__}"
    ours = own_version(function.__module__, function.__name__)
    if ours is None or any(map(_is_subclass, types)):
        return _fallback.run(name, function, arguments, keywords)
    try:
        result = ours(*arguments, **keywords)
    except (TypeError, NotImplementedError) as refusal:
        return _fallback.retry(name, refusal, arguments, keywords)
    return result.dtype if isinstance(result, DType) else result
