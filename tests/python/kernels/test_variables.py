"""A plain Python variable may be a temporary, but carries no value round or out of a block."""

import contextlib
import dataclasses
import logging
import re
from types import SimpleNamespace

import fusile
import numpy as np
import pytest
from support import assert_same

X = np.array([[1.0, -2, 3, 4], [-5, 6, 7, 8]])
steps = 0


def run(body):
    @fusile.kernel
    def trial(k, out, x):
        body(k, out, x, k.parallel(x.shape[0]))

    out = fusile.zeros(X.shape)
    trial(out, X)
    return out


def cases(into):
    def case(expected):
        return lambda body: into.append(pytest.param(body, expected, id=body.__name__))

    return case


CARRYING, CORRECT = [], []
carries, gives = cases(CARRYING), cases(CORRECT)


@carries("total")
def running_sum(k, out, x, i):
    total = 0.0
    for j in k.range(x.shape[1]):
        total += x[i, j]
        out[i, j] = total


@carries("previous")
def lagging_value(k, out, x, i):
    previous = x[i, 0]
    for j in k.range(4):
        out[i, j] = x[i, j] - previous
        previous = x[i, j]


@carries("count")
def count_read_afterwards(k, out, x, i):
    count = 0
    for _ in k.range(i):
        count += 1
    out[i, 0] = count


@carries("is_first")
def flag_for_pythons_if(k, out, x, i):
    is_first = True
    for j in k.range(4):
        out[i, j] = 1 if is_first else 2
        is_first = False


@carries("n")
def condition_of_a_while_loop(k, out, x, i):
    n = 0
    with k.while_(lambda: n < 4):
        out[i, n] = 1
        n += 1


@carries("sign")
def body_of_a_while_loop(k, out, x, i):
    j, sign = k.local(0), np.float64(1)
    with k.while_(lambda: j.value < 4):
        out[i, j.value] = fusile.multiply(sign, x[i, 0])
        sign = np.float64(-1)
        j.value += 1


@carries("best")
def branch_inside_a_loop(k, out, x, i):
    best = 0
    for j in k.range(4):
        out[i, j] = best
        with k.if_(x[i, j] > 0):
            best = 1


@carries("flag")
def constant_out_of_a_branch(k, out, x, i):
    flag = 0
    with k.if_(x[i, 0] > 0):
        flag = 1
    out[i, 0] = flag


@carries("chosen")
def outer_value_out_of_either_branch(k, out, x, i):
    a, b = x[i, 0], x[i, 1]
    with k.if_(a > b):
        chosen = a
    with k.else_():
        chosen = b
    out[i, 0] = np.sqrt(chosen)


@carries("source")
def swapped_arrays(k, out, x, i):
    source, target = x, out
    for _ in k.range(3):
        out[i, 0] = source[i, 0] + 1
        source, target = target, source


@carries("a")
def swapped_locals(k, out, x, i):
    a, b = k.local(0), k.local(1)
    for j in k.range(4):
        out[i, j] = a.value
        a, b = b, a


@carries("sums[1]")
def item_of_a_list(k, out, x, i):
    sums = [0.0, 0.0]
    for j in k.range(4):
        sums[1] += x[i, j]
        out[i, j] = sums[1]


@carries("terms")
def growing_list(k, out, x, i):
    terms = []
    for j in k.range(4):
        terms.append(x[i, j])
        out[i, j] = sum(terms)


@carries("state.seen['any']")
def item_of_an_attribute(k, out, x, i):
    state = SimpleNamespace(seen={"any": False})
    with k.if_(x[i, 0] > 0):
        state.seen["any"] = True
    out[i, 0] = state.seen["any"]


@dataclasses.dataclass(slots=True)
class Accumulator:
    total: float = 0.0

    def add(self, term):
        self.total += term
        return self.total


@carries("accumulator.total")
def attribute_that_a_method_changes(k, out, x, i):
    accumulator = Accumulator()
    for j in k.range(4):
        out[i, j] = accumulator.add(x[i, j])


