"""What Fusile lacks runs in NumPy, with one warning that names it.

NumPy is given read-only snapshots, so a write that nobody expected is an error. What it is known
to write to is a copy, which is then assigned back.
"""

from __future__ import annotations

import functools
import importlib
import sys
import warnings
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NoReturn, TypeVar

from . import _core
from ._core import Array, DType
from ._nests import leaves, map_leaves

_F = TypeVar("_F", bound=Callable[..., Any])

# These write to their first argument, as each ufunc's `at` does.
_WRITERS = {"at", "copyto", "fill_diagonal", "place", "put", "put_along_axis", "putmask"}
# These take the elements of any library's array, where the others leave its meaning to it.
_CONVERTERS = {"array", "asarray", "ascontiguousarray", "asfortranarray", "result_type"}
# These compute nothing, so there is nothing to warn of.
_INERT_MODULES = {"numpy.dtypes", "numpy.exceptions", "numpy.typing", "numpy.version"}

_announced: set[str] = set()


class FallbackWarning(UserWarning):
    """NumPy did something that Fusile lacks, so the work was neither lazy nor fused."""

    __module__ = "fusile"


def missing(numpy_module_name: str, name: str) -> Any:
    """What stands for NumPy's attribute `name`, for a module's `__getattr__` to return."""
    found = None if name.startswith("_") else _find(numpy_module_name, name)
    if found is None:
        ours = numpy_module_name.replace("numpy", "fusile", 1)
        raise AttributeError(f"module '{ours}' has no attribute '{name}'")
    full_name = f"{numpy_module_name}.{name}"
    if isinstance(found, type | ModuleType):
        inert = (BaseException, sys.modules["numpy"].generic)
        if not (
            issubclass(found, inert) if isinstance(found, type) else full_name in _INERT_MODULES
        ):
            _announce(full_name, "Fusile lacks it")
        return found
    return _InNumPy(full_name, found) if callable(found) else found


class _InNumPy:
    """One of NumPy's functions, taking and giving Fusile's arrays."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name, self.__wrapped__, self.__doc__ = name, function, function.__doc__
        self.__name__ = name.rpartition(".")[2]

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return run(self._name, self.__wrapped__, arguments, keywords)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.__wrapped__, name)
        return _InNumPy(f"{self._name}.{name}", found) if callable(found) else found

    def __repr__(self) -> str:
        return f"<{self._name}, for Fusile's arrays>"


def numpy_function(function: _F) -> _F:
    """Makes `function` Fusile's version of NumPy's of its name, which takes the calls it cannot."""
    return _publish(function, function, functools.partial(retry, _numpy_name(function)))


def natively(native: Callable[..., Any]) -> Callable[[_F], _F]:
    """`numpy_function`, but a call that `native` takes goes there, and runs no Python."""

    def decorate(function: _F) -> _F:
        general = numpy_function(function)
        return _publish(function, native, lambda _, given, named: general(*given, **named))

    return decorate


def _publish(function: _F, first: Callable[..., Any], otherwise: Callable[..., Any]) -> _F:
    native = _core._Function(first, otherwise, converts=function.__name__ in _CONVERTERS)
    published: Any = functools.update_wrapper(native, function)
    published.__module__ = _public_module(function)
    return published  # type: ignore[no-any-return]


def _public_module(function: Callable[..., Any]) -> str:
    return function.__module__.partition("._")[0]


def _numpy_name(function: Callable[..., Any]) -> str:
    return f"{_public_module(function).replace('fusile', 'numpy', 1)}.{function.__name__}"


def retry(
    name: str, refusal: Exception, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> Any:
    """Gives NumPy a call that Fusile refused. If NumPy refuses it too, it was a mistake."""
    try:
        function = functools.reduce(getattr, name.split(".")[1:], importlib.import_module("numpy"))
        assert callable(function)
        _require_host(name, (arguments, keywords))
        result = on_host(function, arguments, keywords)
    except Exception as error:
        if isinstance(refusal, NotImplementedError):
            raise error from refusal
        raise refusal from None
    _announce(name, f"Fusile's refused this call ({refusal})")
    return result


def run(
    name: str, function: Callable[..., Any], arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> Any:
    """Calls NumPy's `function`, which Fusile lacks."""
    _require_host(name, (arguments, keywords))
    _announce(name, "Fusile lacks it")
    return on_host(function, arguments, keywords)


