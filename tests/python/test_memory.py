"""Pending work keeps no more alive than a small multiple of what NumPy would hold."""

import threading

import fusile
import numpy as np
import pytest
from support import assert_same, computed, counting

pytestmark = pytest.mark.cpu

BATCH, BATCHES = 500_000, 60
RESULTS = [
    "xp.histogram(x, 10, (0, 1))[0]",
    "xp.bincount((x * 10).astype(int))",
    "x[xp.arange(100) * 999]",
    "x > 0.5",
    "(x * 255).astype(xp.uint8)",
    "x[::10].copy()",
    "x.reshape(-1, 10).argmax(1)",
    "x.reshape(100, -1).max(1) * 2",
]


def batch(number):
    return np.random.default_rng(number).random(BATCH)


def live_bytes():
    return fusile.stats()["live_bytes"]


@pytest.mark.parametrize("line", RESULTS)
def test_a_list_of_results_does_not_pin_the_inputs(line):
    kept, before = [], live_bytes()
    for number in range(BATCHES):
        kept.append(eval(line, {"xp": fusile, "x": computed(batch(number))}))
        assert live_bytes() - before < 3 * sum(x.nbytes for x in kept) + (48 << 20)
    for number in 0, BATCHES - 1:
        assert_same(kept[number], eval(line, {"xp": np, "x": batch(number)}))


def test_a_running_histogram_takes_constant_memory():
    total, before = 0, live_bytes()
    for number in range(BATCHES):
        total = total + fusile.histogram(computed(batch(number)), 10, (0, 1))[0]
        assert live_bytes() - before < 48 << 20
    assert total.sum() == BATCH * BATCHES


def test_results_of_threads_that_have_ended_count_too():
    kept, before = [], live_bytes()
    for number in range(BATCHES):
        thread = threading.Thread(target=lambda n=number: kept.append(computed(batch(n))[:99] * 2))
        thread.start()
        thread.join()
    assert len(kept) == BATCHES and live_bytes() - before < 48 << 20


def test_results_as_large_as_their_inputs_stay_pending():
    inputs = [computed(batch(number)) for number in range(20)]
    with counting() as work:
        kept = [inputs.pop() * 2 + 1 for _ in range(20)]
    assert work.launches == 0
    assert_same(kept[-1], batch(0) * 2 + 1)
