"""Questions about dtypes."""

from __future__ import annotations

import math
from typing import Any

from . import _core
from ._core import Array, DType
from ._fallback import natively, numpy_function

__all__ = [
    "can_cast", "finfo", "iinfo", "isdtype", "issubdtype", "promote_types", "result_type", "dtype",
    "generic", "number", "integer", "signedinteger", "unsignedinteger", "inexact", "floating",
    "complexfloating", "bool_", "byte", "ubyte", "short", "ushort", "intc", "uintc", "int_", "uint",
    "intp", "uintp", "long", "ulong", "longlong", "ulonglong", "half", "single", "double",
    "csingle", "cdouble",
]  # fmt: skip

bool_ = _core.bool
byte, short, intc = _core.int8, _core.int16, _core.int32
ubyte, ushort, uintc = _core.uint8, _core.uint16, _core.uint32
int_ = intp = long = longlong = _core.int64
uint = uintp = ulong = ulonglong = _core.uint64
half, single, double = _core.float16, _core.float32, _core.float64
csingle, cdouble = _core.complex64, _core.complex128

# The bits of exponent and of fraction.
_FORMATS = {"float16": (5, 10), "bfloat16": (8, 7), "float32": (8, 23), "float64": (11, 52)}
_PARTS = {"complex64": _core.float32, "complex128": _core.float64}
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


@natively(_core.result_type)
def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which these arrays, dtypes and Python numbers meet."""
    return _core.result_type(*arrays_and_dtypes)


class _AnyDType(type):
    def __instancecheck__(cls, value: object) -> bool:
        import numpy

        return isinstance(value, DType | numpy.dtype)

    def __getitem__(cls, parameter: object) -> _AnyDType:
        return cls


class dtype(metaclass=_AnyDType):
    """The dtype that a string or a type names: Fusile's if it has one, and otherwise NumPy's."""

    def __new__(cls, dtype: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(dtype, DType):
            return dtype
        import numpy

        found = numpy.dtype(dtype, *arguments, **keywords)
        ours = getattr(_core, found.name, None)
        return ours if isinstance(ours, DType) and found.isnative else found


class _Family(type):
    """One of NumPy's abstract scalar types. Its instances are the scalars of its `kinds`."""

    kinds: str

    def __instancecheck__(cls, value: object) -> bool:
        if isinstance(value, Array):
            return not isinstance(value, _core.ndarray) and value.dtype.kind in cls.kinds
        import numpy

        return isinstance(value, getattr(numpy, cls.__name__))

    def __subclasscheck__(cls, other: Any) -> bool:
        return issubdtype(other, cls)

    def __getitem__(cls, parameter: object) -> _Family:
        return cls


def _family(name: str, kinds: str, what: str) -> _Family:
    doc = f"The {what}, for `issubdtype` and `isinstance`."
    return _Family(name, (), {"kinds": kinds, "__doc__": doc, "__module__": "fusile"})


generic = _family("generic", "biufc", "scalars of any dtype")
number = _family("number", "iufc", "numbers")
integer = _family("integer", "iu", "integers")
signedinteger = _family("signedinteger", "i", "signed integers")
unsignedinteger = _family("unsignedinteger", "u", "unsigned integers")
inexact = _family("inexact", "fc", "real and complex floating-point numbers")
floating = _family("floating", "f", "real floating-point numbers")
complexfloating = _family("complexfloating", "c", "complex numbers")


def issubdtype(arg1: Any, arg2: Any) -> bool:
    """Whether the dtype `arg1` is `arg2`, or is of a family such as `floating`."""
    if isinstance(arg1, DType) and isinstance(arg2, _Family):
        return arg1.kind in arg2.kinds
    import numpy

    both = [getattr(numpy, x.__name__) if isinstance(x, _Family) else x for x in (arg1, arg2)]
    return numpy.issubdtype(*both)


class finfo:
    """The limits of a floating-point dtype, or of an array's; for a complex one, of each part."""

    def __init__(self, type: object, /) -> None:
        dtype = _core.result_type(type)
        self.dtype: DType = _PARTS.get(dtype.name, dtype)
        if self.dtype.name not in _FORMATS:
            raise ValueError(f"finfo: {dtype} is not a floating-point dtype. Use iinfo.")
        exponent, fraction = _FORMATS[self.dtype.name]
        bias = 2 ** (exponent - 1) - 1
        self.bits: int = 1 + exponent + fraction
        self.eps: float = 2.0**-fraction
        self.max: float = (2 - self.eps) * 2.0**bias
        self.min: float = -self.max
        self.smallest_normal: float = 2.0 ** (1 - bias)
        self.smallest_subnormal: float = self.smallest_normal * self.eps
        self.tiny: float = self.smallest_normal
        self.epsneg: float = self.eps / 2
        self.nexp: int = exponent
        self.nmant: int = fraction
        self.maxexp: int = bias + 1
        self.minexp: int = 1 - bias
        self.precision: int = int(-math.log10(self.eps))
        self.resolution: float = 10.0**-self.precision

    def __repr__(self) -> str:
        return f"finfo(eps={self.eps}, max={self.max}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype, or of an array's."""

    def __init__(self, type: object, /) -> None:
        self.dtype: DType = _core.result_type(type)
        if self.dtype.kind not in "iu":
            raise ValueError(f"iinfo: {self.dtype} is not an integer dtype. Use finfo.")
        self.bits: int = 8 * self.dtype.itemsize
        self.min: int = -(2 ** (self.bits - 1)) if self.dtype.kind == "i" else 0
        self.max: int = self.min + 2**self.bits - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"


@numpy_function
def promote_types(type1: Any, type2: Any, /) -> DType:
    """The smallest dtype that both can safely be cast to."""
    return _core.result_type(type1, type2)


@numpy_function
def can_cast(from_: Any, to: Any, casting: str = "safe") -> bool:
    """Whether the rule `casting` allows the cast. "safe" allows what promotion does."""
    source, target = _core.result_type(from_), _core.result_type(to)
    is_safe = _core.result_type(source, target) is target
    match casting:
        case "no" | "equiv":
            return source is target
        case "safe":
            return is_safe
        case "same_kind":
            return "buifc".index(source.kind) <= "buifc".index(target.kind)
        case "unsafe":
            return True
    raise ValueError(f"casting must be no, equiv, safe, same_kind or unsafe, not '{casting}'")


def isdtype(dtype: object, kind: object) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as "integral", or any in a tuple of them."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return result_type(dtype) is result_type(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: the kinds are {', '.join(_KINDS)}, not '{kind}'")
    return result_type(dtype).kind in _KINDS[kind]
