"""Loops over single elements and short slices, which take short ways round the graph."""

import itertools

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import NUMPY_DTYPES, assert_same, computed, counting

pytestmark = pytest.mark.cpu


ARITHMETIC = (
    "add subtract multiply divide floor_divide remainder pow bitwise_and bitwise_xor left_shift"
)
COMPARISONS = "less less_equal greater greater_equal equal not_equal"


def outcome(function, *operands):
    try:
        return np.asarray(function(*operands))
    except (TypeError, OverflowError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("name", [*ARITHMETIC.split(), *COMPARISONS.split()])
def test_an_element_gets_what_an_array_gets(name):
    # The operators of a scalar are NumPy's own, so the ufunc is what has a short way.
    function = getattr(fusile, name)
    arrays = [computed(np.array([3, -2, 2**62 + 1]).astype(dtype)) for dtype in NUMPY_DTYPES]
    for a, b in itertools.product(arrays, [*arrays, True, 2, -300, 2**62, 0.1, 2j, np.float64(3)]):
        for at in range(3):
            # A view with no axes is no scalar, and takes the long way.
            short, long = [b[key] if isinstance(b, fusile.Array) else b for key in (at, (at, ...))]
            for order in (1, -1):
                got = outcome(function, *(a[at], short)[::order])
                want = outcome(function, *(a[at, ...], long)[::order])
                assert got is want if isinstance(want, type) else assert_same(got, want) is None


def test_a_recurrence_launches_nothing():
    a, want = computed(np.ones(500)), np.ones(500)
    with counting() as work:
        for i in range(1, 500):
            a[i] = a[i - 1] * 0.5 + 1
            want[i] = want[i - 1] * 0.5 + 1
    assert (work.launches, work.allocations) == (0, 0)
    assert_same(a, want)


def test_elements_of_views_and_of_arrays_that_others_read():
    def program(x):
        earlier, copy, view = x + 0, x.copy(), x.T[::-1, 1:]
        view[0, -1] = x[1, 2] + view[x[0, 1], 0]
        view[1, 1], x[-1, 0] = 2.9, True
        return x, earlier, copy

    source = np.arange(30).reshape(5, 6)
    for got, want in zip(program(computed(source)), program(source.copy()), strict=True):
        assert_same(got, want)
    with pytest.raises(IndexError):
        computed(source)[5, 0]
    with pytest.raises(OverflowError):
        computed(source.astype("int8"))[0, 0] = 300


def test_a_scalar_repeats_a_sequence():
    count = (computed(np.arange(100)) < 2).sum()
    assert ([0] * count, count * (1,)) == ([0, 0], (1, 1))


def test_scalars_that_are_kept_keep_their_values():
    a = computed(np.arange(100.0))
    kept = [(a[i], a[i] + 1, (a[i] * 2).T) for i in range(100)]
    assert [tuple(map(float, row)) for row in kept] == [(i, i + 1, 2 * i) for i in range(100)]


def test_nothing_equals_none():
    assert_same(fusile.arange(3) == None, np.zeros(3, bool))  # noqa: E711
    assert_same(fusile.arange(3) != None, np.ones(3, bool))  # noqa: E711


def test_a_sweep_over_arrays_that_were_never_computed_stops_launching():
    def sweep(xp):
        a, b, d = xp.full(3000, -1.0), xp.full(3000, 4.0), xp.arange(3000.0)
        for i in range(1, 3000):
            w = a[i] / b[i - 1]
            b[i] -= w * a[i - 1]
            d[i] -= w * d[i - 1]
        return d

    with counting() as work:
        assert_same(sweep(fusile), sweep(np))
    assert work.launches <= 20


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_loop_over_short_slices_stops_launching(dtype, order):
    def eliminate(xp):
        a = xp.array(np.random.default_rng(0).random((70, 70)) + 9 * np.eye(70), dtype, order=order)
        kept = []
        for k in range(12):
            for i in range(k + 1, 70):
                a[i, k:] -= a[i, k] / a[k, k] * a[k, k:]
                a[::-3, i] = 0.99 * a[:24, k] / 3 + a[::-3, i]
            kept += [a.copy(), 1 - a[:3], a[:5, :5] * a[:5, :5].T]
        return [a, *kept]

    with counting() as work:
        results = eliminate(fusile)
    for got, want in zip(results, eliminate(np), strict=True):
        assert_same(got, want)
    assert work.launches <= 200


@pytest.mark.parametrize("is_pending", [False, True])
def test_a_loop_that_scales_another_arrays_rows_stops_launching(is_pending):
    def smooth(xp, x):
        x = x + 1 if is_pending else x
        mean = xp.zeros_like(x)
        for row in range(1, len(x)):
            mean[row] = 0.9 * mean[row - 1] + 0.1 * x[row]
        return np.asarray(mean)

    x = np.random.default_rng(0).random((2000, 100))
    with counting() as work:
        assert_same(smooth(fusile, computed(x)), smooth(np, x))
    assert work.launches <= 400


@pytest.mark.parametrize("shapes", [[(3,), (3,)], [(2, 8), (8,)], [(5,), (5, 4)], [(4, 7), (7, 4)]])
def test_a_tiny_product_has_the_bits_of_a_kernels(shapes):
    a, b = (computed(np.random.default_rng(1).normal(size=shape[::-1])).T for shape in shapes)
    with counting() as work:
        at_once = np.asarray(a @ b), np.asarray(fusile.dot(a, b))
    with options(immediate="never"):
        compiled = np.asarray(a @ b)
    assert work.launches == 0
    for product in at_once:
        assert_same(product, compiled)
