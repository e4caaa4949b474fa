"""Work that a kernel spares: a second read of a matrix, and half of a symmetric product."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import assert_same, computed

pytestmark = pytest.mark.cpu

MINIATURE = {"immediate": "never", "miniature": True, "interpret": True}


def sample(dtype, *shapes):
    rng = np.random.default_rng(0)
    parts = [rng.random((2, *shape)) for shape in shapes]
    return [(re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype) for re, im in parts]


def plan_of(program, sources, **settings):
    """The plan, once its results have the interpreter's bits and NumPy's values."""

    def run():
        results = program(fusile, *map(computed, sources))
        plan = str(fusile.explain(*results))
        fusile.eval(*results)
        return plan, results

    with options(tier="compiled", **settings):
        plan, compiled = run()
    with options(tier="interpreted", **settings):
        interpreted = run()[1]
    wanted = program(np, *map(np.copy, sources))
    for got, same, want in zip(compiled, interpreted, wanted, strict=True):
        assert_same(got, np.array(same))
        np.testing.assert_allclose(np.array(got), want, rtol=1e-4, atol=1e-6)
    return plan


def updated(xp, a, p, q):
    a += xp.outer(q, p)
    return q @ a, a


def accumulated(xp, a, p, q):
    y = q * 1
    y[:] += a @ p
    return p + q @ a, y


# Each takes a matrix, a row and a column.
READ_ONCE = {
    "one after the other": lambda xp, a, p, q: ((a @ p - q) @ a,),
    "rows first": lambda xp, a, p, q: (a @ p, q @ a),
    "columns first": lambda xp, a, p, q: (q @ a, a @ p),
    "transposed": lambda xp, a, p, q: (a.T @ (p @ a.T),),
    "a write in place": updated,
    "a sum in place": accumulated,
}
READ_TWICE = {
    "other rows are needed": lambda xp, a, p, q: ((a @ p)[::-1] @ a,),
    "the next row is needed": lambda xp, a, p, q: (xp.roll(y := a @ p, -1) @ a, y),
    "the columns are needed": lambda xp, a, p, q: (a @ (q @ a),),
}


@pytest.mark.parametrize("name", [*READ_ONCE, *READ_TWICE])
def test_rows_ride_in_the_sweep_of_the_columns(name):
    number, program = [*READ_ONCE, *READ_TWICE].index(name), (READ_ONCE | READ_TWICE)[name]
    rows, columns = [(2100, 1900), (1901, 2101), (31_001, 131)][number % 3]
    sources = sample("float32", (rows, columns), (columns,), (rows,))
    assert ("rows read once" in plan_of(program, sources)) == (name in READ_ONCE)


@pytest.mark.parametrize(("side", "dtype"), [(2000, "float64"), (2001, "complex64")])
def test_both_sides_of_a_square_matrix(side, dtype):
    sources = sample(dtype, (side, side), (side,))
    assert "rows read once" in plan_of(lambda xp, a, x: (a @ x + x @ a,), sources)


def test_a_rider_stays_in_its_buffers():
    sources = sample("float64", (131, 48), (48,), (131,))
    assert "rows read once" in plan_of(READ_ONCE["rows first"], sources, **MINIATURE)


SYMMETRIC = {
    "rows": ((61, 20), "float32", lambda xp, w: w @ w.T),
    "columns": ((11, 150), "float64", lambda xp, w: w.T @ w),
    "a long sum": ((300, 13), "float64", lambda xp, w: w.T @ w),
    "a stack": ((2, 17, 12), "complex64", lambda xp, w: w @ w.mT),
    "an epilogue": ((30, 14), "float64", lambda xp, w: w @ w.T * w[:, :1]),
    "covariance": ((27, 15), "float64", lambda xp, w: xp.cov(w)),
}


@pytest.mark.parametrize("name", SYMMETRIC)
def test_half_of_a_symmetric_product(name):
    shape, dtype, program = SYMMETRIC[name]
    settings = MINIATURE | {"interpret": shape[-1] < 100}
    plan = plan_of(lambda *x: (program(*x),), sample(dtype, shape), **settings)
    assert "mirror_products" in plan


@pytest.mark.parametrize(
    "program",
    [
        lambda xp, w: (w[1:] @ w[:-1].T,),
        lambda xp, w: (w @ w[:-1].T,),
        lambda xp, w: (w @ w,),
        lambda xp, w: (w @ w.T.conj(),),
    ],
)
def test_other_products_of_one_matrix_are_whole(program):
    settings = MINIATURE | {"interpret": False}
    assert "mirror_products" not in plan_of(program, sample("complex64", (60, 60)), **settings)


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128", "int32"])
@pytest.mark.parametrize("shape", [(130, 257), (701, 300), (50, 30_001), (1500, 1100)])
def test_large_symmetric_products(shape, dtype):
    w = (sample(dtype if dtype != "int32" else "float64", shape)[0] * 9).astype(dtype)
    for program in [lambda xp, w, _: (w @ w.T,), lambda xp, _, w: (w.T @ w,)]:
        assert "mirror_products" in plan_of(program, [w, w.T.copy()])
