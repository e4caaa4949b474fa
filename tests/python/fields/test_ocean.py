"""Whole flows have their known answers, and the ocean example is right and can be restarted."""

import runpy
import sys
from pathlib import Path

import fusile as xp
import numpy as np
import pytest
from derivatives.checks import check
from fusile.fields import (
    Centered,
    Field,
    Flat,
    Flux,
    FreeSurface,
    Grid,
    NetCDFReader,
    NormalFlow,
    Poisson,
    Value,
    advection,
    coriolis,
    cumulative_integral,
    integral,
    laplacian,
)
from support import DEVICE

from .common import CCF, CFC, FCC, B, C, F, assert_values, noise, values

ROOT = Path(__file__).parents[3]
EXAMPLE = str(ROOT / "examples/gyre.py")
GYRE = runpy.run_path(EXAMPLE)
Ocean, basin = GYRE["Ocean"], GYRE["basin"]

pytestmark = [pytest.mark.heavy, pytest.mark.huge]


def seamount(x, y):
    return 6000 * xp.exp(-((x - 30) ** 2 + (y - 35) ** 2) / 90) - 3900


def stirred(grid, **options):
    ocean = Ocean(grid, **options)
    for seed, (field, size) in enumerate([(ocean.u, 0.2), (ocean.v, 0.2), (ocean.T, 1)]):
        field += size * noise(grid, field.location, seed)
    return ocean


def test_around_an_island_tracer_and_volume_are_conserved():
    ocean = stirred(basin((18, 14, 6), seamount), piston=0)
    assert not values(ocean.T.touches_water())[9, 7].any()
    stretch, start = ocean.surface.stretch, values(ocean.T)
    heat, volume = integral(ocean.T * stretch), integral(stretch)
    before = float(heat), float(volume)
    ocean.run(40 * ocean.longest_step)
    assert (float(heat), float(volume)) == pytest.approx(before, rel=2e-15)
    assert np.abs(values(ocean.T) - start).max() > 0.5
    assert abs(float(integral(ocean.surface.elevation))) < 1e-13 * float(
        integral(abs(ocean.surface.elevation))
    )


@pytest.mark.parametrize("partial_cells", [False, True])
def test_a_stratified_ocean_stays_at_rest(partial_cells):
    ocean = Ocean(basin((18, 14, 6), seamount, partial_cells=partial_cells), wind=0, piston=0)
    # Mixing bends the isotherms at a sloping floor, which drives a real flow.
    ocean.diffusivity = 0
    start = values(ocean.T)
    ocean.run(20 * ocean.longest_step)
    assert_values(ocean.T, start, 1e-14)
    for field in (ocean.u, ocean.v, ocean.surface.elevation):
        assert_values(field, 0, 1e-13)


def test_it_is_the_benchmarks_scheme_with_or_without_jit():
    ocean, traced = (stirred(basin((18, 14, 6))) for _ in range(2))
    plain = runpy.run_path(str(ROOT / "bench/ocean.py"))["Ocean"](np, GYRE, ocean)
    state, step = [values(x) for x in (ocean.state | ocean.memory).values()], xp.jit(traced.step)
    for dt in (900.0, 700.0):
        state = plain.step(state, dt, 0.5)
        ocean.step(dt, 0.5), step(dt, 0.5)
    for model in (ocean, traced):
        for field, want in zip((model.state | model.memory).values(), state, strict=True):
            np.testing.assert_allclose(values(field), want, 0, 1e-13 * np.abs(want).max())
    assert len(step._traces) == 1


@pytest.mark.long
@pytest.mark.parametrize("transform", [lambda f: f, xp.jit], ids=["eager", "jit"])
def test_the_derivative_of_its_steps(transform):
    ocean = stirred(basin((9, 8, 6), seamount))
    ocean.diffusivity = 0.1
    fields = list((ocean.state | ocean.memory).values())
    start = [values(field) for field in fields]

    def steps(u, T):
        for field, old in zip(fields, start, strict=True):
            field.set(old)
        ocean.u += 1e-2 * u
        ocean.T += 1e-1 * T
        for _ in range(2):
            ocean.step(1000.0, 0.5)
        return [100 * field.values for field in ocean.state.values()]

    rng = np.random.default_rng(0)
    check(
        steps, *(rng.normal(size=x.shape) for x in (ocean.u, ocean.T)), order=1, transform=transform
    )


def test_it_stops_at_a_nan():
    ocean = Ocean(basin((18, 14, 6)))
    ocean.T.window(x=12, y=7, z=5).set(np.nan)
    with pytest.raises(FloatingPointError, match="not finite on day 0.01"):
        ocean.run(1e5)


