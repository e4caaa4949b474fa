"""What solves an equation over the whole grid: pressure, the sea surface and implicit mixing."""

from __future__ import annotations

from collections.abc import Sequence

from .. import _core
from ._field import Field, native, operand, wrap
from ._grid import Grid


class Poisson:
    """Solves `laplacian(psi) + shift * psi = b` at the centres, with no flux at walls or shores.

    With no shift, `b` must integrate to zero in each body of water, and solutions have a mean of
    zero there. A grid with no land is solved directly. With land, conjugate gradients run until the
    residual is within `tolerance` of `b`: by default 1e-12, or 1e-5 for float32. Not to get there
    in `max_iterations` is a `ValueError`.
    """

    def __init__(
        self,
        grid: Grid,
        shift: float = 0.0,
        *,
        tolerance: float | None = None,
        max_iterations: int = 1000,
    ) -> None:
        self._native = _core._Poisson(grid._native, shift, tolerance, max_iterations)

    def solve(self, b: Field) -> Field:
        """A new stored field that solves the equation for what `b` is now."""
        return _stored(self._native.solve(native(b)))

    def project(self, u: Field, v: Field, w: Field) -> Field:
        """Takes from the stored velocities the gradient that leaves them with no divergence.

        Returns its potential: the pressure times the time step.
        """
        return _stored(self._native.project(native(u), native(v), native(w)))


class FreeSurface:
    """The sea surface over the stored velocities `u` and `v` of a hydrostatic model.

    It is split-explicit: its fast waves take `substeps` short steps within each of the model's,
    enough for one of `longest_step`.

    `elevation` is its height above the top of the grid, a stored field, and all that a restart
    needs. `transport` is the flow `(u, v, w)` that has moved it in the last step, and so must carry
    the tracers in that step. None of that crosses the top, where the cells stretch instead.
    `stretch` is each cell's volume over that at rest, so the integral of a tracer times it is
    conserved.
    """

    def __init__(self, u: Field, v: Field, longest_step: float, gravity: float = 9.80665) -> None:
        self._native = _core._FreeSurface(native(u), native(v), gravity, longest_step)
        elevation, stretch, *transport = self._native.fields()
        self.elevation, self.stretch = _stored(elevation), wrap(stretch)
        self.transport = tuple(map(wrap, transport))
        self.substeps = self._native.substeps()

    def step(self, tendencies: Sequence[object], dt: object) -> None:
        """Advances it, `u` and `v`, given their tendencies from everything but its slope."""
        x, y = map(operand, tendencies)
        self._native.step(x, y, operand(dt))

    def corrected(self, tracer: Field, tendency: Field) -> Field:
        """The rate at which a tracer changes, given its tendency if no cell stretched."""
        return wrap(self._native.corrected(native(tracer), native(tendency)))


def diffuse_vertically(
    field: Field, diffusivity: object, dt: object, *, stretch: Field | None = None
) -> None:
    """Sets a stored field to what vertical diffusion makes of it, by one backward Euler step.

    `diffusivity` is taken at the faces between its points. Conditions at the top and the bottom
    hold at the end of the step, but for a `Flux`, which belongs in the tendency. Under a
    `FreeSurface`, pass its `stretch`.
    """
    stretched = None if stretch is None else native(stretch)
    native(field).diffuse_vertically(operand(diffusivity), operand(dt), stretched)


def _stored(inner: _core._Field) -> Field:
    field = wrap(inner, is_stored=True)
    field._keywords = {"name": inner.name()}
    return field
