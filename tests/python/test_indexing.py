"""Indexing by arrays and masks agrees with NumPy, and fuses."""

import fusile
import numpy as np
import pytest
from differential.run import data
from support import DTYPES, SIZES, assert_close, assert_same, computed, counting

KEYS = [
    "[2, 0, -1]",
    "[]",
    "i",
    ":, i",
    "..., i",
    "i, j",
    "i[:, :1], :, j",
    "1, :, j",
    ":, 1, j",
    "i, ..., j",
    ":, i, ..., 0",
    "None, j, None, 1:, j",
    "::-1, None, [[1], [3]], (0, 4)",
    "range(2), -1",
    "m",
    "m[:, :, 0]",
    "m[:, 0, 0], ...",
    ":, m[0]",
    "..., m[0, 0]",
    "m[:, :, 0], 2",
    "0, :, m[0, 0]",
    "[True, False, True, False], ::2, [4, 1]",
    "m & ~m",
    "True",
    "False, 1",
    ":, m.any(), j",
]
VIEWS = ["x", "x.T[::-1].T", "x.reshape(-1)[1:121].reshape(4, 5, 6)", "x.imag"]


def operands(xp):
    x = data(0, (4, 5, 6), "complex128")
    arrays = {"i": np.array([[3, -4], [0, 3]]), "j": np.array([1, 1], "uint8"), "m": x.real > 0}
    return {name: xp.asarray(array, copy=True) for name, array in (arrays | {"x": x}).items()}


def both(source, view="x"):
    """What `source` leaves in `r` and in `x`, in each library. In it, `v` is a view of `x`."""
    results = []
    for xp in [fusile, np]:
        names = operands(xp) | {"xp": xp, "s_": np.s_}
        if "reshape(-1)" in view:
            names["x"] = xp.concat([names["x"], names["x"]])
        exec(f"v = {view}; r = x; {source}", names)
        results.append((names["r"], names["x"]))
    for got, want in zip(*results, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("view", VIEWS)
def test_keys(key, view):
    count = f"n = v[{key}]; n = xp.arange(n.size).reshape(n.shape)"
    both(f"r = v[{key}]; v[{key}] = 7", view)
    both(f"{count}; v[{key}] = n; v[{key}] += 1", view)
    both(f"{count}; xp.add.at(v, s_[{key}], n)", view)


@pytest.mark.parametrize(
    "source",
    [
        "x[m[:, :, 0]] = xp.arange(6)",
        "x[:, m[0]] = xp.arange(4)[:, None]",
        "x[i] = xp.arange(6)",
        "x[m] = x[::-1][m]",
        "x[[0, 1]] = x[[1, 0]]",
        "x[[1, 2, 3]] = x[:3]",
        "r = x[m]; r[0] = 99",
        "r = x[m] * 2; x[...] = 0; r += 1; s = r[1:]; r *= 3; s -= 1",
        "r = x[m]; m[...] = False",
        "r = x[m] + x[::-1][m].real.astype('f4') - xp.arange(int(m.sum()))",
        "r = xp.where(x.real[m] > 2, x[m], 0) + xp.clip(x.imag[m], None, 1)",
        "r = x[m[:, 0, 0]] * xp.arange(6)",
        "r = x[m][:, None] * x[m]",
        "r = x[m]; r = r[r.real > 2]",
        "r = xp.take(x, i, axis=1) + xp.take(x, 7)",
        "r = xp.take_along_axis(x, i[None, :, :1], axis=1)",
        "r = xp.take_along_axis(x[:1], xp.argsort(x.real, stable=True), axis=2)",
        "xp.put_along_axis(x, xp.argmax(x.real, axis=1, keepdims=True), -1, axis=1)",
        "xp.put_along_axis(x, j, xp.asarray([5, 6]), axis=None)",
        "r = xp.stack(xp.nonzero(x.real))",
        "r = xp.flatnonzero(x.T)",
        "r = xp.repeat(x, 2, axis=1) + xp.repeat(x, [9, 0, 0, 1, 0], axis=1)",
        "r = x.T.repeat(xp.arange(120) % 11)",
        "r = xp.concat([x.repeat(0), x[:0].repeat([], axis=0).ravel(), x[0, 0, 0].repeat([2])])",
    ],
)
def test_programs(source):
    both(source)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    x, at = data(0, 50, dtype), np.random.default_rng(0).integers(-50, 50, 67)
    values, ours = data(2, 67, dtype), computed(x)
    assert_same(ours[at], x[at])
    fusile.add.at(ours, at, values)
    np.add.at(x, at, values)
    assert_same(ours, x)
    ours[at], x[at] = values, values
    assert_same(ours, x)


@pytest.mark.parametrize("name", ["maximum", "minimum"])
@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "uint64", "float16", "float64"])
@pytest.mark.parametrize("count", [67, pytest.param(200_000, marks=pytest.mark.heavy)])
def test_extremes_at_indices(name, dtype, count):
    rng = np.random.default_rng(0)
    x, values = (rng.integers(-999, 999, size).astype(dtype) for size in [60, count])
    if x.dtype.kind == "f":
        x[1], values[3] = np.nan, np.nan
    ours, at = computed(x), rng.integers(-20, 30, count)
    getattr(fusile, name).at(ours, at, values)
    getattr(np, name).at(x, at, values)
    assert_same(ours, x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("target", "values"),
    [
        (np.array([100, -5], "int8"), np.array([300, -200])),
        (np.array([1, 2], "float32"), np.array([1 + 1e-9, 1e300])),
        pytest.param(np.array([1, 2, 2**60 + 1]), np.array([3.5, -0.5]), marks=pytest.mark.cpu),
        pytest.param(np.array([1j, 2]), np.array([2j, 1]), marks=pytest.mark.cpu),
    ],
)
def test_extremes_are_found_before_they_are_cast(target, values):
    for name in ["maximum", "minimum"]:
        got, want = computed(target), target.copy()
        getattr(fusile, name).at(got, [0, 1], values)
        getattr(np, name).at(want, [0, 1], values)
        assert_same(got, want)


