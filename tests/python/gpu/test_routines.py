"""Sorts, searches and scatters, at the sizes where a GPU's methods change."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import FLUSHES, assert_close, assert_same, computed, counting
from test_sorting import awkward, stable_order


@pytest.fixture(params=[False, True], ids=["narrow", "wide"])
def both_indices(request):
    """Runs a test twice, the second time with 64-bit indices and several tiles in a block."""
    with options(miniature=request.param):
        yield


def check_sorts(x, descending=False):
    order = stable_order(x, descending=descending)
    assert_same(fusile.argsort(computed(x), descending=descending), order)
    held = computed(x)
    assert_same(fusile.sort(held, descending=descending), np.take_along_axis(x, order, -1))
    assert_same(held, x)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("bool", (2049,)),
        ("int8", (40, 2100)),
        ("uint16", (3, 2048)),
        ("bfloat16", (2, 4097)),
        ("float32", (1001, 5)),
        ("float32", (6000,)),
        ("int64", (1024,)),
        ("float64", (2, 1025)),
        ("complex64", (1025,)),
        ("complex128", (3, 512)),
        ("complex128", (513,)),
    ],
)
def test_sorts(dtype, shape, both_indices):
    check_sorts(awkward(shape, dtype), descending=len(shape) == 2)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
@pytest.mark.parametrize("length", [700, 5000])
def test_a_sort_over_its_operand(dtype, length):
    x = awkward((2, length), dtype)
    assert_same(fusile.sort(-computed(x)), np.sort(-x, stable=True))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32"])
@pytest.mark.parametrize("length", [300, 3000])
def test_the_first_few_of_each_row(dtype, length, both_indices):
    x = awkward((2, length), dtype)
    assert_same(fusile.top_k(computed(x), 7)[1], stable_order(x, descending=True)[:, :7])


def test_compiles_grow_with_neither_the_passes_nor_the_length():
    short, long = (computed(awkward((length,), "uint64")) for length in [2500, 9000])
    with counting() as first:
        fusile.eval(fusile.argsort(short))
    with counting() as second:
        fusile.eval(fusile.argsort(long))
    assert first.compiles <= 5 and second.compiles == 0


@pytest.mark.parametrize(
    ("rows", "width", "count"), [(3, 1, 34_000), (70_000, 1, 3000), (9, 5, 2500)]
)
def test_scatters_with_runs_of_every_length(rows, width, count, both_indices):
    rng = np.random.default_rng(0)
    at = np.minimum(rng.geometric(0.98 if rows == 3 else 0.5, count), rows) - 1
    at = np.where(rng.random(count) < 0.01, rng.integers(-rows, rows, count), at)
    values = rng.integers(-(2**62), 2**62, (count, width))
    want = np.ones((rows, width), "int64")
    got = computed(want)
    before = got + 0
    fusile.add.at(got, at, values)
    np.add.at(want, at, values)
    assert_same(got, want)
    got[at[1:]], want[at[1:]] = values[1:], values[1:]
    assert_same(got, want)
    assert_same(before, np.ones_like(want))


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_a_scatter_add_has_the_same_bits_every_time(dtype):
    rng = np.random.default_rng(0)
    at, values = rng.integers(0, 2, 5000), (rng.random(10_000).view(complex)).astype("complex64")
    values = values if dtype == "complex64" else values.real
    results = [fusile.zeros(2, dtype) for _ in range(3)]
    for result in results:
        fusile.add.at(result, at, values)
        assert_same(result, results[0])
    assert_close(results[0], np.array([values[at == n].sum() for n in range(2)]), 50)


def test_positions_across_blocks(both_indices):
    counts = np.random.default_rng(0).choice([0, 0, 0, 0, 1, 2], 70_000)
    counts[[0, 2047, -1]] = [0, 20_000, 1]
    assert_same(fusile.flatnonzero(counts), np.flatnonzero(counts))
    assert_same(fusile.repeat(fusile.arange(70_000), counts), np.repeat(np.arange(70_000), counts))


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["int64", "float64"])
@pytest.mark.huge
def test_ten_million(dtype):
    check_sorts(awkward((10**7,), dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("drift", [-1, 0, 1])
def test_a_regrouped_running_product_sticks_where_an_ordered_one_would(dtype, drift):
    rng = np.random.default_rng(0)
    # Each line leaves the range, or would in some other grouping, and then comes back.
    exponents = np.tile([60, -60, -60, 60], (5, 100)) + 16 * drift * np.repeat([1, -1], 200)
    x = np.ldexp(rng.choice([-1, 1], exponents.shape), exponents).astype(dtype)
    x[1, 250], x[2, 250], x[3, 250], x[4, [3, 300]] = 0, np.inf, np.nan, (0, np.inf)
    with options(miniature=True):
        got = np.asarray(computed(x).cumprod(1))
    want = x.cumprod(1)
    is_subnormal = (want != 0) & (np.abs(want) < np.finfo(dtype).tiny)
    kept = ~is_subnormal.any(1) if FLUSHES else ...
    assert_same(got[kept], want[kept])
