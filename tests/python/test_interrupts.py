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


@pytest.mark.parametrize(
    "read",
    [lambda x: fusile.eval(endless(x)), lambda x: np.asarray(endless(x)), deep],
    ids=["eval", "numpy", "implicit"],
)
def test_any_handlers_exception_stops_an_evaluation(read):
    def ring(*_):
        raise TimeoutError

    x, handler = computed(np.linspace(0, 1, 150_000)), signal.signal(signal.SIGUSR1, ring)
    with counting() as work, pytest.raises(TimeoutError):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGUSR1]).start()
        read(x)
    signal.signal(signal.SIGUSR1, handler)
    assert work.launches == 0


def test_a_handler_runs_during_an_evaluation_and_may_read_its_arrays():
    class Enough(Exception):
        pass

    def checkpoint(*_):
        seen.append(y[0])
        if len(seen) == 2:
            raise Enough
        threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()

    y, seen = endless(computed(np.linspace(0, 1, 150_000))), []
    signal.signal(signal.SIGINT, checkpoint)
    with pytest.raises(Enough):
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        fusile.eval(y)
    assert seen == [0, 0] and fusile.explain(y).kernels == 1
