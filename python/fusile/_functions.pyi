"""Every ufunc and reduction, as `tools/stub.py` writes them from the tables."""

# fmt: off
from typing import Any

from ._core import ndarray as _ndarray
from ._core import ufunc as _ufunc

abs: _ufunc
"""The absolute value, which is real. The most negative integer is its own."""

absolute = abs

acos: _ufunc
"""The inverse cosine."""

arccos = acos

acosh: _ufunc
"""The inverse hyperbolic cosine."""

arccosh = acosh

add: _ufunc
"""`x1 + x2`, which for bools is `logical_or`."""

def all(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
) -> _ndarray:
    """Whether every element is non-zero."""

def any(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
) -> _ndarray:
    """Whether any element is non-zero."""

def argmax(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    *,
    keepdims: Any = ...,
) -> _ndarray:
    """The row-major position, within the axes, of the first NaN or else the first greatest
    element."""

def argmin(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    *,
    keepdims: Any = ...,
) -> _ndarray:
    """The row-major position, within the axes, of the first NaN or else the first least element."""

asin: _ufunc
"""The inverse sine."""

arcsin = asin

asinh: _ufunc
"""The inverse hyperbolic sine."""

arcsinh = asinh

atan: _ufunc
"""The inverse tangent."""

arctan = atan

atan2: _ufunc
"""The angle of the point `(x2, x1)`."""

arctan2 = atan2

atanh: _ufunc
"""The inverse hyperbolic tangent."""

arctanh = atanh

bitwise_and: _ufunc
"""`x1 & x2`."""

bitwise_count: _ufunc
"""How many bits of an integer's absolute value are set."""

bitwise_invert: _ufunc
"""`~x`, which for bools is `logical_not`."""

bitwise_not = bitwise_invert

invert = bitwise_invert

bitwise_left_shift: _ufunc
"""`x1 << x2`, which is 0 if `x2` is negative or past the width."""

left_shift = bitwise_left_shift

bitwise_or: _ufunc
"""`x1 | x2`."""

bitwise_right_shift: _ufunc
"""`x1 >> x2`, which leaves only the sign if `x2` is negative or past the width."""

right_shift = bitwise_right_shift

bitwise_xor: _ufunc
"""`x1 ^ x2`."""

cbrt: _ufunc
"""The real cube root."""

ceil: _ufunc
"""Each real element, rounded up."""

conj: _ufunc
"""The complex conjugate."""

conjugate = conj

copysign: _ufunc
"""`x1` with the sign of `x2`."""

cos: _ufunc
"""The cosine."""

cosh: _ufunc
"""The hyperbolic cosine."""

def count_nonzero(
    a: Any,
    axis: Any = ...,
    *,
    keepdims: Any = ...,
) -> _ndarray:
    """How many elements are non-zero."""

deg2rad: _ufunc
"""Degrees as radians."""

radians = deg2rad

divide: _ufunc
"""`x1 / x2`, which for integers is a float."""

true_divide = divide

equal: _ufunc
"""`x1 == x2` at each position."""

exp: _ufunc
"""`e` to the power `x`."""

exp2: _ufunc
"""2 to the power `x`."""

expm1: _ufunc
"""`exp(x) - 1`, accurate near zero."""

fabs: _ufunc
"""The absolute value of a real number, as a float."""

float_power: _ufunc
"""`x1` to the power `x2`, in double precision."""

floor: _ufunc
"""Each real element, rounded down."""

floor_divide: _ufunc
"""`x1 / x2`, rounded down. An integer divided by zero gives zero."""

fmax: _ufunc
"""The greater of each pair, passing over a NaN."""

fmin: _ufunc
"""The lesser of each pair, passing over a NaN."""

fmod: _ufunc
"""The remainder that has the sign of `x1`, as in C."""

gcd: _ufunc
"""The greatest common divisor of two integers."""

greater: _ufunc
"""`x1 > x2` at each position."""

greater_equal: _ufunc
"""`x1 >= x2` at each position."""

