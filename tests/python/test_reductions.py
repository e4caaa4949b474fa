"""Reductions: their dtypes, axes, empty cases and accuracy."""

import itertools
import warnings

import fusile
import numpy as np
import pytest
from support import NUMPY_DTYPES, assert_close, assert_same, computed, is_inexact

EXACT = ["sum", "prod", "min", "max", "argmin", "argmax", "all", "any"]
STATISTICS = ["mean", "var", "std"]


def small(shape, dtype):
    """Powers of two and a few zeros, whose sums and products are exact in any order."""
    rng = np.random.default_rng(0)
    values = rng.choice([0, 1, 1, 1, 1, 2, -1], shape)
    return (
        values + 1j * rng.choice([0, 1], shape) * (values == 0) if dtype[0] == "c" else values
    ).astype(dtype)


def check(name, x, **arguments):
    got = getattr(fusile, name)(computed(x), **arguments)
    want = getattr(np, name)(x, **arguments)
    assert isinstance(got, fusile.ndarray) == isinstance(want, np.ndarray)
    if is_inexact(want.dtype) and name in [*STATISTICS, "prod"]:
        assert_close(got, want, 0 if name == "prod" else 8, np.maximum(np.abs(want), 1))
    else:
        assert_same(got, want)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("name", EXACT + STATISTICS)
def test_every_dtype(name, dtype):
    for shape, axis in [((), None), ((5,), None), ((3, 19), 0), ((3, 19), -1)]:
        check(name, small(shape, dtype), axis=axis)


@pytest.mark.parametrize("name", ["sum", "max", "mean", "var", "any"])
def test_every_set_of_axes(name):
    x = small((3, 1, 5, 2), "float64")
    for count in range(5):
        for axis in itertools.combinations(range(-1, 3), count):
            check(name, x, axis=axis, keepdims=count % 2 == 0)


@pytest.mark.parametrize("name", EXACT + STATISTICS)
def test_empty_arrays(name):
    for shape, axis in [((0,), None), ((2, 0), 1), ((2, 0), 0), ((0, 0), 0)]:
        x = np.zeros(shape, "float32")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                want = getattr(np, name)(x, axis=axis)
            except ValueError:
                with pytest.raises(ValueError, match=f"{name}: axis . of .* is empty"):
                    getattr(fusile, name)(computed(x), axis=axis)
            else:
                assert_same(getattr(fusile, name)(computed(x), axis=axis), want)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "float16", "float32", "complex128"])
def test_sums_and_products_take_a_dtype(dtype):
    x = np.array([100, 3, 0, 101, 2], "int16")
    check("sum", x, dtype=dtype)
    check("prod", x[[0, 1, 4]], dtype=dtype)


def test_corrections():
    x = np.array([[1.0, 2.0, 4.0], [0.5, -3.0, 9.0]])
    for correction in [1, 1.5]:
        check("var", x, axis=1, correction=correction)
        check("std", x, axis=1, ddof=correction)
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert fusile.var(computed(x), correction=6).item() == np.inf


def test_variance_survives_a_large_mean():
    assert fusile.var(1e9 + fusile.arange(1000.0) % 2).item() == 0.25


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_accumulate_in_float32(dtype):
    ones = computed(np.ones((4096, 2), dtype))
    assert_same(ones.sum(axis=0), np.full(2, 4096, dtype))
    assert_same((ones * 128).mean(), np.asarray(128, dtype))


@pytest.mark.parametrize("size", [1, 5, 67])
def test_a_sum_of_negative_zeros_is_positive(size, both_paths):
    for axis in [None, 0, 1, ()]:
        check("sum", np.full((size, 2), -0.0), axis=axis)


def test_numpy_reaches_the_methods():
    x = computed(np.arange(6.0).reshape(2, 3))
    assert isinstance(np.sum(x, axis=0), fusile.ndarray)
    assert [float(f(x)) for f in (np.sum, np.mean, np.max, np.argmax, np.any)] == [15, 2.5, 5, 5, 1]
    assert float(np.var(x, ddof=1)) == 3.5


@pytest.mark.parametrize("dtype", ["uint8", "int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(3, 5), (70, 1031)])
def test_logsumexp_is_one_pass_with_compound_state(dtype, shape):
    source = np.random.default_rng(0).uniform(0, 250, shape).astype(dtype)
    x, want = computed(source), np.logaddexp.reduce(source, 0).dtype
    for axis in (0, 1):
        exact = np.logaddexp.accumulate(source.astype("float64"), axis).astype(want)
        assert_close(fusile.logaddexp.accumulate(x, axis), exact, 16)
        for got in fusile.logsumexp(x, axis), fusile.logaddexp.reduce(x, axis):
            assert fusile.explain(got).kernels <= 1
            assert_close(got, exact.take(-1, axis), 16)


def test_logsumexp_of_nothing_and_of_infinities():
    x = computed(np.array([[-np.inf, -np.inf], [np.inf, np.inf], [np.nan, 1], [1e300, 1e300]]))
    assert_same(fusile.logsumexp(x, 1), np.array([-np.inf, np.inf, np.nan, 1e300]))
    assert_same(fusile.logsumexp(x[:, :0], 1), np.full(4, -np.inf))
    with pytest.raises(TypeError):
        fusile.logsumexp(x * 1j)
