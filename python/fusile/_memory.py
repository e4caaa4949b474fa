"""The members of arrays that concern their memory: flags, bytes, and other dtypes' views of it."""

from __future__ import annotations

import dis
import math
import operator
import sys
from collections.abc import Callable
from typing import Any, Literal

import numpy

from . import _core as core
from ._common import integers
from ._core import Array, ndarray
from ._fallback import adopt, on_host, run

_SHORT_NAMES = {
    "C": "c_contiguous", "F": "f_contiguous", "W": "writeable", "O": "owndata", "A": "aligned",
    "X": "writebackifcopy", "B": "behaved", "CA": "carray", "FA": "farray",
}  # fmt: skip
_PRINTED = "C_CONTIGUOUS F_CONTIGUOUS OWNDATA WRITEABLE ALIGNED WRITEBACKIFCOPY"


class Flags:
    """What NumPy would say of an array's memory. `writeable` can be set."""

    __slots__ = ("_array", "c_contiguous", "f_contiguous", "_writeable")

    aligned, writebackifcopy = True, False
    contiguous = property(operator.attrgetter("c_contiguous"))
    fortran = property(operator.attrgetter("f_contiguous"))
    behaved = property(operator.attrgetter("writeable"))
    forc = property(lambda self: self.c_contiguous or self.f_contiguous)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)
    owndata = property(lambda self: core._base(self._array) is None)

    def __init__(self, array: Array) -> None:
        self._array = array
        self.c_contiguous, self.f_contiguous, self._writeable = core._flags(array)

    @property
    def writeable(self) -> bool:
        """Whether the array can be written to."""
        return self._writeable

    @writeable.setter
    def writeable(self, value: object) -> None:
        self._array._set_writable(bool(value))
        self._writeable = bool(value)

    @property
    def num(self) -> int:
        """The flags as NumPy's bits."""
        flags = self.c_contiguous, self.f_contiguous, self.owndata, True, self.writeable
        return sum(bit for bit, flag in zip((1, 2, 4, 256, 1024), flags, strict=True) if flag)

    def __getitem__(self, name: str) -> Any:
        attribute = _SHORT_NAMES.get(name, name.lower())
        if not name.isupper() or not hasattr(self, attribute):
            raise KeyError("Unknown flag")
        return getattr(self, attribute)

    def __setitem__(self, name: str, value: object) -> None:
        if name not in ("W", "WRITEABLE"):
            raise KeyError("Only the flag WRITEABLE can be set")
        self.writeable = value

    def __eq__(self, other: object) -> bool:
        return bool(self.num == getattr(other, "num", None))

    def __repr__(self) -> str:
        return "".join(f"  {name} : {self[name]}\n" for name in _PRINTED.split())


def setflags(self: Array, write: Any = None, align: Any = None, uic: Any = None) -> None:
    """Makes it read-only, or writable again."""
    if uic or not (align is None or align):
        raise ValueError("setflags: only the flag `write` can be changed")
    if write is not None:
        self._set_writable(bool(write))


def view(self: ndarray, *arguments: Any, **keywords: Any) -> Any:
    """Another view of the same bytes: as another `dtype`, or as a subclass of NumPy's array."""
    given = [
        x for x in (*arguments, *keywords.values()) if x is not ndarray and x is not numpy.ndarray
    ]
    is_subclass = any(isinstance(x, type) and issubclass(x, numpy.ndarray) for x in given)
    if not is_subclass and all(x is not None and self.dtype == x for x in given):
        return self[...]
    return run("numpy.ndarray.view", numpy.ndarray.view, (self, *arguments), keywords, None)


def _viewed_as(self: ndarray, dtype: Any) -> ndarray:
    """What it becomes when its `dtype` is set."""
    viewed = view(self, numpy.dtype(dtype))
    if type(viewed) is not ndarray:
        raise TypeError(f"Fusile has no dtype {viewed.dtype}. Write x = x.view(dtype) instead.")
    return viewed


def resize(self: ndarray, *shape: Any, refcheck: bool = True) -> None:
    """Changes its shape and size in place, dropping elements or adding zeros at the end."""
    if not shape or shape[0] is None:
        return
    flags, extents = self.flags, integers(shape[0] if len(shape) == 1 else shape)
    if not flags.forc:
        raise ValueError("resize only works on single-segment arrays")
    order: Literal["C", "F"] = "F" if flags.fnc else "C"
    size = math.prod(extents)
    if size == self.size and min(extents, default=0) >= 0:
        return self._become(self.reshape(extents, order=order))
    if not flags.owndata or refcheck and self._is_viewed():
        raise ValueError("cannot resize an array that shares its memory. Use fusile.resize.")
    resized = core.zeros(extents, self.dtype, order, device=self.device)
    resized.ravel(order)[: self.size] = self.ravel(order)[:size]
    self._become(resized)


def tobytes(self: Array, order: Any = "C") -> bytes:
    """The bytes of its elements, in `order`."""
    return core._to_bytes(self.ravel(order))


def _data(self: Array) -> memoryview:
    """A buffer of its memory."""
    # netCDF4 takes whatever has this for NumPy's array, and fails in `variable[:] = x`. With no
    # `data` it converts. It is compiled, so the innermost line of Python is that assignment.
    frame = sys._getframe(1)
    if dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("STORE_SUBSCR", "STORE_SLICE"):
        raise AttributeError("data")
    try:
        return memoryview(self)
    except BufferError as error:
        raise AttributeError(*error.args) from None


def _array_wrap(self: Array, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
    """Fusile's array for what a function of NumPy's has made of this one."""
    return array[()] if return_scalar and array.ndim == 0 else adopt(numpy.asarray(array))


def _by_numpy(name: str, *, writes: bool) -> Callable[..., Any]:
    """NumPy's method of this name. One that only reads takes an array from any device."""
    theirs = getattr(numpy.ndarray, name)

    def method(*arguments: Any, **keywords: Any) -> Any:
        if writes:
            return run(f"numpy.ndarray.{name}", theirs, arguments, keywords, None)
        return on_host(theirs, (arguments[0][...], *arguments[1:]), keywords)

    method.__name__, method.__doc__ = name, f"`numpy.ndarray.{name}`."
    return method


MEMBERS: dict[str, Any] = {
    **{function.__name__: function for function in (setflags, view, _viewed_as, resize, tobytes)},
    **{name: _by_numpy(name, writes=True) for name in ("byteswap", "getfield", "setfield")},
    **{name: _by_numpy(name, writes=False) for name in ("dump", "dumps", "tofile")},
    "base": property(core._base, doc="The array that owns its memory, unless it does itself."),
    "data": property(_data),
    "flags": property(Flags, doc=Flags.__doc__),
    "__array_wrap__": _array_wrap,
}
