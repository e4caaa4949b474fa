"""Mistakes in a kernel, and in its arguments, are errors that say what to do."""

import fusile
import numpy as np
import pytest
from support import assert_same, computed


def run(body, out=None, x=None):
    @fusile.kernel
    def trial(k, out, x):
        return body(k, out, x, k.parallel(x.shape[0]))

    trial(fusile.zeros(40) if out is None else out, fusile.arange(40) if x is None else x)


@pytest.mark.parametrize("bad", [40, -1, 2**62, -(2**63)])
@pytest.mark.parametrize("size", [3, 40])
def test_an_index_out_of_range_writes_nothing(size, bad):
    def body(k, out, x, i):
        out[i] = 7
        out[x[i]]

    out, x = computed(np.arange(40.0)), np.arange(size)
    x[-2] = bad
    with pytest.raises(IndexError, match=rf"trial: index {bad} is out of range for axis 0 of out"):
        run(body, out, x)
    assert_same(out, np.arange(40.0))


def test_a_failed_search_ends():
    def body(k, out, x, i):
        at = k.local(i)
        with k.while_(lambda: x[at.value] != 99):
            at.value += 1

    with pytest.raises(IndexError, match="axis 0 of x"):
        run(body)


@pytest.mark.parametrize(
    "index", [lambda x, i: 0, lambda x, i: i // 2, lambda x, i: x[i], lambda x, i: i * 2**62]
)
def test_a_race_is_refused(index):
    with pytest.raises(ValueError, match="may store to the same element of out.*such as add"):
        run(lambda k, out, x, i: out.__setitem__(index(x, i), 1))


def test_whether_rows_overlap_is_judged_at_each_launch():
    @fusile.kernel
    def rows(k, out, pitch, length):
        i = k.parallel(4)
        for j in k.range(length):
            out[i * pitch + j] = i

    out = fusile.zeros(12, dtype=int)
    rows(out, 3, 3)
    assert_same(out, np.arange(12) // 3)
    with pytest.raises(ValueError, match="same element"):
        rows(out, 2, 3)
    with pytest.raises(IndexError, match="index 1[2-4] is out of range"):
        rows(out, 4, 3)


def python_if(k, out, x, i):
    if x[i] > 0:
        out[i] = 1


def rebinding(k, out, x, i):
    value = x[i]
    for _ in k.range(3):
        value = value * 2
    out[i] = value


def escaped_local(k, out, x, i):
    with k.if_(i > 0):
        inner = k.local(0)
    inner.value = 1


def early_exit(k, out, x, i):
    for _ in k.range(3):
        break


def lost_fraction(k, out, x, i):
    k.local(0).value += 0.5


def mixed_stores(k, out, x, i):
    out[i] = 1
    out.add(i, 1)


def stray_else(k, out, x, i):
    with k.else_():
        pass


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        (python_if, TypeError, "not known until the kernel runs"),
        (rebinding, ValueError, "keep it in a local"),
        (escaped_local, ValueError, "outside the loop, branch"),
        (early_exit, ValueError, "left early"),
        (lost_fraction, TypeError, "float64 in a local of int64"),
        (mixed_stores, ValueError, "all stores to out"),
        (stray_else, ValueError, "straight after an if"),
        (lambda k, out, x, i: x[i], TypeError, "returns nothing"),
        (lambda k, out, x, i: x[i, i], IndexError, "x has 1 axes"),
        (lambda k, out, x, i: x[:i], IndexError, "no slice"),
        (lambda k, out, x, i: x[i / 2], TypeError, "must be an integer, not a float64"),
        (lambda k, out, x, i: k.parallel(3), ValueError, "one parallel loop"),
        (lambda k, out, x, i: [j for j in k.range(0, 9, 0)], ValueError, "step"),
        (lambda k, out, x, i: enumerate(k.range(9)), TypeError, "straight into a `for`"),
        (lambda k, out, x, i: zip(k.range(2), "ab", strict=True), TypeError, "straight into"),
        (lambda k, out, x, i: k.while_(i > 0).__enter__(), TypeError, "lambda"),
        (lambda k, out, x, i: out.add(i, fusile.ones(3) * i), ValueError, "as a parameter"),
        (lambda k, out, x, i: [1, 2][i], TypeError, "not known until"),
    ],
)
def test_mistakes_in_the_body(body, kind, words):
    with pytest.raises(kind, match=words):
        run(body)


def test_what_is_stored_to_must_be_writable():
    def body(k, out, x, i):
        out[i] = 1

    with pytest.raises(TypeError, match="must be an array, not list"):
        run(body, [0.0] * 40)
    with pytest.raises(ValueError, match="read-only"):
        run(body, fusile.broadcast_to(fusile.ones(1), (40,)))
