"""The methods and attributes of arrays that are written in Python."""

from __future__ import annotations

import operator
import types
from typing import Any

from . import (
    _classes,
    _dispatch,
    _elementwise,
    _flat,
    _functions,
    _indexing,
    _joining,
    _matrices,
    _memory,
    _pickle,
    _scans,
    _sorting,
)
from . import _core as core
from ._common import check_cast, integers
from ._core import Array, ndarray
from ._fallback import for_numpy, leave_to_numpy, publish

# Each of these functions is also a method.
_FUNCTIONS = {
    _functions: "sum prod min max ptp argmin argmax all any mean var std",
    _scans: "cumsum cumprod",
    _elementwise: "round",
    _indexing: "take nonzero put",
    _joining: "repeat",
    _matrices: "dot trace",
    _sorting: "argsort argpartition searchsorted",
}


def item(self: Array, *index: Any) -> Any:
    """The element at a flat position or an index, or else its only one, as a Python number."""
    (key,) = index if len(index) == 1 else (index,)
    places = integers(key)
    if len(places) not in (1, self.ndim):
        leave_to_numpy(f"it needs one position, or an index of {self.ndim}")
    return (self[places] if len(places) == self.ndim else self.flat[places[0]]).item()


def is_integer(self: Array) -> bool:
    """Whether its only element is a whole number."""
    return bool(self % 1 == 0)


def _round(self: Array, *digits: Any) -> Any:
    """`round`, as NumPy's scalar does it."""
    return round(for_numpy(core._stop_gradient(self) if core._is_tracing() else self), *digits)


def compress(self: Array, condition: Any, axis: int | None = None, out: Any = None) -> ndarray:
    """Its slices along `axis`, or else its elements, for which `condition` is true."""
    return _indexing.compress(condition, self, axis, out)


def choose(self: Array, *choices: Any, out: Any = None, mode: str = "raise") -> ndarray:
    """At each position, the element of the choice that it names. They may be one sequence."""
    return _indexing.choose(self, choices[0] if len(choices) == 1 else choices, out, mode)


def clip(
    self: Array, min: Any = None, max: Any = None, out: Any = None, **keywords: Any
) -> ndarray:
    """Its elements, limited to the range from `min` to `max`."""
    return _elementwise.clip(self, min, max, out, **keywords)


def partition(
    self: ndarray, kth: Any, axis: int = -1, kind: str = "introselect", order: Any = None
) -> None:
    """`fusile.partition`, in place."""
    self[...] = _sorting.partition(self, kth, operator.index(axis), kind, order)


def astype(
    self: Array,
    dtype: Any,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    """Its elements as `dtype`."""
    check_cast(self.dtype, core.result_type(dtype), casting)
    return _native_astype(self, dtype, order, copy=bool(copy))


_native_astype, _native_item = Array.astype, Array.item


def _extended(native: Any, general: Any) -> Any:
    return publish(general, [native, general], f"numpy.ndarray.{general.__name__}")


def install() -> None:
    """Adds all of these to the classes."""
    members: dict[str, Any] = {
        name: getattr(module, name)
        for module, names in _FUNCTIONS.items()
        for name in names.split()
    }
    members |= _memory.MEMBERS | {
        "astype": _extended(_native_astype, astype),
        "item": _extended(_native_item, item),
        "clip": _extended(core.clip, clip),
        "choose": choose,
        "compress": compress,
        "conjugate": Array.conj,
        "is_integer": is_integer,
        "flat": _flat.flat,
        "__array_function__": _dispatch.array_function,
        # Libraries that hold arrays as chunks rank them by one, and weigh them by the other.
        "__array_priority__": 1.0,
        "__sizeof__": lambda self: object.__sizeof__(self) + self.nbytes,
        "__reversed__": lambda self: iter(self[::-1]),
        "__round__": _round,
        "__trunc__": lambda self: int(self),
        "__reduce__": _pickle.reduce,
        "__class_getitem__": classmethod(types.GenericAlias),
    }
    for name, member in members.items():
        setattr(Array, name, member)
    ndarray.partition = partition  # type: ignore[method-assign]
    _classes.install()
