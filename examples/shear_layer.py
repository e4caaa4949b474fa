"""Incompressible flow with buoyancy, in which a stratified shear layer rolls up into billows.

Writes shear_layer.nc and shear_layer.png, for which it needs Pillow. With --mpi it runs under
mpiexec.
"""

import argparse
import io
import math
import sys
import time
from pathlib import Path

import fusile as xp
from fusile.fields import (
    Bounded,
    Center,
    Face,
    Field,
    Flat,
    Grid,
    NetCDFWriter,
    NormalFlow,
    Periodic,
    Poisson,
    divergence,
    dx,
    dy,
    dz,
)

# Williamson's third-order Runge-Kutta scheme: how much of the last increment each stage keeps, and
# how much of the new one it adds.
STAGES = [(0, 1 / 3), (-5 / 9, 15 / 16), (-153 / 128, 8 / 15)]


class Model:
    """The Boussinesq equations on a C-grid, between solid walls that exert no drag."""

    def __init__(self, grid: Grid, viscosity: float) -> None:
        def stored(normal_to: str) -> Field:
            location = [Face if axis == normal_to else Center for axis in "xyz"]
            walls = [a for a, kind in zip("xyz", grid.topology, strict=True) if kind is Bounded]
            return Field(
                grid, location, boundary={a: NormalFlow(0) for a in walls if a == normal_to}
            )

        self.u, self.v, self.w, self.b = self.state = [stored(a) for a in ("x", "y", "z", "")]
        self.increments = [stored(axis) for axis in ("x", "y", "z", "")]
        self.tendencies = [self.transport(field, viscosity) for field in self.state]
        self.tendencies[2] += self.b
        self.pressure = Poisson(grid)

    def transport(self, field: Field, viscosity: float) -> Field:
        """How fast advection and diffusion change `field`."""
        fluxes = []
        for derivative, velocity in [(dx, self.u), (dy, self.v), (dz, self.w)]:
            gradient = derivative(field)
            carried = velocity.at(gradient.location) * field.at(gradient.location)
            fluxes.append(viscosity * gradient - carried)
        return divergence(*fluxes)

    def step(self, dt: float) -> None:
        for kept, added in STAGES:
            for increment, tendency in zip(self.increments, self.tendencies, strict=True):
                increment.set(kept * increment + tendency)
            for field, increment in zip(self.state, self.increments, strict=True):
                field.set(field + added * dt * increment)
            self.pressure.project(self.u, self.v, self.w)
            xp.eval(*(field.values for field in self.state + self.increments))


def draw(vorticity: Field, path: Path) -> None:
    """Red is clockwise, and blue anticlockwise."""
    import numpy
    from PIL import Image

    values = (vorticity / abs(vorticity).max()).gather()
    if values is None:
        return
    rows = numpy.asarray(values)[:, 0, ::-1].T[..., None]
    ink = numpy.where(rows > 0, [0.35, 1.0, 0.9], [0.95, 0.7, 0.3]) * abs(rows)
    Image.fromarray((255 * (1 - ink)).astype("uint8")).save(path)


def world():
    """All the ranks of the job, of which only the first prints."""
    from mpi4py import MPI

    if MPI.COMM_WORLD.rank > 0:
        sys.stdout = io.StringIO()
    return MPI.COMM_WORLD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="such as cpu or vulkan")
    parser.add_argument("--levels", type=int, default=256, help="cells from bottom to top")
    parser.add_argument("--time", type=float, default=56, help="when to stop")
    parser.add_argument("--output", type=Path, default=Path("shear_layer"), help="with no suffix")
    parser.add_argument("--mpi", action="store_true", help="split the grid among the ranks")
    options = parser.parse_args()
    comm = world() if options.mpi else None

    size, topology = (3 * options.levels, options.levels), (Periodic, Flat, Bounded)
    settings = {"dtype": "float32", "device": options.device, "comm": comm}
    grid = Grid(size, (0, 45), None, (-7.5, 7.5), topology, **settings)
    spacing = 15 / options.levels
    model = Model(grid, viscosity=spacing / 40)
    model.u.set(lambda x, z: xp.tanh(z))
    model.b.set(lambda x, z: 0.08 * xp.tanh(z))
    model.w.set(lambda x, z: 0.02 * xp.sin(2 * math.pi * x / 15) * xp.exp(-z * z))

    vorticity = dz(model.u) - dx(model.w)
    worst_divergence = abs(divergence(model.u, model.v, model.w)).max()
    fields = {"u": model.u, "w": model.w, "b": model.b, "vorticity": vorticity}
    output = NetCDFWriter(options.output.with_suffix(".nc"), fields, mode="w")

    records, start = 10, time.perf_counter()
    steps = math.ceil(options.time / records / (0.6 * spacing))
    for record in range(1, records + 1):
        for _ in range(steps):
            model.step(options.time / records / steps)
        now = options.time * record / records
        output.append(now)
        elapsed, worst = time.perf_counter() - start, float(worst_divergence)
        print(f"{10 * record:3}%  t = {now:5.1f}  divergence {worst:.0e}  {elapsed:.1f} s")
    draw(vorticity, options.output.with_suffix(".png"))


if __name__ == "__main__":
    main()
