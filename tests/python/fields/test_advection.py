"""Advection has its order, keeps fronts sharp, and narrows near walls and land."""

import fusile as xp
import numpy as np
import pytest
from fusile.fields import (
    WENO,
    Centered,
    Field,
    Flat,
    Grid,
    Metric,
    NormalFlow,
    Poisson,
    Upwind,
    Value,
    advection,
    coriolis,
    integral,
    kernel_function,
    vector_invariant,
    where,
)

from .common import (
    CCC,
    CCF,
    CFC,
    FCC,
    B,
    C,
    P,
    assert_values,
    island,
    noise,
    ring,
    values,
    velocity,
)

pytestmark = pytest.mark.heavy

SCHEMES = [Centered(2), Centered(4), Upwind(1), Upwind(3), Upwind(5), WENO(3), WENO(5), WENO(7)]
each_scheme = pytest.mark.parametrize("scheme", SCHEMES, ids=repr)


@each_scheme
def test_each_scheme_has_its_order(scheme):
    def error(cells, speed):
        faces = 2 * np.pi * np.arange(cells + 1) / cells
        c = Field(ring(cells), CCC, -np.diff(np.cos(faces)) / faces[1])
        got = values(advection(c, (speed, 0), scheme))[:, 0, 0]
        return cells * np.abs(got + speed * np.diff(np.sin(faces))).max()

    # At the third order, WENO's error at a peak falls faster until the cells are fine.
    cells = 128 if scheme == WENO(3) else 32
    for speed in (1.0, -1.0):
        order = np.log2(error(cells, speed) / error(2 * cells, speed))
        assert order == pytest.approx(scheme.order, abs=0.15)


@pytest.mark.huge
@pytest.mark.parametrize("order", [3, 5, 7])
@pytest.mark.parametrize(("dtype", "height"), [("float64", 1e-9), ("float32", 1e9)])
def test_weno_carries_a_step_of_any_height_with_no_overshoot(order, dtype, height):
    grid = Grid(60, (0, 60), topology=(P, Flat, Flat), dtype=dtype)
    c, start = Field(grid, CCC, lambda x: height * (abs(x - 30) < 12)), Field(grid, CCC)
    euler = c + 0.3 * advection(c, (1, 0), WENO(order))

    @xp.jit
    def step():
        start.set(c)
        for share in (1, 1 / 4, 2 / 3):
            c.set((1 - share) * start + share * euler)
        return c.values

    history = np.array([np.asarray(step())[:, 0, 0] for _ in range(200)]) / height
    assert history.min() > -0.01 and history.max() < 1.01
    assert np.abs(history[-1] - values(start)[:, 0, 0] / height).max() > 0.01
    assert history[-1, 30] > 0.99 and history[-1, 0] < 0.01


@pytest.mark.parametrize("scheme", [Centered(4), Upwind(5), WENO(7)], ids=repr)
def test_the_order_drops_near_a_wall(scheme):
    data = np.random.default_rng(0).normal(size=12)
    flow = np.random.default_rng(1).normal(size=13) * (np.arange(13) % 12 > 0)

    def fluxes(grid, flow, scheme):
        tendency = advection(Field(grid, CCC, data), (Field(grid, FCC, flow), 0), scheme)
        return -np.cumsum(values(tendency)[:, 0, 0])

    got = fluxes(Grid(12, (0, 12), topology=(B, Flat, Flat)), flow, scheme)
    for face in range(1, 12):
        order = min(scheme.order, 2 * min(face, 12 - face) - scheme.order % 2)
        narrower = Upwind(1) if order == 1 else type(scheme)(order)
        assert got[face - 1] == pytest.approx(fluxes(ring(12), flow[:12], narrower)[face - 1])


def test_a_kernel_function_narrows_by_testing_its_indices():
    grid = Grid(7, (0, 7), topology=(B, Flat, Flat))
    c, u = noise(grid, CCC), Field(grid, FCC, 1, boundary={"x": NormalFlow(0)})

    def flux(i, j, k, grid, first):
        q = [c[i + step, j, k] for step in range(-3, 2)]
        fifth = (2 * q[0] - 13 * q[1] + 47 * q[2] + 27 * q[3] - 3 * q[4]) / 60
        third = (-q[1] + 5 * q[2] + 2 * q[3]) / 6
        narrow = where((i < 2) | (i + 2 > grid.size[0]), q[2], third)
        return u[i, j, k] * where((i >= first) & ~(i > grid.size[0] - 3), fifth, narrow)

    got = -kernel_function(flux, grid, FCC, 3).derivative("x")
    assert_values(got, values(advection(c, (u, 0), Upwind(5))))
    with pytest.raises(ValueError, match="2 points beyond a wall"):
        values(kernel_function(flux, grid, FCC, 1))

    def unreached(i, j, k, grid):
        return where(i == 9, c[i + 50, j, k], where(i != 0, c[i - 2, j, k], 7))

    assert_values(kernel_function(unreached, grid, CCC), [7, *values(c)[[0, 0, 1, 2, 3, 4], 0, 0]])


