"""The methods and attributes of arrays that are written in Python."""

from __future__ import annotations

import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

from . import (
    _classes,
    _dispatch,
    _elementwise,
    _indexing,
    _joining,
    _matrices,
    _memory,
    _partition,
    _pickle,
    _reductions,
    _sorting,
)
from . import _core as core
from ._common import check_cast, positions
from ._core import Array, ndarray
from ._fallback import for_numpy, lacks, publish

# Each of these functions is also a method.
_FUNCTIONS = {
    _reductions: "sum prod min max ptp argmin argmax all any mean var std cumsum cumprod",
    _elementwise: "clip round",
    _indexing: "take nonzero choose put",
    _joining: "repeat",
    _matrices: "dot trace",
    _sorting: "argsort searchsorted",
    _partition: "argpartition",
}


def _flattened(compare: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda self, other: compare(self.base.ravel(), other)


class Flat:
    """An array's elements in row-major order, to iterate over, index and assign to."""

    def __init__(self, base: Array) -> None:
        self.base = base

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[ndarray]:
        return iter(self.base.ravel())

    def __getitem__(self, key: Any) -> ndarray:
        return self.base.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.base.flags.c_contiguous and not core.asarray(value).ndim:
            self.base.ravel()[key] = value
        else:
            _indexing.put(self.base, positions(len(self), self.base)[key], value)

    def __array__(self, dtype: Any = None, *, copy: bool | None = None) -> Any:
        return self.base.ravel().__array__(dtype, copy=copy)

    __eq__, __ne__ = _flattened(operator.eq), _flattened(operator.ne)
    __lt__, __le__ = _flattened(operator.lt), _flattened(operator.le)
    __gt__, __ge__ = _flattened(operator.gt), _flattened(operator.ge)


def _set_flat(self: Array, value: Any) -> None:
    Flat(self)[:] = value


def item(self: Array, *index: Any) -> Any:
    """The element at a flat position or an index, or else its only one, as a Python number."""
    (key,) = index if len(index) == 1 else (index,)
    return _native_item(self[key] if isinstance(key, tuple) else self.flatten()[key])


def is_integer(self: Array) -> bool:
    """Whether its only element is a whole number."""
    return bool(self % 1 == 0)


def _round(self: Array, *digits: Any) -> Any:
    """`round`, as NumPy's scalar does it."""
    return round(for_numpy(self), *digits)


def compress(self: Array, condition: Any, axis: int | None = None, out: Any = None) -> ndarray:
    """Its slices along `axis`, or else its elements, for which `condition` is true."""
    return _indexing.compress(condition, self, axis, out)


def partition(self: ndarray, kth: Any, axis: int = -1, kind: str = "introselect") -> None:
    """`fusile.partition`, in place."""
    self[...] = _partition.partition(self, kth, axis, kind)


def astype(
    self: Array,
    dtype: Any,
    order: Any = "K",
    casting: str = "unsafe",
    subok: bool = True,
    copy: bool = True,
) -> Any:
    """Its elements as `dtype`."""
    if casting not in ("no", "equiv", "safe", "same_kind", "unsafe"):
        lacks("this rule of casting")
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
        "compress": compress,
        "conjugate": Array.conj,
        "is_integer": is_integer,
        "flat": property(Flat, _set_flat, doc=Flat.__doc__),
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