@pytest.fixture
def restore_threads():
    usual = fusile.get_num_threads()
    yield
    fusile.set_num_threads(usual)


@pytest.mark.parametrize("threads", [1, 5])
@pytest.mark.parametrize(("rows", "width"), [(10, 1), (400_000, 1), (1000, 20)])
@pytest.mark.cpu
def test_the_last_write_wins_and_sums_are_whole_on_threads(rows, width, threads, restore_threads):
    fusile.set_num_threads(threads)
    at = np.random.default_rng(0).integers(-rows, rows, 400_000 // width)
    values = np.arange(400_000).reshape(-1, width)
    got, want = fusile.zeros((rows, width), "int64"), np.zeros((rows, width), "int64")
    got[at], want[at] = values, values
    np.add.at(got, at, values)
    np.add.at(want, at, values)
    assert_same(got, want)


@pytest.mark.parametrize("bins", [7, 300_000])
@pytest.mark.cpu
def test_a_scatter_add_has_the_same_bits_on_any_threads(bins, restore_threads):
    rng = np.random.default_rng(0)
    at, weights = rng.integers(0, bins, 500_000), rng.random(500_000)
    results = []
    for threads in [1, 2, 7]:
        fusile.set_num_threads(threads)
        results.append(np.asarray(fusile.bincount(at, weights)))
    assert_same(results[1], results[0])
    assert_same(results[2], results[0])
    assert_close(results[0], np.bincount(at, weights), 500)


@pytest.mark.parametrize("size", SIZES)
def test_nonzero_and_repeat_at_every_size(size):
    counts = np.random.default_rng(0).choice([0, 0, 1, 2, 20], size)
    assert_same(fusile.nonzero(counts)[0], np.nonzero(counts)[0])
    assert_same(fusile.repeat(fusile.arange(size), counts), np.repeat(np.arange(size), counts))
    assert_same(fusile.bincount(counts, minlength=4), np.bincount(counts, minlength=4))


@pytest.mark.parametrize(
    "name", ["sum", "prod", "min", "max", "mean", "var", "all", "any", "argmax"]
)
@pytest.mark.parametrize("dtype", ["bool", "int8", "float64"])
def test_reductions_of_a_selection(name, dtype):
    x = data(0, (9, 7, 5), "int64").astype(dtype)
    mask = data(2, (9, 7), "bool")
    x[~mask] = np.nan if dtype == "float64" else 99
    for axis in [None, 0, 1]:
        got = getattr(fusile, name)(computed(x)[computed(mask)], axis, keepdims=axis == 0)
        want = getattr(np, name)(x[mask], axis, keepdims=axis == 0)
        if want.dtype.kind == "f":
            assert_close(got, want, 64)
        else:
            assert_same(got, want)


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_reductions_of_an_empty_selection(both_paths):
    x = computed(np.arange(100.0))
    assert (float(x[x < 0].sum()), float(x[x < 0].prod()), bool(x[x < 0].all())) == (0, 1, True)
    assert np.isnan(float(x[x < 0].mean()))
    with pytest.raises(ValueError, match="max: .* is empty, so there is nothing to choose"):
        x[x < 0].max()


@pytest.mark.parametrize(
    "source",
    [
        "m = x > 0; x[m] = xp.sqrt(x[m]) * 2 + y[m]; del m",
        "x[x < 0] = -x[x < 0]",
        "x[x > y] += 1",
        "x[x > 0] = 3",
        "x.T[::2][y.T[::2] > 0] *= 2",
        "x[:, y[0] > 0] = 3",
        "x = xp.sum(x[x > 0])",
        "x = (x[y > 0].astype('f4') ** 2).mean()",
        "x = x[y > 0].max()",
    ],
)
@pytest.mark.usefixtures("all_compiled")
def test_a_mask_makes_one_predicated_kernel(source):
    want = {"xp": np, "x": data(0, (300, 200), "float64"), "y": data(2, (300, 200), "float64")}
    got = {"xp": fusile, "x": computed(want["x"]), "y": computed(want["y"])}
    with counting() as work:
        exec(source, got)
        fusile.eval(got["x"])
    exec(source, want)
    assert (work.launches, work.allocated_bytes < 100) == (1, True)
    assert_same(got["x"], want["x"])


def test_gathers_fuse_and_indices_are_checked_once():
    x, at = computed(np.arange(1e5)), computed(np.arange(100_000)[::-1])
    assert float(x[at].sum()) == float(x.sum())
    with counting() as work:
        fusile.eval((x[at] * x[at[::-1]] + 1).sum())
    assert (work.launches, work.allocated_bytes < 100) == (1, True)
    with counting() as work:
        fusile.eval(x[fusile.argsort(x)] * 2)
    assert work.launches == 2


def test_a_write_to_indices_has_them_checked_again():
    x, at = fusile.arange(5), computed(np.zeros(100, "int64"))
    assert int(x[at].sum()) == 0
    at[3] = 5
    with pytest.raises(IndexError):
        x[at]
    assert_same(x[at[4:6]], [0, 0])


def test_a_small_gather_does_not_pin_the_array_that_is_then_written():
    x, seen = computed(np.arange(1e6).reshape(1000, 1000)), []
    with counting() as work:
        for row in range(5):
            seen.append(x[[row, 999]])
            x[[row, 999]] = x[[999, row]]
            fusile.eval(x)
    assert work.allocated_bytes < x.nbytes / 10
    assert [rows[1, 0].item() for rows in seen] == [999_000, 0, 1000, 2000, 3000]


def test_numpys_add_at_writes_to_a_fusile_array():
    x = fusile.zeros(2)
    np.add.at(x, [1, 1], 2)
    assert x.tolist() == [0, 4]


def test_a_scatter_costs_what_it_writes():
    x = computed(np.zeros((1000, 1000)))
    with counting() as work:
        x[[5, 7]] = 1
        x.T[::-1][[1, 2], [3, 4]] += 2
        fusile.eval(x)
    assert work.allocated_bytes < 20_000 and float(x.sum()) == 2004


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": 37, "range": (-1.3, 2)},
        {"bins": [-4, -1, -1, 0.5, 2]},
        {"bins": 6, "range": (-3, 3), "weights": data(2, (100, 50), "float32")},
        {"bins": np.array([-2, 0, 3]), "weights": data(2, (100, 50), "int32")},
        {"bins": 9, "density": True},
    ],
)
def test_histogram(dtype, options):
    x = np.random.default_rng(0).normal(0, 2, (100, 50)).round(1).astype(dtype)
    if dtype != "int16" and ("range" in options or np.ndim(options.get("bins"))):
        x[0, :3] = [np.nan, np.inf, -np.inf]
    for got, want in zip(fusile.histogram(x, **options), np.histogram(x, **options), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("x", [[], [2.0, 2.0], 5])
def test_histogram_with_no_range_of_its_own(x):
    for got, want in zip(fusile.histogram(x, 3), np.histogram(x, 3), strict=True):
        assert_same(got, want)


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("xp.arange(3)[xp.asarray([5])]", IndexError, "index 5 is out of range for axis 0"),
        ("a[0, None, [0, -4]] = 9", IndexError, "index -4 is out of range for axis 1 of extent 3"),
        ("xp.add.at(a, xp.arange(10_000) % 3, 9)", IndexError, "index 2 is out of range"),
        ("a[:0][[0]]", IndexError, "out of range"),
        ("a[[0.5]]", IndexError, "integers or bools, not float64"),
        ("a[[0, 1], [0, 1, 2]]", IndexError, "cannot be broadcast together"),
        ("a[a.T > 0]", IndexError, r"a mask of shape \[3, 2\] does not match \[2, 3\]"),
        ("a[a > 0, 0]", IndexError, "too many indices"),
        ("a[a > 0] = [1, 2]", ValueError, "cannot broadcast"),
        ("a[a > 0] += 0.5", TypeError, "cannot store a float64"),
        ("a.diagonal()[[0]] = 9", ValueError, "read-only"),
        ("xp.take_along_axis(a, [0], 0)", ValueError, "as many axes"),
        ("xp.take_along_axis(a, [[3]], 1)", IndexError, "index 3"),
        ("a.take(xp.asarray([0.5]))", TypeError, "must be integers"),
        ("a.repeat([1, -1], 0)", ValueError, "negative"),
        ("a.repeat([1, 2], 1)", ValueError, "one count, or 3"),
        ("a.repeat([2**62] * 6)", ValueError, "too large"),
        ("xp.nonzero(a[0, 0])", ValueError, "at least one axis"),
        ("xp.bincount([1, -2])", ValueError, "negative number -2"),
        ("xp.bincount([1], [1, 2])", ValueError, "weights"),
        ("xp.histogram([1, xp.nan])", ValueError, "must be finite"),
        ("xp.histogram(a, [2, 1])", ValueError, "must not decrease"),
        ("xp.histogram(a, 0)", ValueError, "at least one bin"),
        ("len(xp.broadcast_to(a[0, 0], 2**50)[xp.arange(2**50) > 0])", MemoryError, "memory"),
    ],
)
def test_a_mistake_is_an_error_that_writes_nothing(source, error, words):
    a = fusile.ones((2, 3), "int64")
    with pytest.raises(error, match=words):
        exec(source, {"xp": fusile, "a": a})
    assert_same(a, np.ones((2, 3), "int64"))


@pytest.mark.long
@pytest.mark.cpu
def test_positions_beyond_32_bits():
    last = 2**32 + 7
    x = fusile.zeros(last + 1, "uint8")
    x[[3, -1]] = [1, 2]
    assert fusile.flatnonzero(x).tolist() == [3, last]
    assert x[[last, 3]].tolist() == [2, 1] and fusile.top_k(x, 1)[1].tolist() == [last]
