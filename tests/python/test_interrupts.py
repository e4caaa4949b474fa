"""Ctrl-C, and other threads, during an evaluation that would otherwise be long."""

import signal
import threading
import time

import fusile
import numpy as np
import pytest
from support import computed, counting

pytestmark = pytest.mark.cpu


@pytest.fixture(autouse=True)
def as_at_a_terminal():
    """A job in the background ignores Ctrl-C, and a large machine would finish too soon."""
    handler, threads = (
        signal.signal(signal.SIGINT, signal.default_int_handler),
        fusile.get_num_threads(),
    )
    fusile.set_num_threads(2)
    yield
    signal.signal(signal.SIGINT, handler)
    fusile.set_num_threads(threads)


def endless(x):
    return fusile.sin(x[:, None] * x).sum(axis=1)


def deep(x):
    """Never read, so that only the length of the chain has it computed."""
    y = endless(x)
    for _ in range(300):
        y = y + 1


@pytest.mark.parametrize(
    "read",
    [lambda x: fusile.eval(endless(x)), lambda x: np.asarray(endless(x)), deep],
    ids=["eval", "numpy", "implicit"],
)
def test_ctrl_c_stops_an_evaluation(read):
    x = computed(np.linspace(0, 1, 150_000))
    # The timer's thread runs only if the evaluation has released the interpreter's lock.
    with counting() as work, pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        read(x)
    assert work.launches == 0 and x[-1] == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupted_array_can_still_be_read(threads):
    x = np.linspace(0, 1, 16_000)
    y = endless(fusile.asarray(x))
    fusile.set_num_threads(threads)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
        fusile.eval(y)
        time.sleep(10)  # On a busy machine the signal may come later.
    assert np.allclose(np.asarray(y)[::500], np.sin(x[::500, None] * x).sum(axis=1))


def test_a_handler_of_the_programs_own_waits_and_may_read_the_array():
    y, seen = endless(fusile.linspace(0, 1, 12_000)), []
    signal.signal(signal.SIGINT, lambda *_: seen.append(float(y[0])))
    timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
    timer.start()
    fusile.eval(y)
    timer.join()
    assert seen == [0]
