#!/usr/bin/env python3
"""Times each tenth of a million-step loop: a step must not grow slower, nor the process larger."""

from __future__ import annotations

import argparse
import itertools
import mmap
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import fusile

SIZE = 2000

# Each yields after every step the array that it has made.
Loop = Callable[[], Iterator[fusile.ndarray]]


def elementwise() -> Iterator[fusile.ndarray]:
    x = fusile.zeros(SIZE)
    while True:
        x = fusile.maximum(x, 0) + 1
        yield x


def stencil_in_place() -> Iterator[fusile.ndarray]:
    u = fusile.zeros(SIZE)
    while True:
        u[1:-1] = (u[2:] + u[:-2]) / 2 + 1
        u[0] = u[1]
        u[-1] = u[-2]
        yield u


def reading_a_scalar() -> Iterator[fusile.ndarray]:
    x, unread = fusile.zeros(SIZE), fusile.zeros(SIZE)
    while True:
        unread = unread + x
        x = x - float(x.max()) + float(x[0]) + 1
        yield x


def changing_slices() -> Iterator[fusile.ndarray]:
    x = fusile.zeros(SIZE)
    for step in itertools.count():
        cut = 1 + step * 7919 % (SIZE - 1)
        x[:cut] += 1
        x[cut:] += 1
        yield x


# After n steps of any of these, each element is n.
LOOPS: list[Loop] = [elementwise, stencil_in_place, reading_a_scalar, changing_slices]


def advance(loop: Iterator[fusile.ndarray], steps: int) -> fusile.ndarray:
    """The loop's array after so many more steps, computed."""
    array = next(itertools.islice(loop, steps - 1, None))
    fusile.eval(array)
    return array


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    steps = parser.parse_args().steps // 10
    print(f"{'loop':17} {'µs a step, in each tenth':69}  last/second  MiB gained after the first")
    for start in LOOPS:
        loop, times, sizes = start(), [], []
        for _ in range(10):
            began = time.perf_counter()
            advance(loop, steps)
            times.append((time.perf_counter() - began) / steps * 1e6)
            sizes.append(resident_bytes() / 2**20)
        tenths = " ".join(f"{micros:6.2f}" for micros in times)
        ratio, gain = times[-1] / times[1], sizes[-1] - sizes[0]
        print(f"{start.__name__:17} {tenths}  {ratio:11.2f}  {gain:.1f}", flush=True)


if __name__ == "__main__":
    main()
