"""The operators converge, agree with xgcm, and can be inverted."""

import fusile as xp
import numpy as np
import pytest
from fusile import fields
from fusile.fields import Field, Flat, Grid, NormalFlow, Poisson, divergence, dx, dy, dz, laplacian

from .common import CCC, CCF, CFC, FCC, B, C, F, P, assert_values, noise, values, velocity

heavy = pytest.mark.heavy


def box_errors(n):
    # The cell at a wall is of second order only if the stretching is symmetric about the wall.
    even = np.linspace(0, np.pi, n + 1)
    grid = Grid((n, n, n), (0, 2 * np.pi), (0, 2 * np.pi), even + 0.15 * np.sin(2 * even))

    def wave(x, y, z):
        return xp.sin(x) * xp.cos(y) * xp.cos(z)

    c, u, v = (Field(grid, location, wave) for location in (CCC, FCC, CFC))
    w = Field(grid, CCF, lambda x, y, z: xp.sin(z))
    return [
        dx(c) - (lambda x, y, z: xp.cos(x) * xp.cos(y) * xp.cos(z)),
        dz(c) + (lambda x, y, z: xp.sin(x) * xp.cos(y) * xp.sin(z)),
        c.interpolate((F, F, F)) - wave,
        laplacian(c) + 3 * c,
        divergence(u, v, w) - (lambda x, y, z: (xp.cos(x + y) + 1) * xp.cos(z)),
        fields.vorticity(u, v) - (lambda x, y, z: xp.cos(x - y) * xp.cos(z)),
    ]


def sphere_errors(n):
    grid, radian = Grid.latitude_longitude((2 * n, n), (0, 360), (-60, 60), radius=2), np.pi / 180
    c = Field(grid, CCC, lambda x, y: xp.cos(x * radian) * xp.cos(y * radian))
    u, v = (Field(grid, location, lambda x, y: xp.cos(y * radian)) for location in (FCC, CFC))
    inner = range(1, n - 1)
    return [
        (laplacian(c) + c / 2).window(y=inner),
        divergence(u, v, Field(grid, CCF)) + (lambda x, y: xp.sin(y * radian)),
        (fields.vorticity(u, v) - (lambda x, y: xp.sin(y * radian))).window(y=inner),
    ]


@heavy
@pytest.mark.parametrize("errors", [box_errors, sphere_errors])
def test_second_order(errors):
    coarse, fine = (np.array([np.abs(values(e)).max() for e in errors(n)]) for n in (24, 48))
    np.testing.assert_allclose(np.log2(coarse / fine), 2, atol=0.2)


@heavy
def test_xgcm_agrees():
    xgcm = pytest.importorskip("xgcm")
    grid = Grid((5, 4, 6), (0, 2), (0, 1), [0, 1, 1.5, 3, 4, 7, 8], (P, B, B))
    named = dict(zip("uvwc", [*velocity(grid), noise(grid, CCC, 3)], strict=True))
    data = fields.to_xarray(named)
    for axis in "xyz":
        for location in (C, F):
            dimension = f"{axis}_{location.name.lower()}"
            data[f"d{dimension}"] = dimension, np.asarray(grid.spacings(axis, location))
    metrics = {(axis.upper(),): [f"d{axis}_center", f"d{axis}_face"] for axis in "xyz"}
    ends = {"X": "periodic", "Y": "extend", "Z": "extend"}
    theirs = xgcm.Grid(data, metrics=metrics, padding=ends)
    for name, field in named.items():
        for axis, derivative in zip("XYZ", (dx, dy, dz), strict=True):
            assert_values(derivative(field), theirs.derivative(data[name], axis))
            assert_values(field.at(derivative(field).location), theirs.interp(data[name], axis))
    assert_values(named["c"].at((F, F, F)), theirs.interp(data.c, list("XYZ")))


def test_components_must_be_staggered():
    u, v, w = velocity(Grid((2, 2, 2), extent=(1, 1, 1)))
    with pytest.raises(ValueError, match="Interpolate each component"):
        divergence(v, u, w)


STRETCHED = [0, 0.5, 2, 2.5, 4, 7]
GRIDS = [
    ((4, 3, 5), (0, 1), (0, 2), (0, 3), (P, P, B)),
    ((3, 5), (0, 1), None, STRETCHED, (P, Flat, B)),
    pytest.param(((7, 6, 5), (0, 1), (0, 2), (0, 3), (P, P, P)), marks=heavy),
    pytest.param(((3, 1, 67), (0, 1), (0, 2), (0, 30), (B, B, B)), marks=heavy),
    pytest.param(((5, 9, 4), STRETCHED, (0, 2), (0, 3), (B, P, B)), marks=heavy),
    pytest.param(((4, 5), (0, 1), STRETCHED, None, (B, B, Flat)), marks=heavy),
    pytest.param((5, None, None, STRETCHED, (Flat, Flat, B)), marks=heavy),
]


@pytest.mark.parametrize("grid", GRIDS)
def test_projection_leaves_no_divergence(grid):
    grid = Grid(*grid)
    walls = [
        {axis: NormalFlow(0.5)} if kind is B else {}
        for axis, kind in zip("xyz", grid.topology, strict=True)
    ]
    u, v, w = (noise(grid, at, k, boundary=walls[k]) for k, at in enumerate([FCC, CFC, CCF]))
    before, curl = values(divergence(u, v, w)), values(fields.vorticity(u, v))
    potential = Poisson(grid).project(u, v, w)
    assert_values(divergence(u, v, w), 0)
    assert_values(laplacian(potential), before)
    assert_values(fields.vorticity(u, v), curl)
    assert_values(potential.mean(), 0)


@heavy
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)])
def test_a_shifted_equation(grid, dtype, tolerance):
    b = noise(Grid(*grid, dtype=dtype), CCC)
    solution = Poisson(b.grid, shift=-3).solve(b)
    assert_values(laplacian(solution) - 3 * solution, values(b), tolerance)


def test_what_the_solver_refuses():
    with pytest.raises(MemoryError, match="out of memory"):
        Poisson(Grid((10**6, 10**6, 10**5), (0, 1), (0, 1), range(10**5 + 1)))
    u, v, w = velocity(Grid((2, 2, 2), extent=(1, 1, 1)))
    with pytest.raises(ValueError, match="the shift must be finite"):
        Poisson(u.grid, np.nan)
    with pytest.raises(ValueError, match="the velocity along y must be stored"):
        Poisson(u.grid).project(u, 2 * v, w)
