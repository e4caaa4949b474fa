"""Pressure among land, open boundaries, implicit mixing and the free surface."""

import fusile as xp
import numpy as np
import pytest
from derivatives.checks import check
from fusile.fields import (
    WENO,
    Field,
    Flat,
    FreeSurface,
    Grid,
    Mixed,
    NormalFlow,
    Outflow,
    Poisson,
    Value,
    advection,
    average,
    diffuse_vertically,
    divergence,
    dz,
    integral,
    laplacian,
)

from .common import CCC, CCF, CFC, FCC, B, P, assert_values, island, noise, values, velocity

pytestmark = [pytest.mark.heavy, pytest.mark.huge]

UNEVEN = [0, 1, 3, 4, 7, 8]
GRIDS = {
    "two stretched": lambda: Grid((5, 5, 2), UNEVEN, UNEVEN, (0, 1), (B, B, B)),
    "stretched and periodic": lambda: Grid((5, 2, 3), UNEVEN, (0, 1), (0, 1)),
    "sector": lambda: Grid.latitude_longitude((6, 5, 5), (0, 40), (9, 60), UNEVEN, radius=20),
    "globe": lambda: Grid.latitude_longitude((8, 6), (0, 360), (-90, 90), radius=2),
    "equator": lambda: Grid.latitude_longitude((8, 3), (0, 360), None, (0, 1), radius=2),
    "island": lambda: island(partial_cells=True),
    "island on a sphere": lambda: island(sphere=True),
    "lakes": lambda: Grid(
        (6, 6), (0, 6), (0, 6), None, (B, B, Flat), land=np.eye(6)[::-1] + np.eye(6, k=4)
    ),
}


@pytest.mark.parametrize("name", GRIDS)
def test_projection_on_any_grid(name):
    flow = velocity(grid := GRIDS[name](), closed=True)
    before = values(divergence(*flow))
    potential = Poisson(grid).project(*flow)
    assert_values(divergence(*flow), 0, 1e-10)
    assert_values(laplacian(potential), before, 1e-10)
    assert_values(potential.mean(), 0)


@pytest.mark.parametrize("name", ["sector", "island"])
def test_a_shifted_equation(name):
    b = noise(GRIDS[name](), CCC)
    solution = Poisson(b.grid, shift=-3).solve(b)
    assert_values(laplacian(solution) - 3 * solution, values(b), 1e-10)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-8), ("float32", 1e-2)])
def test_an_ocean_is_solved_in_few_iterations(dtype, tolerance):
    def floor(x, y):
        return 5000 * xp.exp(-((x - 20) ** 2 + (y - 30) ** 2) / 60) - 3500 + 400 * xp.sin(x)

    grid = Grid.latitude_longitude(
        (40, 30, 6), (0, 40), (15, 45), (-4000, 0), bottom=floor, partial_cells=True, dtype=dtype
    )
    flow = velocity(grid, closed=True)
    before = float(abs(divergence(*flow)).max())
    Poisson(grid, max_iterations=100).project(*flow)
    assert float(abs(divergence(*flow)).max()) < tolerance * before


@pytest.mark.parametrize("transform", [lambda f: f, xp.jit], ids=["eager", "jit"])
def test_not_to_converge_is_an_error(transform):
    b, solver = Field(island(), CCC, 4), Poisson(island(), max_iterations=2)
    solve = transform(lambda: solver.solve(b).values)
    assert not solve().any()
    b.set(noise(b.grid, CCC))
    with pytest.raises(ValueError, match="did not converge. After 2 iterations the residual is"):
        solve()
    b.set(np.nan)
    with pytest.raises(ValueError, match="not finite"):
        solve()
    with pytest.raises(ValueError, match="the tolerance must lie between"):
        Poisson(b.grid, tolerance=0)


def test_as_much_leaves_by_an_outflow_as_enters():
    grid = Grid((8, 6), (0, 8), (0, 6), None, (B, B, Flat), land=lambda x, y: (x > 4) & (y < 2))
    u = noise(grid, FCC, boundary={"west": NormalFlow(lambda y: y / 3), "east": Outflow()})
    v = noise(grid, CFC, boundary={"y": NormalFlow(0)})
    np.testing.assert_array_equal(values(u)[-1], values(u)[-2])
    Poisson(grid).project(u, v, Field(grid, CCF))
    assert_values(divergence(u, v), 0, 1e-10)
    assert_values(integral(u, "y"), [6] * 9, 1e-10)


