#!/usr/bin/env python3
"""Times the twenty programs in NumPy, and in Fusile with only the import changed."""

from __future__ import annotations

import argparse
import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import programs
from run import WARM_HEAP


def serve(library: str, name: str) -> None:
    """Times one run for each line that it is sent. Before it ends, it checks the last."""
    # Neither library is timed on its imports.
    for module in ("fft", "linalg", "random"):
        importlib.import_module(f"{library}.{module}")
    program, got = programs.load(library)[name], []
    for _ in sys.stdin:
        start = time.perf_counter()
        got = programs.results(program)
        print(json.dumps(time.perf_counter() - start), flush=True)
    if library != "numpy":
        programs.check(got, programs.results(programs.load("numpy")[name]))


def measure(name: str, rounds: int) -> tuple[float, float, float]:
    """NumPy's warm time, and Fusile's warm and cold ones. Each has a new process."""
    with tempfile.TemporaryDirectory() as cache:
        settings = {"numpy": WARM_HEAP, "fusile": {"FUSILE_CACHE_DIR": cache}}
        workers = [
            subprocess.Popen(
                [sys.executable, "-B", __file__, "--serve", library, name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | environment,
            )
            for library, environment in settings.items()
        ]

        def run(worker: subprocess.Popen[str]) -> float:
            assert worker.stdin and worker.stdout
            time.sleep(0.15)  # The other library's threads stop spinning.
            print(file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        time.sleep(1)  # Both have started.
        first, *later = [[run(worker) for worker in workers] for _ in range(1 + rounds)]
        for worker in workers:
            worker.communicate()
            if worker.returncode:
                raise SystemExit(f"{name} failed")
    theirs, ours = (statistics.median(times) for times in zip(*later, strict=True))
    return theirs, ours, first[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="programs (default: all)")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, *options.only)
    known = list(programs.load("numpy"))
    if unknown := set(options.only) - set(known):
        parser.error(f"there is no {unknown.pop()}; there are: {', '.join(known)}")

    print(f"{'milliseconds':20}{'numpy':>9}{'fusile':>9}{'cold':>9}{'speedup':>9}")
    speedups = []
    for name in options.only or known:
        theirs, ours, cold = measure(name, options.rounds)
        speedups.append(theirs / ours)
        times = "".join(f"{seconds * 1e3:9.1f}" for seconds in (theirs, ours, cold))
        print(f"{name:20}{times}{speedups[-1]:9.2f}", flush=True)
    print(f"{statistics.geometric_mean(speedups):.2f}x NumPy (worst {min(speedups):.2f}x)")


if __name__ == "__main__":
    main()
