#!/usr/bin/env python3
"""Times sorting and indexing beside NumPy, in nanoseconds an element.

usage: sorting.py [GROUP...], of patterns, rows, growth and indexing
"""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from typing import Any

import fusile
import numpy as np
from numpy.typing import NDArray

N = 1 << 21
ROUNDS = 3
RNG = np.random.default_rng(0)

# A label, a statement that leaves its result in `r`, and its operands. The first sets the size.
Case = tuple[str, str, dict[str, NDArray[Any]]]

SORT = "r = xp.sort(x, stable=False)"
ARGSORT = "r = xp.argsort(x, stable=True)"


def uniform(size: int = N) -> NDArray[np.float32]:
    return RNG.uniform(-1e6, 1e6, size).astype(np.float32)


def patterns() -> Iterator[Case]:
    inputs = {
        "random": uniform(),
        "sorted": np.sort(uniform()),
        "reversed": np.sort(uniform())[::-1].copy(),
        "constant": np.ones(N, np.float32),
        "16 values": RNG.choice(uniform(16), N),
        "lognormal": RNG.lognormal(0, 4, N).astype(np.float32),
        "float64": RNG.uniform(-1e6, 1e6, N),
        "skewed int64": (2 ** RNG.uniform(0, 62, N)).astype(np.int64),
    }
    for name, statement in [("sort", SORT), ("argsort", ARGSORT)]:
        for pattern, x in inputs.items():
            yield f"{name} {pattern}", statement, {"x": x}


def rows() -> Iterator[Case]:
    for name, statement in [("sort", SORT), ("argsort", ARGSORT)]:
        for length in [4, 16, 64, 256, 4096, 65536]:
            yield f"{name} rows of {length}", statement, {"x": uniform().reshape(-1, length)}


def growth() -> Iterator[Case]:
    for size in [40_000, 400_000, 4_000_000, 40_000_000]:
        yield f"sort {size:,}", SORT, {"x": uniform(size)}


def indexing() -> Iterator[Case]:
    x, at = uniform(), RNG.integers(0, N, N)
    few, table = at % 1000, np.sort(uniform(N // 2))
    for label, statement in [
        ("x[at]", "r = x[at]"),
        ("x[at] = x", "r = x * 1; r[at] = x"),
        ("add.at", "r = xp.zeros_like(x); xp.add.at(r, at, x)"),
        ("x[m]", "r = x[x > 0]"),
        ("x[m] = f(x[m])", "r = x * 1; m = r > 0; r[m] = xp.sqrt(r[m])"),
        ("sum(x[m])", "r = xp.sum(x[x > 0])"),
        ("nonzero", "r = xp.nonzero(x > 0)[0]"),
        ("repeat", "r = xp.repeat(x, few & 3)"),
        ("bincount", "r = xp.bincount(few)"),
        ("histogram", "r = xp.histogram(x, 100)[0]"),
        ("searchsorted", "r = xp.searchsorted(table, x)"),
        ("unique_counts", "r = xp.unique_counts(at).counts"),
        ("top 10", "r = np.argpartition(x, -10)[-10:] if xp is np else xp.top_k(x, 10)[1]"),
    ]:
        yield label, statement, {"x": x, "at": at, "few": few, "table": table}


def nanoseconds(xp: Any, statement: str, operands: dict[str, NDArray[Any]]) -> float:
    """The best of a few runs, after one that compiles."""
    names = {name: xp.asarray(array, copy=True) for name, array in operands.items()}
    code = compile(statement + ("" if xp is np else "; xp.eval(r)"), "<case>", "exec")
    times = []
    for _ in range(ROUNDS + (xp is not np)):
        start = time.perf_counter()
        exec(code, {"xp": xp, "np": np, **names})
        times.append(time.perf_counter() - start)
    return min(times) * 1e9 / next(iter(operands.values())).size


def main() -> None:
    groups = {group.__name__: group for group in [patterns, rows, growth, indexing]}
    threads = fusile.get_num_threads()
    print(f"{'':24}{'NumPy':>8}{'1 thread':>10}{f'{threads} threads':>12}{'speed-up':>10}")
    for name in sys.argv[1:] or groups:
        for label, statement, operands in groups[name]():
            theirs, ours = nanoseconds(np, statement, operands), []
            for count in [1, threads]:
                fusile.set_num_threads(count)
                ours.append(nanoseconds(fusile, statement, operands))
            ratio = theirs / ours[1]
            print(f"{label:24}{theirs:8.2f}{ours[0]:10.2f}{ours[1]:12.2f}{ratio:9.1f}x", flush=True)


if __name__ == "__main__":
    main()
