"""Questions about dtypes."""

from __future__ import annotations

from . import _core
from ._core import DType, result_type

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


class finfo:
    """The limits of a floating-point dtype, or of an array's; for a complex one, of each part."""

    def __init__(self, type: object, /) -> None:
        dtype = result_type(type)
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

    def __repr__(self) -> str:
        return f"finfo(eps={self.eps}, max={self.max}, dtype={self.dtype})"


class iinfo:
    """The limits of an integer dtype, or of an array's."""

    def __init__(self, type: object, /) -> None:
        self.dtype: DType = result_type(type)
        if self.dtype.kind not in "iu":
            raise ValueError(f"iinfo: {self.dtype} is not an integer dtype. Use finfo.")
        self.bits: int = 8 * self.dtype.itemsize
        self.min: int = -(2 ** (self.bits - 1)) if self.dtype.kind == "i" else 0
        self.max: int = self.min + 2**self.bits - 1

    def __repr__(self) -> str:
        return f"iinfo(min={self.min}, max={self.max}, dtype={self.dtype})"


def can_cast(from_: object, to: object, /) -> bool:
    """Whether promotion allows the cast, which NumPy calls safe."""
    return result_type(from_, to) is result_type(to)


def isdtype(dtype: object, kind: object) -> bool:
    """Whether `dtype` is `kind`: a dtype, a name such as "integral", or any in a tuple of them."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, one) for one in kind)
    if not isinstance(kind, str):
        return result_type(dtype) is result_type(kind)
    if kind not in _KINDS:
        raise ValueError(f"isdtype: the kinds are {', '.join(_KINDS)}, not '{kind}'")
    return result_type(dtype).kind in _KINDS[kind]
