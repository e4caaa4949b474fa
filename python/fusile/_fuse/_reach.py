"""Finds the arrays that a call can reach, and the places that hold them.

NumPy's own operators cannot be intercepted, so a write that `fuse` defers would be missed by any
code that still had the NumPy array. So the walk follows every route that the user's code has:
arguments, attributes, containers, closures, globals, and the functions and classes among those. It
looks in a module, a class or an object only under the names that the code which it has met uses.

An array in one of the user's places can be swapped for Fusile's. One inside a library's object
cannot, and is *exposed*: what overlaps it is not deferred.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import sys
import weakref
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy

from .._core import Array
from .._nests import ATOMS, is_tuple
from .._origin import is_library, package
from ._namespace import counterpart
from ._places import ATTRIBUTE, CLASS_ATTRIBUTE, ENTRY, ITEMS, SLOT, Access, Place

# Code that uses one of these may look under any name.
REFLECTIVE = {
    "getattr", "vars", "globals", "eval", "exec", "__dict__", "attrgetter", "asdict", "astuple",
    "deepcopy", "dump", "dumps",
}  # fmt: skip
# With these, code can find objects to which no reference leads.
_UNTRACEABLE = {
    "modules", "import_module", "__import__", "_getframe", "currentframe", "get_objects",
    "get_referrers", "from_address",
}  # fmt: skip
# These neither keep arrays nor mind a scalar that is still pending.
_TRUSTED = {
    "builtins", "numpy", "fusile", "math", "cmath", "operator", "_operator", "itertools",
    "functools", "_functools", "collections", "dataclasses", "types", "typing", "enum", "abc",
    "contextlib", "time", "warnings",
}  # fmt: skip
# These keep no arrays, and their objects lead to a great many others.
INERT = {"logging", "_io", "io", "pathlib", "re", "os", "sys"}
# With these, code may wait for another thread or process to read or write an array.
_CONCURRENT = {
    "threading", "_thread", "queue", "_queue", "multiprocessing", "concurrent", "asyncio",
    "_asyncio", "mpi4py",
}  # fmt: skip
# Past so many of libraries' objects, looking costs more than deferring could save.
_MOST_OPAQUE = 2000


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and attributes that `code` names, and the modules that it imports."""
    names = set(code.co_names)
    imports = {x.argval for x in dis.get_instructions(code) if x.opname == "IMPORT_NAME"}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_names, inner_imports = names_in(constant)
            names, imports = names | inner_names, imports | inner_imports
    return frozenset(names), frozenset(imports)


