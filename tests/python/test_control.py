"""The loops of `control`, and `vmap`, against the Python loops that they stand for."""

import functools

import fusile
import numpy as np
import pytest
from fusile import TraceError, control, jit, vmap
from fusile._testing import options
from support import assert_close, assert_same, computed, counting


def sample(shape, dtype="float64", seed=0):
    return np.random.default_rng(seed).integers(-9, 9, shape).astype(dtype)


@pytest.fixture(params=[lambda f: f, jit], ids=["at once", "replayed"])
def run(request):
    return lambda function, *arguments: request.param(function)(*arguments)


@pytest.mark.parametrize("side", [5, 70])
@pytest.mark.parametrize("steps", [0, 1, 4])
def test_a_loop_writes_swaps_and_transposes_what_it_carries(run, side, steps):
    def body(i, state):
        u, v, total = state["arrays"]
        u[1:-1] += v[2:] * i
        return {"arrays": (v.T, u, total + u[i, 0]), "nothing": state["nothing"]}

    def function(u, v):
        return control.fori_loop(0, steps, body, {"arrays": (u, v, 0), "nothing": u[:0]})["arrays"]

    u, v = sample((side, side), "float32"), sample((side, side), "float32", 1)
    want = {"arrays": (u.copy(), v.copy(), np.float32(0)), "nothing": None}
    for i in range(steps):
        want = body(i, want)
    for pair in zip(run(function, u, v), want["arrays"], strict=True):
        assert_same(*pair)
    assert_same(u, sample((side, side), "float32"))


def collatz(n):
    def step(state):
        n, count = state
        return control.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

    return control.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]


def test_a_loop_and_a_branch_on_data():
    replayed = jit(collatz)
    assert [replayed(np.array(n)) for n in (1, 6, 27)] == [0, 8, 111] and len(replayed._traces) == 1
    assert collatz(7) == 16
    assert vmap(collatz)(np.array([1, 6, 27])).tolist() == [0, 8, 111]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [0, 1, 9])
def test_a_scan(run, length, reverse):
    def step(total, row):
        return total + row[0] * row[1], (total, row[0].max())

    a, b = sample((length, 3)), sample(length, seed=1)
    last, (before, greatest) = run(
        lambda a, b: control.scan(step, np.zeros(3), (a, b), reverse=reverse), a, b
    )
    terms = (a * b[:, None])[:: -1 if reverse else 1]
    assert_same(last, terms.sum(0) + 0), assert_same(greatest, a.max(1))
    assert_same(before + 0, (terms.cumsum(0) - terms)[:: -1 if reverse else 1] + 0)


def test_nested_loops_with_traced_bounds(run):
    def function(x):
        def row(i, total):
            return control.fori_loop(0, i, lambda j, total: total + x[i, j], total)

        return control.fori_loop(0, len(x), row, 0.0)

    assert run(function, x := sample((6, 6))) == np.tril(x, -1).sum()


def test_only_the_branch_that_is_taken_can_fail(run):
    def function(x, at):
        return control.cond(at < 3, lambda: x[at], lambda: x[0] * 0)

    assert [run(function, np.arange(3.0), np.array(at)) for at in (2, 10**9)] == [2, 0]
    assert vmap(function, (None, 0))(np.arange(3.0), np.array([2, 10**12, 1])).tolist() == [2, 0, 1]
    with pytest.raises(IndexError, match="index -4"):
        vmap(function, (None, 0))(np.arange(3.0), np.array([2, 10**12, -4]))


@pytest.mark.cpu
def test_a_long_loop_allocates_nothing_in_its_rounds():
    x = computed(np.ones(10))
    with counting() as work:
        got = control.fori_loop(0, 500, lambda i, x: x + i, x)
    assert got[0] == 1 + 499 * 250 and work.allocations < 20 and work.plans < 6


