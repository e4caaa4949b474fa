"""Derivatives go through fields, their boundary conditions and the pressure solve."""

import numpy as np
import pytest
from derivatives.checks import check, noise
from fusile import grad, jit
from fusile.fields import Bounded, Center, Field, Grid, Periodic, Value, dx, laplacian
from support import assert_close, assert_same

from .test_model import Model

TOPOLOGY = (Periodic, Periodic, Bounded)
GRID = Grid((4, 3, 4), extent=(1, 1, 1), topology=TOPOLOGY)
both_ways = pytest.mark.parametrize("transform", [lambda f: f, jit], ids=["eager", "jit"])


@pytest.mark.heavy
@both_ways
@pytest.mark.parametrize("z", [(0, 1), [0, 0.1, 0.3, 0.6, 1]], ids=["regular", "stretched"])
def test_the_models_step(z, transform):
    model = Model(Grid((4, 3, 4), (0, 1), (0, 1), z, TOPOLOGY), viscosity=0.01)

    def step(u, b):
        for field in model.state + model.increments:
            field.set(0)
        model.u.set(u), model.b.set(b)
        model.step(0.01)
        return [field.values for field in model.state]

    check(step, noise((4, 3, 4)), noise((4, 3, 4), 1), order=1, transform=transform)


@both_ways
def test_with_respect_to_a_field_and_a_boundary_value(transform):
    def energy(c, top):
        d = Field(GRID, [Center] * 3, c, boundary={"top": Value(top)})
        return (laplacian(d).computed() ** 2 + dx(c) ** 2).sum()

    def of_arrays(values, top):
        return energy(Field(GRID, [Center] * 3, values), top).values.sum()

    values, top = noise((4, 3, 4)), noise((4, 3), 1)
    check(of_arrays, values, top, transform=transform)
    slopes = transform(grad(energy))(Field(GRID, [Center] * 3, values), top)
    assert_close(slopes.values, grad(of_arrays)(values, top), 50, 1e4)


@both_ways
def test_a_field_is_set_as_in_an_ordinary_call(transform):
    c = Field(GRID, [Center] * 3, 1.0)
    doubled = (2 * c).computed()

    def function(scale):
        c.set(scale * doubled)
        return doubled.mean()

    derivative = transform(grad(function))
    assert [derivative(3.0), derivative(0.5)] == pytest.approx([4, 24], 1e-14)
    assert_same(doubled.values, np.full((4, 3, 4), 12.0))
