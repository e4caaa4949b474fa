"""Conditions at walls and shores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias


class Condition:
    """What holds at a wall or a shore.

    Its data are numbers, arrays over the wall, functions of the wall's coordinates, or fields that
    are reduced along the wall's axis. Fluxes and gradients are positive along that axis, and on a
    shore into the water.
    """


@dataclass(frozen=True)
class Value(Condition):
    """The field has this value on the wall."""

    value: object


@dataclass(frozen=True)
class Gradient(Condition):
    """Its derivative across the wall has this value."""

    gradient: object


@dataclass(frozen=True)
class Mixed(Condition):
    """Its derivative, plus `a` times its value, is `b`."""

    a: object
    b: object


@dataclass(frozen=True)
class Flux(Condition):
    """This much crosses the wall. Stencils see no gradient; `flux_tendency` gives the effect."""

    flux: object = 0.0


@dataclass(frozen=True)
class NormalFlow(Condition):
    """A field on faces has this value on the wall, whatever it is set to."""

    flow: object = 0.0


@dataclass(frozen=True)
class Outflow(Condition):
    """Setting a field on faces gives its points on the wall the values of their neighbours inside.

    `Poisson.project` then adds whatever makes as much leave as enters.
    """


Boundary: TypeAlias = Mapping[str, Condition | tuple[Condition | None, Condition | None]] | None

SHORES = ["floor", "coast"]
_BOUNDARIES = ["west", "east", "south", "north", "bottom", "top", *SHORES]


def walls(boundary: Boundary) -> Iterator[tuple[int, Condition]]:
    """Each condition, and the number of its wall or shore."""
    for key, given in (boundary or {}).items():
        if key in _BOUNDARIES:
            numbers = [_BOUNDARIES.index(key)]
        elif key in ("x", "y", "z"):
            numbers = [2 * "xyz".index(key) + side for side in (0, 1)]
        else:
            raise ValueError(f"boundary: {key!r} is not 'x', 'y', 'z' or one of {_BOUNDARIES}")
        conditions = given if isinstance(given, tuple | list) else [given] * len(numbers)
        if len(conditions) != len(numbers):
            raise ValueError(f"boundary: {key!r} takes {len(numbers)} conditions, not {given!r}")
        for number, condition in zip(numbers, conditions, strict=True):
            if isinstance(condition, Condition):
                yield number, condition
            elif condition is not None:
                raise TypeError(
                    f"boundary: {condition!r} is not a Value, Gradient, Mixed, Flux, NormalFlow or "
                    "Outflow"
                )
