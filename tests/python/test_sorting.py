"""Sorting and searching agree with NumPy, at a length for each method and on awkward data."""

import fusile
import numpy as np
import pytest
from support import DTYPES, FLUSHES, assert_same, computed, counting, run_python

# One row and many, on each side of where the method changes.
SHAPES = [
    (1,),
    (7,),
    (67,),
    (1500,),
    (70_001,),
    (100, 3),
    (70, 19),
    (40, 56),
    (9, 600),
    (2, 66_000),
]
LONG = 300_007


def awkward(shape, dtype, seed=0):
    """Values with repeats, and for floats both zeros, infinities and NaNs of both signs."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        result = np.empty(shape, dtype)
        result.real, result.imag = awkward(shape, "f4", seed), awkward(shape, "f4", seed + 1)
        return result
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
        special = np.array([limits.min, limits.max, 0, 1, 2], dtype)
    else:
        values = rng.normal(0, 100, shape).astype(dtype)
        tiny = 1e-30 if FLUSHES else 1e-40
        special = np.array([0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1, tiny]).astype(dtype)
    return np.where(rng.random(shape) < 0.3, rng.choice(special, shape), values)


def comparable(x):
    """NumPy's sort misplaces the NaNs of bfloat16."""
    return x.astype("float32") if x.dtype.name == "bfloat16" else x


def stable_order(x, axis=-1, descending=False):
    x = comparable(x)
    if descending:
        x = ~x if x.dtype.kind in "biu" else -x
    return np.argsort(x, axis, stable=True)


def check_sorts(x, axis=-1, descending=False):
    order = stable_order(x, axis, descending)
    assert_same(fusile.argsort(computed(x), axis, descending=descending), order)
    want = np.take_along_axis(x, order, axis)
    assert_same(fusile.sort(computed(x), axis, descending=descending), want)
    held = computed(x)
    unstable = np.asarray(fusile.sort(held, axis, descending=descending, stable=False))
    assert np.array_equal(comparable(unstable), comparable(want), equal_nan=True)
    assert_same(held, x)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.heavy
def test_every_dtype_at_every_length(dtype):
    for number, shape in enumerate(SHAPES):
        check_sorts(awkward(shape, dtype), descending=(number + DTYPES.index(dtype)) % 2 == 1)


