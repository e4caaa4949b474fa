"""Boundary conditions are honoured wherever a stencil reaches, or it is an error."""

import numpy as np
import pytest
from fusile import fields
from fusile._testing import options
from fusile.fields import (
    Field,
    Flat,
    Flux,
    Formula,
    Gradient,
    Grid,
    Mixed,
    NormalFlow,
    Value,
    dx,
    dz,
)

from .common import CCC, CCF, B, C, F, P, assert_values, column, noise, ring, values

FACES = [0, 1, 3, 7]


def test_each_condition_holds_on_both_walls():
    def on_walls(field):
        return values(field).ravel()[[0, -1]]

    def holding(condition):
        return Field(column(FACES), CCC, [1, 5, 2], boundary={"z": condition})

    np.testing.assert_allclose(on_walls(holding((Value(3), Value(-1))).at(CCF)), [3, -1])
    np.testing.assert_allclose(on_walls(dz(holding(Gradient(0.5)))), 0.5)
    np.testing.assert_allclose(on_walls(dz(holding(Flux(9)))), 0)
    c = holding(Mixed(0.3, 2))
    np.testing.assert_allclose(on_walls(dz(c) + 0.3 * c), 2)


def test_data_may_be_arrays_functions_and_fields():
    grid = Grid((2, 3, 2), x=(0, 2), y=(0, 3), z=(0, 1))
    clock, other = Field(grid, (None, None, None)), noise(grid, CCC, 1)
    x, y = np.meshgrid([0.5, 1.5], [0.5, 1.5, 2.5], indexing="ij")
    for datum, want in [
        (x - y, x - y),
        (lambda x, y: x * y, x * y),
        (Formula(lambda x, y, t: x + t, clock), x + 7),
        (other.window(z=1), values(other)[..., 1]),
    ]:
        clock.set(0)
        surface = noise(grid, CCC, boundary={"top": Value(datum)}).at(CCF).window(z=2)
        clock.set(7)
        assert_values(surface, want)


def test_a_normal_flow_follows_its_datum():
    inflow = Field(column(FACES), (None, None, None), 1)
    w = Field(inflow.grid, CCF, 5, boundary={"z": (NormalFlow(2 * inflow), NormalFlow(-1))})
    inflow.set(2)
    assert_values(w, [4, 5, 5, -1])
    w.window(z=range(2)).set(8)
    assert_values(w, [4, 8, 5, -1])
    w.set(dz(dz(w)))
    assert_values(w, [4, (-1.5 - 4) / 1.5, 0, -1])


@pytest.mark.parametrize("x", [P, B])
def test_corners_continue_a_plane(x):
    grid, slope = Grid((3, 2), x=(0, 3), z=[0, 1, 3], topology=(x, Flat, B)), 2 * (x is B)
    boundary = {"z": (Value(lambda x: slope * x), Gradient(3))} | (
        {"x": Gradient(2)} if slope else {}
    )
    c = Field(grid, CCC, lambda x, z: slope * x + 3 * z, boundary=boundary)
    assert_values((c - (lambda x, z: slope * x + 3 * z)).window(x=range(-1, 4), z=range(-1, 3)), 0)


def test_a_periodic_axis_has_any_reach():
    c, want = Field(ring(2), CCC, [1, 0]), np.array([1, 0])
    for _ in range(4):
        c, want = dx(dx(c)), np.roll(want, 1) - 2 * want + np.roll(want, -1)
    assert_values(c, want)


def test_a_stencil_that_is_undefined_names_the_field_and_the_axis():
    w, c = Field(column(FACES), CCF, name="w"), Field(column(FACES), CCC, [1, 4, 2])
    with pytest.raises(ValueError, match="the field 'w' 1 point beyond a wall along z"):
        values(dz(dz(w)))
    with pytest.raises(
        ValueError, match=r"at \[Center, Center, Center\] 2 points beyond a wall along z"
    ):
        values(dz(dz(dz(c))))
    assert_values(dz(dz(w)).window(z=range(1, 3)), [0, 0])
    assert_values(dz(dz(dz(c)).computed()), [0, (-4 / 3 - 2) / 1.5, (1 / 6 + 4 / 3) / 3, 0])


