#!/usr/bin/env python3
"""Times `ones(n) * 2 + 1` on all threads against one: threads must never cost much."""

from __future__ import annotations

import statistics
import time

import fusile

ROUNDS = 15


def seconds(size: int, threads: int) -> float:
    fusile.set_num_threads(threads)
    times: list[float] = []
    deadline = time.perf_counter() + 0.02
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        fusile.eval(fusile.ones(size) * 2 + 1)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    threads = fusile.get_num_threads()
    print(f"{'elements':>11}  time on {threads} threads over time on 1")
    for size in (round(10 ** (half / 2)) for half in range(2, 17)):
        ratio = statistics.median(seconds(size, threads) / seconds(size, 1) for _ in range(ROUNDS))
        print(f"{size:11}  {ratio:.2f}", flush=True)


if __name__ == "__main__":
    main()
