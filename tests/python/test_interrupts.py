"""Ctrl-C, and other threads, during an evaluation that would otherwise take minutes."""

import signal
import threading
import time

import fusile
import numpy as np
import pytest

pytestmark = pytest.mark.cpu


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
    x = fusile.linspace(0, 1, 500_000)
    # The timer's thread runs only if the evaluation has released the interpreter's lock.
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        read(x)
    assert x[-1] == 1


@pytest.mark.parametrize("threads", [1, 2])
def test_an_interrupted_array_can_still_be_read(threads):
    x, usual = np.linspace(0, 1, 16_000), fusile.get_num_threads()
    y = endless(fusile.asarray(x))
    fusile.set_num_threads(threads)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.01, signal.raise_signal, [signal.SIGINT]).start()
            fusile.eval(y)
            time.sleep(10)  # On a fast machine the signal comes later.
    finally:
        fusile.set_num_threads(usual)
    assert np.allclose(np.asarray(y)[::500], np.sin(x[::500, None] * x).sum(axis=1))


def test_a_handler_of_the_programs_own_waits_and_may_read_the_array():
    y, seen = endless(fusile.linspace(0, 1, 12_000)), []
    previous = signal.signal(signal.SIGINT, lambda *_: seen.append(float(y[0])))
    try:
        timer = threading.Timer(0.02, signal.raise_signal, [signal.SIGINT])
        timer.start()
        fusile.eval(y)
        timer.join()
    finally:
        signal.signal(signal.SIGINT, previous)
    assert seen == [0]
