"""Calculus on sampled functions, interpolation, convolution and polynomials."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import along, as_array, as_arrays, axis_index, axis_indices, inexact, is_weak, like
from ._core import ndarray
from ._dtypes import finfo
from ._fallback import lacks, numpy_function
from ._matrices import vander
from ._shapes import atleast_1d

__all__ = [
    "diff", "ediff1d", "gradient", "trapezoid", "interp", "convolve", "correlate", "polyval",
    "polyfit",
]  # fmt: skip


@numpy_function
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    """The differences between neighbours along `axis`, taken `n` times, after joining the ends."""
    a = as_array(a)
    if n < 0:
        raise ValueError(f"diff: the order cannot be {n}")
    if n and (prepend is not None or append is not None):
        edge = list(a.shape)
        edge[axis_index(axis, a.ndim)] = 1
        parts = as_arrays(*(part for part in (prepend, a, append) if part is not None))
        a = core.concat([x if x.ndim else core.broadcast_to(x, edge) for x in parts], axis)
    return core._diff(a, n, axis) if n else a


@numpy_function
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> ndarray:
    """`diff` of all the elements, between `to_begin` and `to_end`."""
    steps = core._diff(core.reshape(ary, -1), 1, 0)
    parts = [part for part in (to_begin, steps, to_end) if part is not None]
    return core.concat([like(steps, part) for part in parts], None)


@numpy_function
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """The derivative along each of `axis`: central differences, and one-sided ones at the ends.

    `varargs` are one spacing, or for each axis a spacing or the points' coordinates.
    """
    values = inexact(f)
    axes = axis_indices(axis, values.ndim)
    if len(varargs) <= 1 and all(is_weak(x) or as_array(x).ndim == 0 for x in varargs):
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise TypeError(f"gradient: {len(varargs)} spacings are not one for each of {axes}")
    if edge_order not in (1, 2) or any(values.shape[one] <= edge_order for one in axes):
        raise ValueError("gradient: edge_order must be 1 or 2, and less than each axis's extent")
    slopes = [_slope(values, *pair, edge_order) for pair in zip(axes, varargs, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _slope(f: ndarray, axis: int, spacing: Any, edge_order: int) -> ndarray:
    def cut(array: ndarray, start: int | None, stop: int | None = None) -> ndarray:
        return array[along(axis, slice(start, stop))]

    spacing = spacing if is_weak(spacing) else inexact(as_arrays(f, spacing)[1])
    if is_weak(spacing) or spacing.ndim == 0:
        inside = (cut(f, 2) - cut(f, None, -2)) / (2.0 * spacing)
        first = second = last = before_last = spacing
    elif spacing.shape != (f.shape[axis],):
        raise ValueError(f"gradient: axis {axis} needs {f.shape[axis]} coordinates")
    else:
        steps = core._diff(spacing, 1, 0).reshape([-1 if k == axis else 1 for k in range(f.ndim)])
        back, ahead = cut(steps, None, -1), cut(steps, 1)
        rises = core._diff(f, 1, axis)
        inside = (cut(rises, None, -1) * (ahead / back) + cut(rises, 1) * (back / ahead)) / (
            back + ahead
        )
        first, second = cut(steps, 0, 1), cut(steps, 1, 2)
        last, before_last = cut(steps, -1), cut(steps, -2, -1)
    start, end = (cut(f, 1, 2) - cut(f, 0, 1)) / first, (cut(f, -1) - cut(f, -2, -1)) / last
    if edge_order == 2:
        # The slope of the parabola through the three outermost points.
        start -= ((cut(f, 2, 3) - cut(f, 1, 2)) / second - start) * (first / (first + second))
        inner = (cut(f, -2, -1) - cut(f, -3, -2)) / before_last
        end += (end - inner) * (last / (last + before_last))
    return core.concat([start, inside, end], axis).astype(f.dtype, copy=False)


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
    if period is not None:
        if period == 0:
            raise ValueError("interp: the period cannot be zero")
        period = abs(period)
        xp, fp = core.sort_by_key(inexact(xp) % period, fp)
        knots = core.concat([xp[-1:] - period, xp, xp[:1] + period])
        return core._interp(inexact(x) % period, knots, core.concat([fp[-1:], fp, fp[:1]]))
    values = core._interp(x, xp, fp)
    if left is not None:
        values = core.where(x < xp[0], left, values)[()]
    return values if right is None else core.where(x > xp[-1], right, values)[()]


@numpy_function
def convolve(a: Any, v: Any, mode: str = "full") -> ndarray:
    """The discrete convolution of two vectors: "full", the "same" length, or the "valid" part."""
    signal, taps = atleast_1d(*as_arrays(a, v))
    return core._convolve(signal, taps, mode)


@numpy_function
def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    """The sums of `a` times the conjugate of `v`, at each shift that `mode` includes."""
    signal, taps = as_arrays(a, v)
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
        value = value * points + coefficients[at]
    return value


@numpy_function
def polyfit(x: Any, y: Any, deg: int, rcond: float | None = None, *, w: Any = None) -> ndarray:
    """The coefficients, for `polyval`, of the polynomial of degree `deg` of least squared error."""
    from .linalg import lstsq

    points, values = map(inexact, as_arrays(x, y))
    if deg < 0:
        raise ValueError(f"polyfit: the degree cannot be {deg}")
    if points.ndim != 1 or points.size == 0 or values.shape[:1] != points.shape:
        raise TypeError(f"polyfit: {values.shape} is not a value for each of {points.shape} points")
    powers = vander(points, deg + 1)
    if w is not None:
        powers, values = (powers.T * w).T, (values.T * w).T
    # Columns of one length make the problem far better conditioned.
    lengths = core.sqrt((powers * powers).sum(0))
    rcond = points.size * finfo(points).eps if rcond is None else rcond
    scaled: ndarray = lstsq(powers / lengths, values, rcond)[0]
    return (scaled.T / lengths).T
