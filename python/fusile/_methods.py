"""The methods and attributes of arrays that are written in Python."""

from __future__ import annotations

import functools
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from . import _core as core
from . import (
    _creation,
    _dispatch,
    _elementwise,
    _indexing,
    _joining,
    _matrices,
    _partition,
    _pickle,
    _reductions,
    _sorting,
)
from ._common import check_cast, positions
from ._core import Array, DType, ndarray
from ._fallback import retry, run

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


class Flags(NamedTuple):
    """What NumPy would say of an array's memory."""

    c_contiguous: bool
    f_contiguous: bool
    writeable: bool
    owndata: bool
    aligned: bool = True

    @property
    def contiguous(self) -> bool:
        """`c_contiguous`."""
        return self.c_contiguous

    @property
    def forc(self) -> bool:
        """Whether it is contiguous in either order."""
        return self.c_contiguous or self.f_contiguous

    def __getitem__(self, name: Any) -> Any:
        short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "O": "owndata"}
        return getattr(self, short.get(name, name.lower()))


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


def _base(self: Array) -> ndarray | None:
    """All of the array that it is a view of, unless it shows all of that as it is."""
    return None if self.flags.owndata else core._base(self)


def view(self: ndarray, dtype: Any = None) -> ndarray:
    """Another view of the same elements. As another `dtype`, it is a read-only copy of the bits."""
    if dtype is None or dtype is ndarray or self.dtype == dtype:
        return self[...]
    target = core.result_type(dtype)
    if {self.dtype.kind, target.kind} <= set("iu") and target.itemsize == self.itemsize:
        return core.broadcast_to(self.astype(target), self.shape)
    found: ndarray = run("numpy.ndarray.view", lambda x: x.view(target.dtype), (self,), {})
    return found


def _astype_rarely(refusal: Exception, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """`astype` with NumPy's `casting`, or to a dtype that only NumPy has."""

    def general(
        self: Array,
        dtype: Any,
        order: Any = "K",
        casting: str = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Any:
        check_cast(self.dtype, core.result_type(dtype), casting)
        return _native_astype(self, dtype, order or "K", copy=copy)

    try:
        return general(*arguments, **keywords)
    except TypeError as error:
        return retry("numpy.ndarray.astype", error, arguments, keywords)


def tobytes(self: Array, order: Any = "C") -> bytes:
    """The bytes of its elements, in `order`."""
    return core._to_bytes(self.ravel(order))


def to_numpy(self: Array) -> Any:
    """`numpy.asarray` of it, under the name that Matplotlib looks for."""
    return self.__array__()


def tofile(self: Array, *arguments: Any, **keywords: Any) -> None:
    """Writes its raw elements to a file."""
    self.__array__().tofile(*arguments, **keywords)


def item(self: Array, *index: Any) -> Any:
    """The element at a flat position or an index, or else its only one, as a Python number."""
    (key,) = index if len(index) == 1 else (index,)
    return _native_item(self[key] if isinstance(key, tuple) else self.flatten()[key])


def is_integer(self: Array) -> bool:
    """Whether its only element is a whole number."""
    return bool(self % 1 == 0)


def _round(self: Array, digits: int | None = None) -> Any:
    """`round`. NumPy scales a float to round it, so 2.675 gives 2.68 where Python gives 2.67."""
    if digits is None:
        return _native_round(self)
    if self.dtype.kind != "f" or self.ndim:
        return _native_round(self, digits)
    rounded = _elementwise.round(self, digits)
    # NumPy's `float64` is a `float`, and a rounded one is often on its way to `json`.
    return float(rounded) if self.dtype is core.float64 else rounded


def _allocate(cls: type, shape: Any, dtype: Any = float, *, order: Any = None) -> ndarray:
    """`ndarray(shape)` is `empty(shape)`."""
    return _creation.empty(shape, dtype, order)


def compress(self: Array, condition: Any, axis: int | None = None, out: Any = None) -> ndarray:
    """Its slices along `axis`, or else its elements, for which `condition` is true."""
    return _indexing.compress(condition, self, axis, out)


def partition(self: ndarray, kth: Any, axis: int = -1, kind: str = "introselect") -> None:
    """`fusile.partition`, in place."""
    self[...] = _partition.partition(self, kth, axis, kind)


_native_astype, _native_item, _native_round = Array.astype, Array.item, Array.__round__


def _item_rarely(refusal: Exception, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if len(arguments) == 1:
        raise refusal
    return item(*arguments, **keywords)


def _extended(native: Any, otherwise: Any) -> Any:
    return functools.update_wrapper(core._Function(native, otherwise), native)


def install() -> None:
    """Adds all of these to the classes."""
    members: dict[str, Any] = {
        name: getattr(module, name)
        for module, names in _FUNCTIONS.items()
        for name in names.split()
    }
    members |= {
        function.__name__: function
        for function in (view, to_numpy, tobytes, tofile, compress, is_integer)
    }
    members |= {
        "astype": _extended(_native_astype, _astype_rarely),
        "item": _extended(_native_item, _item_rarely),
        "conjugate": Array.conj,
        "base": property(_base),
        "flags": property(lambda self: Flags(*core._flags(self)), doc=Flags.__doc__),
        "flat": property(Flat, _set_flat, doc=Flat.__doc__),
        "__array_ufunc__": _dispatch.array_ufunc,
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
    ndarray.__new__ = staticmethod(_allocate)  # type: ignore[method-assign,assignment]
    ndarray.partition = partition  # type: ignore[method-assign]
    # NumPy's scalar types are classes, which annotations join with `|`.
    DType.__or__ = DType.__ror__ = lambda self, other: self.type | other  # type: ignore[method-assign]
