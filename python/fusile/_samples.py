"""Calculus on sampled functions, interpolation, convolution and polynomials."""

from __future__ import annotations

from typing import Any

import numpy

from . import _core as core
from ._common import (
    UNSET,
    as_array,
    as_arrays,
    as_operands,
    axis_index,
    axis_indices,
    check_cast,
    integer,
    is_weak,
    like,
    singular_cutoff,
    warn_of,
)
from ._core import ndarray
from ._fallback import lacks, leave_to_numpy, numpy_function
from ._shapes import atleast_1d

__all__ = [
    "diff", "ediff1d", "gradient", "trapezoid", "interp", "convolve", "correlate", "polyval",
    "polyfit",
]  # fmt: skip


@numpy_function
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = UNSET, append: Any = UNSET) -> ndarray:
    """The differences between neighbours along `axis`, taken `n` times, after joining the ends."""
    if integer(n) == 0:
        return a  # type: ignore[no-any-return]
    a = as_array(a)
    if n < 0 or a.ndim == 0:
        leave_to_numpy(f"an array of the shape {a.shape} has no differences of order {n}")
    if prepend is not UNSET or append is not UNSET:
        edge = list(a.shape)
        edge[axis_index(axis, a.ndim)] = 1
        parts = as_arrays(*(part for part in (prepend, a, append) if part is not UNSET))
        a = core.concat([x if x.ndim else core.broadcast_to(x, edge) for x in parts], axis)
    return core._diff(a, n, axis)


@numpy_function
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> ndarray:
    """`diff` of all the elements, between `to_begin` and `to_end`."""
    flat = core.reshape(ary, -1)
    steps = flat[1:] - flat[:-1]
    parts = as_arrays(*(part for part in (to_begin, steps, to_end) if part is not None))
    for part in parts:
        check_cast(part.dtype, steps.dtype, "same_kind")
    return core.concat([like(steps, part) for part in parts], None)


@numpy_function
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """The derivative along each of `axis`: central differences, and one-sided ones at the ends.

    `varargs` are one spacing, or for each axis a spacing or the points' coordinates.
    """
    values = as_array(f)
    axes = axis_indices(axis, values.ndim)
    if len(varargs) <= 1 and all(is_weak(x) or as_array(x).ndim == 0 for x in varargs):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        leave_to_numpy(f"{len(varargs)} spacings are not one for each of {axes}")
    _, *spacings = as_operands(values, *varargs)
    pairs = zip(spacings, axes, strict=True)
    slopes = [core._gradient(values, *pair, integer(edge_order)) for pair in pairs]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@numpy_function
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> ndarray:
    """The integral along `axis` by the trapezoidal rule, over the points `x` or ones `dx` apart."""
    values, points = (as_array(y), None) if x is None else as_arrays(y, x)
    if values.ndim == 0:
        leave_to_numpy("an array with no axes has no axis to name")
    return core._trapezoid(values, points, dx if x is None else 0, axis)


@numpy_function
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> ndarray:
    """At `x`, the piecewise linear function that is `fp` at the increasing `xp`.

    Beyond those it is `left` and `right`, or the nearest value, or repeats with `period`.
    """
    x, xp, fp = as_arrays(x, xp, fp)
    beyond = None
    if (left is not None or right is not None) and fp.ndim == 1 and fp.size:
        beyond = [fp[0, ...] if left is None else left, fp[-1, ...] if right is None else right]
    return core._interp(x, xp, fp, beyond, period)


@numpy_function
def convolve(a: Any, v: Any, mode: str = "full") -> ndarray:
    """The discrete convolution of two vectors: "full", the "same" length, or the "valid" part."""
    signal, taps = atleast_1d(*as_arrays(a, v))
    return core._convolve(signal, taps, mode)


@numpy_function
def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    """The sums of `a` times the conjugate of `v`, at each shift that `mode` includes."""
    signal, taps = as_arrays(a, v)
    return core._correlate(signal, taps, mode)


@numpy_function
def polyval(p: Any, x: Any) -> ndarray:
    """At `x`, the polynomial with the coefficients `p`, the highest power's first."""
    if callable(x):
        lacks("polynomials of polynomials")
    coefficients, points = as_arrays(p, x)
    return core._polyval(points, coefficients)


@numpy_function
def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Any = None,
    cov: Any = False,
) -> ndarray:
    """The coefficients, for `polyval`, of the polynomial of degree `deg` of least squared error."""
    if full or cov:
        lacks("diagnostics of a fit")
    if integer(deg) < 0:
        leave_to_numpy("the degree cannot be negative")
    points, values = as_arrays(x, y)
    coefficients, rank = core._polyfit(points, values, deg, w, singular_cutoff(rcond))
    if rank != deg + 1:
        warn_of("Polyfit may be poorly conditioned", numpy.exceptions.RankWarning)
    return coefficients