class Reach:
    """All that can be reached from `roots`, for a function of the package `home`."""

    def __init__(self, roots: Iterable[Any], home: str) -> None:
        self.places: list[Place] = []
        """Those that hold a `found` value, be it inside tuples."""
        self.found: dict[int, Any] = {}
        """Arrays of either library's, and things of NumPy's that have a counterpart."""
        self.exposed: list[Any] = []
        """NumPy's arrays that cannot be swapped."""
        self.meets_library = False
        self.is_unsafe = False
        """Whether even arrays that are not known to be exposed may be."""
        self._home, self._opaque_count = home, 0
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()
        self._namespaces: list[tuple[Access | None, Any, dict[str, Any]]] = []
        self._waiting: list[tuple[Any, bool]] = [(root, True) for root in roots]
        while self._waiting:
            while self._waiting:
                self._enter(*self._waiting.pop())
            self._look_under_names()
        self.is_unsafe |= not self._names.isdisjoint(_UNTRACEABLE)

    def _is_users(self, module_name: object) -> bool:
        name = package(module_name)
        return name == self._home or not (name == "fusile" or is_library(name))

    def _meet(self, access: Access | None, holder: Any, key: Any, value: Any) -> None:
        """Notes the `value` in a place, which is a library's if there is no `access` to it."""
        if self._note(value, access is not None) and access:
            self.places.append(Place(access, holder, key, value))

    def _note(self, value: Any, is_open: bool) -> bool:
        """Whether `value` is one to swap, or is a tuple that holds such."""
        kind = type(value)
        if kind in ATOMS:
            return False
        if is_open and is_tuple(value):
            return any([self._note(item, True) for item in value])
        if kind is numpy.ndarray and not is_open:
            self.exposed.append(value)
        elif kind is numpy.ndarray or issubclass(kind, Array):
            self.found[id(value)] = value
            if value.dtype.kind != "O":
                return is_open
        elif is_open and counterpart(value) is not None:
            self.found[id(value)] = value
            return True
        if id(value) not in self._seen:
            self._waiting.append((value, is_open))
        return False

    def _enter(self, value: Any, is_open: bool) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        kind = type(value)
        if kind is FunctionType:
            self._enter_function(value)
        elif kind is MethodType:
            self._waiting += [(value.__func__, True), (value.__self__, True)]
        elif issubclass(kind, ModuleType):
            self._enter_module(value)
        elif issubclass(kind, type):
            self._enter_class(value)
        elif issubclass(kind, weakref.ref):
            self._note(weakref.ref.__call__(value), False)
        elif kind is ContextVar:
            self._note(value.get(None), False)
        elif kind in weakref.ProxyTypes:
            self.is_unsafe = True
        elif issubclass(kind, numpy.ndarray):
            self.exposed.append(value)
            self._enter_opaque(value.flat if value.dtype.kind == "O" else gc.get_referents(value))
        elif is_open and issubclass(kind, tuple(ITEMS)):
            self._enter_container(value)
        elif self._is_users(kind.__module__) or kind.__name__ in ("SimpleNamespace", "Namespace"):
            self._enter_instance(value)
        elif not issubclass(kind, numpy.generic | numpy.dtype | numpy.ufunc | Array | CodeType):
            self._enter_library_object(value)

    def _enter_container(self, container: Any) -> None:
        base: Any = next(base for base in ITEMS if isinstance(container, base))
        items = dict.values(container) if base is dict else container
        if not ATOMS.issuperset(map(type, items)):
            for key, item in list(dict.items(container) if base is dict else enumerate(container)):
                self._meet(ITEMS[base], container, key, item)
        if type(container) is not base:
            self._enter_instance(container)

    def _enter_function(self, function: FunctionType) -> None:
        names, imports = names_in(function.__code__)
        module = function.__globals__.get("__name__")
        is_users = self._is_users(module)
        access = ATTRIBUTE if is_users else None
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):
                self._meet(access, cell, "cell_contents", cell.cell_contents)
        if not is_users:
            if self._meet_library(module):
                held = [function.__globals__.get(name) for name in names]
                self.exposed += [x for x in held if isinstance(x, numpy.ndarray)]
            return
        self._names |= names
        for name in imports:
            self._meet_library(name)
            self._note(sys.modules.get(name), False)
        self._meet(ATTRIBUTE, function, "__defaults__", function.__defaults__)
        self._waiting += [(x, True) for x in (function.__kwdefaults__, function.__dict__) if x]
        scope = function.__globals__
        for name in list(scope) if names & {"globals", "eval", "exec"} else names & scope.keys():
            if not name.startswith("__"):
                self._meet(ENTRY, scope, name, scope[name])

    def _meet_library(self, module_name: object) -> bool:
        """Notes that a module's code can be called. Returns whether it may keep arrays."""
        name = package(module_name)
        if name in _TRUSTED or self._is_users(name):
            return False
        self.meets_library = True
        self.is_unsafe |= name in _CONCURRENT
        return name not in INERT

    def _enter_module(self, module: ModuleType) -> None:
        if self._is_users(module.__name__):
            self._namespaces.append((ENTRY, vars(module), dict(vars(module))))
        elif self._meet_library(module.__name__):
            self._namespaces.append((None, module, dict(vars(module))))

    def _enter_class(self, kind: type) -> None:
        for base in kind.__mro__[:-1]:
            if not self._is_users(base.__module__):
                self._meet_library(base.__module__)
            elif base is kind:
                self._add_namespace(CLASS_ATTRIBUTE, kind, vars(kind))
            else:
                self._waiting.append((base, True))

    def _enter_instance(self, instance: Any) -> None:
        kind = type(instance)
        self._waiting.append((kind, True))
        if kind.__dictoffset__:
            attributes = object.__getattribute__(instance, "__dict__")
            self._add_namespace(ENTRY, attributes, attributes)
        for base in kind.__mro__[:-1]:
            for slot in vars(base).values() if "__slots__" in vars(base) else ():
                if isinstance(slot, MemberDescriptorType):
                    with contextlib.suppress(AttributeError):
                        self._meet(SLOT, instance, slot, slot.__get__(instance))

    def _add_namespace(self, access: Access, holder: Any, members: Mapping[str, Any]) -> None:
        """Python itself calls special methods, and a library may copy any array of an object's."""
        unvisited = {}
        for name, value in list(members.items()):
            is_special = type(value) is FunctionType and name.startswith("__")
            if isinstance(value, numpy.ndarray) or is_special and name != "__init__":
                self._meet(access, holder, name, value)
            elif type(value) not in ATOMS:
                unvisited[name] = value
        self._namespaces.append((access, holder, unvisited))
        # A class is called by its own name.
        if isinstance(holder, type) and holder.__name__ in self._names:
            self._names.add("__init__")

    def _look_under_names(self) -> None:
        is_reflective = not self._names.isdisjoint(REFLECTIVE)
        for access, holder, unvisited in self._namespaces:
            names = list(unvisited) if is_reflective and access else self._names & unvisited.keys()
            for name in names:
                value = unvisited.pop(name)
                if name == "__init__" or not name.startswith("__"):
                    self._meet(access, holder, name, value)

    def _enter_library_object(self, value: Any) -> None:
        kind = type(value)
        name = package(kind.__module__)
        is_numpy_function = hasattr(kind, "_implementation")
        if is_numpy_function or kind.__module__.startswith(("numpy.random", "fusile")):
            return
        if name in _TRUSTED or self._meet_library(name):
            self._expose_memory_of(value)
            # What a bound method or a `partial` holds may still be the user's own list.
            self._enter_opaque(gc.get_referents(value), is_open=name in _TRUSTED)

    def _enter_opaque(self, referents: Iterable[Any], is_open: bool = False) -> None:
        for referent in referents:
            if self._opaque_count > _MOST_OPAQUE:
                self.is_unsafe = True
                return
            if type(referent) not in ATOMS and type(referent) is not ModuleType:
                self._opaque_count += 1
                if is_open and type(referent) is list:
                    self._waiting.append((referent, True))
                else:
                    self._note(referent, False)

    def _expose_memory_of(self, value: Any) -> None:
        """A tensor or a buffer may be another name for an array's memory."""
        with contextlib.suppress(TypeError, ValueError, BufferError, RuntimeError):
            if hasattr(type(value), "__dlpack__"):
                self.exposed.append(numpy.from_dlpack(getattr(value, "data", value)))
            else:
                self.exposed.append(numpy.asarray(memoryview(value)))
