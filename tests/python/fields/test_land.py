"""Operators, reductions and conditions respect land, with no masking by the user."""

import pickle

import fusile as xp
import numpy as np
import pytest
from fusile import fields
from fusile.fields import (
    WENO,
    Centered,
    Field,
    Flat,
    Flux,
    Gradient,
    Grid,
    Metric,
    Mixed,
    NormalFlow,
    Value,
    advection,
    average,
    cumulative_integral,
    divergence,
    drag,
    dx,
    dy,
    dz,
    integral,
    laplacian,
    vorticity,
)

from .common import CCC, CCF, CFC, FCC, B, C, F, P, assert_values, island, noise, values, velocity

heavy = pytest.mark.heavy
FFC = (F, F, C)


def test_full_and_partial_cells():
    def water(**options):
        floor = [-9, -1.6, -1.4, -1.15, -1.05, 0.5, np.nan]
        grid = Grid((7, 2), (0, 7), None, (-2, 0), (P, Flat, B), bottom=floor, **options)
        return np.asarray(grid.water)[:, 0].T

    np.testing.assert_array_equal(water(), [[1, 1, 0, 0, 0, 0, 0], [1, 1, 1, 1, 1, 0, 0]])
    np.testing.assert_allclose(water(partial_cells=True)[0], [1, 0.6, 0.4, 0.2, 0, 0, 0])
    np.testing.assert_allclose(water(partial_cells=0.01)[0], [1, 0.6, 0.4, 0.15, 0.05, 0, 0])


def test_each_way_to_give_land():
    def grid(**options):
        return Grid((3, 2, 2), extent=(3, 2, 2), **options)

    is_land = np.arange(6).reshape(3, 2) < 2
    want = grid(bottom=np.where(is_land, 1, -2))
    assert want == grid(bottom=lambda x, y: xp.where(x < 1, 1, -2)) == grid(land=is_land)
    assert want == grid(land=lambda x, y, z: x < 1) == pickle.loads(pickle.dumps(want))
    assert want == grid(bottom=np.ma.array(np.full((3, 2), -2), mask=is_land))
    assert want != grid() == grid(bottom=-2) and grid().water is None
    assert np.asarray(grid(bottom=-1, land=is_land).water).sum() == 4
    assert "4 cells of land" in repr(want)
    for options, words in [
        ({"bottom": 2}, "every cell is land. A bottom is a height"),
        ({"bottom": np.ones((2, 3))}, r"an array of shape \[2, 3\] does not fit"),
        ({"partial_cells": True}, "partial cells need a bottom"),
        ({"bottom": -1, "partial_cells": 1.5}, "the thinnest cell must be a fraction"),
    ]:
        with pytest.raises(ValueError, match=words):
            grid(**options)
    with pytest.raises(ValueError, match="different grids"):
        Field(want, CCC) + Field(grid(), CCC)


# What is done to a tracer and a velocity.
OPERATIONS = {
    "derivatives": lambda c, u, v, w: [dx(c), dy(2 * c), dz(c * c), dx(dx(c)), dy(u), dz(v)],
    "means": lambda c, u, v, w: [
        c.at(FCC),
        c.interpolate((F, F, F)),
        u.interpolate(FFC),
        w.at(CCC),
    ],
    "calculus": lambda c, u, v, w: [laplacian(c), divergence(u, v, w), vorticity(u, v)],
    "integrals": lambda c, u, v, w: [
        *(integral(q * q + 1) for q in (c, u, w, vorticity(u, v))),
        *(average(c, "z"), average(u + 1, "xy"), (c + 9).min(), (c - 9).max(), u.mean()),
        *(cumulative_integral(c, "z"), cumulative_integral(w + 1, "z")),
        cumulative_integral(c, "y", reverse=True),
    ],
    "advection": lambda c, u, v, w: [
        *(advection(q, (u, v, w), WENO(5)) for q in (c, u, w)),
        advection(v, (u, v, w), Centered(4)),
    ],
    "momentum": lambda c, u, v, w: [
        *fields.vector_invariant((u, v, w), fields.Upwind(3)),
        *fields.coriolis(u, v, lambda x, y, z: y),
        drag(u, 2, "floor"),
    ],
}


@heavy
@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("condition", [Flux(0), Value(0)], ids=["free slip", "no slip"])
def test_land_around_a_box_is_as_its_walls(name, condition):
    levels = [-9, -8, -7, -5.5, -4, -2.5, -1, 0]
    box = Grid((6, 7, 5), (1, 7), (2, 9), levels[2:], (B, B, B))
    moat = Grid(
        (9, 10, 7), (0, 9), (0, 10), levels, (P, B, B), bottom=-7,
        land=lambda x, y, z: (abs(x - 4) > 3) | (abs(y - 5.5) > 3.5),
    )  # fmt: skip
    inside = np.s_[1:, 2:, 2:]

    def part(array, shape):
        return array[
            tuple(x if n > 1 else slice(1) for x, n in zip(inside, array.shape, strict=True))
        ][: shape[0], : shape[1], : shape[2]]

    walled, landed = [], []
    for seed, location in enumerate([CCC, FCC, CFC, CCF]):
        walls = {
            k: NormalFlow(0) if at is F else condition
            for k, at in zip("xyz", location, strict=True)
        }
        walled.append(noise(box, location, seed, boundary={**walls, "top": walls["z"]}))
        data = np.full(Field(moat, location).shape, np.nan)
        part(data, walled[-1].shape)[...] = values(walled[-1])
        shores = {"coast": condition, "floor": condition, "top": walls["z"]}
        landed.append(Field(moat, location, data, boundary=shores))
    for at, (got, want) in enumerate(
        zip(OPERATIONS[name](*landed), OPERATIONS[name](*walled), strict=True)
    ):
        assert np.isfinite(values(got)).all()
        np.testing.assert_allclose(
            part(values(got), want.shape), values(want), 1e-12, 1e-12, err_msg=str(at)
        )


