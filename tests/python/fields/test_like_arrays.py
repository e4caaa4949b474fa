"""What people do with arrays is right for a field too, or is an error that says what to do."""

import operator

import fusile
import numpy as np
import pytest
from fusile.fields import (
    Field,
    NetCDFReader,
    Poisson,
    Value,
    apply,
    dx,
    from_arrays,
    kernel_function,
    maximum,
    save_netcdf,
)
from support import counting

from .common import CCC, FCC, assert_values, column, ring

START = np.array([1.0, 0, 3, 8])


@pytest.fixture
def c():
    return Field(ring(4), CCC, START)


def test_augmented_assignment_steps_a_stored_field(c):
    original, tendency = c, -c
    for _ in range(20):
        c += 0.1 * tendency
    assert c is original
    assert_values(c, START * 0.9**20)


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"]
)
def test_every_augmented_operator_sets_the_field(name, c):
    other, reader = np.array([2.0, 1, 2, 3]), c + 0
    logical = getattr(np, f"logical_{name}", None)
    assert getattr(operator, f"i{name}")(c, other) is c
    assert_values(reader, (logical or getattr(operator, name))(START, other).astype(float))


def test_windows_and_fields_from_files_and_solvers_are_stepped_too(c, tmp_path):
    part = c.window(x=range(1, 3))
    part += 10
    assert_values(c, [1, 10, 13, 8])
    save_netcdf(tmp_path / "c.nc", {"c": c})
    for field in [NetCDFReader(tmp_path / "c.nc").field("c"), Poisson(c.grid).solve(c - c.mean())]:
        reader = field + 0
        field *= 0
        assert_values(reader, 0)


def test_augmented_assignment_to_an_expression_makes_another(c):
    def pairs(i, j, k, grid):
        total = c[i, j, k]
        total += c[i + 1, j, k]
        return total

    assert_values(kernel_function(pairs, c.grid, CCC), START + np.roll(START, -1))
    for expression in [+c, c.at(CCC), c.interpolate(CCC), c.computed(), c.at(CCC).window()]:
        expression += 1
        assert_values(expression, START + 1)
    assert_values(c, START)


@pytest.mark.parametrize(
    "use",
    [
        lambda c, x: Field(c.grid, CCC, x),
        lambda c, x: Field(c.grid, CCC, [[[element]] for element in x]),
        lambda c, x: Field(c.grid, CCC, lambda _: x),
        lambda c, x: c.set(x) or c,
        lambda c, x: 0 * c + x,
        lambda c, x: operator.iadd(Field(c.grid, CCC), x),
        lambda c, x: maximum(x, -1000 - c),
        lambda c, x: np.add(x, 0 * c),
        lambda c, x: apply(lambda _: x, c),
        lambda c, x: from_arrays(lambda _: x, c.grid, CCC, c),
        lambda c, x: kernel_function(lambda *_: x, c.grid, CCC),
    ],
)
def test_a_masked_array_is_taken_only_if_nothing_is_masked(use, c):
    with pytest.raises(ValueError, match=r"1 of these values are masked.*filled\(numpy.nan\)"):
        assert_values(use(c, np.ma.masked_equal([5.0, -999, 6, 7], -999)), 0)
    assert_values(use(c, np.ma.masked_equal([5.0, 4, 6, 7], -999)), [5, 4, 6, 7])


def test_masks_are_refused_at_walls_in_conditions_and_from_files(c, tmp_path):
    with pytest.raises(ValueError, match="masked"):
        Field(column([0, 1]), CCC, boundary={"top": Value(np.ma.masked)})
    wet = np.ma.array([True] * 4, mask=[0, 1, 0, 0])
    for where in [wet, lambda i, j, k: wet]:
        with pytest.raises(ValueError, match="masked"):
            float(c.sum(where=where))
    with pytest.importorskip("netCDF4").Dataset(tmp_path / "sea.nc", "w") as data:
        data.createDimension("x", 4)
        data.createVariable("sea", "f8", ["x"], fill_value=-999)[0] = 1
        with pytest.raises(ValueError, match="3 of these values are masked"):
            c.set(data["sea"])


def test_a_reduced_field_is_a_number(c):
    assert f"{c.max():.2f} {c.any():d}" == "8.00 1" and f"{c}" == repr(c)
    assert (int(c.mean()), round(c.mean() / 7, 2)) == (3, 0.43)
    with pytest.raises(TypeError, match="Reduce it first"):
        f"{c:.2f}"


@pytest.mark.parametrize(
    "name", ["sum", "prod", "mean", "std", "var", "min", "max", "median", "argmax", "all", "any"]
)
@pytest.mark.parametrize("keywords", [{}, {"axis": 0}, {"axis": 0, "keepdims": True}])
def test_numpys_reductions_take_the_present_values(name, keywords, c):
    function = getattr(np, name)
    got, want = function(c + 1, **keywords), function(START.reshape(4, 1, 1) + 1, **keywords)
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(np.asarray(got), want)


def test_numpys_other_functions(c):
    assert float(np.add.reduce(c, axis=None)) == 12 and np.shape(c) == (4, 1, 1)
    assert float(np.average(c, weights=c + 1)) == pytest.approx(
        np.average(START, weights=START + 1)
    )
    with pytest.raises(ValueError, match="not have the same points"):
        np.average(c, weights=c.at(FCC))
    with pytest.raises(TypeError, match="roll: a field is not an array. Take its values"):
        np.roll(c, 1)


def test_eval_and_explain_take_fields():
    c = Field(ring(9000), CCC, np.arange(9000.0))
    assert fusile.explain(dx(c)).kernels == fusile.explain(dx(c).values).kernels == 1
    c *= 2
    assert fusile.explain(c, dx(c)).kernels > 0
    squares = (c * c).computed()
    fusile.eval(c, squares)
    with counting() as work:
        fusile.eval(c.values, squares.values)
    assert work.launches == 0
    with pytest.raises(TypeError):
        fusile.eval(c.grid)
