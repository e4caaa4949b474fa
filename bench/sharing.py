#!/usr/bin/env python3
"""Times loops over memory that another library also holds, beside NumPy, and `fuse`'s own cost."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import fusile
import numpy

ROUNDS = 7


def relax(np: ModuleType, u: Any) -> Any:
    """A stencil that writes to the shared array."""
    for _ in range(20):
        u[1:-1, 1:-1] = 0.25 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2])
    return u.sum()


def descend(np: ModuleType, x: Any) -> Any:
    """Gradient descent, with two products by the shared table at each step."""
    w = np.zeros(x.shape[1])
    for _ in range(20):
        w -= 1e-6 * (x.T @ (np.tanh(x @ w) - 1))
    return w.sum()


def standardise(np: ModuleType, x: Any) -> Any:
    """Whole-array arithmetic that only reads it."""
    return sum((((x - x.mean(0)) / (x.std(0) + k)) ** 2).max() for k in range(10))


def rows(np: ModuleType, x: Any) -> Any:
    """A running average of its rows."""
    average = np.zeros(x.shape[1])
    for row in x:
        average = 0.9 * average + 0.1 * row
    return average.sum()


def row_sums(np: ModuleType, x: Any) -> Any:
    """A number from each of its rows."""
    return sum((row * row).sum() for row in x)


def elements(np: ModuleType, x: Any) -> Any:
    """Single elements."""
    return sum(x[i, 0] * x[i, 1] for i in range(len(x)))


def in_turns(runs: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The median seconds of each run, after one whose results must agree."""
    first, *others = (run() for run in runs.values())
    numpy.testing.assert_allclose(others, first, rtol=1e-9)
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        for name, run in runs.items():
            time.sleep(0.1)  # The previous library's threads stop spinning.
            start = time.perf_counter()
            run()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(taken) for name, taken in times.items()}


def compare(loop: Callable[[ModuleType, Any], Any], shape: tuple[int, int]) -> dict[str, float]:
    theirs = numpy.random.default_rng(0).random(shape)
    kept, given, private = theirs.copy(), theirs.copy(), fusile.array(theirs)
    shared, fused = fusile.asarray(kept), fusile.fuse(loop)
    return in_turns(
        {
            "numpy": lambda: loop(numpy, theirs),
            "shared": lambda: loop(fusile, shared),
            "private": lambda: loop(fusile, private),
            "fuse": lambda: fused(numpy, given),
        }
    )


def main() -> None:
    print(f"{'loop':12}{'shape':>14}{'NumPy, ms':>11}{'shared':>9}{'private':>9}{'fuse':>9}")
    for loop in (relax, descend, standardise, rows, row_sums, elements):
        for shape in ((2000, 1000), (200, 100)):
            theirs, *ours = compare(loop, shape).values()
            speeds = "".join(f"{theirs / taken:8.2f}x" for taken in ours)
            print(f"{loop.__name__:12}{shape!s:>14}{1e3 * theirs:11.2f}{speeds}")
    x, nothing = numpy.ones(1000), fusile.fuse(lambda x: 0)
    taken = in_turns({"fuse": lambda: sum(nothing(x) for _ in range(1000))})["fuse"]
    print(f"a fused call that does nothing: {1e3 * taken:.0f} µs")


if __name__ == "__main__":
    main()
