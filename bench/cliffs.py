#!/usr/bin/env python3
"""Sweeps common operations over sizes, ranks and dtypes that nothing was tuned for.

A cliff is a case where Fusile, once warm, has under `--floor` of NumPy's speed.
"""

from __future__ import annotations

import argparse
import itertools
import statistics
import time

import fusile
import numpy
from fusile._testing import wait_for_compiler

OPERATIONS = [
    "a * b + a",
    "a % 7",
    "xp.where(a > b, a, 3)",
    "a[::-1] - b",
    "a.T + b.T",
    "a - a[..., :1]",
    "a[1:] + b[:-1]",
    "a.astype('float32')",
    "a.sum()",
    "a.sum(0)",
    "(a * b).sum(-1)",
    "a.max(-1)",
    "a.argmin(0)",
    "a.var(0)",
    "a.cumsum(-1)",
    "a[a > 60]",
    "a[rows]",
    "a[rows % 50 == 0].sum(0)",
    "xp.roll(a, 3, -1)",
    "xp.concatenate([a, b], -1)",
    "xp.sort(a, -1)",
    "a @ b.reshape(-1)[: a.shape[-1]]",
]
SHAPES = [
    (777,), (23_456,), (1_234_567,), (61, 47), (9, 5_003), (40_009, 3), (1_021, 1_100),
    (19, 23, 29), (131, 7, 501), (11, 12, 13, 14, 5),
]  # fmt: skip
DTYPES = ["uint8", "int32", "int64", "float32", "float64"]


def best_time(source: str, scope: dict, finish) -> float:
    """That of one call, in the best of a few batches."""
    code, times, calls = compile(source, "<sweep>", "eval"), [], 1
    for _ in range(12):
        start = time.perf_counter()
        for _ in range(calls):
            finish(eval(code, scope))
        times.append((time.perf_counter() - start) / calls)
        calls = max(1, int(1.5e-3 / min(times)))
        wait_for_compiler()
    return min(times)


def evaluate(result) -> None:
    if type(result) is fusile.ndarray:
        fusile.eval(result)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="operations (default: all)")
    parser.add_argument("--floor", type=float, default=0.6)
    options, rng, speeds = parser.parse_args(), numpy.random.default_rng(0), []
    for shape, dtype in itertools.product(SHAPES, DTYPES):
        data = dict(zip("ab", rng.uniform(1, 99, (2, *shape)).astype(dtype), strict=True))
        data["rows"] = rng.permutation(shape[0])
        theirs = {"xp": numpy} | data
        ours = {"xp": fusile} | {name: fusile.array(array) for name, array in data.items()}
        for source in options.only or OPERATIONS:
            times = best_time(source, theirs, lambda _: None), best_time(source, ours, evaluate)
            numpy.testing.assert_allclose(eval(source, ours), eval(source, theirs), 1e-3, 1e-3)
            speeds.append(times[0] / times[1])
            if speeds[-1] < options.floor:
                case = f"{source:36}{dtype}{list(shape)}"
                print(f"{case:66}{times[0] * 1e6:9.1f} µs{speeds[-1]:6.2f}x", flush=True)
    cliffs = sum(speed < options.floor for speed in speeds)
    mean = statistics.geometric_mean(speeds)
    print(f"{len(speeds)} cases, {cliffs} cliffs; {mean:.2f}x NumPy (worst {min(speeds):.2f}x)")


if __name__ == "__main__":
    main()