@each_scheme
@pytest.mark.parametrize("speed", [2.0, -2.0])
def test_an_inflow_brings_the_walls_value(scheme, speed):
    grid = Grid(8, (0, 4), topology=(B, Flat, Flat))
    c = Field(grid, CCC, 1, boundary={"west" if speed > 0 else "east": Value(5)})
    u = Field(grid, FCC, speed, boundary={"x": NormalFlow(speed)})
    assert_values(integral(advection(c, (u, 0), scheme)), 2 * (5 - 1))


def stirred(grid):
    flow = velocity(grid, closed=True)
    Poisson(grid).project(*flow)
    return flow


@pytest.mark.huge
def test_a_constant_stays_and_the_second_order_keeps_variance_and_energy():
    flow = stirred(grid := island(partial_cells=True))
    assert_values(advection(Field(grid, CCC, 1), flow, WENO(5)), 0, 1e-10)
    c = noise(grid, CCC)
    assert_values(integral(c * advection(c, flow, Centered(2))), 0, 1e-9)
    assert_values(
        sum((q * advection(q, flow, Centered(2)) * Metric.Volume).sum() for q in flow), 0, 1e-9
    )


@pytest.mark.parametrize("sphere", [False, True])
def test_rotation_does_no_work(sphere):
    u, v, _ = velocity(island(sphere, partial_cells=True), closed=True)
    x, y = (
        float(integral(q * t))
        for q, t in zip((u, v), coriolis(u, v, None if sphere else 2.0), strict=True)
    )
    assert x == pytest.approx(-y, rel=1e-12) and x != 0


def test_the_coriolis_terms():
    grid = Grid((3, 3), (0, 1), (0, 1), None, (P, P, Flat))
    u, v = Field(grid, FCC, 2), Field(grid, CFC, 3)
    for got, want in zip(coriolis(u, v, 0.5), (1.5, -1), strict=True):
        assert_values(got, want)
    with pytest.raises(TypeError, match="needs f, unless the grid is on a sphere"):
        coriolis(u, v)
    sphere = Grid.latitude_longitude((3, 40), (0, 360), (29, 31))
    _, southward = coriolis(Field(sphere, FCC, 1), Field(sphere, CFC))
    assert values(southward)[0, 20, 0] == pytest.approx(-7.292115e-5)


@pytest.mark.huge
@pytest.mark.parametrize("scheme", [Centered(2), WENO(5)], ids=repr)
@pytest.mark.parametrize("is_invariant", [False, True], ids=["flux form", "vector invariant"])
def test_momentum_on_a_sphere(scheme, is_invariant):
    """A sphere that turns about a tilted axis is flung outwards. Here it turns faster with z."""

    def error(n):
        grid = Grid.latitude_longitude((4 * n, n, n), (0, 360), (-45, 45), (0, 1), radius=1)

        def on_sphere(function):
            return lambda x, y, z: function(xp.radians(x), xp.radians(y), z)

        u = Field(
            grid, FCC, on_sphere(lambda x, y, z: (1 + z) * (xp.cos(y) + xp.sin(y) * xp.cos(x)))
        )
        v = Field(grid, CFC, on_sphere(lambda x, y, z: -(1 + z) * xp.sin(x)))
        flow = (u, v, Field(grid, CCF, 0.5))
        got = (
            vector_invariant(flow, scheme)
            if is_invariant
            else [advection(q, flow, scheme) for q in (u, v)]
        )

        def outward(x, y, z):
            return (1 + z) ** 2 * (xp.cos(x) * xp.cos(y) - xp.sin(y))

        east = on_sphere(lambda x, y, z: outward(x, y, z) * xp.sin(x))
        north = on_sphere(lambda x, y, z: outward(x, y, z) * (xp.cos(x) * xp.sin(y) + xp.cos(y)))
        middle = {"y": range(n // 4, 3 * n // 4), "z": range(n // 4, 3 * n // 4)}
        errors = [
            (tendency + 0.5 * q / (lambda x, y, z: 1 + z) - pull).window(**middle)
            for tendency, q, pull in zip(got, (u, v), (east, north), strict=True)
        ]
        return max(float(abs(x).max()) for x in errors)

    assert error(16) / error(32) > 3.5


def test_what_advection_refuses():
    u, v, w = velocity(grid := Grid((3, 3, 3), extent=(1, 1, 1)))
    for call, error, words in [
        (lambda: WENO(4), ValueError, r"has the orders \[3, 5, 7\], and not 4"),
        (lambda: advection(u, (u, v, w), WENO), TypeError, r"a scheme is Centered\(n\)"),
        (lambda: advection(u, (v, u, w)), ValueError, "the velocity along x must be at"),
        (lambda: advection(u, [u]), ValueError, r"a velocity is \(u, v\) or"),
        (lambda: advection(noise(ring(3), CCC), (u, v)), ValueError, "different grids"),
        (lambda: vector_invariant((1, Field(grid, CFC))), TypeError, "needs two fields"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_a_reduced_field_is_taken_from_upwind_in_every_row():
    grid = Grid((5, 4, 1), extent=(1, 1, 1))
    profile, u = noise(grid, (C, None, C)), noise(grid, FCC, 1)
    want = advection(Field(grid, CCC, profile), (u, 0), Upwind(3))
    assert_values(advection(profile, (u, 0), Upwind(3)), values(want))
