"""Kernels that people write, against NumPy."""

import threading

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import DTYPES, assert_same, computed, counting

RNG = np.random.default_rng(0)


@fusile.kernel
def mandelbrot(k, out, c, limit):
    i, j = k.parallel(out.shape)
    z, steps = k.local(0j), k.local(0)
    with k.while_(lambda: (abs(z.value) <= 2) & (steps.value < limit)):
        z.value = z.value * z.value + c[i, j]
        steps.value += 1
    out[i, j] = steps.value


@fusile.kernel
def tridiagonal(k, x, work, below, middle, above):
    """Solves each row's system, with the right side in `x`."""
    i, n = k.parallel(x.shape[0]), x.shape[1]
    work[i, 0] = above[0] / middle[0]
    x[i, 0] /= middle[0]
    for j in k.range(1, n):
        pivot = middle[j] - below[j] * work[i, j - 1]
        work[i, j] = above[j] / pivot
        x[i, j] = (x[i, j] - below[j] * x[i, j - 1]) / pivot
    for j in k.range(n - 2, -1, -1):
        x[i, j] -= work[i, j] * x[i, j + 1]


@fusile.kernel
def scale(k, out, x, factor):
    at = k.parallel(out.shape)
    out[at] = x[at] * factor


@fusile.kernel
def histogram(k, counts, bins, weights):
    i = k.parallel(bins.shape[0])
    counts.add(bins[i], weights[i])


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (61, 83)])
def test_mandelbrot(shape):
    c = np.add.outer(1j * np.linspace(-1.1, 1.1, shape[0]), np.linspace(-2.1, 0.6, shape[1]))
    z, want = np.zeros_like(c), np.zeros(shape, "int32")
    for _ in range(30):
        is_inside = abs(z) <= 2
        z, want = np.where(is_inside, z * z + c, z), want + is_inside
    out = fusile.empty(shape, dtype="int32")
    mandelbrot(out, c, 30)
    assert_same(out, want)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [1, 37, 3000])
def test_tridiagonal_sweeps_run_in_place(rows, order):
    below, middle, above = RNG.random(20), RNG.random(20) + 3, RNG.random(20)
    matrix = np.diag(below[1:], -1) + np.diag(middle) + np.diag(above[:-1], 1)
    right = np.asarray(RNG.random((rows, 20)), order=order)
    arguments = [computed(a) for a in (right, 0 * right, below, middle, above)]
    assert "nothing" in tridiagonal.explain(*arguments)
    with counting() as work:
        tridiagonal(*arguments)
    assert (work.launches, work.allocations) == (1, 0)
    np.testing.assert_allclose(arguments[0], np.linalg.solve(matrix, right.T).T, atol=1e-14)


def test_a_branch_that_keeps_indices_in_range_spares_their_checks():
    @fusile.kernel
    def differences(k, out, x, margin):
        i = k.parallel(out.shape[0])
        with k.if_((i < margin) | (i + 1 >= x.shape[0])):
            out[i] = 0
        with k.else_():
            out[i] = x[i + 1] - x[i - 1]

    x, out = np.arange(50) ** 2, fusile.ones(50, dtype=int)
    assert "nothing" in differences.explain(out, x, 1)
    differences(out, x, 1)
    assert_same(out, np.pad(x[2:] - x[:-2], 1))
    with pytest.raises(IndexError, match="index -1"):
        differences(out, x, 0)