PATTERNS = {
    "sorted": "np.arange(n)",
    "reversed": "np.arange(n)[::-1] // 3",
    "constant": "np.full(n, 7)",
    "two values": "rng.integers(0, 2, n) * 1e6 + 0.1",
    "almost constant": "np.where(rng.random(n) < 1e-4, rng.normal(0, 1e6, n), 5.3)",
    "few values, then many": "np.r_[np.arange(n - 999) % 5, rng.random(999) * 1e6]",
    "organ pipe": "np.minimum(np.arange(n), n - np.arange(n))",
    "one out of place": "np.roll(np.arange(n), 1)",
    "skewed": "2 ** rng.uniform(0, 30, n)",
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("dtype", ["float32", "int64", "float64"])
@pytest.mark.heavy
def test_patterns(pattern, dtype):
    x = eval(PATTERNS[pattern], {"np": np, "n": LONG, "rng": np.random.default_rng(1)})
    check_sorts(x.astype(dtype))


@pytest.mark.parametrize("shape", [(LONG,), (3, 20_000), (300, 500), (5000, 6)])
@pytest.mark.heavy
def test_keys_that_differ_only_in_their_last_bits(shape):
    rng = np.random.default_rng(2)
    far_apart = rng.choice([-(2**63), -5, 2**62, 2**63 - 2**20], shape)
    check_sorts(far_apart + rng.integers(0, 2**20, shape) // rng.choice([1, 2**10, 2**19], shape))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_any_axis_of_any_view(axis, both_paths):
    x = awkward((6, 35, 9), "float64")
    for view in [lambda x: x, lambda x: x.T[::-1, 1::2], lambda x: x[:2, :2, :2] * 2]:
        assert_same(fusile.sort(view(computed(x)), axis), np.sort(view(x), axis, stable=True))
        assert_same(view(computed(x)).argsort(axis), stable_order(view(x), axis))
    assert_same(fusile.sort(x, None), np.sort(x, None, stable=True))


def test_nan_goes_last(both_paths):
    x = fusile.asarray([3, np.nan, 1, 2])
    assert_same(fusile.sort(x), [1, 2, 3, np.nan])
    assert_same(fusile.sort(x, descending=True), [3, 2, 1, np.nan])
    assert_same(fusile.top_k(x, 2)[0], [3.0, 2.0])


def test_empty_arrays():
    for shape in [(0,), (0, 3), (3, 0)]:
        check_sorts(np.zeros(shape))
    assert [x.shape for x in fusile.top_k(np.ones((2, 5)), 0)] == [(2, 0)] * 2
    assert [x.shape for x in fusile.unique_all(np.ones((0, 2)))] == [(0,), (0,), (0, 2), (0,)]
    assert_same(fusile.searchsorted(np.ones(0), [1, 2]), [0, 0])


def test_sorting_in_place_writes_through_views_and_keeps_old_reads():
    want = awkward((50, 40), "int32")
    x = computed(want)
    before, old = x + 0, want.copy()
    x[::2].T.sort()
    want[::2].T.sort()
    assert_same(x, want)
    assert_same(before, old)


def test_producers_and_consumers_fuse_and_the_sort_reuses_its_operand():
    x = computed(awkward((LONG,), "float32"))
    with counting() as work:
        fusile.eval(fusile.sort(fusile.abs(x[::-1]) * 2)[1:-1].sum())
    assert work.launches == 3 and work.allocated_bytes < 2 * x.nbytes + 2**21


@pytest.mark.parametrize(
    "call", ["sort(x.astype('f4'))", "argsort(x)", "sort(x.reshape(2**11, -1), axis=0)"]
)
@pytest.mark.cpu
def test_extra_memory_is_at_most_twice_the_output(call):
    source = f"""
        x = fusile.sin(fusile.arange(2.0**20))
        fusile.eval(x)
        before = fusile.stats()["live_bytes"]
        result = fusile.{call}
        fusile.eval(result)
        print((fusile.stats()["peak_bytes"] - before) / result.nbytes - 1)
    """
    assert 0 < float(run_python(source, FUSILE_NUM_THREADS="4")) <= 2


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8", "complex64"])
@pytest.mark.parametrize(("shape", "k"), [((9,), 9), ((LONG,), 40), ((300, 700), 3), ((3, 90), 50)])
@pytest.mark.heavy
def test_top_k(dtype, shape, k):
    x = awkward(shape, dtype)
    for mode in ["largest", "smallest"]:
        order = stable_order(x, descending=mode == "largest")[..., :k]
        values, positions = fusile.top_k(computed(x).T, k, axis=0, mode=mode)
        assert_same(positions.T, order)
        assert_same(values.T, np.take_along_axis(x, order, -1))


def test_top_k_of_sorted_data():
    assert_same(fusile.top_k(fusile.arange(LONG) // 2, 3)[1], [LONG - 1, LONG - 3, LONG - 2])


def test_sort_by_key():
    keys, values = awkward((70, 5), "int8"), awkward((70, 5), "complex64")
    order = stable_order(keys, 0, descending=True)
    got = fusile.sort_by_key(keys, values, axis=0, descending=True)
    for part, source in zip(got, [keys, values], strict=True):
        assert_same(part, np.take_along_axis(source, order, 0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_searchsorted(dtype):
    for length, queries in [(1, (5,)), (64, (3, 70)), (1000, (20_000,))]:
        table, values = awkward(length, dtype), awkward(queries, dtype, seed=5)
        order = stable_order(table)
        for side in ["left", "right"]:
            want = np.searchsorted(comparable(table[order]), comparable(values), side)
            assert_same(fusile.searchsorted(table[order], values, side), want)
        assert_same(computed(table).searchsorted(values, "right", sorter=order), want)


def test_searchsorted_promotes():
    table = fusile.asarray([1, 2, 250], "uint8")
    assert [int(fusile.searchsorted(table, x)) for x in [1.5, -1, 300]] == [1, 0, 3]


@pytest.mark.parametrize("dtype", ["bool", "int16", "uint64", "float16", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(), (3, 4), (40_001,)])
@pytest.mark.heavy
def test_unique(dtype, shape):
    x = awkward(shape, dtype)
    x = np.where(np.isnan(x), np.nan, x) if x.dtype.kind == "c" else x
    flags = {"return_index": True, "return_inverse": True, "return_counts": True}
    for equal_nan in [True, False]:
        got, want = (xp.unique(x, **flags, equal_nan=equal_nan) for xp in [fusile, np])
        for ours, theirs in zip(got, want, strict=True):
            assert_same(ours, theirs)
    assert_same(fusile.unique_values(x), want[0])
    assert_same(fusile.unique_all(x).indices, want[1])
    assert_same(fusile.unique_inverse(x).inverse_indices, want[2])
    assert_same(fusile.unique_counts(x).counts, want[3])


def test_numpy_can_call_the_methods():
    x = fusile.asarray([3, 1, 2])
    assert_same(np.argsort(x), [1, 2, 0])
    assert_same(np.sort(x), [1, 2, 3])
    assert_same(np.take(x, [4], mode="wrap"), [1])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("sort(a, 2)", np.exceptions.AxisError, "sort: axis 2 is out of range"),
        ("sort(a, kind='bubble')", ValueError, "'bubble'"),
        ("top_k(a, 4)", ValueError, "k is 4, but axis 1 has only 3"),
        ("top_k(a, -1)", ValueError, "negative"),
        ("sort_by_key(a, a.T)", ValueError, "differ in shape"),
        ("searchsorted(a, 1)", ValueError, "needs a vector"),
        ("searchsorted(a[0], 1, 'up')", ValueError, "'left' or 'right'"),
        ("broadcast_to(a, (2, 2, 3)).sort()", ValueError, "read-only"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        eval(f"fusile.{call}", {"fusile": fusile, "a": fusile.ones((2, 3))})


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.cpu
def test_rows_whose_buckets_need_a_second_round(dtype):
    x = np.random.default_rng(0).normal(size=70_000_000).astype(dtype)
    assert np.array_equal(fusile.sort(computed(x)), np.sort(x))


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("count", [3, 300, 30_000])
def test_searches_for_queries_in_order(count, side):
    rng = np.random.default_rng(0)
    knots, queries = np.sort(rng.integers(0, 900, count)), np.sort(rng.integers(-9, 909, 5000))
    for wanted in [queries, queries[::-1], np.tile(queries[::50], 9)]:
        assert_same(fusile.searchsorted(knots, wanted, side), np.searchsorted(knots, wanted, side))


@pytest.mark.cpu
@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "knots",
    [
        np.linspace(-1, 1, 101),
        np.geomspace(1e-30, 1e30, 500, dtype="float32"),
        np.repeat([-np.inf, 0, 1, np.inf, np.nan], 9),
        np.array([-1.7e308, *range(20), 1.7e308]),
        np.full(20, 7),
        np.arange(-40, 40) + 2**62,
        np.arange(40, dtype="uint64") << 58,
    ],
    ids=["even", "crowded", "infinite", "vast", "constant", "close", "unsigned"],
)
def test_many_searches_at_and_beside_the_elements(knots, side):
    if knots.dtype.kind == "f":
        beside = [np.nextafter(knots, knots.dtype.type(end)) for end in [-np.inf, np.inf]]
    else:
        beside = [knots - 1, knots + 1]
    wanted = np.random.default_rng(0).choice(np.concatenate([knots, *beside]), 3000)
    assert_same(fusile.searchsorted(knots, wanted, side), np.searchsorted(knots, wanted, side))


def test_a_search_of_what_is_not_sorted_stays_in_range():
    knots = np.random.default_rng(0).normal(size=100)
    for table in [knots, knots[::-1]]:
        found = fusile.searchsorted(table, np.tile(knots, 9))
        assert found.min() >= 0 and found.max() <= 100