@pytest.mark.parametrize("condition", [Value(3), Gradient(2), Mixed(0.5, 2), Flux(4)], ids=repr)
def test_the_bottoms_condition_holds_on_the_floor(condition):
    def results(faces, data, boundary, **options):
        grid = Grid(len(data), z=faces, topology=(Flat, Flat, B), **options)
        c = Field(grid, CCC, data, boundary=boundary)
        tendency = laplacian(c) + c.flux_tendency()
        before = values(tendency)[0, 0, -3:]
        fields.diffuse_vertically(c, 0.7, 2.0)
        return before, values(c)[0, 0, -3:]

    want = results([0, 1, 3, 4], [1, 5, 2], {"bottom": condition})
    for key in ["bottom", "floor"]:
        got = results([-5, 0, 1, 3, 4], [np.nan, 1, 5, 2], {key: condition}, bottom=0)
        np.testing.assert_allclose(got, want, 1e-13)


def test_what_a_coast_gives_goes_into_the_water():
    grid = Grid((4, 4), (0, 4), (0, 8), None, (P, P, Flat), land=np.arange(16).reshape(4, 4) == 5)
    assert_values(integral(Field(grid, CCC, boundary={"coast": Flux(1)}).flux_tendency()), 6)
    assert_values(integral(laplacian(Field(grid, CCC, boundary={"coast": Gradient(-1)}))), 6)
    with pytest.raises(ValueError, match="nothing flows through land"):
        Field(grid, FCC, boundary={"coast": NormalFlow(1)})


@heavy
@pytest.mark.parametrize("sphere", [False, True], ids=["box", "sphere"])
@pytest.mark.parametrize("partial_cells", [False, True])
def test_nothing_crosses_a_shore(sphere, partial_cells):
    grid = island(sphere, partial_cells=partial_cells)
    c, flow = noise(grid, CCC), velocity(grid, closed=True)
    for tendency in [
        laplacian(c),
        laplacian(fields.log(c * c)),
        divergence(*flow),
        divergence(1 + c.at(FCC), flow[1]),
        advection(c, flow, WENO(3)),
        advection(1 / c, (0.5, 0), Centered(2)),
    ]:
        assert abs(float(integral(tendency))) < 1e-14 * float(integral(abs(tendency)))


@heavy
def test_a_field_is_zero_under_land_and_a_velocity_on_a_shore():
    grid = island()
    is_wet = np.asarray(grid.water) > 0
    c, u = Field(grid, CCC, np.where(is_wet, 1, np.nan)), Field(grid, FCC, 1)
    assert_values(c, is_wet), assert_values(1 / c, is_wet), assert_values(c.touches_water(), is_wet)
    assert_values(u, is_wet & np.roll(is_wet, 1, 0))
    assert_values(u.touches_water(), is_wet | np.roll(is_wet, 1, 0))
    c.window(z=range(2)).set(np.where(is_wet, 2, np.inf)[..., :2])
    assert_values(c.window(z=0), 2 * is_wet[..., 0])
    assert values(c > 0).dtype == bool and c.all() and float(c.min()) == 1


@heavy
@pytest.mark.parametrize("location", [CCC, CCF])
def test_integrals_count_the_water_alone(location):
    grid = island(partial_cells=True)
    heights = np.asarray(grid.water) * np.asarray(grid.spacings("z", C))
    one = 1 + 0 * Field(grid, location)
    assert_values(integral(one, "z"), heights.sum(2))
    assert_values(integral(one), heights.sum())
    if location == CCC:
        assert_values(one * Metric.Dz, heights)


@heavy
def test_a_level_has_its_own_land():
    grid = island()
    c, is_wet = noise(grid, CCC), np.asarray(grid.water)[..., 1] > 0
    level = c.section(z=1)
    for same in [level, (2 * level).computed() / 2, average(c.window(z=1), "z")]:
        assert_values(average(same), values(c)[is_wet, 1].mean())
        assert_values(dx(same), values(dx(c))[..., 1])


def test_a_flow_slips_past_the_steps_of_a_coast():
    grid = island()
    assert_values(dy(Field(grid, FCC, 1)), 0)
    assert_values(vorticity(Field(grid, FCC, 1), Field(grid, CFC, 2)), 0)


@heavy
def test_drag_takes_the_stress_times_the_area():
    grid = island(partial_cells=True)
    u = Field(grid, FCC, 3)
    columns = (values(u)[..., -1] != 0).sum()
    assert_values(integral(drag(u, 0.5)), -1.5 * columns)
    assert_values(integral(drag(u, 0.5 * abs(u))), -4.5 * columns)
    channel = Field(Grid((2, 4), (0, 2), (0, 2), None, (P, B, Flat)), FCC, 3)
    assert_values(drag(channel, 0.5, "coast"), [[-3, 0, 0, -3]] * 2)
    with pytest.raises(ValueError, match="a shore is one of"):
        drag(u, 1, "beach")


def test_numpys_reductions_leave_land_out():
    c = Field(island(), CCC, lambda x, y, z: 7 + z)
    wet = values(c)[np.asarray(c.grid.water) > 0]
    for function in (np.mean, np.min, np.std, np.median, np.sum, lambda x: np.quantile(x, 0.1)):
        assert float(function(c)) == pytest.approx(function(wet))
    np.testing.assert_array_equal(np.sum(c, axis=2), values(c).sum(2))
    for call in (np.argmin, lambda x: np.mean(x, 0), np.minimum.reduce):
        with pytest.raises(ValueError, match="would count the zeros under land"):
            call(c)
