"""Finds all that a call can read, and writes the probes that will find it again.

It follows the routes that `fuse` does, and looks in a module, a class or an object only under the
names that the code uses. But it notes every value on the way, since a replay runs none of the code.
"""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
import gc
import inspect
import random
import sys
from collections.abc import Callable, Iterable, Iterator
from types import CellType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy

from .. import _core
from .._core import Array, TraceError
from .._fuse._reach import INERT, REFLECTIVE, names_in
from .._nests import ATOMS, is_tuple
from .._origin import is_library, package

ABSENT: Any = object()
CONTENTS = CellType.cell_contents
STREAMS = (
    numpy.random.Generator,
    numpy.random.RandomState,
    numpy.random.BitGenerator,
    random.Random,
)
# With these, code reads every attribute of an object.
_COPIERS = (copy, copy.copy, dataclasses.replace)
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__"}
# Past so many of libraries' objects, the walk stops.
_MOST_OPAQUE = 2000


class Probe(NamedTuple):
    """How to find one object, and what is expected of it. The extension module runs these."""

    route: str
    parent: int
    key: Any
    expectation: str
    detail: Any


class Survey:
    """What a call of `function` reaches. Of numbers outside its arguments, it traces `inputs`.

    Fields hold functions out of sight, so the `callbacks` that they make are surveyed too.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        inputs: set[str],
        callbacks: list[Any],
    ) -> None:
        self.probes: list[Probe] = []
        self.objects: list[Any] = []
        self.paths: list[str] = []
        self.numbers: dict[str, Any] = {}
        """Those that are guards, but could be inputs."""
        self.holders: dict[int, Any] = {}
        """The probes whose dict, list, cell or slots the function may store to, and for a class's
        dictionary, that class."""
        self.streams: list[Any] = []
        self.callbacks = callbacks
        target: Any = function
        while type(target) is functools.partial:
            target = target.func
        self._home = package(getattr(target, "__module__", None))
        self._inputs, self._opaque_count = inputs, 0
        self._has_class = False
        self._seen: dict[int, int] = {}
        self._opaque: dict[int, Any] = {}
        self._names: set[str] = set()
        self._namespaces: list[tuple[int, set[str], bool]] = []
        self._waiting: collections.deque[Callable[[], Any]] = collections.deque()

        for path, given in ("arguments", arguments), ("keywords", keywords):
            self._meet(("given", 0, None), given, path, is_given=True)
        self._has_class |= isinstance(function, type)
        self._meet(("fixed", 0, function), function, getattr(function, "__name__", "function"))
        for callback in callbacks:
            self._meet(("fixed", 0, callback), callback, "a field's function")
        while self._waiting:
            while self._waiting:
                self._waiting.popleft()()
            self._look_under_names()

    @property
    def inputs(self) -> list[int]:
        """The numbers of the probes that find the program's parameters."""
        return [at for at, probe in enumerate(self.probes) if probe.expectation == "input"]

    def _is_users(self, module_name: object) -> bool:
        name = package(module_name)
        return name == self._home != "fusile" or not (name == "fusile" or is_library(name))

    def _add(self, route: tuple[str, int, Any], value: Any, path: str, *expected: Any) -> int:
        self.probes.append(Probe(*route, *expected))
        self.objects.append(value)
        self.paths.append(path)
        return len(self.probes) - 1

    def _meet(
        self, route: tuple[str, int, Any], value: Any, path: str, is_given: bool = False
    ) -> None:
        """Adds a probe for `value`, and later for what that holds."""
        kind, add = type(value), functools.partial(self._add, route, value, path)
        is_class = issubclass(kind, type) and self._is_users(value.__module__)
        self._has_class |= is_class and route[0] != "fixed" or kind is classmethod
        if value is ABSENT:
            add("absent", None)
        elif kind is float or issubclass(kind, numpy.number | numpy.bool_):
            if path in self._inputs or is_given and issubclass(kind, float | numpy.inexact):
                add("input", None)
            else:
                self.numbers[path] = value
                add("equals", value) if kind is float else add("satisfies", _same_bytes(value))
        elif kind in ATOMS or issubclass(kind, numpy.dtype | slice) and _has_plain_parts(value):
            add("equals", value)
        elif id(value) in self._seen and not is_tuple(value):
            add("same", self._seen[id(value)])
        else:
            self._seen[id(value)] = len(self.probes)
            expectation, detail, enter = self._treatment(value, is_given)
            at = add(expectation, detail)
            if enter:
                self._waiting.append(functools.partial(enter, at, value))

    def _treatment(self, value: Any, is_given: bool) -> tuple[str, Any, Any]:
        """What is expected of an object, and the method that goes into it."""
        kind = type(value)
        if issubclass(kind, Array) or kind is numpy.ndarray and _core._can_share(value):
            return "input", None, None
        if issubclass(kind, numpy.ndarray):
            return "satisfies", _same_bytes(value), None
        if is_tuple(value) or issubclass(kind, list | dict):
            return "kind", (kind, len(value)), functools.partial(self._enter_container, is_given)
        if issubclass(kind, collections.deque | set | bytearray):
            return "satisfies", _same_items(value), self._enter_opaque
        if kind in (MethodType, functools.partial, CellType):
            return "kind", (kind, None), self._enter_members
        if kind is FunctionType:
            # A closure that is made anew for each call is still the same function.
            is_own = self._is_users(value.__globals__.get("__name__")) and value.__closure__
            return (
                ("kind", (kind, None), self._enter_function)
                if is_own
                else ("is", value, self._enter_function)
            )
        if issubclass(kind, ModuleType):
            return "is", value, self._enter_module
        if issubclass(kind, type):
            return "is", value, self._enter_class
        if (
            self._is_users(kind.__module__)
            and not _is_constant(value)
            or kind.__name__ in ("SimpleNamespace", "Namespace")
        ):
            return "kind", (kind, None), self._enter_instance
        return "is", value, self._enter_opaque

    def _member(self, at: int, descriptor: Any) -> None:
        try:
            value = descriptor.__get__(self.objects[at])
        except (AttributeError, ValueError):
            value = ABSENT
        name = "" if descriptor is CONTENTS else f".{descriptor.__name__}"
        self._meet(("member", at, descriptor), value, self.paths[at] + name)

    def _enter_container(self, is_given: bool, at: int, container: Any) -> None:
        items = dict.items(container) if isinstance(container, dict) else enumerate(container)
        for key, item in list(items):
            self._meet(("item", at, key), item, f"{self.paths[at]}[{key!r}]", is_given)
        if isinstance(container, dict) and len(container) > 1 and at != 1:
            keys = list(container)
            self._add(
                self.probes[at][:3],
                container,
                self.paths[at],
                "satisfies",
                lambda x: list(x) == keys,
            )
        if not is_tuple(container) and at != 1:
            self.holders[at] = None
        if self._is_users(type(container).__module__):
            self._enter_instance(at, container)

    def _enter_members(self, at: int, value: Any) -> None:
        for name in ("__func__", "__self__", "func", "args", "keywords", "cell_contents"):
            if name in vars(type(value)):
                self._member(at, vars(type(value))[name])
        if type(value) is CellType:
            self.holders[at] = None

    def _enter_function(self, at: int, function: FunctionType) -> None:
        path, module = self.paths[at], function.__globals__.get("__name__")
        self._note_copier(function)
        if not self._is_users(module):
            # A decorator's wrapper leads to the user's function.
            if hasattr(function, "__wrapped__"):
                self._meet(("fixed", 0, function.__wrapped__), function.__wrapped__, path)
            if package(module) == "fusile":
                held = inspect.getclosurevars(function).nonlocals.values()
                for inner in filter(callable, held):
                    self._meet(("fixed", 0, inner), inner, path)
            return
        names, imports = names_in(function.__code__)
        self._names |= names
        if function.__closure__:
            for name in ("__code__", "__globals__"):
                self._add(
                    ("member", at, vars(FunctionType)[name]),
                    getattr(function, name),
                    path,
                    "is",
                    getattr(function, name),
                )
            cells = self._add(
                ("member", at, vars(FunctionType)["__closure__"]),
                function.__closure__,
                path,
                "kind",
                (tuple, None),
            )
            for number, name in enumerate(function.__code__.co_freevars):
                self._meet(
                    ("item", cells, number), function.__closure__[number], f"{name} of {path}"
                )
        for name in ("__defaults__", "__kwdefaults__", "__dict__"):
            if getattr(function, name):
                self._member(at, vars(FunctionType)[name])
        for module_object in filter(None, map(sys.modules.get, imports)):
            self._meet(("fixed", 0, module_object), module_object, module_object.__name__)
        scope = function.__globals__
        wanted = set(scope) if names & {"globals", "eval", "exec"} else names
        if wanted:
            at = self._add(("fixed", 0, scope), scope, str(module), "is", scope)
            self.holders[at] = None
            for name in sorted(name for name in wanted & scope.keys() if not name.startswith("__")):
                self._meet(("item", at, name), scope[name], f"{module}.{name}")

    def _note_copier(self, value: Any) -> None:
        if (
            any(value is copier for copier in _COPIERS)
            or value is dataclasses
            and "replace" in self._names
        ):
            self._names.add("vars")

    def _enter_module(self, at: int, module: ModuleType) -> None:
        self._note_copier(module)
        if self._is_users(module.__name__):
            self._add_namespace(("fixed", 0, vars(module)), vars(module), module.__name__, None)

    def _enter_class(self, at: int, kind: type) -> None:
        for base in kind.__mro__[:-1]:
            if base is kind and self._is_users(base.__module__):
                self._add_namespace(("fixed", 0, vars(kind)), vars(kind), kind.__name__, kind)
            elif self._is_users(base.__module__):
                self._meet(("fixed", 0, base), base, base.__name__)

    def _enter_instance(self, at: int, instance: Any) -> None:
        kind = type(instance)
        self._meet(("fixed", 0, kind), kind, kind.__name__)
        for base in kind.__mro__[:-1]:
            for name, member in vars(base).items():
                if name == "__dict__":
                    self._add_namespace(
                        ("member", at, member),
                        member.__get__(instance),
                        self.paths[at],
                        None,
                        not self._is_users(kind.__module__),
                    )
                elif isinstance(member, MemberDescriptorType) and "__slots__" in vars(base):
                    self.holders[at] = None
                    self._member(at, member)

    def _add_namespace(
        self,
        route: tuple[str, int, Any],
        members: Any,
        path: str,
        owner: Any,
        is_all_read: bool = False,
    ) -> None:
        # An attribute that is new may hide one of the class's.
        at = self._add(
            route,
            members,
            path,
            "kind",
            (type(members), len(members) if route[0] == "member" else None),
        )
        self.holders[at] = owner
        self._namespaces.append((at, set(members), is_all_read))
        self._waiting.append(lambda: None)

    def _look_under_names(self) -> None:
        is_reflective = not self._names.isdisjoint(REFLECTIVE)
        for at, unvisited, is_all_read in list(self._namespaces):
            members, owner = self.objects[at], self.holders[at]
            for name in sorted(unvisited, key=str):
                if str(name).startswith("__"):
                    is_read = owner is not None and self._is_called(owner, name)
                else:
                    is_read = is_reflective or is_all_read or name in self._names
                if is_read:
                    unvisited.remove(name)
                    self._meet(("item", at, name), members[name], f"{self.paths[at]}.{name}")

    def _is_called(self, owner: type, name: str) -> bool:
        """Whether Python itself may call this special member of a class."""
        if name in _CONSTRUCTORS and not (self._constructs or name in self._names):
            return False
        return isinstance(vars(owner)[name], FunctionType | staticmethod | classmethod)

    @property
    def _constructs(self) -> bool:
        """Whether code can get hold of a class. A constructor names attributes that few read."""
        return self._has_class or not self._names.isdisjoint({"type", "__class__", "vars"})

    def _enter_opaque(self, at: int, value: Any) -> None:
        """A library's object is the same while it is the same object, and so are its arrays."""
        path, waiting = self.paths[at], [value]
        while waiting and self._opaque_count < _MOST_OPAQUE:
            one = waiting.pop()
            kind, library = type(one), package(type(one).__module__)
            if kind in ATOMS or id(one) in self._opaque or library in INERT:
                continue
            self._opaque[id(one)] = one
            self._opaque_count += 1
            if isinstance(one, STREAMS):
                self.streams.append(one)
            elif isinstance(one, numpy.ndarray):
                self._add(
                    ("fixed", 0, one), one, f"an array in {path}", "satisfies", _same_bytes(one)
                )
            elif (
                isinstance(one, Array | FunctionType | MethodType)
                or one is not value
                and self._is_users(kind.__module__)
            ):
                self._meet(("fixed", 0, one), one, f"something in {path}")
            elif one is value and isinstance(one, Iterator):
                raise TraceError(
                    f"jit: a replay could not advance the iterator {path}. Pass its next item."
                )
            elif library == "fusile":
                waiting += [one._function] if isinstance(one, _core._Replayer) else []  # type: ignore[attr-defined]
            elif not isinstance(one, type | ModuleType | numpy.ufunc) and not hasattr(
                kind, "_implementation"
            ):
                waiting += gc.get_referents(one)
        attributes = vars(type(value)).get("__dict__")
        if attributes and package(type(value).__module__) not in (*INERT, "fusile", "numpy"):
            self._add_namespace(("member", at, attributes), attributes.__get__(value), path, None)


def _has_plain_parts(value: Any) -> bool:
    parts = (value.start, value.stop, value.step) if type(value) is slice else ()
    return all(type(part) in ATOMS for part in parts)


def _is_constant(value: Any) -> bool:
    """Whether it is one of the user's that stands for a value, as a member of an enum does."""
    return isinstance(value, int | float | str | bytes | frozenset) or hasattr(
        type(value), "_member_map_"
    )


def _same_bytes(model: Any) -> Callable[[Any], bool]:
    def contents(x: Any) -> Any:
        return (
            x.dtype,
            x.shape,
            x.strides,
            numpy.asarray(x).tobytes(),
            numpy.ma.getmask(x).tobytes(),
        )

    kind, before = type(model), contents(model)
    return lambda found: type(found) is kind and contents(found) == before


def _same_items(model: Iterable[Any]) -> Callable[[Any], bool]:
    kind, before = type(model), list(model)
    return lambda found: type(found) is kind and [*map(id, found)] == [*map(id, before)]


def is_field(value: Any) -> bool:
    """Whether it is one of `fusile.fields`, which only some programs import."""
    fields = sys.modules.get("fusile.fields")
    return fields is not None and isinstance(value, fields.Field)
