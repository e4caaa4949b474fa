"""Derivatives, integrals and the pressure solve."""

from __future__ import annotations

from collections.abc import Iterable

from .. import _core
from ._field import Field, native, wrap
from ._grid import Grid


def dx(field: Field) -> Field:
    """The derivative along x, which lies between the field's points."""
    return wrap(native(field).derivative(0))


def dy(field: Field) -> Field:
    """The derivative along y, which lies between the field's points."""
    return wrap(native(field).derivative(1))


def dz(field: Field) -> Field:
    """The derivative along z, which lies between the field's points."""
    return wrap(native(field).derivative(2))


def divergence(u: Field, v: Field, w: Field) -> Field:
    """The divergence of a vector whose components lie on the faces along their own axes."""
    return wrap(native(u).divergence(native(v), native(w)))


def vorticity(u: Field, v: Field) -> Field:
    """The vertical vorticity, which for velocities on faces is at the cells' vertical edges."""
    return wrap(native(u).vorticity(native(v)))


def laplacian(field: Field) -> Field:
    """The divergence of the gradient, at the field's own location."""
    return wrap(native(field).laplacian())


def integral(
    field: Field, axes: Iterable[str] = "xyz", *, where: object = None, mask: float | None = None
) -> Field:
    """The integral along `axes`, which keep length 1 and have no location.

    `where` selects points: it is a field, an array or a function of `(i, j, k)`. A field at
    another location must be true on all sides of a point. `mask` is the term of each other point.
    """
    return wrap(native(field))._reduce("integral", axes, where, mask)


def average(
    field: Field, axes: Iterable[str] = "xyz", *, where: object = None, mask: float | None = None
) -> Field:
    """The `integral`, over that of 1. It is NaN where no point is selected."""
    return wrap(native(field))._reduce("average", axes, where, mask)


def cumulative_integral(
    field: Field,
    axis: str,
    *,
    reverse: bool = False,
    where: object = None,
    mask: float | None = None,
) -> Field:
    """The `integral` along a bounded axis, up to each point between the field's own.

    It starts from the first such point, or with `reverse` from the last.
    """
    return wrap(native(field).cumulative_integral(*field._over(axis, where), mask, reverse))


def dot(a: Field, b: Field) -> Field:
    """The plain sum of their products."""
    return (a * b).sum()


def norm(field: Field) -> Field:
    """The square root of the plain sum of its squares."""
    return dot(field, field) ** 0.5


class Poisson:
    """Solves `laplacian(psi) + shift * psi = b` at the centres, with no gradient at walls.

    The grid is rectilinear, with at most one stretched axis, which is bounded. With no shift, `b`
    must integrate to zero, and solutions have a mean of zero.
    """

    def __init__(self, grid: Grid, shift: float = 0.0) -> None:
        self._native = _core._Poisson(grid._native, shift)

    def solve(self, b: Field) -> Field:
        """A new stored field that solves the equation for what `b` is now."""
        return _solution(self._native.solve(native(b)))

    def project(self, u: Field, v: Field, w: Field) -> Field:
        """Takes from the stored velocities the gradient that leaves them with no divergence.

        Returns its potential: the pressure times the time step.
        """
        return _solution(self._native.project(native(u), native(v), native(w)))


def _solution(inner: _core._Field) -> Field:
    field = wrap(inner, is_stored=True)
    field._keywords = {}
    return field
