"""One call of a fused function: Fusile's arrays are swapped in for NumPy's, and then out again."""

from __future__ import annotations

import _thread
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy

from .. import _core
from .._core import Array, ndarray
from .._nests import is_tuple, leaves, map_leaves, rebuilt
from ._namespace import counterpart, is_inside
from ._reach import Reach

# The thread of the running call that each stand-in belongs to, by the stand-in's id.
_ON_LOAN: dict[int, int] = {}
# Walks and swaps take turns, so that a stand-in which a walk finds is still on loan when it ends.
_SWAPPING = threading.RLock()
os.register_at_fork(
    before=_SWAPPING.acquire, after_in_parent=_SWAPPING.release, after_in_child=_SWAPPING.release
)


def call(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any], home: str
) -> Any:
    """Calls `function`, which is of the package `home`."""
    is_nested = is_inside.get()
    returns_ours = is_nested or any(map(_is_users_own, leaves((arguments, keywords))))
    given, results = [arguments, dict(keywords)], [None]
    with ExitStack() as afterwards:
        with _SWAPPING:
            swap = _Swap(Reach([function, given], home), is_nested, returns_ours)
            afterwards.callback(swap.swap_out, [function, given, results], results, home)
            swap.swap_in()
        afterwards.callback(is_inside.reset, is_inside.set(True))
        was_lazy = _core._keep_scalars_lazy(not swap.meets_library)
        afterwards.callback(_core._keep_scalars_lazy, was_lazy)
        results[0] = function(*given[0], **given[1])  # type: ignore[arg-type]
    return results[0]


def _is_users_own(value: Any) -> bool:
    return isinstance(value, Array) and id(value) not in _ON_LOAN


class _Swap:
    """What has been swapped for one call."""

    def __init__(self, reach: Reach, is_nested: bool, returns_ours: bool) -> None:
        self._is_nested, self._returns_ours = is_nested, returns_ours
        self.meets_library, self._places = reach.meets_library, reach.places
        found = reach.found.values()
        sources = [x for x in found if type(x) is numpy.ndarray]
        exposed = reach.exposed + sources * reach.is_unsafe
        self._borrowed = _core._Borrowed(sources, exposed, _thread._count() > 0)
        reach.exposed.clear()
        pairs = zip(sources, self._borrowed.arrays, strict=True)
        self._arrays = [(source, stand_in) for source, stand_in in pairs if source is not stand_in]
        self._others = {id(x): x for x in found if isinstance(x, Array)}
        """Fusile's arrays that were there before, and stay."""
        self._holds_ours = any(map(_is_users_own, self._others.values()))
        names = [(x, counterpart(x)) for x in found if not isinstance(x, numpy.ndarray | Array)]
        self._stand_ins = {id(original): new for original, new in self._arrays + names}
        self.originals = {id(new): original for original, new in self._arrays + names}
        """What goes back in place of each thing. It grows as results are exported."""
        self._kept: list[Any] = []

    def swap_in(self) -> None:
        """Puts the stand-ins in their places."""
        _ON_LOAN.update((id(stand_in), _thread.get_ident()) for _, stand_in in self._arrays)
        for place in self._places:
            place.replace(place.value, self._stand_in(place.value))

    def _stand_in(self, value: Any) -> Any:
        if id(value) not in self._stand_ins and is_tuple(value):
            new = self._stand_ins[id(value)] = rebuilt(value, [*map(self._stand_in, value)])
            self.originals[id(new)] = value
        return self._stand_ins.get(id(value), value)

    def swap_out(self, roots: list[Any], results: list[Any], home: str) -> None:
        """Lands the writes, and leaves NumPy's arrays and scalars wherever `roots` lead."""
        if self._is_nested and not self.originals:
            return
        with _SWAPPING:
            reach = Reach(roots, home)
            on_loan = reach.found.keys() & _ON_LOAN.keys()
        returned = [x for x in leaves(results) if isinstance(x, Array)]
        left = [x for x in reach.found.values() if isinstance(x, Array)]
        exports = [] if self._is_nested else self._exports(returned, left)
        try:
            self._borrowed.finish(exports + (returned if self._arrays else []))
            self._land_other_threads()
            for array in exports:
                if id(array) not in on_loan:
                    self._export(array)
        finally:
            with _SWAPPING:
                for source, stand_in in self._arrays:
                    del _ON_LOAN[id(stand_in)]
                    _copy_form(stand_in, source)
                self._restore(reach)
        results[0] = map_leaves(self._original, results[0])

    def _exports(self, returned: list[Array], left: list[Array]) -> list[Array]:
        """Which of the arrays that were returned, or left in some place, become NumPy's."""
        scalars = [x for x in left if type(x) is Array and x.device == "cpu"]
        if self._returns_ours:
            return scalars
        # An object that had Fusile's arrays before goes on having them.
        return returned + (scalars if self._holds_ours else left + scalars)

    def _land_other_threads(self) -> None:
        """Another thread's call has these on loan, but this call's writes must land now."""
        this_thread = _thread.get_ident()
        for key, array in self._others.items():
            if _ON_LOAN.get(key, this_thread) != this_thread and array.device == "cpu":
                array.__array__()

    def _export(self, array: Array) -> None:
        if not (id(array) in self.originals or id(array) in self._others):
            # Views that leave a GPU together must go on sharing their memory.
            others = self._others.values()
            if array.device != "cpu" and not any(_core._share_base(array, x) for x in others):
                _core._bring_to_host(array)
            is_on_host = array.device == "cpu" or _core._is_shared(array)
            can_share = type(array) is ndarray and is_on_host
            exported = array.__array__(copy=None if can_share else True)
            self.originals[id(array)] = exported if type(array) is ndarray else exported[()]
            self._kept.append(array)

    def _original(self, value: Any) -> Any:
        if id(value) not in self.originals and is_tuple(value):
            self.originals[id(value)] = rebuilt(value, [*map(self._original, value)])
            self._kept.append(value)
        return self.originals.get(id(value), value)

    def _restore(self, reach: Reach) -> None:
        # The second walk misses places that are no longer reached, and stand-ins for NumPy's names.
        for place in self._places:
            place.replace(self._stand_in(place.value), place.value)
        for place in reach.places:
            place.replace(place.value, self._original(place.value))


def _copy_form(stand_in: Any, source: Any) -> None:
    """Makes the changes to `source` that the function made to its stand-in's shape and flags."""
    if stand_in.shape != source.shape:
        source.shape = stand_in.shape
    if source.flags.writeable and not _core._flags(stand_in)[2]:
        source.flags.writeable = False
