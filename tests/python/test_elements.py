"""Loops over single elements, which take short ways round the graph."""

import itertools
import operator

import fusile
import numpy as np
import pytest
from support import NUMPY_DTYPES, assert_same, computed, counting

pytestmark = pytest.mark.cpu


ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "xor", "lshift"]
COMPARISONS = ["lt", "le", "gt", "ge", "eq", "ne"]


def outcome(function, *operands):
    try:
        return np.asarray(function(*operands))
    except (TypeError, OverflowError, ValueError) as error:
        return type(error)


@pytest.mark.parametrize("name", ARITHMETIC + COMPARISONS)
def test_an_element_gets_what_an_array_gets(name):
    function = getattr(operator, name)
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
