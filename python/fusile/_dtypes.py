"""Questions about dtypes. Those are NumPy's own, and `ml_dtypes` adds `bfloat16`."""

from __future__ import annotations

import builtins
import functools
from typing import Any

import numpy
from numpy import (
    bool_,
    byte,
    cdouble,
    complexfloating,
    csingle,
    double,
    dtype,
    floating,
    generic,
    half,
    inexact,
    int_,
    intc,
    integer,
    intp,
    long,
    longlong,
    number,
    short,
    signedinteger,
    single,
    ubyte,
    uint,
    uintc,
    uintp,
    ulong,
    ulonglong,
    unsignedinteger,
    ushort,
)  # fmt: skip

from . import _core
from ._fallback import natively, numpy_function

__all__ = [
    "can_cast", "finfo", "iinfo", "isdtype", "issubdtype", "promote_types", "result_type", "dtype",
    "generic", "number", "integer", "signedinteger", "unsignedinteger", "inexact", "floating",
    "complexfloating", "bool_", "byte", "ubyte", "short", "ushort", "intc", "uintc", "int_", "uint",
    "intp", "uintp", "long", "ulong", "longlong", "ulonglong", "half", "single", "double",
    "csingle", "cdouble",
]  # fmt: skip

DType = numpy.dtype[Any]


def kind_of(typed: Any) -> str:
    """NumPy's letter for the family of a dtype of Fusile's, or of an array's: b, u, i, f or c."""
    kind: str = getattr(typed, "dtype", typed).kind
    return "f" if kind == "V" else kind


def _is_bfloat16(given: Any) -> bool:
    return builtins.str(getattr(given, "__name__", given)) == "bfloat16"


@natively(_core.result_type)
def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which these arrays, dtypes and Python numbers meet."""
    return _core.result_type(*arrays_and_dtypes)


@numpy_function
def promote_types(type1: Any, type2: Any, /) -> DType:
    """The smallest dtype that both can safely be cast to."""
    if not (_is_bfloat16(type1) or _is_bfloat16(type2)):
        return numpy.promote_types(type1, type2)
    return _core.result_type(type1, type2)


@numpy_function
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether the rule `casting` allows the cast. "safe" allows what promotion does."""
    source = from_.dtype if isinstance(from_, _core.Array) else from_
    if not (_is_bfloat16(source) or _is_bfloat16(to)):
        return numpy.can_cast(source, to, casting)
    source, target = _core.result_type(source), _core.result_type(to)
    if casting == "safe":
        return _core.result_type(source, target) == target
    if casting == "same_kind":
        return "buifc".index(kind_of(source)) <= "buifc".index(kind_of(target))
    return numpy.can_cast(source, target, casting)


def issubdtype(arg1: Any, arg2: Any) -> bool:
    """Whether the dtype `arg1` is `arg2`, or is of a family such as `floating`."""
    is_a_family_of_floats = any(arg2 is family for family in (floating, inexact, number))
    return is_a_family_of_floats and _is_bfloat16(arg1) or numpy.issubdtype(arg1, arg2)


def isdtype(dtype: Any, kind: Any) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as "integral", or any in a tuple of them."""
    if not _is_bfloat16(dtype):
        return numpy.isdtype(dtype, kind if isinstance(kind, tuple) else (kind,))
    kinds = kind if isinstance(kind, tuple) else (kind,)
    is_float = numpy.isdtype(numpy.dtype("f"), tuple(x for x in kinds if isinstance(x, str)))
    return is_float or any(map(_is_bfloat16, kinds))


def _dtype_of(typed: Any) -> Any:
    return typed.dtype if isinstance(typed, numpy.ndarray | _core.Array) else typed


@functools.cache
def _also_a_float(scalar_type: type) -> type:
    """A limit that has its dtype, as in NumPy, and is a `float`, as in the Array API."""
    members = {"__class__": property(lambda _: numpy.float64), "__reduce__": _reduce_limit}
    return type(scalar_type.__name__, (scalar_type,), members)


def _reduce_limit(limit: Any) -> Any:
    return limit.dtype.type, (limit.item(),)


class _Limits(type):
    """Lets NumPy's `finfo` and `iinfo` objects pass for instances of these classes."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, getattr(numpy, cls.__name__))


class _NarrowLimits:
    """NumPy's `finfo` of a dtype that is narrower than Python's `float`."""

    def __init__(self, limits: Any) -> None:
        self._limits = limits

    def __getattr__(self, name: str) -> Any:
        value = getattr(object.__getattribute__(self, "_limits"), name)
        kind: type = type(value)
        return _also_a_float(kind)(value) if isinstance(value, floating) else value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return numpy.finfo

    def __eq__(self, other: object) -> bool:
        return bool(self._limits == getattr(other, "_limits", other))

    def __hash__(self) -> int:
        return hash(self._limits)

    def __reduce__(self) -> Any:
        return finfo, (self._limits.dtype,)

    def __repr__(self) -> str:
        return repr(self._limits)

    def __str__(self) -> str:
        return str(self._limits)


class finfo(metaclass=_Limits):
    """The limits of a floating-point dtype, or of an array's; for a complex one, of each part."""

    def __new__(cls, dtype: Any) -> Any:
        if _is_bfloat16(dtype := _dtype_of(dtype)):
            import ml_dtypes

            return ml_dtypes.finfo(ml_dtypes.bfloat16)  # type: ignore[no-untyped-call]
        limits = numpy.finfo(dtype)
        return _NarrowLimits(limits) if limits.bits < 64 else limits


class iinfo(metaclass=_Limits):
    """The limits of an integer dtype, or of an array's."""

    def __new__(cls, int_type: Any) -> Any:
        return numpy.iinfo(_dtype_of(int_type))