heaviside: _ufunc
"""0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""

hypot: _ufunc
"""`sqrt(x1 * x1 + x2 * x2)`, without overflow."""

isfinite: _ufunc
"""Whether each element is neither infinite nor NaN."""

isinf: _ufunc
"""Whether each element is infinite."""

isnan: _ufunc
"""Whether each element is NaN."""

lcm: _ufunc
"""The least common multiple of two integers. It wraps, as a product does."""

ldexp: _ufunc
"""`x1` times 2 to the integer power `x2`, rounded once."""

less: _ufunc
"""`x1 < x2` at each position."""

less_equal: _ufunc
"""`x1 <= x2` at each position."""

log: _ufunc
"""The natural logarithm."""

log10: _ufunc
"""The base-10 logarithm."""

log1p: _ufunc
"""`log(1 + x)`, accurate near zero."""

log2: _ufunc
"""The base-2 logarithm."""

logaddexp: _ufunc
"""`log(exp(x1) + exp(x2))`, without overflow."""

logaddexp2: _ufunc
"""`log2(exp2(x1) + exp2(x2))`, without overflow."""

logical_and: _ufunc
"""Whether both of each pair are non-zero."""

logical_not: _ufunc
"""Whether each element is zero."""

logical_or: _ufunc
"""Whether either of each pair is non-zero."""

logical_xor: _ufunc
"""Whether exactly one of each pair is non-zero."""

def logsumexp(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """`log(sum(exp(x)))`, in one pass and without overflow."""

def max(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """The greatest element, or NaN if there is one. With no initial value, the axes must not be
    empty."""

amax = max

maximum: _ufunc
"""The greater of each pair, or NaN if either is. Complex numbers go by their real parts first."""

def mean(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
) -> _ndarray:
    """The arithmetic mean, which for integers is in double precision."""

def min(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """The least element, or NaN if there is one. With no initial value, the axes must not be
    empty."""

amin = min

minimum: _ufunc
"""The lesser of each pair, or NaN if either is."""

multiply: _ufunc
"""`x1 * x2`, which for bools is `logical_and`."""

def nanargmax(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    *,
    keepdims: Any = ...,
) -> _ndarray:
    """`argmax`, passing over NaN."""

def nanargmin(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    *,
    keepdims: Any = ...,
) -> _ndarray:
    """`argmin`, passing over NaN."""

def nanmax(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """`max`, passing over NaN."""

def nanmean(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
) -> _ndarray:
    """`mean`, passing over NaN."""

def nanmin(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """`min`, passing over NaN."""

def nanprod(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """`prod`, passing over NaN."""

def nanstd(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    ddof: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
    mean: Any = ...,
    correction: Any = ...,
) -> _ndarray:
    """`std`, passing over NaN."""

def nansum(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """`sum`, passing over NaN."""

def nanvar(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    ddof: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
    mean: Any = ...,
    correction: Any = ...,
) -> _ndarray:
    """`var`, passing over NaN."""

negative: _ufunc
"""`-x`."""

nextafter: _ufunc
"""The float next to `x1`, toward `x2`."""

not_equal: _ufunc
"""`x1 != x2` at each position."""

positive: _ufunc
"""`+x`."""

pow: _ufunc
"""`x1` to the power `x2`."""

power = pow

def prod(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """The product. Bools and integers are multiplied in 64 bits."""

def ptp(
    a: Any,
    axis: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
) -> _ndarray:
    """The greatest element less the least."""

rad2deg: _ufunc
"""Radians as degrees."""

degrees = rad2deg

reciprocal: _ufunc
"""`1 / x`, truncated for integers."""

remainder: _ufunc
"""`x1 % x2`, which has the sign of `x2`. An integer divided by zero leaves zero."""

mod = remainder

rint: _ufunc
"""The nearest integer, as a float. Ties go to the even one."""

sign: _ufunc
"""-1, 0 or 1, or `x / abs(x)` for a complex number. NaN stays NaN."""

signbit: _ufunc
"""Whether each real element's sign bit is set."""

sin: _ufunc
"""The sine."""

sinh: _ufunc
"""The hyperbolic sine."""

sqrt: _ufunc
"""The square root."""

square: _ufunc
"""`x * x`."""

def std(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    ddof: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
    mean: Any = ...,
    correction: Any = ...,
) -> _ndarray:
    """The standard deviation: the square root of `var`."""

subtract: _ufunc
"""`x1 - x2`."""

def sum(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    keepdims: Any = ...,
    initial: Any = ...,
    where: Any = ...,
) -> _ndarray:
    """The sum. Bools and integers are added in 64 bits, and floats at least as accurately as by
    pairwise summation."""

tan: _ufunc
"""The tangent."""

tanh: _ufunc
"""The hyperbolic tangent."""

trunc: _ufunc
"""Each real element, rounded toward zero."""

def var(
    a: Any,
    axis: Any = ...,
    dtype: Any = ...,
    out: Any = ...,
    ddof: Any = ...,
    keepdims: Any = ...,
    *,
    where: Any = ...,
    mean: Any = ...,
    correction: Any = ...,
) -> _ndarray:
    """The variance: the sum of squared deviations from the mean, over `n - correction`. A
    correction of 0 is for a population, and 1 for a sample."""