def test_fluxes_act_on_the_tendency():
    c = Field(column(FACES), CCC, boundary={"bottom": Flux(2), "top": Flux(8)})
    assert_values(c.flux_tendency(), [2, 0, -2])
    sphere = Grid.latitude_longitude((3, 4), (0, 360), (0, 60))
    c = Field(sphere, CCC, boundary={"north": Flux(1)})
    assert_values(fields.integral(c.flux_tendency()), -np.pi * sphere.radius)


def test_a_pole_has_the_mean_of_the_nearest_row():
    c = noise(Grid.latitude_longitude((4, 3), (0, 360), (0, 90)), CCC)
    assert_values(c.at((C, F, C)).window(y=3), values(c)[:, -1].mean())
    assert_values(c.at((C, F, C)).window(y=0), values(c)[:, 0])


@pytest.mark.parametrize(
    ("location", "boundary", "error", "words"),
    [
        (CCC, {"x": Value(0)}, ValueError, "along x: that axis is periodic"),
        (CCF, {"z": Value(0)}, ValueError, "takes only a normal flow"),
        (CCC, {"z": NormalFlow(0)}, ValueError, "is for a field on faces"),
        (CCC, {"up": Value(0)}, ValueError, "'up' is not"),
        (CCC, {"z": 0}, TypeError, "0 is not a Value"),
        (CCC, {"z": Value([1, 2, 3])}, ValueError, "does not fit"),
    ],
)
def test_conditions_that_make_no_sense(location, boundary, error, words):
    with pytest.raises(error, match=words):
        Field(Grid((2, 2, 2), extent=(1, 1, 1)), location, boundary=boundary)


def with_halo(field, conditions):
    """One layer all round, from the definitions. The spacing is 1."""
    padded = values(field)
    for axis, condition in sorted(enumerate(conditions), key=lambda entry: entry[1] is None):
        first, last = (padded.take([at], axis) for at in (0, -1))
        match condition:
            case Value(value):
                low, high = 2 * value - first, 2 * value - last
            case Gradient(slope):
                low, high = first - slope, last + slope
            case Flux():
                low, high = first, last
            case None:
                low, high = last, first
        padded = np.concatenate([low, padded, high], axis)
    return padded


@pytest.mark.heavy
@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(n, marks=pytest.mark.long) for n in range(12, 200))]
)
def test_random_stencils_in_large_kernels(seed):
    random = np.random.default_rng(seed)
    size = tuple(random.choice([1, 2, 3, 11, 20], 2).tolist()) + (int(random.integers(9, 40)),)
    conditions = random.choice([None, None, Flux(), Value(2), Gradient(-1)], 3).tolist()
    grid = Grid(size, extent=size, topology=[P if kind is None else B for kind in conditions])
    c = noise(grid, CCC, seed, boundary=dict(zip("xyz", conditions, strict=True)))
    offsets, padded = random.integers(-1, 2, (5, 3)), with_halo(c, conditions)

    def stencil(i, j, k, grid):
        return sum(n * c[i + x, j + y, k + z] for n, (x, y, z) in enumerate(offsets, 2))

    shifted = [np.roll(padded, -offset, (0, 1, 2))[1:-1, 1:-1, 1:-1] for offset in offsets]
    with options(miniature=True):
        assert_values(
            fields.kernel_function(stencil, grid, CCC), sum(n * x for n, x in enumerate(shifted, 2))
        )


def test_data_that_vary_where_the_field_does_not_are_refused():
    grid = Grid((3, 4, 2), extent=(1, 1, 1))
    with pytest.raises(ValueError, match="varies along y"):
        Field(grid, (C, None, C), boundary={"top": Value(noise(grid, (C, C, None)))})
