"""Each of the CPU's ways to arrange a loop, at sizes on both sides of where it begins."""

import ctypes.util
import math
import platform

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import INTEGERS, assert_close, assert_same, computed, counting

pytestmark = [pytest.mark.cpu, pytest.mark.usefixtures("all_compiled")]


def sample(shape, dtype, seed=0):
    """Integers of every size, or floats whose sums are exact."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    return rng.integers(-9, 10, shape).astype(dtype)


def agrees(program, *sources):
    assert_same(program(fusile, *map(computed, sources)), program(np, *map(np.copy, sources)))


@pytest.mark.parametrize("length", [9, 33, 67, 1031])
@pytest.mark.parametrize("dtype", ["uint8", "float64"])
class TestAnOverlappingVectorHasItsEffectOnce:
    def test_in_place(self, dtype, length):
        def program(xp, x):
            x[:, 1:] += x[:, :1]
            return x

        agrees(program, sample((70_000 // length, length + 1), dtype))

    def test_in_sums(self, dtype, length):
        x = sample((70_000 // length, length), dtype)
        agrees(lambda xp, x: xp.concatenate([x.sum(0), x.sum(1), x[:, 1:].sum()[None]]), x)


def test_overwritten_indices_are_not_followed():
    def program(xp, at, table):
        at[:, 1:] = table[at[:, 1:]]
        return at

    agrees(program, sample((999, 68), "int64") % 5, np.arange(5) << 50)


@pytest.mark.parametrize(
    ("dtype", "length"), [("bool", 2**14), ("bool", 2**15), ("uint8", 2**7), ("int16", 2**15)]
)
def test_narrow_sums_do_not_overflow(dtype, length):
    extreme = {"bool": True, "uint8": 255, "int16": -(2**15)}[dtype]
    for count in (length - 1, length + 1, 2 * length + 1):
        x = np.full((max(70, 70_000 // count), count), extreme, dtype)
        agrees(lambda xp, x: x.sum(1), x)
    agrees(lambda xp, x: x.mean(0), x.T.copy())


@pytest.mark.parametrize("length", [2**15, 2**15 + 1, 2**16 + 1])
def test_narrow_positions_do_not_overflow(length):
    x = np.zeros((70, length), "uint8")
    x[::2, -1] = x[::3, -2] = 1
    agrees(lambda xp, x: x.argmax(1), x)


@pytest.mark.parametrize(
    ("dtype", "fields"), [("uint8", 2), ("int8", 3), ("uint8", 4), ("int16", 2)]
)
def test_records_that_fit_a_lane(dtype, fields):
    x = sample((20_011, fields), dtype)
    agrees(lambda xp, x: (x.astype("int32") * x[:, -1:] >> 3).astype(dtype), x)
    agrees(lambda xp, x: x[:, 1].astype("float32"), sample((40_009, fields), dtype))


@pytest.mark.parametrize("dtype", [x for x in INTEGERS if "64" not in x])
def test_quotients_are_exact_beside_every_multiple(dtype):
    limits = np.iinfo(dtype)
    divisors = sample(2000, dtype) >> (sample(2000, "uint8", 1) % limits.bits).astype(dtype)
    divisors = np.concatenate(
        [divisors, np.array([0, 1, -1, limits.min, limits.max]).astype(dtype)]
    )
    ends = np.array([limits.min, limits.max], dtype)
    with np.errstate(all="ignore"):
        multiples = (
            np.concatenate([sample(30, dtype, 2), ends]) // divisors[:, None] * divisors[:, None]
        )
        dividends = np.hstack(
            [multiples - 1, multiples, multiples + 1, ends + 0 * divisors[:, None]]
        )
        agrees(lambda xp, a, b: xp.stack([a // b, a % b]), dividends, divisors[:, None])


def softmax(xp, x, axis):
    e = xp.exp(x - x.max(axis, keepdims=True))
    return e / e.sum(axis, keepdims=True)


@pytest.mark.parametrize("shape", [(9001, 10), (301, 50, 3), (67, 70, 33)])
def test_softmax_is_one_kernel_on_a_short_or_middle_axis(shape):
    x = sample(shape, "float32")
    ours = computed(x)
    with counting() as work:
        result = softmax(fusile, ours, 1)
        fusile.eval(result)
    assert (work.launches, work.allocated_bytes) == (1, x.nbytes)
    assert_close(result, softmax(np, x, 1), 16)


def test_a_middle_axis_is_reduced_twice_while_it_is_in_cache():
    x = sample((67, 64, 35), "float64")
    assert fusile.explain(computed(x).var(1)).kernels == 1
    agrees(lambda xp, x: x.var(1), x)


@pytest.mark.parametrize("dtype", ["bool", "uint8"])
def test_a_search_down_columns_of_bytes_reads_whole_rows(dtype):
    x = (sample((2001, 1003), "uint8") // 251 * 9).astype(dtype)
    first_pass = str(fusile.explain(computed(x).argmax(0))).split("pass")[1]
    assert "reduction by rows" in first_pass
    agrees(lambda xp, x: x.argmax(0), x)


def test_a_slab_is_not_cut_from_short_stretches():
    assert "row tile" not in str(fusile.explain(computed(sample((2048, 100, 3), "f4")).var(0)))
    assert "row tile" in str(fusile.explain(computed(sample((64, 100, 100), "f4")).var(0)))


@pytest.mark.parametrize("shape", [(100, 20_000), (1500, 1300), (50_000, 40), (12, 500, 300)])
@pytest.mark.parametrize(
    "program",
    [
        lambda xp, x: x.sum(-1),
        lambda xp, x: x.argmax(-1),
        lambda xp, x: xp.sqrt(((x - x.max(-1, keepdims=True)) ** 2).sum(-1)) / 3,
    ],
    ids=["sum", "argmax", "two passes"],
)
def test_many_threads_can_share_a_reduction_of_rows(program, shape):
    x = sample(shape, "float64")
    with fusile.profile() as profile:
        agrees(program, x)
    assert max(profile.events, key=lambda event: event.predicted).iterations >= 32


@pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86's flags")
@pytest.mark.parametrize(("dtype", "least"), [("float32", -104), ("float64", -745.2)])
def test_a_vanishing_exponential_does_not_underflow(dtype, least):
    # A masked softmax would be five to ten times slower on Intel's processors if it did.
    libm, flag = ctypes.CDLL(ctypes.util.find_library("m")), 0x10

    def underflows(function, values):
        x = computed(np.resize(values, 99).astype(dtype))
        fusile.eval(function(x))
        libm.feclearexcept(flag)
        result = function(x)
        fusile.eval(result)
        return bool(libm.fetestexcept(flag)), bool(result.any())

    for function in [fusile.exp, lambda x: math.e**x, lambda x: fusile.exp(x + 0.1j)]:
        assert underflows(function, [least - 1, 2 * least, -1e9, -np.inf]) == (False, False)
        assert underflows(function, [least + 1]) == (True, True)


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
@pytest.mark.parametrize("dtype", ["int16", "complex64"])
def test_each_lane_has_its_own_tile(dtype, cpu):
    def program(xp, x):
        for _ in range(4):
            x = x[:, 2:] * 2 + x[:, 1:-1] - x[:, :-2] * 3
        return x.sum(1, dtype=dtype)

    with options(cpu=cpu, interpret=True, miniature=True):
        agrees(program, sample((101, 19), dtype))


@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("shape", [(41, 37, 70), (700, 67, 3)])
def test_the_ends_of_short_rows(dtype, shape):
    def program(xp, x):
        x[1:-1, 2:-1] = x[2:, 3:] + x[:-2, :-3]
        x[1:-1, :, 1:-1] = x[2:, :, 2:] + x[:-2, :, :-2]
        return xp.roll(x, 1, 2) + xp.roll(x, -2, 1) + xp.concatenate([x[30:], x[:30] * 2])

    agrees(program, sample(shape, dtype))