@carries("state.total")
def attribute_that_starts_in_the_class(k, out, x, i):
    class State:
        total = 0

    state = State()
    for j in k.range(4):
        state.total += 1
        out[i, j] = state.total


@carries("total")
def nonlocal_variable(k, out, x, i):
    total = 0

    def add(term):
        nonlocal total
        total += term
        return total

    for j in k.range(4):
        out[i, j] = add(x[i, j])


@carries("steps")
def global_variable(k, out, x, i):
    global steps
    for j in k.range(4):
        steps += 1
        out[i, j] = steps


@carries("total")
def loop_in_a_generator(k, out, x, i):
    def columns():
        yield from k.range(4)

    total = 0
    for j in columns():
        total += x[i, j]
        out[i, j] = total


@carries("total")
def array_written_in_place(k, out, x, i):
    total = fusile.zeros(())
    for j in k.range(4):
        total += 1
        out[i, j] = total


@carries("counts")
def numpy_array_written_in_place(k, out, x, i):
    counts = np.zeros(2)
    for j in k.range(4):
        counts[0] += 1
        out[i, j] = counts[0]


@carries("weights")
def iterator(k, out, x, i):
    weights = iter([1, 2, 3, 4])
    for j in k.range(4):
        out[i, j] = next(weights)


@carries("count")
def error_that_is_caught(k, out, x, i):
    count = 0
    for j in k.range(4):
        with contextlib.suppress(ValueError):
            out[i, j] = count
        count = 1


@pytest.mark.parametrize(("body", "name"), CARRYING)
def test_a_variable_that_carries_a_value_is_refused(body, name):
    with pytest.raises(ValueError, match=rf"trial: `{re.escape(name)}` is changed.*k\.local"):
        run(body)
    assert type(steps) is int


@gives(2 * X + 1)
def temporaries_and_counters_used_again(k, out, x, i):
    term = x[i, 0]
    for j in k.range(4):
        term = x[i, j]
        term *= 2
        out[i, j] = term
    for j in k.range(4):
        term = 1
        out[i, j] += term


@gives(6 * X)
def sum_over_a_loop_of_pythons(k, out, x, i):
    total = None
    for j in k.range(4):
        total = 0
        for factor in range(4):
            total += factor * x[i, j]
        out[i, j] = total


@gives(np.where(X > 0, 2, 3) * X)
def temporary_in_each_branch(k, out, x, i):
    for j in k.range(4):
        with k.if_(x[i, j] > 0):
            factor = 2
            out[i, j] = factor * x[i, j]
        with k.else_():
            factor = 3
            out[i, j] = factor * x[i, j]


@gives(X + X * X)
def scratch_list_and_closure(k, out, x, i):
    powers, value = [0, 0], 0

    def power(n):
        return value**n

    for j in k.range(4):
        value = x[i, j]
        powers[0], powers[1] = power(1), power(2)
        out[i, j] = sum(powers)


@gives(X.cumsum(axis=1))
def locals_in_a_list(k, out, x, i):
    sums, log = [k.local(0.0)], []
    for j in k.range(4):
        sums[0].value += x[i, j]
        out[i, j] = sums[0].value
        log.append("recorded")
        logging.getLogger(__name__).warning("recorded")


@gives(np.full(X.shape, 0.5))
def constant_that_has_one_value(k, out, x, i):
    for j in k.range(3):
        half = 0.5
        out[i, j] = half
    with k.if_(i > 0):
        half = 1 / 2
    out[i, 3] = half


@gives(np.tile([7.0, 7, 7, 0], (2, 1)))
def bound_assigned_in_its_loop(k, out, x, i):
    n = 3
    for j in k.range(n):
        n = 7
        out[i, j] = n


@pytest.mark.parametrize(("body", "expected"), CORRECT)
def test_a_variable_that_carries_nothing_is_allowed(body, expected):
    assert_same(run(body), expected)
