"""Integrals, averages and their like. The numbers that are not derived here are from the manual and
the tests of Oceananigans.jl."""

import numpy as np
import pytest
from fusile import fields
from fusile.fields import Field, Grid, Metric, Value, average, cumulative_integral, dz, integral

from .common import CCC, CCF, CFC, FCC, C, F, assert_values, column, noise, ring, values


def sloping(location):
    grid = Grid((2, 2, 2), x=(0, 2), y=(0, 2), z=(0, 2))
    return Field(grid, location, lambda x, y, z: x + y + z)


def test_at_centres():
    t = sloping(CCC)
    assert (float(average(t)), float(integral(t)), float(average(t, where=t > 3))) == (3, 24, 3.75)
    assert average(t, axes="xy").shape == (1, 1, 2)
    assert_values(average(t, axes="xy"), [2.5, 3.5])
    for upper in [t.metric(Metric.Z) > 1, lambda i, j, k: k > 0, np.array([[[False, True]]])]:
        assert_values(integral(t, where=upper), 14)
    assert_values(integral(t, where=t > 4, mask=1), 4.5 + 7)
    assert np.isnan(float(average(t, where=t > 9)))


def test_a_wall_has_half_a_cell():
    w = sloping(CCF)
    assert (float(average(w)), float(integral(w))) == (3, 24)
    assert_values(average(w, "xy"), [2, 3, 4])
    assert_values(integral(Field(column([0, 1, 3, 7]), CCF, 1)), 7)


def test_plain_statistics():
    c = noise(Grid((3, 2, 4), x=(0, 1), y=(0, 1), z=[0, 1, 2, 4, 8]), CCC)
    x, chosen = values(c), values(c) > 0
    for name, initial in [("sum", 0), ("prod", 1), ("min", np.inf), ("max", -np.inf)]:
        want = getattr(np, name)(x, (0, 2), where=chosen, initial=initial)
        assert_values(getattr(c, name)("xz", where=c > 0), want)
    assert_values(c.mean("z"), x.mean(2))
    assert_values(average(c, "z"), np.average(x, 2, [1, 1, 2, 4]))
    assert_values(fields.norm(c), np.linalg.norm(x))
    assert (c > 0).any() and not (c > 0).all() and (c > 0).all(where=c > 0.1)


def test_a_condition_may_change():
    c, wet = Field(ring(3), CCC, [1, 2, 6]), Field(ring(3), CCC, [True, True, False])
    mean = average(c, where=wet)
    assert float(mean) == 1.5
    wet.set([True, True, True])
    assert float(mean) == 3


def test_a_face_is_wet_between_wet_cells():
    u, wet = Field(ring(4), FCC, [1, 10, 100, 1000]), Field(ring(4), CCC, [True, True, True, False])
    assert float(integral(u, where=wet)) == 110


def test_cumulative_integrals():
    t, w = (sloping(location).section(x=0, y=0) for location in (CCC, CCF))
    assert_values(cumulative_integral(t, "z"), [0, 1.5, 4])
    assert_values(cumulative_integral(t, "z", reverse=True), [4, 2.5, 0])
    assert_values(cumulative_integral(w, "z"), [0, 2])
    assert_values(cumulative_integral(w, "z", reverse=True), [2, 0])
    assert_values(cumulative_integral(t, "z", where=t > 2), [0, 0, 2.5])
    assert_values(cumulative_integral(t.window(z=1), "z"), [0, 2.5])
    with pytest.raises(ValueError, match="needs a bounded axis .* x is not one"):
        cumulative_integral(sloping(CCC), "x")


@pytest.mark.parametrize("location", [CCC, CCF])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_derivative_undoes_a_cumulative_integral(location, reverse):
    q = noise(column([0, 1, 3, 7]), location)
    total = cumulative_integral(q, "z", reverse=reverse)
    assert_values(dz(total), -values(q) if reverse else values(q))
    # The derivative reads it beyond the walls, which must not move its zero.
    assert_values(total + 0 * dz(total), values(total))


def test_averages_are_operands():
    grid = Grid((4, 4, 4), x=(0, 1), y=(0, 1), z=(0, 1))
    u, v, w = Field(grid, FCC, lambda x, y, z: z), Field(grid, CFC, 2), Field(grid, CCF, 3)
    energy = ((u - average(u, "xy")) ** 2 + (v - average(v, "xy")) ** 2 + w**2) / 2
    assert_values(energy.at(CCC), np.full((4, 4, 4), 4.5))
    c = Field(grid, CCC, lambda x, y, z: z, boundary={"z": (Value(0), Value(1))})
    assert_values(dz(average(c, "xy")), np.ones(5))
    assert (average(c, "xy") + c + c).shape == (4, 4, 4)


def test_areas_on_a_sphere():
    grid = Grid.latitude_longitude((60, 10), (0, 360), (-30, 30))
    band = 2 * np.pi * 6.371e6**2
    for location in [CCC, (F, F, C)]:
        assert_values(integral(Field(grid, location, 1), "xy"), band)
    one = Field(grid, CCC, 1)
    assert_values(integral(one, "xy", where=one.metric(Metric.Y) >= 0), band / 2)
    with pytest.raises(ValueError, match="cells change size along y"):
        values(integral(average(one, "y"), "x"))
