"""Where expressions lie, and what they are there. The numbers that are not derived here are from
the manual and the tests of Oceananigans.jl."""

import math

import fusile
import numpy as np
import pytest
from fusile import fields
from fusile.fields import Field, Flat, Formula, Grid, Metric, NormalFlow, dx, dy, dz

from .common import CCC, CCF, CFC, FCC, B, C, F, P, assert_values, column, noise, ring, values


def test_stretched_coordinates():
    grid = column([0, 0.1, 0.3, 0.6, 1])
    np.testing.assert_allclose(grid.spacings("z", C), [0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(grid.spacings("z", F), [0.1, 0.15, 0.25, 0.35, 0.4])
    centres = Field(grid, CCC).metric(Metric.Z).window(z=range(-1, 5))
    assert_values(centres, [-0.05, 0.05, 0.2, 0.45, 0.8, 1.2])
    around = Grid(3, x=lambda i: i * i, topology=(P, Flat, Flat))
    assert_values(
        Field(around, FCC).metric(Metric.X).window(x=range(-2, 5)), [-8, -5, 0, 1, 4, 9, 10]
    )


def test_the_left_operand_decides():
    c = Field(Grid((2, 2, 2), extent=(1, 1, 1)), CCC)
    assert dx(c).location == (dx(c) ** 2 + dz(c) ** 2).location == FCC
    assert (dz(c) ** 2 + dx(c) ** 2).location == CCF
    assert (fields.average(c, "z") + dz(c)).location == CCF
    assert (2 * fields.average(dx(c), "yz")).location == (F, None, None)


def test_a_product_with_a_derivative():
    a, b = Field(ring(3), CCC, [1.5, 4.5, 6]), Field(ring(3), CCC, 2)
    assert_values((b * dx(a)).at(CCC), [-1.5, 4.5, -3])
    assert_values((b * dx(a)).at(FCC).window(x=range(4)), [-9, 6, 3, -9])


def test_what_at_moves():
    u, c = noise(ring(5), FCC), noise(ring(5), CCC, 1)
    a, b = values(u).ravel(), values(c).ravel()

    def mean(faces):
        return (faces + np.roll(faces, -1)) / 2

    slope = b - np.roll(b, 1)
    assert_values((u**2).at(CCC), mean(a**2))
    assert_values((u * u).at(CCC), mean(a**2))
    assert_values((u * c).at(CCC), mean(a) * b)
    assert_values((u * u * u).at(CCC), mean(a) ** 3)
    assert_values((2 * u * u * u).at(CCC), mean(2 * a**3))
    assert_values((u * u * u).interpolate(CCC), mean(a**3))
    assert_values(fields.exp(u).at(CCC), mean(np.exp(a)))
    assert_values(c + dx(c) ** 2, b + mean(slope**2))
    assert_values((c + dx(c) ** 2).at(CCC), b + mean(slope) ** 2)
    assert_values(dx(dx(c)).at(CCC), np.roll(slope, -1) - slope)
    assert_values(
        (u * (lambda x: x * x)).at(CCC),
        mean(a * np.arange(5) ** 2)[:4].tolist() + [(a[4] * 16 + a[0] * 25) / 2],
    )
    assert_values((u * u * Metric.X).at(CCC), mean(a) ** 2 * (np.arange(5) + 0.5))


@pytest.mark.parametrize("location", [CCC, FCC, (F, F, F), (C, F, F)])
def test_the_metrics_of_one_cell(location):
    q = Field(Grid((1, 1, 1), extent=(2, 3, 4)), location, 1)
    metrics = [Metric.Dx, Metric.Dy, Metric.Dz, Metric.Ax, Metric.Ay, Metric.Az, Metric.Volume]
    for metric, want in zip(metrics, [2, 3, 4, 12, 8, 6, 24], strict=True):
        assert_values(q * metric, want)


def test_assigning_from_faces():
    grid = column([0, 1, 2, 3])
    w, c = Field(grid, CCF, 1, boundary={"z": NormalFlow(0)}), Field(grid, CCC)
    assert_values(w, [0, 1, 1, 0])
    c.set(w)
    assert_values(c, [0.5, 1, 0.5])
    c.set(w + 1)
    assert_values(c, [1.5, 2, 1.5])


def test_flat_axes():
    grid = Grid((4, 3), x=(0, 4), z=(0, 3), topology=(P, Flat, B))
    short, full = Field(grid, CFC, lambda x, z: x * z), Field(grid, CCC, lambda x, y, z: x * z + y)
    assert short.shape == (4, 1, 3) and dy(short).location == CCC
    assert_values(short - full, 0)
    assert_values(dy(short), np.zeros((4, 3)))


def test_windows_shrink_and_meet():
    c, d = (Field(ring(3), at, [1, 2, 4]).window(x=range(1, 3)) for at in (CCC, FCC))
    spans = [field.indices[0] for field in (c * d, d * c, fields.sin(c), dx(c), dx(d))]
    assert spans == [range(1, 2), range(2, 3), range(1, 3), range(2, 3), range(1, 2)]
    assert_values(c * d, 6)
    assert_values(dx(c), 2)


def test_a_window_shares_its_fields_storage():
    c = Field(ring(4), CCC, [1, 2, 3, 4])
    c.window(x=range(1, 3)).set(10 * c)
    assert_values(c, [1, 20, 30, 4])
    part = Field(ring(4), CCC, dx(c), window={"x": range(2, 4)})
    assert part.shape == (2, 1, 1)
    assert_values(part, [-8, -14.5])


def test_functions_of_your_own():
    u, c = Field(ring(3), FCC, [3, 3, 3]), Field(ring(3), CCC, [2, 6, 2])
    assert_values(fields.apply(fusile.hypot, u, c), np.hypot(3, [2, 4, 4]))
    assert_values(
        np.float64(2) * np.sqrt(c + 2) - fusile.ones(3) * c, 2 * np.sqrt([4, 8, 4]) - [2, 6, 2]
    )
    assert_values(fields.where((c > 3) | ~(c > 1), -c, (c > 0) + (c > 0)), [2, -6, 2])


def test_a_formula_follows_its_clock():
    clock = Field(ring(2), (None, None, None), 1)
    wave = Formula(lambda x, t: x * t, clock).at(ring(2), CCC)
    clock.set(4)
    assert_values(wave, [2, 6])
    assert_values(dx(wave), [4, 4])


def test_a_kernel_function_reads_neighbours():
    def upwind(i, j, k, grid, u, c):
        donor = fields.where(u[i, j, k] > 0, c[i - 1, j, k], c[i, j, k])
        return u[i, j, k] * donor + 100 * c[0, j, k]

    u, c = Field(ring(3), FCC, [1, -1, 2]), Field(ring(3), CCC, [1, 2, 4])
    flux = fields.kernel_function(upwind, ring(3), FCC, u, c)
    assert_values(flux, [104, 98, 104])
    assert_values(dx(flux), [-6, 6, 0])


def test_a_users_kernel_is_an_operand():
    @fusile.kernel
    def running_maximum(k, out, c):
        i, j = k.parallel(out.shape[:2])
        best = k.local(-np.inf)
        for level in k.range(out.shape[2]):
            best.value = fusile.maximum(best.value, c[i, j, level])
            out[i, j, level] = best.value

    c = Field(column([0, 1, 2, 3]), CCC, [2, 1, 3])
    stable = fields.from_arrays(running_maximum, c.grid, CCC, c)
    assert_values(dz(stable), [0, 0, 1, 0])
    c.set([0, 5, 1])
    assert_values(stable - c, [0, 0, 4])


def test_single_precision_stays_single():
    grid = Grid((2, 2, 2), x=(0, 1), y=(0, 1), z=[0, 1, 3], dtype="float32")
    c = Field(grid, CCC, lambda x, y, z: np.asarray(z, "float64"))
    result = fields.average(dz(c) * Metric.Dz * np.float64(2), "xy")
    assert result.values.dtype == fusile.float32
    assert_values(result, [0, 3, 0], 1e-6)


def test_a_functions_exception_comes_out():
    with pytest.raises(ZeroDivisionError):
        Field(ring(2), CCC, lambda x: 1 // 0)
    with pytest.raises(TypeError, match="is given whole arrays"):
        Field(ring(2), CCC, math.sin)


def test_a_mask_that_is_given_numbers_keeps_them():
    mask = Field(ring(2), CCC, [True, False])
    assert mask.values.dtype == fusile.bool and mask not in [None, "mask"]
    mask.window(x=1).set(2.5)
    assert_values(mask, [1, 2.5])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda c: Grid(3, z=[0, 2, 1, 3], topology=(Flat, Flat, B)), ValueError, "1 follows 2"),
        (lambda c: Grid(3, z=[0, 1, 2], topology=(Flat, Flat, B)), ValueError, "or 4 faces, not 3"),
        (lambda c: Grid((2, 2), extent=(1, 1, 1)), ValueError, "does not suit the topology"),
        (lambda c: Grid((2, 2, 0), extent=(1, 1, 1)), ValueError, "cannot have 0 cells"),
        (lambda c: Grid((2, 2, 2), x=(0, 1)), ValueError, "y needs its two ends"),
        (
            lambda c: Grid((2, 2, 2), extent=(1, 1, 1), dtype="int8"),
            TypeError,
            "float32 or float64",
        ),
        (lambda c: Grid.latitude_longitude((2, 2), (0, 9), (0, 91)), ValueError, "-90 to 90"),
        (lambda c: Field(c.grid, "CCC"), TypeError, "three of Center, Face and None"),
        (lambda c: Field(c.grid, CCF, [1, 2]), ValueError, "one more face than cells"),
        (lambda c: Field(c.grid, CCC, [1j, 2]), TypeError, "must be real"),
        (lambda c: c + Field(ring(2), CCC), ValueError, "add: the fields are on different grids"),
        (lambda c: c.window(z=0) + c.window(z=1), IndexError, "do not meet"),
        (lambda c: dz(c.window(z=0)), IndexError, "has no two neighbours"),
        (lambda c: c.set(c.window(z=0)), IndexError, "needed over 0..2 along z"),
        (lambda c: c.window(z=-1).set(0), IndexError, "reaches into the halo along z"),
        (lambda c: c.at((C, C, None)), ValueError, "varies along z"),
        (lambda c: (c + 1).set(0), ValueError, "follows from other fields"),
        (lambda c: c.values.__setitem__(0, 1), ValueError, "read-only"),
        (lambda c: c[0], TypeError, "Index its values"),
        (lambda c: bool(c > 0), TypeError, "is not one value"),
        (lambda c: dx(c.values), TypeError, "expected a Field"),
        (lambda c: np.asarray(c), TypeError, "Take its values"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call(Field(column([0, 1, 3]), CCC))
