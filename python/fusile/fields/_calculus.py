"""Derivatives and integrals."""

from __future__ import annotations

from collections.abc import Iterable

from ._field import Field, native, wrap


def dx(field: Field) -> Field:
    """The derivative along x, which lies between the field's points."""
    return wrap(native(field).derivative(0))


def dy(field: Field) -> Field:
    """The derivative along y, which lies between the field's points."""
    return wrap(native(field).derivative(1))


def dz(field: Field) -> Field:
    """The derivative along z, which lies between the field's points."""
    return wrap(native(field).derivative(2))


def divergence(u: Field, v: Field, w: Field | None = None) -> Field:
    """The divergence of a vector whose components lie on the faces along their own axes.

    With no `w` it is the horizontal one.
    """
    return wrap(native(u).divergence(native(v), None if w is None else native(w)))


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
