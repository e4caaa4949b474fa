"""Numbers: what fast-math, folding and hardware shortcuts would get wrong."""

import fusile
import numpy as np
import pytest
from support import SIZES, assert_close, assert_same, computed

pytestmark = pytest.mark.usefixtures("both_paths")
sizes = pytest.mark.parametrize("n", SIZES)
LEAST = pytest.param(5e-324, marks=pytest.mark.subnormal)


def repeated(values, n, dtype=None):
    return np.resize(np.array(values, dtype), n)


@pytest.mark.parametrize("n", [*SIZES[:-1], pytest.param(SIZES[-1], marks=pytest.mark.heavy)])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_is_never_dropped(dtype, n):
    for position in {*range(min(n, 67)), n // 2, n - 1}:
        source = repeated([2, 5], n, dtype)
        source[[position, -1]] = np.nan
        x = computed(source)
        assert np.isnan([x.max().item(), x.min().item()]).all()
        assert x.argmax() == position == x.argmin()
    assert_same(fusile.maximum(x, 3), np.maximum(source, 3))
    assert_same(fusile.minimum(3, x), np.minimum(3, source))


@sizes
def test_nothing_is_folded_as_if_floats_were_real(n):
    for z in [fusile.zeros(n), computed(np.zeros(n))]:
        assert_same(1 + 0 * (z / z), np.full(n, np.nan))
        assert_same(-z + 0.0, np.zeros(n))
        assert_same(0.0 - z, np.zeros(n))
        assert_same(z * -1, -np.zeros(n))
        assert_same((z + 1 + 1e16) - 1e16, np.zeros(n))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("op", "+-*/%")
def test_a_zero_that_a_compiler_can_prove_is_still_a_float(op, dtype):
    i, x = np.arange(67), repeated([0, -0.0, 1.5, -2, np.inf, -np.inf, np.nan], 67, dtype)
    zero = "(i - i).astype(x.dtype)"
    for source in [f"{zero} {op} x", f"x {op} {zero}", f"0 {op} (i > 9).astype(x.dtype)"]:
        got = eval(source, {"i": computed(i), "x": computed(x)})
        assert_same(got, eval(source, {"i": i, "x": x}))


@sizes
def test_products_are_not_contracted(n):
    a, b = (computed(np.full(n, 0.3, "float32")) for _ in range(2))
    assert_same(a * a - b * b, np.zeros(n, "float32"))


def test_no_single_running_accumulator():
    assert fusile.ones((20_000_000, 2), fusile.float32).sum(0).tolist() == [2e7, 2e7]
    assert fusile.ones((2, 20_000_000), fusile.float32).sum(1).tolist() == [2e7, 2e7]


@pytest.mark.parametrize("shape", [(1_000_003,), (500_001, 3), (20_011, 67)])
def test_sums_are_as_accurate_as_pairwise_on_every_axis(shape):
    tenths = computed(np.full(shape, 0.1, "float32"))
    want = np.full(shape[1:], float(np.float32(0.1)) * shape[0], "float32")
    for sums in [tenths.sum(0), tenths.T.sum(-1), tenths[::-1].sum(0)]:
        assert_close(sums, want, np.log2(shape[0]))


@sizes
def test_division_does_not_trap(n):
    a, b = (computed(repeated(x, n, "int32")) for x in ([7, 8, -(2**31)], [0, 2, -1]))
    assert_same(a // b, repeated([0, 4, -(2**31)], n, "int32"))
    assert_same(a % b, np.zeros(n, "int32"))


@sizes
def test_division_floors(n):
    a, b = computed(repeated([-9, 9], n)), computed(repeated([4, -4], n))
    assert_same(a // b, repeated([-3], n))
    assert_same(a % b, repeated([3, -3], n))


@sizes
@pytest.mark.parametrize("constant", [1 / 3, np.nan, -0.0, LEAST, 2**63 - 1, -(2**63)])
def test_constants_keep_their_bits(constant, n):
    assert_same(computed(np.ones(n, type(constant))) * constant, np.full(n, constant))
    assert_same(fusile.full(n, constant), np.full(n, constant))


@sizes
@pytest.mark.subnormal
def test_subnormals_are_not_flushed(n):
    source = np.full(n, 1e-40, "float32")
    assert_close(fusile.log(computed(source)), np.full(n, -92.10341, "float32"), 4)
    assert_same(computed(source) / 3, source / 3)


@sizes
def test_functions_do_not_overflow_on_the_way(n):
    assert_same(fusile.tanh(computed(np.full(n, 100, "float32"))), np.ones(n, "float32"))
    x = computed(np.full(n, -3, "float32"))
    for exponent in [2.0, computed(np.full(n, 2, "float32"))]:
        assert_same(x**exponent, np.full(n, 9, "float32"))


def test_a_product_keeps_its_precision():
    a = fusile.full((256, 256), 1 + 2**-20, "float32")
    assert (a @ fusile.eye(256, dtype="float32") == a).all()


@sizes
@pytest.mark.heavy
def test_nan_does_not_break_the_order(n):
    source = repeated([3, np.nan, 1, 2], n)
    assert_same(fusile.sort(computed(source)), np.sort(source))
    assert_same(fusile.argsort(computed(source)), np.argsort(source, stable=True))