def test_mistakes():
    outside = np.zeros(3)
    with pytest.raises(
        TypeError, match=r"gives \(float64\[2\]\), but it was given \(float64\[3\]\)"
    ):
        control.fori_loop(0, 2, lambda i, x: x[1:], np.ones(3))
    with pytest.raises(TypeError, match="where it needs"):
        control.while_loop(lambda x: x < 1, lambda x: (x, x), np.ones(()))
    with pytest.raises(ValueError, match="one truth value"):
        control.cond(np.ones(2), lambda: 1, lambda: 2)
    with pytest.raises(ValueError, match="one length"):
        control.scan(lambda c, x: (c, None), 0, (np.ones(2), np.ones(3)))
    with pytest.raises(TraceError, match="from outside"):
        control.fori_loop(0, 2, lambda i, x: (outside.fill(1), x)[1], 1.0)
    with pytest.raises(TraceError, match="from outside"):
        vmap(lambda x: x.fill(1))(computed(np.zeros((2, 2))))
    with pytest.raises(ValueError, match="one extent"):
        vmap(np.add)(np.ones(2), np.ones(3))
    assert not outside.any()


def written(a, b):
    a = a.copy()
    a[1:, ::2] = b[0, 0]
    a[:, 0] += b[1]
    np.add.at(a, (b[0] % 4).astype(int) - 2, b)
    a[(b[1, 0] % 4).astype(int)] = 7
    return a


FUNCTIONS = [
    lambda a, b: np.where(a > b[0], a.T.reshape(2, 8)[::-1].reshape(4, 4), b.sum()),
    lambda a, b: (a @ b, a[0] @ b, a.argmax(), b.min(0), a.cumsum(1) + np.arange(4)),
    lambda a, b: (np.concatenate([a, b[:1]]), np.sort(a, 0), np.argsort(b, stable=True)),
    lambda a, b: (a[(b[0] % 4).astype(int)], np.searchsorted(np.sort(a[0]), b), np.ones(2)),
    lambda a, b: (np.linalg.solve(a + 40 * np.eye(4), b), np.fft.fft(a + b, axis=0)),
    lambda a, b: control.scan(lambda c, x: (c * 2 + x, c.sum()), a[0], b),
    lambda a, b: control.while_loop(
        lambda x: abs(x).sum() < 900, lambda x: 2 * x + b[0, 0] + 0.5, a
    ),
    lambda a, b: control.cond(a[0, 0] > 0, lambda x: x + b, lambda x: x.T, a),
    lambda a, b: vmap(lambda row: (row * b).sum(1))(a),
    written,
]


@pytest.mark.parametrize("axes", [(0, 0), (1, None), (None, -1)])
@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_vmap_is_a_loop(function, count, axes):
    def tupled(*arguments):
        results = function(*arguments)
        return results if isinstance(results, tuple) else (results,)

    stacks = [sample((count, 4, 4), seed=seed) for seed in range(2)]
    stacks = [x[[0] * count] if axis is None else x for x, axis in zip(stacks, axes, strict=True)]
    given = [
        x[0] if axis is None else np.moveaxis(x, 0, axis)
        for x, axis in zip(stacks, axes, strict=True)
    ]
    mapped = vmap(tupled, axes, -1)
    got = (jit(mapped) if count == 3 and axes == (0, 0) else mapped)(*given)
    for ours, theirs in zip(got, zip(*map(tupled, *stacks), strict=True), strict=True):
        want = np.stack(theirs, -1)
        assert_close(ours, want, 50, 50) if want.dtype.kind in "fc" else assert_same(ours, want)


def test_vmap_fuses_and_may_be_empty():
    x = computed(sample((3000, 8)))
    assert fusile.explain(vmap(lambda row: row - row.mean())(x)).kernels == 1
    assert vmap(lambda row: row[1:])(x[:0]).shape == (0, 7)


@pytest.mark.cpu
@pytest.mark.parametrize("tier", ["compiled", "auto"])
def test_a_loop_of_tiny_steps_becomes_native(tier):
    def step(i, state):
        x, y, table = state
        table[i % 7] = table[(i + 1) % 7] % 1000 + i
        return y[::-1] + 1, x, table

    rounds, start = 110_001, (np.arange(5.0), np.zeros(5), np.zeros(7, int))
    with options(tier=tier), counting() as work:
        got = control.fori_loop(0, rounds, step, start)
    want = functools.reduce(lambda state, i: step(i, state), range(rounds), start)
    for pair in zip(got, want, strict=True):
        assert_same(*pair)
    assert work.launches < 400 if tier == "compiled" else 300_000 < work.launches < 900_000


def test_a_check_fails_in_the_middle_of_a_loop():
    with pytest.raises(IndexError, match="index 50 is out of range"):
        control.fori_loop(0, 99, lambda i, total: total + fusile.ones(50)[i], 0.0)