def test_a_restarted_run_has_the_files_of_an_unbroken_one(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")

    def run(name, days):
        options = f"--size 18 14 6 --every 0.125 --days {days} --device {DEVICE} --output".split()
        monkeypatch.setattr(sys, "argv", [EXAMPLE, *options, str(tmp_path / name)])
        runpy.run_path(EXAMPLE, run_name="__main__")

    run("whole", 0.5), run("broken", 0.25)
    # As if it were killed between a record and its checkpoint.
    checkpoint = tmp_path / "broken.checkpoint.nc"
    earlier = checkpoint.read_bytes()
    run("broken", 0.375), checkpoint.write_bytes(earlier), run("broken", 0.5)
    assert capsys.readouterr().out.count("going on from day 0.25") == 2
    for suffix in (".nc", ".checkpoint.nc", ".png"):
        assert (tmp_path / f"whole{suffix}").read_bytes() == (
            tmp_path / f"broken{suffix}"
        ).read_bytes()
    assert len(NetCDFReader(tmp_path / "whole.nc").times) == 4


@pytest.mark.long
def test_a_barotropic_gyre_is_munks():
    side, depth, beta, wind, width = 2e6, 100.0, 2e-11, 1e-6, 4e4
    nu, k, dt = beta * width**3, np.pi / side, 7200.0
    grid = Grid(
        (202, 24, 1), (-1e4, side + 1e4), (0, side), (-depth, 0), (B, B, B),
        land=lambda x, y, z: (x < 0) | (x > side),
    )  # fmt: skip
    stress = Flux(lambda x, y: wind * xp.cos(k * y))
    u = Field(grid, FCC, boundary={"x": NormalFlow(0), "top": stress})
    v = Field(grid, CFC, boundary={"y": NormalFlow(0), "coast": Value(0)})
    surface = FreeSurface(u, v, dt)
    turning = coriolis(u, v, lambda x, y, z: beta * (y - side / 2))
    rates = [
        f + nu * laplacian(q) + q.flux_tendency() for f, q in zip(turning, (u, v), strict=True)
    ]
    now, earlier = (
        [Field(grid, at, boundary={axis: NormalFlow(0)}) for at, axis in [(FCC, "x"), (CFC, "y")]]
        for _ in range(2)
    )

    @xp.jit
    def step():
        for old, new, rate in zip(earlier, now, rates, strict=True):
            old.set(new), new.set(rate)
        surface.step([1.6 * new - 0.6 * old for old, new in zip(earlier, now, strict=True)], dt)

    for _ in range(12_000):
        step()
    got = values(cumulative_integral(integral(v, "z"), "x"))[1:-1, :, 0]

    # A western boundary layer, Sverdrup's interior, and a thin layer in the east.
    x, y = np.ix_(np.asarray(grid.nodes("x", F))[1:-1], np.asarray(grid.nodes("y", F)))
    phase, inner = np.sqrt(3) * x / (2 * width), side - width
    west = np.exp(-x / (2 * width)) * (
        inner * np.cos(phase) + (inner - 2 * width) / np.sqrt(3) * np.sin(phase)
    )
    munk = wind * k / beta * np.sin(k * y) * (inner - x - west + width * np.exp((x - side) / width))
    print(f"error {np.abs(got - munk).max() / munk.max():.4f} of the greatest transport")
    np.testing.assert_allclose(got, munk, 0, 0.05 * munk.max())


# Ghia, Ghia and Shin (1982), tables I and II: u along the vertical line through the centre, and v
# along the horizontal one, at these 128ths of the side.
HEIGHTS = [7, 8, 9, 13, 22, 36, 58, 64, 79, 94, 109, 122, 123, 124, 125]
DISTANCES = [8, 9, 10, 12, 20, 29, 30, 64, 103, 110, 116, 121, 122, 123, 124]
GHIA = {
    100: (
        [-0.03717, -0.04192, -0.04775, -0.06434, -0.10150, -0.15662, -0.21090, -0.20581,
         -0.13641, 0.00332, 0.23151, 0.68717, 0.73722, 0.78871, 0.84123],
        [0.09233, 0.10091, 0.10890, 0.12317, 0.16077, 0.17507, 0.17527, 0.05454,
         -0.24533, -0.22445, -0.16914, -0.10313, -0.08864, -0.07391, -0.05906],
    ),
    1000: (
        [-0.18109, -0.20196, -0.22220, -0.29730, -0.38289, -0.27805, -0.10648, -0.06080,
         0.05702, 0.18719, 0.33304, 0.46604, 0.51117, 0.57492, 0.65928],
        [0.27485, 0.29012, 0.30353, 0.32627, 0.37095, 0.33075, 0.32235, 0.02526,
         -0.31966, -0.42665, -0.51550, -0.39188, -0.33714, -0.27669, -0.21388],
    ),
}  # fmt: skip


@pytest.mark.parametrize(
    ("reynolds", "cells", "time"),
    [(100, 32, 15), pytest.param(1000, 128, 60, marks=pytest.mark.long)],
)
def test_a_lid_driven_cavity_has_ghias_profiles(reynolds, cells, time):
    grid = Grid((cells, cells), (0, 1), (0, 1), None, (B, B, Flat))
    u = Field(grid, FCC, boundary={"x": NormalFlow(0), "y": (Value(0), Value(1))})
    v = Field(grid, CFC, boundary={"y": NormalFlow(0), "x": Value(0)})
    w, solver, dt = Field(grid, CCF), Poisson(grid), 0.4 / cells
    rates = [advection(q, (u, v), Centered(2)) + laplacian(q) / reynolds for q in (u, v)]

    @xp.jit
    def step():
        changes = [
            Field(grid, q.location, dt * rate, boundary={axis: NormalFlow(0)})
            for q, rate, axis in zip((u, v), rates, "xy", strict=True)
        ]
        for q, change in zip((u, v), changes, strict=True):
            q += change
        solver.project(u, v, w)

    for _ in range(round(time / dt)):
        step()
    centres, middle = np.asarray(grid.nodes("x", C)), cells // 2
    lines = values(u)[middle, :, 0], values(v)[:, middle, 0]
    for line, places, want in zip(lines, (HEIGHTS, DISTANCES), GHIA[reynolds], strict=True):
        got = np.interp(np.divide(places, 128), centres, line)
        print(f"error {np.abs(got - want).max():.4f} of the lid's speed")
        np.testing.assert_allclose(got, want, 0, 0.02)
