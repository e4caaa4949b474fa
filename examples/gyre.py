"""A wind-driven double gyre in a stratified ocean basin, with a coast and a mid-ocean ridge.

Writes gyre.nc, a checkpoint beside it, and gyre.png, for which it needs Matplotlib. Run it again
to go on from the checkpoint, whether it finished or was killed. With --mpi it runs under
mpiexec, and may go on with another number of ranks.
"""

import argparse
import io
import math
import sys
import time
from pathlib import Path

import fusile as xp
from fusile.fields import (
    WENO,
    Center,
    Face,
    Field,
    Flux,
    FreeSurface,
    Grid,
    Metric,
    NetCDFReader,
    NetCDFWriter,
    NormalFlow,
    Value,
    advection,
    average,
    coriolis,
    cumulative_integral,
    diffuse_vertically,
    divergence,
    drag,
    dx,
    dy,
    dz,
    integral,
    save_netcdf,
    vector_invariant,
    where,
)

# All units are SI, but for degrees of latitude and longitude.
DAY = 86400.0
DEPTH = 4000.0
DENSITY = 1026.0
BUOYANCY_PER_KELVIN = 2e-3
VERTICAL_VISCOSITY, BOTTOM_DRAG = 1e-2, 1e-3
DIFFUSIVITY, CONVECTIVE_DIFFUSIVITY = 1e-5, 1.0
COURANT = 0.3
INTERNAL_WAVE_SPEED = 3.0

CENTRES = (Center, Center, Center)
CLOCK = ("time", "last_step")
UNITS = {"u": "m s-1", "v": "m s-1", "T": "degC", "elevation": "m"}


def sea_floor(longitude, latitude):
    """A slope down from a slanting coast in the west, and a ridge."""
    coast = 2 + 0.25 * (latitude - 15) + 1.5 * xp.sin(latitude / 3)
    ridge = xp.exp(-(((longitude - 36 - 3 * xp.sin(latitude / 5)) / 4) ** 2))
    return -DEPTH * xp.tanh((longitude - coast) / 2) * (1 - 0.45 * ridge)


def basin(size, floor=sea_floor, **options) -> Grid:
    """Levels thicken with depth."""
    levels = [-DEPTH * math.sinh(3 * (1 - k / size[2])) / math.sinh(3) for k in range(size[2] + 1)]
    options = {"bottom": floor, "partial_cells": True, **options}
    return Grid.latitude_longitude(size, (0, 60), (15, 55), levels, **options)


class Ocean:
    """The hydrostatic Boussinesq equations, under a free surface.

    `wind` is the greatest stress on the sea. `piston` is the speed at which its surface takes the
    temperature of the air.
    """

    def __init__(self, grid: Grid, wind: float = 0.1, piston: float = 1e-5) -> None:
        def velocity(location, normal: str, along: str, stress=0.0) -> Field:
            no_slip = {normal: NormalFlow(0), along: Value(0), "coast": Value(0)}
            return Field(grid, location, boundary={**no_slip, "top": Flux(stress)})

        def westerlies(longitude, latitude):
            return wind / DENSITY * xp.cos(2 * math.pi * (latitude - 15) / 40)

        def velocities(stress=0.0) -> list[Field]:
            u = velocity((Face, Center, Center), "x", "y", stress)
            return [u, velocity((Center, Face, Center), "y", "x")]

        u, v = self.u, self.v = velocities(westerlies)
        T = self.T = Field(grid, CENTRES, lambda x, y, z: 2 + 20 * xp.exp(z / 700))
        w = (-cumulative_integral(divergence(u, v), "z")).computed()

        # Friction must spread the western boundary current over a cell, and damp the grid's scale.
        widest, narrowest = (float(f(T.metric(Metric.Dx))) for f in (Field.max, Field.min))
        nu = self.viscosity = max(0.05 * widest, 2e-11 * widest**3)
        self.longest_step = min(1200.0, COURANT * narrowest / INTERNAL_WAVE_SPEED)
        self.surface = FreeSurface(u, v, self.longest_step)

        def friction(q: Field) -> Field:
            mixing = divergence(nu * dx(q), nu * dy(q), VERTICAL_VISCOSITY * dz(q))
            return mixing + drag(q, BOTTOM_DRAG) + q.flux_tendency()

        terms = zip(vector_invariant((u, v, w)), coriolis(u, v), (u, v), strict=True)
        self.accelerations = [inertia + turning + friction(q) for inertia, turning, q in terms]
        self.rates, self.earlier_rates = velocities(), velocities()

        buoyancy = (BUOYANCY_PER_KELVIN * T).interpolate((Center, Center, Face))
        pressure = cumulative_integral(-buoyancy, "z", reverse=True).computed()
        self.pressure_gradient = dx(pressure), dy(pressure)

        # The temperature is carried as it will be in the middle of a step.
        self.earlier_T, self.midway_T = Field(grid, CENTRES, T), Field(grid, CENTRES)
        is_top = T.metric(Metric.K) == grid.size[2] - 1
        air = 26 - 0.5 * (T.metric(Metric.Y) - 15)
        heating = where(is_top, piston * (air - T) / Metric.Dz, 0)
        carried = advection(self.midway_T, self.surface.transport, WENO(5))
        self.warming = self.surface.corrected(T, carried + heating)
        self.diffusivity = where(dz(T) < 0, CONVECTIVE_DIFFUSIVITY, DIFFUSIVITY)

        # How many cells the flow crosses in a second.
        speeds = zip((u, v, w), (Metric.Dx, Metric.Dy, Metric.Dz), strict=True)
        self.crossings = sum(abs(q.interpolate(CENTRES)) / spacing for q, spacing in speeds).max()

        self.time, self.last_step = 0.0, math.inf
        self.state = {"u": u, "v": v, "T": T, "elevation": self.surface.elevation}
        self.memory = dict(zip(("Gu", "Gv"), self.rates, strict=True), earlier_T=self.earlier_T)

    def step(self, dt: float, lead: float) -> None:
        """An Adams-Bashforth step, which extrapolates by `lead` times the last step's change."""
        forces = []
        for now, earlier, acceleration, gradient in zip(
            self.rates, self.earlier_rates, self.accelerations, self.pressure_gradient, strict=True
        ):
            earlier.set(now)
            now.set(acceleration)
            forces.append(now + lead * (now - earlier) - gradient)
        self.surface.step(forces, dt)

        self.midway_T.set(self.T + lead * (self.T - self.earlier_T))
        self.earlier_T.set(self.T)
        self.T += dt * self.warming
        diffuse_vertically(self.T, self.diffusivity, dt, stretch=self.surface.stretch)
        xp.eval(*self.state.values(), *self.memory.values())

    def run(self, until: float) -> None:
        """Takes steps as long as the flow allows, which end at that time exactly."""
        while self.time < until:
            crossings = float(self.crossings)
            if not math.isfinite(crossings):
                raise FloatingPointError(
                    f"the flow is not finite on day {self.time / DAY:.2f}. Try shorter steps."
                )
            allowed = min(self.longest_step, COURANT / max(crossings, 1e-30))
            steps = math.ceil((until - self.time) / allowed)
            dt = min((until - self.time) / steps, allowed)
            # A little more than a half damps the scheme's own growth of inertial waves.
            self.step(dt, 0.6 * dt / self.last_step)
            self.time, self.last_step = until if steps == 1 else self.time + dt, dt

    def save(self, path: Path) -> None:
        nowhere = (None, None, None)
        clock = {name: Field(self.T.grid, nowhere, getattr(self, name)) for name in CLOCK}
        save_netcdf(path, self.state | self.memory | clock)

    def load(self, path: Path) -> None:
        checkpoint = NetCDFReader(path)
        for name, field in (self.state | self.memory).items():
            field.set(checkpoint.field(name, grid=field.grid))
        clock = (checkpoint.field(name, grid=self.T.grid) for name in CLOCK)
        self.time, self.last_step = map(float, clock)


