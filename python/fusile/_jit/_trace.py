"""Calls a function once with placeholders in every place that it reads, and notes what it leaves.

Afterwards all is as it was: the first replay makes the function's changes, as every later one does.
"""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import pickle
import random
import weakref
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy

from .. import _core
from .._bodies import flatten
from .._core import Array, TraceError
from .._deferred import DeferredArray
from .._fuse._namespace import counterpart, is_inside
from .._nests import ATOMS, is_tuple, leaves, rebuilt
from ._survey import ABSENT, CONTENTS, Survey, is_field

_Maker = Callable[[list[Any], list[Any], dict[int, Any]], Any]
"""Makes a value again, from a replay's outputs, what its probes found, and what is already made."""

_FUNCTION = 2
"""The probe that finds the function, after those of the arguments and the keywords."""


def trace(
    survey_with: Callable[[list[Any]], Survey], *, is_exported: bool = False
) -> tuple[_core._Traced, Survey]:
    """Traces a call, which is surveyed anew if fields turn out to call functions of the user's."""
    survey = survey_with([])
    _core._take_callbacks()
    traced = _traced(survey, is_exported)
    # Those that nothing else holds were made by the call, from what the survey has seen.
    called = [*map(weakref.ref, {id(x): x for x in _core._take_callbacks()}.values())]
    if callbacks := [*filter(None, (callback() for callback in called))]:
        traced = _traced(survey := survey_with(callbacks), is_exported)
        _core._take_callbacks()
    return traced, survey


def _traced(survey: Survey, is_exported: bool) -> _core._Traced:
    def call(stand_ins: list[Any]) -> Any:
        return _Tracing(survey, dict(zip(survey.inputs, stand_ins, strict=True))).call(is_exported)

    return _core._Traced(survey.probes, [survey.objects[at] for at in survey.inputs], call)


def _contents(holder: Any) -> dict[Any, Any]:
    """What a dictionary, a list, a cell or an object's slots hold."""
    if isinstance(holder, list):
        return {_ALL: list(holder)}
    if hasattr(type(holder), "keys"):
        return dict(holder.items())
    members = [CONTENTS] if type(holder) is CellType else _slots(type(holder))
    found = {}
    for member in members:
        with contextlib.suppress(AttributeError, ValueError):
            found[member] = member.__get__(holder)
    return found


_ALL: Any = object()
"""The key of a list's items."""


def _slots(kind: type) -> list[Any]:
    owners = [base for base in kind.__mro__ if "__slots__" in vars(base)]
    return [x for base in owners for x in vars(base).values() if type(x) is MemberDescriptorType]


def _store(holder: Any, owner: Any, key: Any, value: Any) -> None:
    """Stores or deletes beneath any method of the user's. The `owner` is the class of its dict."""
    if owner is not None:
        type.__delattr__(owner, key) if value is ABSENT else type.__setattr__(owner, key, value)
    elif isinstance(holder, list):
        list.__setitem__(holder, slice(None) if key is _ALL else key, value)
    elif isinstance(holder, dict):
        base: Any = collections.OrderedDict if isinstance(holder, collections.OrderedDict) else dict
        base.__delitem__(holder, key) if value is ABSENT else base.__setitem__(holder, key, value)
    else:
        key.__delete__(holder) if value is ABSENT else key.__set__(holder, value)