def test_rows_of_a_sparse_matrix():
    @fusile.kernel
    def product(k, out, starts, columns, values, x):
        i = k.parallel(out.shape[0])
        total = k.local(0)
        for j in k.range(starts[i], starts[i + 1]):
            total.value += values[j] * x[columns[j]]
        out[i] = total.value

    dense = RNG.integers(1, 9, (203, 50)) * (RNG.random((203, 50)) < RNG.random((203, 1)) ** 3)
    rows, columns = dense.nonzero()
    x, out = RNG.integers(0, 9, 50), fusile.empty(203, dtype=int)
    product(out, np.searchsorted(rows, np.arange(204)), columns, dense[rows, columns], x)
    assert_same(out, dense @ x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_scalars_and_arrays_of_every_dtype(dtype):
    @fusile.kernel
    def merge(k, out, x, pad, fill):
        i = k.parallel(out.shape[0])
        with k.if_(i < pad):
            out[i] = fill
        with k.else_():
            out[i] = x[i - pad]

    x = (RNG.integers(0, 100, 70) * (1 + 2j if "complex" in str(dtype) else 1)).astype(dtype)
    fill = np.array(np.iinfo(dtype).max if x.dtype.kind in "iu" else 1 / 3).astype(dtype)[()]
    out = fusile.zeros(73, dtype=dtype)
    merge(out, x, np.uint8(3), fill)
    assert_same(out, np.concatenate([np.full(3, fill), x]))


VIEWS = [
    lambda a: a[:6, :8],
    lambda a: a.T[1:7, 2:10],
    lambda a: a[::-2, ::-1][:, 3:11],
    lambda a: a.reshape(-1)[5:53].reshape(6, 8),
    lambda a: a.T[:6, :8].real,
    lambda a: a[2:8, 1:9].imag,
]


@pytest.mark.parametrize("target", VIEWS)
@pytest.mark.parametrize("source", [*VIEWS, lambda a: a.T.reshape(-1)[:48].reshape(6, 8)])
def test_any_views_also_of_the_same_array(source, target):
    want = RNG.integers(0, 99, (12, 12)) + 1j * RNG.integers(0, 99, (12, 12))
    got = computed(want)
    scale(target(got), source(got), 2.0)
    value = source(want) * 2.0
    target(want)[...] = value if np.iscomplexobj(target(want)) else value.real
    assert_same(got, want)


def test_it_is_ordered_with_the_lazy_work_around_it():
    x = computed(np.arange(1000.0))
    before, view = x + 1, x[::2]
    scale(x, x * 2, 5.0)
    assert_same(before, np.arange(1000.0) + 1)
    assert_same(view + 0, np.arange(0, 1000.0, 2) * 10)


def test_a_result_that_is_replaced_is_never_filled_first():
    x, out = computed(np.ones((40, 50))), fusile.empty((40, 50))
    with counting() as work:
        scale(out, x, 3.0)
    assert (work.launches, work.allocations) == (1, 1)


def test_sizes_and_scalars_do_not_recompile():
    scale(fusile.empty(20), fusile.ones(20) + 1, 0.5)
    inputs = [computed(np.ones(n)) for n in range(17, 90)]
    with counting() as work:
        for x in inputs:
            scale(fusile.empty(x.shape), x, float(x.size))
    assert (work.compiles, work.launches) == (0, len(inputs))


def test_a_load_sees_the_old_value_or_its_own_store():
    @fusile.kernel
    def smooth(k, x, seen, where):
        i = k.parallel(x.shape[0])
        x[i] = x[(i - 1) % x.shape[0]] + x[(i + 1) % x.shape[0]]
        seen[i] = x[where[i]]

    old, where = RNG.random(50_001), RNG.integers(0, 50_001, 50_001)
    where[::3] = np.arange(0, 50_001, 3)
    x, seen = computed(old), fusile.empty(50_001)
    smooth(x, seen, where)
    new = np.roll(old, 1) + np.roll(old, -1)
    assert_same(x, new)
    assert_same(seen, np.where(where == np.arange(50_001), new, old[where]))


@pytest.mark.parametrize("size", [5, 1001, 300_000])
@pytest.mark.parametrize("bins", [1, 7, 100_000])
@pytest.mark.parametrize("name", ["add", "multiply", "min", "max"])
def test_combining_stores(name, bins, size):
    @fusile.kernel
    def merge(k, each, whole, at, values):
        i = k.parallel(at.shape[0])
        with k.if_(values[i] != 3):
            getattr(each, name)(at[i], values[i])
            getattr(whole, name)((), values[i])

    at, values = RNG.integers(0, bins, size), RNG.integers(-50, 50, size) | 1
    want = [np.full(bins, 2), np.array(2)]
    got = [fusile.asarray(x, copy=True) for x in want]
    merge(*got, at, values)
    ufunc = getattr(np, {"min": "minimum", "max": "maximum"}.get(name, name))
    ufunc.at(want[0], at[values != 3], values[values != 3])
    assert_same(got[0], want[0])
    assert_same(got[1], np.asarray(ufunc.reduce(values[values != 3], initial=2)))


def test_combined_sums_have_the_same_bits_however_they_are_split():
    bins, weights = computed(RNG.integers(0, 50, 400_000)), computed(RNG.random(400_000, "float32"))
    before, results = fusile.get_num_threads(), set()
    try:
        for threads, policy in [(1, "default"), (2, "default"), (7, 1), (3, "reference")]:
            fusile.set_num_threads(threads)
            fusile.set_policy(policy)
            counts = fusile.zeros(50, dtype="float32")
            histogram(counts, bins, weights)
            results.add(np.asarray(counts).tobytes())
    finally:
        fusile.set_num_threads(before)
        fusile.set_policy("default")
    assert len(results) == 1
    np.testing.assert_allclose(counts, np.bincount(bins, weights), rtol=1e-5)


def test_two_views_of_one_array_can_both_be_stored_to():
    @fusile.kernel
    def swap(k, a, b):
        i = k.parallel(a.shape[0])
        a[i], b[i] = b[i], a[i]

    x = fusile.arange(40)
    swap(x[::2], x[1::2])
    assert_same(x, np.arange(40) ^ 1)
    with pytest.raises(ValueError, match="share elements"):
        swap(x[:21], x[19:])


def test_empty_loops_and_arrays():
    scale(fusile.empty((0, 3)), fusile.empty((0, 3)), 1.0)
    counts = fusile.ones(4)
    histogram(counts, np.zeros(0, int), np.zeros(0))
    assert_same(counts, np.ones(4))
    with options(interpret=True), pytest.raises(IndexError, match="axis 0 of counts"):
        histogram(fusile.zeros(0), np.zeros(3, int), np.ones(3))


def test_many_threads_launch_one_kernel():
    x, results = computed(np.arange(200_000.0)), {}

    def work(factor):
        out = fusile.empty(x.shape)
        for _ in range(20):
            scale(out, x, factor)
        results[factor] = out

    threads = [threading.Thread(target=work, args=(float(n),)) for n in range(6)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    for factor in range(6):
        assert_same(results[factor], np.arange(200_000.0) * factor)
