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


def measure(name: str, rounds: int) -> list[float]:
    """NumPy's and Fusile's warm times, and then their first. Each has a new process."""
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
    return [*(statistics.median(times) for times in zip(*later, strict=True)), *first]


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

    print(f"{'':20}{'NumPy, ms':>10}{'cold':>8}{'warm':>8}")
    rows = []
    for name in options.only or known:
        theirs, ours, their_first, our_first = measure(name, options.rounds)
        rows.append([their_first / our_first, theirs / ours])
        print(f"{name:20}{theirs * 1e3:10.1f}{rows[-1][0]:8.2f}{rows[-1][1]:8.2f}", flush=True)
    for label, speeds in zip(("cold", "warm"), zip(*rows, strict=True), strict=True):
        print(f"{label} {statistics.geometric_mean(speeds):.2f}x (worst {min(speeds):.2f}x)")


if __name__ == "__main__":
    main()
