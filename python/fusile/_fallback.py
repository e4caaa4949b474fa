"""What Fusile lacks runs in NumPy, on aliases of Fusile's arrays, or on copies of those on a GPU.

A function hands a call over by raising `Unsupported` before it has done anything. NumPy then gives
the result or the error, so an odd argument needs no check of Fusile's own.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from types import FrameType, ModuleType
from typing import Any, NoReturn, TypeVar

import numpy

from . import _core
from ._core import Array, ndarray
from ._core import _LeftToNumPy as LeftToNumPy
from ._core import _Unsupported as Unsupported
from ._nests import leaves, map_leaves
from ._origin import is_library, package
from ._visit import Visit

_F = TypeVar("_F", bound=Callable[..., Any])
_Arguments = tuple[Any, ...]

# These take the elements of any library's array, where the others leave its meaning to it.
_CONVERTERS = {"array", "asarray", "ascontiguousarray", "asfortranarray", "result_type"}
# These do no arithmetic to trap, and NumPy's would order ties differently.
_SORTS = {"sort", "argsort", "partition", "argpartition", "unique_values"}

_announced: set[str] = set()


class FallbackWarning(UserWarning):
    """NumPy did something that Fusile lacks, so the work was neither lazy nor fused."""

    __module__ = "fusile"


def lacks(what: str) -> NoReturn:
    """Leaves the present call to NumPy, with a warning: another call might have been fused."""
    raise Unsupported(f"it lacks {what}")


def leave_to_numpy(reason: str) -> NoReturn:
    """Leaves the present call to NumPy, in silence: its user has nothing to change."""
    raise LeftToNumPy(reason)


@contextlib.contextmanager
def committed() -> Iterator[None]:
    """A block that calls the user's code or writes, after which NumPy must not start again."""
    try:
        yield
    except Unsupported as refusal:
        raise TypeError(*refusal.args) from refusal


def numpy_function(function: _F) -> _F:
    """Makes `function` Fusile's version of NumPy's of its name, which takes the calls it cannot."""
    return publish(function, [function])


def natively(native: Callable[..., Any]) -> Callable[[_F], _F]:
    """`numpy_function`, but a call that `native` takes goes there, and runs no Python."""
    return lambda function: publish(function, [native, function])


def publish(function: _F, forms: list[Callable[..., Any]], name: str | None = None) -> _F:
    """What stands for `function`: it tries `forms`, and then NumPy's function of this `name`."""
    module = (getattr(function, "__module__", None) or "fusile").partition("._")[0]
    name = name or f"{module.replace('fusile', 'numpy', 1)}.{function.__name__}"
    theirs = find(name)
    published: Any = _core._Function(
        forms,
        functools.partial(retry, name),
        converts=function.__name__ in _CONVERTERS,
        binds=hasattr(type(theirs), "__get__"),
    )
    functools.update_wrapper(published, function).__module__ = module
    return published  # type: ignore[no-any-return]


def retry(
    name: str,
    ours: Callable[..., Any],
    refusal: Exception,
    arguments: _Arguments,
    keywords: Mapping[str, Any],
) -> Any:
    """Gives NumPy's function of this `name` a call that `ours` refused."""
    theirs = find(name)
    if _core._is_trapping():
        return trapped(
            ours, None if name.rpartition(".")[2] in _SORTS else theirs, arguments, keywords
        )
    if theirs is None:
        raise TypeError(*refusal.args)
    reason = None if isinstance(refusal, LeftToNumPy) else f"Fusile's refused this call ({refusal})"
    try:
        return run(name, theirs, arguments, keywords, reason)
    except TypeError as error:
        error.add_note(f"Fusile had left this call to NumPy: {refusal}")
        raise


def trapped(
    ours: Callable[..., Any],
    theirs: Callable[..., Any] | None,
    arguments: _Arguments,
    keywords: Mapping[str, Any],
) -> Any:
    """A call while `errstate` traps. NumPy does it, or for a GPU first tries it on copies."""
    # A `TypeError` may be about one of Fusile's own keywords.
    with contextlib.suppress(TypeError):
        if theirs and "device" not in keywords and not _on_gpus((arguments, keywords)):
            return on_host(theirs, arguments, keywords)
        if theirs:
            on_host(theirs, *map_leaves(_copied, (arguments, {**keywords})))
    with numpy.errstate(all="ignore"):
        return ours(*arguments, **keywords)


def _copied(value: Any) -> Any:
    return value.__array__(copy=True) if type(value) is ndarray else value


def run(
    name: str,
    function: Callable[..., Any],
    arguments: _Arguments,
    keywords: Mapping[str, Any],
    reason: str | None = "Fusile lacks it",
) -> Any:
    """Calls NumPy's `function`. With a `reason`, it warns if that cost Fusile's arrays a fusion."""
    result = on_host(function, arguments, keywords)
    if reason and name not in _announced and ndarray in map(type, leaves((arguments, keywords))):
        # Nothing could have fused with a mere fact, or with what only NumPy can hold.
        outputs = [x for x in leaves(result) if isinstance(x, Array | numpy.number)]
        if outputs or result is None:
            _announce(name, reason)
    return result


