"""Fields under `jit` have the bits that they have without it."""

import fusile
import numpy as np
import pytest
from fusile import TraceError, control, jit
from fusile.fields import Bounded, Center, Field, Formula, Grid, Periodic, Poisson, laplacian
from support import assert_same

from .test_model import Model

GRID = Grid((6, 5, 4), extent=(1, 1, 1), topology=(Periodic, Periodic, Bounded))
STRENGTH = 1.0


def noise(shape, seed=0):
    return np.random.default_rng(seed).random(shape)


def field():
    return Field(GRID, [Center] * 3, noise((6, 5, 4)))


def stirred(grid):
    model = Model(grid, viscosity=0.01)
    for seed, one in enumerate(model.state):
        one.set(noise(one.shape, seed))
    return model


@pytest.mark.heavy
@pytest.mark.parametrize("z", [(0, 1), [0, 0.1, 0.3, 0.6, 1]], ids=["regular", "stretched"])
def test_the_models_step_is_traced_once(z):
    grid = Grid((6, 5, 4), (0, 1), (0, 1), z, (Periodic, Periodic, Bounded))
    ours, theirs = stirred(grid), stirred(grid)
    step = jit(ours.step)
    for dt in (0.01, 0.02, 0.005):
        step(dt), theirs.step(dt)
        for model in (ours, theirs):
            model.b.window(z=0).set(dt)
    for one, other in zip(ours.state, theirs.state, strict=True):
        assert_same(one.values, np.asarray(other.values))
    assert len(step._traces) == 1


def test_computed_fields_and_formulas_are_never_stale(monkeypatch):
    def make():
        c = field()
        curvature = laplacian(c).computed()
        tendency = laplacian(curvature) + Formula(lambda x, y, z: STRENGTH * x)

        def step():
            c.window(x=range(1, 4)).set(c + 1e-6 * tendency)
            return curvature.values

        return step, curvature

    (step, ours), (plain, theirs) = make(), make()
    step = jit(step)
    for strength in (1.0, 2.0, 3.0, 4.0):
        monkeypatch.setitem(globals(), "STRENGTH", strength)
        assert_same(step(), np.asarray(plain()))
        assert_same(ours.values, np.asarray(theirs.values))
    assert len(step._traces) == 2


def test_a_new_field_is_made_at_each_call():
    c, solver = field(), Poisson(GRID, shift=-1.0)
    solve = jit(lambda: solver.solve(c))
    first, want = solve(), np.asarray(solver.solve(c).values)
    c.set(2 * c)
    assert_same(solve().values, 2 * want), assert_same(first.values, want)


def test_a_loops_body_cannot_set_a_field():
    c = field()
    for run in (lambda f: f, jit):
        with pytest.raises(TraceError, match="from outside"):
            run(lambda: control.fori_loop(0, 2, lambda i, x: (c.set(x), x)[1], fusile.ones(())))()
    assert_same(c.values, noise((6, 5, 4)))
