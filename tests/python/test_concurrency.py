"""Threads that write different elements lose nothing, and a fork finds every array whole."""

import os
import sys
import threading

import fusile
import numpy as np
import pytest
from support import run_python

pytestmark = pytest.mark.cpu

SIZE, ROUNDS = 60_000, 40
# Each adds 1 to a quarter of `a` that depends on `k`.
UPDATES = [
    "a[mask] += 1",
    "xp.add(a, 1, out=a, where=mask)",
    "xp.copyto(a, a + 1, where=mask)",
    "xp.putmask(a, mask, a + 1)",
    "a[k::4] += 1",
    "part = a[k * 15_000 : (k + 1) * 15_000]; part[:] = part[::-1] + 1",
    "a[mask.nonzero()] += 1",
    "xp.add.at(a, mask.nonzero(), 1)",
]


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def in_four_threads(work):
    threads = [threading.Thread(target=work, args=(k,)) for k in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def function_of(update, xp):
    scope = {"xp": xp}
    exec(f"def update(a, k, mask): {update}", scope)
    return scope["update"]


@pytest.mark.parametrize("update", UPDATES)
@pytest.mark.parametrize("memory", ["fusile's", "shared", "fused"])
def test_threads_that_write_disjoint_elements(update, memory):
    a = fusile.zeros(SIZE) if memory == "fusile's" else np.zeros(SIZE)
    ours, theirs = function_of(update, fusile), function_of(update, np)

    def work(k):
        mask = np.arange(SIZE) % 4 == k
        for step in range(ROUNDS):
            if memory == "fusile's":
                ours(a, k, fusile.array(mask))
                step % 7 or fusile.eval(a)
            elif k == 0:  # One thread knows nothing of Fusile.
                theirs(a, k, mask)
            elif memory == "shared":
                ours(fusile.asarray(a), k, fusile.array(mask))
            else:
                fusile.fuse(theirs)(a, k, mask)

    in_four_threads(work)
    assert a.min() == a.max() == ROUNDS


def test_threads_that_call_a_fused_method_of_one_object():
    class Model:
        def __init__(self):
            self.u = np.zeros((4, 5000))

        @fusile.fuse
        def step(self, k):
            self.u[k] += np.ones(5000)

    model, stale = Model(), []
    u = model.u

    def work(k):
        for step in range(200):
            model.step(k)
            stale.extend([step] * bool(u[k, -1] != step + 1))

    in_four_threads(work)
    assert not stale and model.u is u and u.min() == 200


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    "step", ["a = fusile.sort(fusile.sin(a * 99)); a[5]", "a += fusile.sin(a); a[1:] = a[:-1]"]
)
def test_a_child_can_read_what_another_thread_was_computing(step):
    source = f"""
        import os, signal, threading, time
        a, is_done = fusile.linspace(0, 1, 300_001), False

        def produce():
            global a
            while not is_done:
                {step}

        threading.Thread(target=produce).start()
        for _ in range(5):
            time.sleep(0.03)
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(int(not fusile.isfinite(a).all()))
            print(os.wait()[1])
        is_done = True
    """
    assert run_python(source).split() == ["0"] * 5
