"""The terms of the equations of motion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from .. import _core
from ._boundary import SHORES
from ._field import Field, native, operand, wrap

EARTH_ROTATION = 7.292115e-5


@dataclass(frozen=True)
class Scheme:
    """How advection finds the value that crosses a face.

    Where a wall or land leaves no room for its stencil, its order drops by two at a time.
    """

    order: int
    _family: ClassVar[str]

    def __post_init__(self) -> None:
        _native(self)


@dataclass(frozen=True)
class Centered(Scheme):
    """Symmetric, of order 2 or 4. It damps nothing, and so makes ripples at a front."""

    order: int = 2
    _family = "Centered"


@dataclass(frozen=True)
class Upwind(Scheme):
    """Leaning upwind, of order 1, 3 or 5. It damps the shortest waves."""

    order: int = 3
    _family = "Upwind"


@dataclass(frozen=True)
class WENO(Scheme):
    """WENO-Z of order 3, 5 or 7: upwind where the field is smooth, and never across a front."""

    order: int = 5
    _family = "WENO"


def _native(scheme: object) -> _core._Scheme:
    if not isinstance(scheme, Centered | Upwind | WENO):
        raise TypeError(f"a scheme is Centered(n), Upwind(n) or WENO(n), not {scheme!r}")
    return _core._Scheme(scheme._family, max(scheme.order, 0))


def _components(velocity: Sequence[object]) -> list[object]:
    return [operand(0.0 if component is None else component) for component in velocity]


_SECOND_ORDER = Centered(2)


def advection(c: Field, velocity: Sequence[object], scheme: Scheme = _SECOND_ORDER) -> Field:
    """The tendency of `c` in a flow: minus the divergence of its flux.

    `velocity` is `(u, v, w)` or `(u, v)`: fields on their faces, or any other operands. What enters
    through a wall has the value that the condition of `c` gives it there. If `c` is a component of
    velocity, this is the flux form of momentum advection, with a sphere's terms for curvature.
    """
    return wrap(_native(scheme).advection(native(c), _components(velocity)))


def vector_invariant(
    velocity: Sequence[object], scheme: Scheme = _SECOND_ORDER
) -> tuple[Field, Field]:
    """The tendencies of `u` and `v` as they carry themselves, from vorticity and kinetic energy.

    `velocity` is `(u, v, w)` or `(u, v)`. The scheme carries the vorticity, and
    the velocity along z.
    """
    u, v = _native(scheme).vector_invariant(_components(velocity))
    return wrap(u), wrap(v)


def coriolis(
    u: Field, v: Field, f: object = None, *, rotation: float = EARTH_ROTATION
) -> tuple[Field, Field]:
    """The tendencies `(f v, -f u)` of a flow on a rotating planet. They do no work.

    `f` is a number, a function of position or a field. On a sphere it is by default twice the
    `rotation`, in radians a second, times the sine of the latitude.
    """
    if f is None and native(u).grid().radius() is None:
        raise TypeError("coriolis: needs f, unless the grid is on a sphere")
    x, y = native(u).coriolis(native(v), None if f is None else operand(f), rotation)
    return wrap(x), wrap(y)


def drag(velocity: Field, coefficient: object, shore: str = "floor") -> Field:
    """The tendency of a velocity that rubs against the "floor" or the "coast", walls included.

    The stress is `coefficient` times the velocity: a constant for linear drag, or one times the
    speed for quadratic drag.
    """
    if shore not in SHORES:
        raise ValueError(f"drag: a shore is one of {SHORES}, not {shore!r}")
    return wrap(native(velocity).drag(operand(coefficient), SHORES.index(shore)))