def test_implicit_diffusion_is_a_backward_euler_step():
    grid = island(partial_cells=True)
    for location in (CCC, FCC):
        c = noise(grid, location, boundary={"top": Mixed(2, 1), "bottom": Value(lambda x, y: x)})
        kappa, before = abs(noise(grid, dz(c).location, 1)) + 0.1, values(c)
        diffuse_vertically(c, kappa, 3.0)
        zero = Field(grid, (None, None, None))
        after = c - 3.0 * divergence(zero, zero, kappa * dz(c))
        assert_values(Field(grid, location, after), before, 1e-10)


def test_strong_mixing_leaves_each_columns_mean():
    c = noise(island(partial_cells=True), CCC)
    means = values(0 * c + average(c, "z"))
    diffuse_vertically(c, 1e20, 1.0)
    assert_values(c, means, 1e-14)
    with pytest.raises(ValueError, match="needs a stored, whole field at the centres"):
        diffuse_vertically(Field(c.grid, CCF), 1, 1)


def test_a_surface_wave_has_its_speed():
    grid = Grid((512, 2), (0, 1e6), None, (-1000, 0), (P, Flat, B))
    period = 1e6 / np.sqrt(9.80665 * 1000)
    surface = FreeSurface(Field(grid, FCC), Field(grid, CFC), period / 24)
    surface.elevation.set(lambda x: xp.cos(2 * np.pi * x / 1e6))
    start, amplitudes = values(surface.elevation), []
    for _ in range(12):
        surface.step((0, 0), period / 24)
        amplitudes.append((values(surface.elevation) * start).mean() * 2)
    np.testing.assert_allclose(amplitudes, np.cos(np.arange(1, 13) * np.pi / 12), atol=0.015)
    with pytest.raises(ValueError, match="at most the longest step"):
        surface.step((0, 0), period)


def test_an_inflow_raises_the_surface_and_changes_no_constant():
    grid = Grid((6, 5, 3), (0, 6), (0, 5), (-3, 0), (B, B, B), bottom=lambda x, y: x / 4 - 3)
    u = Field(grid, FCC, boundary={"x": (NormalFlow(0.01), NormalFlow(0))})
    surface = FreeSurface(u, Field(grid, CFC, boundary={"y": NormalFlow(0)}), 2.0)
    c = Field(grid, CCC, 7)
    for _ in range(3):
        surface.step((0, 0), 2.0)
        c += 2.0 * surface.corrected(c, advection(c, surface.transport, WENO(3)))
    assert_values(integral(surface.elevation), 0.01 * 15 * 6)
    assert_values(c.min(), 7), assert_values(c.max(), 7)


def test_what_a_free_surface_refuses():
    def surface(step=1.0, **options):
        grid = Grid((3, 3, 3), extent=(3, 3, 3), **options)
        return FreeSurface(Field(grid, FCC), Field(grid, CFC), step)

    for call, words in [
        (lambda: surface(land=lambda x, y, z: (z > -1) & (x < 1)), "no water under land"),
        (lambda: surface(-1.0), "must be positive"),
        (lambda: surface(1e9), "short ones in the narrowest cells"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


@pytest.mark.parametrize("transform", [lambda f: f, xp.jit], ids=["eager", "jit"])
def test_derivatives_of_the_solvers(transform):
    grid = Grid((4, 3, 3), extent=(4, 3, 3), bottom=lambda x, y: x - 3.2, partial_cells=True)
    solver = Poisson(grid)

    def solve(b, kappa):
        c = solver.solve(Field(grid, CCC, b))
        diffuse_vertically(c, 1 + kappa**2, 0.5)
        return c.values

    rng = np.random.default_rng(0)
    check(solve, rng.normal(size=(4, 3, 3)), rng.normal(size=(4, 3, 4)), transform=transform)
