"""Writes: overlap, versions, and what a write may cost."""

import fusile
import numpy as np
import pytest
from differential import replay
from support import SIZES, assert_same, computed, counting

pytestmark = pytest.mark.usefixtures("both_paths")


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    "write",
    ["x[1:] = x[:-1]", "x[:-1] = x[1:]", "x[1:] += x[:-1]", "x[:] = x[::-1]", "x -= x[2]"]
    + ["x[::2] = whole(x[: (len(x) + 1) // 2])", "x[1::2] *= x[:-1:2]", "x[:] = xp.roll(x, 1)"],
)
def test_shifted_self_assignment(write, n):
    replay(f"x = xp.arange({n})\nforce(x)\n{write}\ncheck(x)")


@pytest.mark.parametrize("n", [2, 67, 600])
def test_the_same_buffer_under_other_strides(n):
    replay(f"x = xp.arange(1, {n * n + 1}).reshape({n}, {n})\nforce(x)\nx += x.T\ncheck(x)")


def test_a_write_makes_no_second_buffer():
    a, b = computed(np.zeros(300_007)), computed(np.ones(300_007))
    with counting() as work:
        a += b
        fusile.eval(a)
        a[5] = 7
        fusile.eval(a)
        a[10:10_000:3] = b[:3330]
        fusile.eval(a)
    assert work.allocated_bytes == 0
    assert a.sum() == 300_007 + 6


@pytest.mark.cpu
def test_a_write_costs_what_it_writes():
    a = computed(np.zeros(300_007))
    with fusile.profile() as profile:
        a[5] = 1
        a[100:10_100] += 1
        fusile.eval(a)
    assert 0 < sum(event.iterations for event in profile.events) <= 10_001 and a.sum() == 10_001


@pytest.mark.parametrize("n", [4, 67, 100_003])
def test_a_cached_plan_meets_other_offsets(n):
    for i, j in [(n, 0), (1, 0), (0, 1), (0, n), (0, 0), (n - 1, 0)]:
        replay(
            f"a = xp.arange(1, {2 * n + 1})\nforce(a)\n"
            f"a[{i}:{i + n}] = 2 * a[{j}:{j + n}]\ncheck(a)"
        )


def test_a_small_read_does_not_pin_the_whole():
    want = np.arange(600.0 * 500).reshape(600, 500)
    a = computed(want)
    with counting() as work:
        for array in [a, want]:
            row = array[3].copy()
            array[3] = array[70]
            array[70] = row
        fusile.eval(a)
    assert work.allocated_bytes <= 3 * want[0].nbytes
    assert_same(a, want)


def test_elements_are_values():
    a = fusile.arange(3)
    a[0], a[2] = a[2], a[0]
    assert a.tolist() == [2, 1, 0]


def test_view_or_copy():
    a = fusile.ones((2, 3))
    transposed, plain = a.T * 2, a * 2
    transposed.reshape(-1)[0] = 9
    plain.reshape(-1)[0] = 9
    assert (transposed[0, 0], plain[0, 0]) == (2, 9)


def test_a_write_through_a_broadcast_is_an_error():
    b = fusile.broadcast_to(fusile.ones(1), (9,))
    with pytest.raises(ValueError, match="read-only"):
        b += 1
    assert b.tolist() == [1] * 9


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize("order", ["force(x); force(y)", "force(y); force(x)", "force(x, y)"])
def test_a_pending_read_keeps_the_old_values(order, n):
    replay(f"x = xp.arange({n}) + 3\nforce(x)\ny = x * 2\nx[:1] = 7\n{order}\ncheck(y)\ncheck(x)")


def test_numpy_writes_afterwards():
    source = np.ones(1000)
    y = fusile.asarray(source) + 1
    source[0] = 9
    assert y[0] == 2


@pytest.mark.parametrize("side", [2, 67, 300])
def test_a_product_into_its_operand(side):
    start = np.arange(1, side * side + 1).reshape(side, side)
    a, b = computed(start), computed(start)
    a @= a
    b[:, 1:] = b @ b[:, :-1]
    assert np.array_equal(a, start @ start) and np.array_equal(b[:, 1:], start @ start[:, :-1])
