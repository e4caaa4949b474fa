"""Calculus on sampled functions, interpolation, convolution and polynomials."""

from __future__ import annotations

from typing import Any

import numpy

from . import _core as core
from ._common import (
    UNSET,
    along,
    as_array,
    as_arrays,
    axis_index,
    axis_indices,
    check_cast,
    inexact,
    integer,
    is_weak,
    laid_out_like,
    like,
    warn_of,
)
from ._core import ndarray
from ._dtypes import finfo
from ._fallback import lacks, leave_to_numpy, numpy_function
from ._matrices import vander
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
    if as_array(f).dtype == core.bool:
        leave_to_numpy("bools cannot be subtracted")
    values = inexact(f)
    axes = axis_indices(axis, values.ndim)
    if len(varargs) <= 1 and all(is_weak(x) or as_array(x).ndim == 0 for x in varargs):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        leave_to_numpy(f"{len(varargs)} spacings are not one for each of {axes}")
    if edge_order not in (1, 2) or any(values.shape[one] <= edge_order for one in axes):
        leave_to_numpy("edge_order must be 1 or 2, and less than each axis's extent")
    slopes = [_slope(values, *pair, edge_order) for pair in zip(axes, varargs, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slope(f: ndarray, axis: int, spacing: Any, edge_order: int) -> ndarray:
    def cut(array: ndarray, start: int | None, stop: int | None = None) -> ndarray:
        return array[along(axis, slice(start, stop))]

    def parabola(part: ndarray, weights: tuple[Any, Any, Any]) -> Any:
        """The weighted sum of each three neighbours in `part`."""
        back, here, ahead = weights
        return back * cut(part, None, -2) + here * cut(part, 1, -1) + ahead * cut(part, 2)

    spacing = spacing if is_weak(spacing) else as_arrays(f, spacing)[1]
    if not is_weak(spacing) and spacing.ndim:
        if spacing.shape != (f.shape[axis],) or spacing.dtype == core.bool:
            leave_to_numpy(f"axis {axis} needs one spacing, or {f.shape[axis]} coordinates")
        steps = core._diff(inexact(spacing), 1, 0)
        # Even coordinates give the middle point no weight, so a NaN there does not spread.
        is_even = core.all(steps == steps[0])
        line = [-1 if other == axis else 1 for other in range(f.ndim)]
        spacing = steps[0] if is_even else steps.reshape(line)
    if is_weak(spacing) or spacing.ndim == 0:
        inside = (cut(f, 2) - cut(f, None, -2)) / (2.0 * spacing)
        first = last = spacing
    else:
        h, k = cut(spacing, None, -1), cut(spacing, 1)
        inside = parabola(f, (-k / (h * (h + k)), (k - h) / (h * k), h / (k * (h + k))))
        first, last = cut(spacing, 0, 1), cut(spacing, -1)
    if edge_order == 1:
        start, end = (cut(f, 1, 2) - cut(f, 0, 1)) / first, (cut(f, -1) - cut(f, -2, -1)) / last
    elif first is spacing:
        start = parabola(cut(f, 0, 3), (-1.5 / first, 2.0 / first, -0.5 / first))
        end = parabola(cut(f, -3), (0.5 / last, -2.0 / last, 1.5 / last))
    else:
        start = parabola(cut(f, 0, 3), _outer_weights(first, cut(spacing, 1, 2)))
        end = -parabola(cut(f, -3), _outer_weights(last, cut(spacing, -2, -1))[::-1])
    return laid_out_like(f, core.concat([start, inside, end], axis).astype(f.dtype, copy=False))


def _outer_weights(h: ndarray, k: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The weights of the slope at the first of three points that are `h` and then `k` apart."""
    return -(2.0 * h + k) / (h * (h + k)), (h + k) / (h * k), -h / (k * (h + k))


@numpy_function
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> ndarray:
    """The integral along `axis` by the trapezoidal rule, over the points `x` or ones `dx` apart."""
    values = as_array(y)
    index = axis_index(axis, values.ndim)
    if x is not None:
        points = as_arrays(values, x)[1]
        if points.ndim == 1:
            points = points.reshape(points.size, *[1] * (values.ndim - 1 - index))
        dx = core._diff(points, 1, index - values.ndim)
    heights = values[along(index, slice(1, None))] + values[along(index, slice(-1))]
    return core.sum(heights * dx / 2.0, axis)


@numpy_function
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> ndarray:
    """At `x`, the piecewise linear function that is `fp` at the increasing `xp`.

    Beyond those it is `left` and `right`, or the nearest value, or repeats with `period`.
    """
    x, xp, fp = as_arrays(x, xp, fp)
    if xp.ndim != 1 or xp.shape != fp.shape or xp.size == 0 or period == 0:
        leave_to_numpy("xp and fp must be vectors of one length, and the period cannot be zero")
    x, xp = (
        x.astype(core.result_type(x, core.float64)),
        xp.astype(core.result_type(xp, core.float64)),
    )
    if period is not None:
        period = abs(period)
        xp, fp = core.sort_by_key(xp % period, fp)
        knots = core.concat([xp[-1:] - period, xp, xp[:1] + period])
        return core._interp(core.remainder(x, period), knots, core.concat([fp[-1:], fp, fp[:1]]))
    values = core._interp(x, xp, fp)
    for edge, beyond, knot in [(left, core.less, 0), (right, core.greater, -1)]:
        if edge is not None:
            if not is_weak(edge) and as_array(edge).ndim:
                leave_to_numpy("left and right must be numbers")
            values = core.where(beyond(x, xp[knot]), like(values, edge), values)[()]
    return values


@numpy_function
def convolve(a: Any, v: Any, mode: str = "full") -> ndarray:
    """The discrete convolution of two vectors: "full", the "same" length, or the "valid" part."""
    signal, taps = atleast_1d(*as_arrays(a, v))
    _require_vectors(signal, taps)
    return core._convolve(signal, taps, mode)


def _require_vectors(*operands: ndarray) -> None:
    if any(x.ndim != 1 or x.size == 0 for x in operands):
        leave_to_numpy("it needs two vectors that are not empty")


@numpy_function
def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    """The sums of `a` times the conjugate of `v`, at each shift that `mode` includes."""
    signal, taps = as_arrays(a, v)
    _require_vectors(signal, taps)
    if taps.size > signal.size:
        return core._convolve(taps.conj(), core.flip(signal), mode)[::-1].copy()
    return core._convolve(signal, core.flip(taps).conj(), mode)


@numpy_function
def polyval(p: Any, x: Any) -> ndarray:
    """At `x`, the polynomial with the coefficients `p`, the highest power's first."""
    if callable(x):
        lacks("polynomials of polynomials")
    coefficients, points = as_arrays(p, x)
    value = core.zeros_like(points)
    for at in range(len(coefficients)):
        value = core.add(value * points, coefficients[at])
    return value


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
    from .linalg import lstsq

    if full or cov:
        lacks("diagnostics of a fit")
    points, values = map(inexact, as_arrays(x, y))
    if integer(deg) < 0 or points.ndim != 1 or points.size == 0 or values.ndim > 2:
        leave_to_numpy("it needs a vector of points, and a degree that is not negative")
    if values.shape[:1] != points.shape or w is not None and as_array(w).shape != points.shape:
        leave_to_numpy(f"it needs a value and a weight for each of {points.size} points")
    powers = vander(points, deg + 1)
    if w is not None:
        powers, values = (powers.T * w).T, (values.T * w).T
    # Columns of one length make the problem far better conditioned.
    lengths = core.sqrt((powers * powers).sum(0))
    rcond = points.size * finfo(points).eps if rcond is None else rcond
    scaled, _, rank, _ = lstsq(powers / lengths, values, rcond)
    if rank != deg + 1:
        warn_of("Polyfit may be poorly conditioned", numpy.exceptions.RankWarning)
    return (scaled.T / lengths).T