def draw(ocean: Ocean, path: Path) -> None:
    """The sea's temperature, under the streamlines of the flow from top to bottom."""
    import numpy
    from matplotlib.figure import Figure

    grid = ocean.T.grid
    x, y = (numpy.asarray(grid.nodes(axis, Center)) for axis in "xy")
    warmth = ocean.T.section(z=grid.size[2] - 1)
    stream = cumulative_integral(integral(ocean.u, "z"), "y").interpolate((Center, Center, None))
    is_sea, *maps = (field.gather() for field in (warmth.touches_water(), warmth, stream))
    if is_sea is None:
        return
    is_land = ~numpy.asarray(is_sea)[..., 0].T
    warmth, stream = (numpy.ma.array(numpy.asarray(x)[..., 0].T, mask=is_land) for x in maps)

    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots(subplot_kw={"facecolor": "tan"})
    figure.colorbar(axes.pcolormesh(x, y, warmth, cmap="RdYlBu_r"), label="surface temperature, °C")
    lines = axes.contour(x, y, -stream / 1e6, 12, colors="black", linewidths=0.6)
    axes.clabel(lines, fontsize=7)
    title = f"Day {ocean.time / DAY:.0f}, with the transport in sverdrups"
    axes.set(title=title, xlabel="longitude", ylabel="latitude")
    figure.savefig(path, dpi=100)


def world():
    """All the ranks of the job, of which only the first prints."""
    from mpi4py import MPI

    if MPI.COMM_WORLD.rank > 0:
        sys.stdout = io.StringIO()
    return MPI.COMM_WORLD


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="such as cpu or cuda")
    parser.add_argument("--size", type=int, nargs=3, default=(120, 80, 15), help="cells")
    parser.add_argument("--days", type=float, default=360, help="when to stop")
    parser.add_argument("--every", type=float, default=10, help="days between records")
    parser.add_argument("--output", type=Path, default=Path("gyre"), help="with no suffix")
    parser.add_argument("--mpi", action="store_true", help="split the grid among the ranks")
    options = parser.parse_args()
    comm = world() if options.mpi else None

    ocean = Ocean(basin(options.size, device=options.device, comm=comm))
    ocean.step = xp.jit(ocean.step)
    checkpoint = options.output.with_suffix(".checkpoint.nc")
    if checkpoint.exists():
        ocean.load(checkpoint)
        print(f"going on from day {ocean.time / DAY:g}")

    speed = xp.hypot(ocean.u, ocean.v).max()
    start = time.perf_counter()
    with NetCDFWriter(
        options.output.with_suffix(".nc"),
        ocean.state,
        mode="a",
        units=UNITS,
        time_units="seconds since 2000-01-01",
    ) as output:
        while ocean.time < options.days * DAY:
            try:
                ocean.run(min(ocean.time + options.every * DAY, options.days * DAY))
            except FloatingPointError as error:
                sys.exit(f"stopped: {error} The last checkpoint is whole.")
            output.append(ocean.time)
            ocean.save(checkpoint)
            print(
                f"day {ocean.time / DAY:6g} of {options.days:g}  step {ocean.last_step:4.0f} s  "
                f"fastest {speed:.2f} m/s  mean {average(ocean.T):.4f} °C  "
                f"{time.perf_counter() - start:.1f} s",
                flush=True,
            )
    draw(ocean, options.output.with_suffix(".png"))


if __name__ == "__main__":
    main()