def _changes(before: dict[Any, Any], after: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
    for key in before | after:
        old, new = before.get(key, ABSENT), after.get(key, ABSENT)
        if [*map(id, old)] != [*map(id, new)] if key is _ALL else old is not new:
            yield key, new


class _Tracing:
    """One call, in which the probes with these numbers find `stand_ins`."""

    def __init__(self, survey: Survey, stand_ins: dict[int, Any]) -> None:
        self._survey, self._stand_ins = survey, stand_ins
        self._children = collections.defaultdict(list)
        for at, probe in enumerate(survey.probes):
            if probe.route in ("item", "member"):
                self._children[probe.parent].append(at)
        self._outputs: list[tuple[Array, bool]] = []
        self._makers: dict[int, _Maker] = {}
        self._kept: list[Any] = []
        self._defaults: list[tuple[FunctionType, Any]] = []

    def call(self, is_exported: bool) -> tuple[list[tuple[Array, bool]], Any]:
        """The arrays that the function leaves, and what finishes a replay."""
        survey = self._survey
        holders = {id(survey.objects[at]): at for at in survey.holders}.values()
        originals = {at: _contents(survey.objects[at]) for at in holders}
        ours = any(isinstance(x, Array) for x in leaves(survey.objects[:_FUNCTION]))
        try:
            self._swap_in()
            before = {at: _contents(survey.objects[at]) for at in holders}
            result = self._run()
            if is_exported:
                result = [_core.array(x, order="C") for x in flatten(result)]
            make_result = self._maker(result, ours)
            # An object that had Fusile's arrays goes on having them.
            ours = any(isinstance(x, Array) for x in survey.objects)
            stores = [
                (at, survey.holders[at], key, self._maker(new, ours))
                for at in holders
                for key, new in _changes(before[at], _contents(survey.objects[at]))
            ]
        finally:
            for at, original in originals.items():
                for key, old in _changes(_contents(survey.objects[at]), original):
                    _store(survey.objects[at], survey.holders[at], key, old)
        for probe, found, path in zip(survey.probes, survey.objects, survey.paths, strict=True):
            if probe.expectation == "satisfies" and not probe.detail(found):
                raise TraceError(f"jit: a replay could not change {path}. Return the new value.")
        if stores and is_exported:
            raise TraceError(
                f"export: a library could not change {survey.paths[stores[0][0]]}. "
                "Write to an array in place, or return the new value."
            )
        if not stores and self._outputs and result is self._outputs[0][0]:
            return self._outputs, None
        return self._outputs, functools.partial(_finish, make_result, stores)

    def _stand_in(self, at: int) -> Any:
        """What the function is to find in place of what a probe did."""
        if at not in self._stand_ins:
            probe, found = self._survey.probes[at], self._survey.objects[at]
            items = (
                [self._stand_in(child) for child in self._children[at]] if _is_fixed(found) else []
            )
            if probe.expectation == "same":
                new = self._stand_in(probe.detail)
            elif is_tuple(found):
                new = rebuilt(found, items[: len(found)]) if len(items) >= len(found) else found
            elif type(found) is functools.partial:
                new = functools.partial(items[0], *items[1], **found.keywords)
                vars(new).update(vars(found))
                for child in self._children[self._children[at][2]]:
                    new.keywords[self._survey.probes[child].key] = self._stand_in(child)
            else:
                new = found if type(found) in ATOMS else counterpart(found) or found
            self._stand_ins[at] = new
        return self._stand_ins[at]

    def _swap_in(self) -> None:
        survey = self._survey
        for at, (probe, found) in enumerate(zip(survey.probes, survey.objects, strict=True)):
            new, holder = self._stand_in(at), survey.objects[probe.parent]
            if type(new) not in ATOMS:
                self._makers.setdefault(id(new), functools.partial(_found, at))
            if new is found or probe.route in ("given", "fixed") or _is_fixed(holder):
                continue
            if type(holder) is not FunctionType:
                _store(holder, survey.holders.get(probe.parent), probe.key, new)
            elif probe.key.__name__ == "__defaults__":
                self._defaults.append((holder, holder.__defaults__))
                holder.__defaults__ = new

    def _run(self) -> Any:
        streams = [*self._survey.streams, numpy.random.mtrand._rand, random._inst]
        states = [pickle.dumps(stream) for stream in streams]
        with contextlib.ExitStack() as afterwards:
            for function, defaults in self._defaults:
                afterwards.callback(setattr, function, "__defaults__", defaults)
            afterwards.callback(is_inside.reset, is_inside.set(True))
            result = self._stand_in(_FUNCTION)(*self._stand_in(0), **self._stand_in(1))
        if states != [pickle.dumps(stream) for stream in streams]:
            raise TraceError(
                "jit: a replay would draw no new numbers from a random stream. "
                "Draw them outside, and pass them in."
            )
        return result

    def _maker(self, value: Any, ours: bool) -> _Maker:
        """What makes `value` again. Its arrays are Fusile's if they are `ours`."""
        if id(value) not in self._makers:
            self._kept.append(value)
            # It may hold itself.
            made: list[_Maker] = []
            key = id(value)
            self._makers[key] = lambda outputs, found, done: (
                done[key] if key in done else done.setdefault(key, made[0](outputs, found, done))
            )
            made.append(self._new_maker(value, ours))
        return self._makers[id(value)]

    def _new_maker(self, value: Any, ours: bool) -> _Maker:
        key = id(value)
        if isinstance(value, Array):
            self._outputs.append((value, ours))
            number = len(self._outputs) - 1
            return lambda outputs, found, done: outputs[number]
        if isinstance(value, DeferredArray):
            return self._maker(value.resolve(), ours)
        if isinstance(value, numpy.ndarray):
            return lambda *_: value.copy("K")
        if is_tuple(value) or type(value) is list:
            items = [self._maker(item, ours) for item in value]
            make: Any = getattr(value, "_make", type(value))
            return lambda *given: make([item(*given) for item in items])
        if is_field(value) and value._keywords is not None:
            remake, make_part = value._remaker(), self._maker(value.part, True)
            return lambda *given: remake(_core._Part(make_part(*given)))
        if not _is_made_anew(value):
            return lambda *_: value
        holders: list[Callable[[Any], Any]] = [lambda x: x, *[vars] * hasattr(value, "__dict__")]
        parts = [
            (holder, name, self._maker(part, ours))
            for holder in holders
            for name, part in _contents(holder(value)).items()
        ]

        def make_anew(outputs: list[Any], found: list[Any], done: dict[int, Any]) -> Any:
            new = done[key] = copy.copy(value)
            for holder, name, part in parts:
                _store(holder(new), None, name, part(outputs, found, done))
            return new

        return make_anew


def _is_fixed(holder: Any) -> bool:
    """Whether it must be made anew to hold anything else."""
    return is_tuple(holder) or type(holder) is functools.partial


def _is_made_anew(value: Any) -> bool:
    """Whether it is an object that a later change could tell from another like it."""
    if (
        isinstance(value, type | ModuleType | FunctionType | MethodType)
        or callable(value)
        and not hasattr(value, "__dict__")
    ):
        return False
    is_constant = isinstance(value, int | float | str | numpy.generic) or hasattr(
        type(value), "_member_map_"
    )
    return not is_constant and (
        isinstance(value, list | dict | set)
        or hasattr(value, "__dict__")
        or bool(_slots(type(value)))
    )


def _found(at: int, outputs: list[Any], found: list[Any], done: dict[int, Any]) -> Any:
    return found[at]


def _finish(
    make_result: _Maker,
    stores: list[tuple[int, Any, Any, _Maker]],
    outputs: list[Any],
    found: list[Any],
) -> Any:
    done: dict[int, Any] = {}
    for at, owner, key, make in stores:
        _store(found[at], owner, key, make(outputs, found, done))
    return make_result(outputs, found, done)