def lacks(what: str) -> NoReturn:
    """Leaves the present call of a `numpy_function` to NumPy."""
    raise NotImplementedError(f"it lacks {what}")


def on_host(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> Any:
    """Calls NumPy's `function`, converting the arrays that go in and come out."""
    import numpy

    targets = _arrays_in(keywords.get("out"))
    if isinstance(function, numpy.ufunc):
        targets += _arrays_in(arguments[function.nin :])
    elif getattr(function, "__name__", "") in _WRITERS:
        targets += _arrays_in(arguments[:1])
    copies = {id(target): numpy.array(target) for target in targets}
    originals = {id(copies[id(target)]): target for target in targets}

    def export(value: Any) -> Any:
        if not isinstance(value, Array):
            return value.dtype if isinstance(value, DType) else value
        return copies[id(value)] if id(value) in copies else snapshot(value)

    # The bare implementation cannot dispatch back here, whatever container hides an array.
    defers = any(is_foreign(type(x), "__array_function__") for x in arguments)
    call = function if defers else getattr(function, "_implementation", function)
    result = call(*map_leaves(export, arguments), **map_leaves(export, dict(keywords)))
    for target in targets:
        target[...] = copies[id(target)]
    device = "cpu" if _arrays_in((arguments, keywords)) else None
    given = {id(value) for value in leaves(keywords.get("out"))}

    def take_back(value: Any) -> Any:
        if id(value) in originals or id(value) in given:
            return originals.get(id(value), value)
        return _adopt(value, device)

    return map_leaves(take_back, result)


def is_foreign(kind: type, protocol: str) -> bool:
    """Whether it is a third library's array, which has NumPy's `protocol` of its own."""
    return hasattr(kind, protocol) and not issubclass(kind, Array | sys.modules["numpy"].ndarray)


def snapshot(array: Array) -> Any:
    """`array` as NumPy would have it: a read-only array, or a scalar."""
    exported = importlib.import_module("numpy").asarray(array)
    return exported if isinstance(array, _core.ndarray) else exported[()]


def _adopt(value: Any, device: str | None) -> Any:
    numpy = sys.modules["numpy"]
    is_scalar = isinstance(value, numpy.generic)
    if not (is_scalar or type(value) is numpy.ndarray):
        return value
    if not isinstance(getattr(_core, value.dtype.name, None), DType):
        return value
    array = _core.asarray(value, copy=True, device=device)
    if is_scalar:
        return array[()]
    # It may be a view of an argument, which a write to the copy would not reach.
    _, is_read_only = value.__array_interface__["data"]
    return _core.broadcast_to(array, array.shape) if is_read_only else array


def _arrays_in(value: Any) -> list[Any]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Array)]


def _require_host(name: str, arguments: Any) -> None:
    for array in _arrays_in(arguments):
        if array.device != "cpu":
            raise ValueError(
                f"{name}: Fusile has no version of this for '{array.device}', and NumPy's runs on "
                "the host. Move the arrays there with to_device('cpu')."
            )


def _find(module_name: str, name: str) -> Any:
    return getattr(importlib.import_module(module_name), name, None)


def _announce(name: str, reason: str) -> None:
    if name in _announced:
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "fusile":
        frame, level = frame.f_back, level + 1
    warnings.warn(f"{name} runs in NumPy, unfused: {reason}", FallbackWarning, stacklevel=level)
    _announced.add(name)
