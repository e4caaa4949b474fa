"""Scans: dtypes, axes and directions, accuracy, fusion and errors."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import (
    DEVICE,
    DTYPES,
    assert_close,
    assert_same,
    computed,
    counting,
    is_inexact,
    run_python,
)

# The kernels for a scan that a CPU keeps in a tile, and that a GPU stores.
IN_A_ROW_TILE = 1 if DEVICE == "cpu" else 2

REFERENCES = {
    "sum": np.cumulative_sum,
    "prod": np.cumulative_prod,
    "min": np.minimum.accumulate,
    "max": np.maximum.accumulate,
}


def units(shape, dtype="float64", seed=0):
    """Units, whose sums and products are exact in any order."""
    values = [1, -1, 1j, -1j] if dtype.startswith("complex") else [1, -1]
    return np.random.default_rng(seed).choice(values, shape).astype(dtype)


def scan(name, x, **keywords):
    return getattr(fusile, f"cumulative_{name}")(x, **keywords)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", REFERENCES)
def test_every_dtype(name, dtype):
    for shape, axis in [((5,), 0), ((70,), -1), ((19, 11), 0)]:
        x = np.random.default_rng(0).integers(-9, 9, shape).astype(dtype)
        if name == "prod":
            x = units(shape, dtype) if is_inexact(dtype) else x | True
        got, want = np.asarray(scan(name, computed(x), axis=axis)), REFERENCES[name](x, axis=axis)
        assert got.dtype == want.dtype and np.array_equal(got, want)


@pytest.mark.parametrize("name", ["sum", "max"])
@pytest.mark.parametrize(
    "shape",
    [(300_007,), (2, 150_001), (100_003, 3), (9001, 37), (130, 3001), (11, 7, 2100)],
    ids=str,
)
def test_every_axis_and_direction(name, shape):
    x = (
        units(shape, "float32").cumsum().reshape(shape)
        if name == "max"
        else units(shape, "float32")
    )
    for axis in range(x.ndim):
        assert_same(scan(name, computed(x), axis=axis), REFERENCES[name](x, axis=axis))
        backward = np.flip(REFERENCES[name](np.flip(x, axis), axis=axis), axis)
        assert_same(scan(name, computed(x), axis=axis, reverse=True), backward)


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
def test_every_processor_stays_within_its_buffers(cpu):
    with options(interpret=True, cpu=cpu, miniature=True):
        for shape, axis in [((700,), 0), ((300, 11), 0), ((9, 70), 0), ((9, 70), 1)]:
            for x in [units(shape, "float32"), units(shape, "uint8").T.copy().T]:
                got = fusile.cumsum(computed(x), axis, x.dtype) + computed(x.copy())
                assert_same(got, x.cumsum(axis, x.dtype) + x)


@pytest.mark.parametrize("size", [0, 1, 5, 67, 300_007])
def test_exclusive_and_initial(size):
    x = np.arange(size) % 7 + 1
    sums = np.cumulative_sum(x, include_initial=True)
    assert_same(scan("sum", computed(x), include_initial=True), sums)
    assert_same(scan("sum", computed(x), exclusive=True), sums[:-1])
    assert_same(scan("sum", computed(x), exclusive=True, reverse=True), sums[-1] - sums[1:])
    assert fusile.explain(scan("sum", computed(x) * 2, exclusive=True) + 1).kernels <= 1


def test_what_an_exclusive_scan_starts_from():
    for dtype, least, greatest in [("int8", -128, 127), ("float16", -np.inf, np.inf), (bool, 0, 1)]:
        firsts = [scan(name, fusile.ones(3, dtype), exclusive=True)[0] for name in REFERENCES]
        assert firsts == [0, 1, greatest, least]


@pytest.mark.parametrize("size", [5, 67, 300_007])
@pytest.mark.parametrize("name", REFERENCES)
def test_special_values_reach_only_later_results(name, size):
    x = units(size)
    x[size // 3], x[size // 2] = np.inf, np.nan
    assert_same(scan(name, computed(x)), REFERENCES[name](x))


@pytest.mark.parametrize("size", [5, 67, 300_007])
def test_negative_zeros_survive(size):
    x = np.where(np.arange(size) < 5000, -0.0, 1.0)
    assert_same(fusile.cumsum(computed(x)), x.cumsum())


def test_a_float_product_is_taken_in_order():
    x = np.arange(300_000, dtype="float32")
    assert_same(fusile.cumprod(computed(x)), np.zeros_like(x))


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3_000_000,), 0), ((1_000_000, 2), 0), ((200_000, 20), 0), ((8, 99_000), 1)],
)
def test_sums_are_accurate_and_never_fall(shape, axis):
    rng = np.random.default_rng(0)
    x = (rng.random(shape) ** 8 * (rng.random(shape) < 0.3)).astype("float32")
    got = np.asarray(fusile.cumsum(computed(x), axis))
    assert_close(got, x.cumsum(axis, "float64").astype("float32"), 4)
    assert np.all(np.diff(got, axis=axis) >= 0)


@pytest.mark.cpu
def test_a_long_scan_is_shared_and_its_bits_do_not_depend_on_threads():
    source = """
        import numpy as np
        x, seen = fusile.sin(fusile.arange(1e6)), set()
        fusile.set_num_threads(7)
        plan = fusile.explain(x.cumsum())
        for threads in [1, 2, 7]:
            fusile.set_num_threads(threads)
            seen.add(np.asarray(x.cumsum()).tobytes())
        print(len(seen), str(plan).endswith("on 7 threads"))
    """
    assert run_python(source) == "1 True"


@pytest.mark.parametrize(
    ("source", "kernels"),
    [
        ("xp.cumsum(a * b, 1) + a", 1),
        ("xp.cumsum(a * b.T, 1)", 1),
        ("xp.cumsum(a * b.T, 0) * b", 1),
        ("xp.cumsum(a * b)", 1),
        ("xp.cumsum(a, 0) - xp.maximum.accumulate(b, 0)", 1),
        ("xp.cumsum(a[::-1], 0)[::-1].T", 1),
        ("xp.cumsum(a - xp.max(a, axis=1, keepdims=True), 1)", 1),
        ("xp.cumsum(xp.sum(a, axis=1))", 1),
        ("xp.cumsum(xp.cumsum(a, 1), 1)", IN_A_ROW_TILE),
        ("(lambda c: c - c[:, -1:])(xp.cumsum(a, 1))", IN_A_ROW_TILE),
        ("xp.argmax(xp.cumsum(a, 1) > 5, axis=1)", IN_A_ROW_TILE),
        ("xp.cumsum(xp.cumsum(a, 0), 1)", 2),
        ("xp.cumsum(a, 0) - xp.cumprod(b, 0)", 2),
        ("xp.cumsum(a)[5:] * 2", 2),
        ("xp.cumsum(a.T)", 2),
        ("xp.cumsum(a @ b, 1)", 2),
    ],
)
def test_neighbours_fuse(source, kernels):
    a, b = units((400, 400)), units((400, 400), seed=1)
    got = eval(source, {"xp": fusile, "a": computed(a), "b": computed(b)})
    assert fusile.explain(got).kernels == kernels
    assert np.array_equal(got, eval(source, {"xp": np, "a": a, "b": b}))


@pytest.mark.parametrize(("shape", "axis"), [((300_007,), 0), ((500, 700), 0), ((500, 700), 1)])
def test_a_scan_overwrites_what_nothing_else_reads(shape, axis):
    x = computed(units(shape))
    x[...] = x.cumsum(axis)
    with counting() as work:
        fusile.eval(x)
    assert work.allocated_bytes == 0
    assert_same(x, units(shape).cumsum(axis))


def test_numpys_spellings():
    x = np.arange(6, dtype="int8").reshape(2, 3)
    assert_same(computed(x).T.cumsum(), x.T.cumsum())
    assert_same(np.cumprod(computed(x) + 9, 1, "uint8"), np.cumprod(x + 9, 1, "uint8"))
    assert_same(fusile.cumsum(computed(x), 1, bool), np.cumsum(x, 1, bool))
    assert_same(fusile.cumulative_sum(2.5), np.cumulative_sum(2.5))


def test_mistakes():
    a = fusile.ones((2, 3))
    with pytest.raises(ValueError, match=r"cumulative_sum: needs an axis.*\[2, 3\]"):
        fusile.cumulative_sum(a)
    with pytest.raises(np.exceptions.AxisError, match="cumulative_max: axis 2 is out of range"):
        fusile.cumulative_max(a, axis=2)
    with pytest.raises(ValueError, match="either include_initial or exclusive"):
        fusile.cumulative_prod(a, axis=0, include_initial=True, exclusive=True)