def on_host(
    function: Callable[..., Any], arguments: _Arguments, keywords: Mapping[str, Any]
) -> Any:
    """Calls NumPy's `function`, converting the arrays that go in and come out."""
    visitors = _on_gpus((arguments, keywords))
    if not visitors:
        return _call(function, arguments, keywords, None)
    with Visit(getattr(function, "__name__", "a function"), visitors) as visit:
        return _call(function, arguments, keywords, visit)


def _call(
    function: Callable[..., Any],
    arguments: _Arguments,
    keywords: Mapping[str, Any],
    visit: Visit | None,
) -> Any:
    # What each array that NumPy is given stands for. It is held too, so that its id is not reused.
    given: dict[int, tuple[Any, Any]] = {}
    exports: dict[int, Any] = {}

    def export(value: Any) -> Any:
        if not isinstance(value, numpy.ndarray | Array):
            return numpy.ndarray if value is ndarray else value
        if id(value) not in exports:
            theirs = exports[id(value)] = for_numpy(visit.stand_in(value) if visit else value)
            given[id(theirs)] = theirs, value
        return exports[id(value)]

    arguments, keywords = map_leaves(export, (arguments, {**keywords}))
    # The bare implementation cannot dispatch back here, whatever container hides an array.
    if not any(is_foreign(type(x), "__array_function__") for x in leaves((arguments, keywords))):
        function = getattr(function, "_implementation", function)
    result = _core._fall_back(function, tuple(arguments), dict(keywords), visit is not None)
    devices = {value.device for _, value in given.values() if type(value) is ndarray}
    device = "cpu" if devices == {"cpu"} else None
    take = visit.bring_back if visit else functools.partial(adopt, device=device)
    return map_leaves(lambda x: given[id(x)][1] if id(x) in given else take(x), result)


def for_numpy(value: Any) -> Any:
    """What NumPy would have in place of Fusile's array or scalar. Anything else stays as it is."""
    if not isinstance(value, Array):
        return value
    return value.__array__() if type(value) is ndarray else value.__array__()[()]


def adopt(value: Any, device: str | None = None) -> Any:
    """Fusile's alias of NumPy's array, unless only NumPy can hold that."""
    return _core._adopt(value, device) if type(value) is numpy.ndarray else value


def is_foreign(kind: type, protocol: str) -> bool:
    """Whether it has NumPy's `protocol` of its own, as a third library's array does."""
    found = getattr(kind, protocol, None)
    return not (
        found is None or found is getattr(numpy.ndarray, protocol) or issubclass(kind, Array)
    )


def _on_gpus(arguments: Any) -> list[ndarray]:
    """The arrays whose memory is a GPU's, which that of an alias of NumPy's array never is."""
    arrays = [x for x in leaves(arguments) if type(x) is ndarray]
    return [x for x in arrays if x.device != "cpu" and not _core._is_shared(x)]


def missing(numpy_module_name: str, name: str) -> Any:
    """What stands for NumPy's attribute `name`, for a module's `__getattr__` to return."""
    full_name = f"{numpy_module_name}.{name}"
    found = None if name.startswith("_") else find(full_name)
    if found is None:
        ours = numpy_module_name.replace("numpy", "fusile", 1)
        raise AttributeError(f"module '{ours}' has no attribute '{name}'")
    is_function = callable(found) and not isinstance(found, type | ModuleType)
    return _in_numpy(full_name) if is_function else found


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
        return _in_numpy(f"{self._name}.{name}") if callable(found) else found

    def __repr__(self) -> str:
        return f"<{self._name}, for Fusile's arrays>"

    def __reduce__(self) -> Any:
        return _in_numpy, (self._name,)


@functools.cache
def _in_numpy(name: str) -> _InNumPy:
    return _InNumPy(name, find(name))


def find(name: str) -> Any:
    """What has this dotted name in NumPy or SciPy, if anything does."""
    library, *parts = name.split(".")
    is_there = library in sys.modules or importlib.util.find_spec(library)
    found: Any = importlib.import_module(library) if is_there else None
    for part in parts:
        found = getattr(found, part, None)
    return found


def _announce(name: str, reason: str) -> None:
    """Warns at the calling line, unless that is a library's, which its user cannot change."""
    frame: FrameType | None = sys._getframe()
    level, caller = 0, "fusile"
    while frame and caller == "fusile":
        caller, frame, level = package(frame.f_globals.get("__name__")), frame.f_back, level + 1
    if not is_library(caller):
        warnings.warn(f"{name} runs in NumPy, unfused: {reason}", FallbackWarning, stacklevel=level)
        _announced.add(name)
