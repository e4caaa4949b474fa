"""Bits do not depend on what computes them: a kernel, the interpreter, or the call itself."""

import fusile
import numpy as np
import pytest
from fusile._testing import lazy_scalars, options
from support import assert_same, computed, counting
from test_same_bits import LARGE, PRODUCERS, SMALL, consumers, some

pytestmark = pytest.mark.cpu

CPUS = ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"]


def mixed_zeros(y):
    return -abs(y.real) * (y.real > 0) * fusile.sign(y.real + 1)


def all_consumers(rank, dtype):
    yield from consumers(rank)
    yield "variance", lambda y: y.var(axis=0)
    yield "running product", lambda y: (1 + y.real / 64).cumprod(axis=-1)
    yield "part of a scan", lambda y: y.cumsum(axis=0)[..., :1] * 2
    for axis in [None, 0, -1]:
        yield f"greatest zero over {axis}", lambda y, axis=axis: mixed_zeros(y).max(axis=axis)
        yield f"least zero over {axis}", lambda y, axis=axis: (-mixed_zeros(y)).min(axis=axis)
        yield f"argmax over {axis}", lambda y, axis=axis: y.real.round().argmax(axis=axis)
        yield f"logsumexp over {axis}", lambda y, axis=axis: fusile.logsumexp(y.real, axis=axis)


def compare(work, **settings):
    """`work` gives the same bits compiled and interpreted."""
    with lazy_scalars():
        with options(tier="compiled", **settings):
            want = np.array(work())
        with options(tier="interpreted", **settings):
            assert_same(work(), want)


def sweep(name, shapes, dtypes, **settings):
    failures = []
    for number, shape in enumerate(shapes):
        rng, dtype = np.random.default_rng(0), dtypes[number % len(dtypes)]
        sources = [computed(rng.standard_normal(shape).astype(dtype)) for _ in range(2)]
        for label, consumer in all_consumers(len(shape), dtype):
            try:
                compare(lambda: consumer(PRODUCERS[name](*sources)), **settings)  # noqa: B023
            except AssertionError as error:
                failures.append(f"{label} of {dtype}{list(shape)}: {error}")
    assert failures == []


@pytest.mark.parametrize("name", PRODUCERS)
def test_small_arrays_on_every_path(name):
    cpu = CPUS[list(PRODUCERS).index(name) % 4]
    settings = {"immediate": "never", "miniature": True, "interpret": True, "cpu": cpu}
    sweep(name, some(SMALL, name, 2), ["float32", "complex128"], **settings)


@pytest.mark.parametrize("name", list(PRODUCERS)[:7])
def test_large_arrays(name):
    sweep(name, some(LARGE, name, 1), ["float32"])


@pytest.mark.long
@pytest.mark.parametrize("name", PRODUCERS)
@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("miniature", [False, True])
def test_every_small_shape(name, cpu, miniature):
    settings = {"immediate": "never", "miniature": miniature, "interpret": True, "cpu": cpu}
    sweep(name, SMALL, ["float32", "complex128", "float64", "complex64"], **settings)


@pytest.mark.long
@pytest.mark.parametrize("name", PRODUCERS)
def test_every_large_shape(name):
    sweep(name, LARGE, ["float32", "float64"])


PRODUCTS = {
    "plain": lambda a, b: a @ b,
    "transposed": lambda a, b: b.T @ a.T,
    "with an epilogue": lambda a, b: fusile.exp((a * 0.1) @ b) + 1,
    "of a reshaped transpose": lambda a, b: (a.T * 2).reshape(a.shape) @ b,
    "of ones": lambda a, b: fusile.ones_like(a) @ b,
    "of broadcasts": lambda a, b: (
        fusile.broadcast_to(a[0], a.shape) @ fusile.broadcast_to(b[:, :1], b.shape)
    ),
    "stacked": lambda a, b: fusile.stack([a, -a]) @ b,
    "by a vector": lambda a, b: a @ b[:, 0],
    "of a vector": lambda a, b: a[0] @ b,
    "of two vectors": lambda a, b: a[0] @ b[:, 0],
    "by a column": lambda a, b: a @ b[:, :1],
}
SIDES = [(3, 3, 3), (12, 12, 4), (7, 39, 21), (70, 300, 50), (200, 530, 270), (10, 9000, 12)]


def factors(sides, dtype):
    rng = np.random.default_rng(1)
    shapes = [sides[:2], sides[1:]]
    parts = [rng.standard_normal((2, *shape)) * 3 for shape in shapes]
    return [computed((x + 1j * y if "complex" in dtype else x).astype(dtype)) for x, y in parts]


@pytest.mark.parametrize("name", PRODUCTS)
def test_products(name):
    dtypes = ["float64", "float32", "complex64", "float16", "complex128", "int32"]
    for number, sides in enumerate(SIDES, list(PRODUCTS).index(name)):
        a, b = factors(sides, dtypes[number % len(dtypes)])
        compare(lambda: PRODUCTS[name](a, b), immediate="never")  # noqa: B023


@pytest.mark.parametrize("name", PRODUCTS)
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_a_product_at_the_call(name, dtype):
    for sides in SIDES[:3]:
        a, b = factors(sides, dtype)
        with options(immediate="never"):
            want = np.array(PRODUCTS[name](a, b))
        assert_same(PRODUCTS[name](a, b), want)


@pytest.mark.parametrize("shape", SMALL)
@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[::-2]])
def test_a_fold_at_the_call(shape, view):
    x = view(computed(np.random.default_rng(2).standard_normal(shape, "float32")))
    for _, consumer in all_consumers(len(shape), "float32"):
        with options(immediate="never", interpret=True):
            want = np.array(consumer(x))
        assert_same(consumer(x), want)


def test_a_product_that_is_cut_into_one_piece():
    x = computed(np.random.default_rng(0).standard_normal((12, 170)).astype("complex128"))
    settings = {"immediate": "never", "miniature": True, "interpret": True, "cpu": "x86-64-v3"}
    compare(lambda: (1 + 3 * x).prod(axis=-1), **settings)


def test_a_running_sum_beside_a_running_product():
    x = computed(np.random.default_rng(4).uniform(0.999, 1.001, 300_000))
    compare(lambda: x.cumsum() + x.cumprod())


def test_the_interpreter_compiles_nothing():
    x = computed(np.random.default_rng(3).standard_normal((300, 200)))
    with options(tier="interpreted"), counting() as count:
        y = fusile.exp(x - x.max(axis=1, keepdims=True))
        y[1:-1] = y[2:] + y[:-2]
        fusile.eval(fusile.sort(y / y.sum(axis=0)).cumsum(axis=1) @ x[np.arange(200)])
    assert count.plans == 0 and count.interpreted == count.launches > 0
