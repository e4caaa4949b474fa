#!/usr/bin/env python3
"""Times loops of small steps in NumPy, and in Fusile with only the import changed.

`cold` is the first run in a new process with no kernels cached, and `warm` a later one. Both are
speeds over NumPy's, of the best times. The libraries take turns, since a machine's speed drifts.
"""

from __future__ import annotations

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
import time

import numpy
import small_steps

WARM_RUNS = 5


def serve(library: str, name: str) -> None:
    """Times one run for each line that it is sent, and then checks the last."""
    np, arrays, got = importlib.import_module(library), small_steps.inputs(name), None
    importlib.import_module(f"{library}.linalg")
    importlib.import_module("numpy.random")
    print(flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        got = small_steps.result(np, name, arrays)
        print(time.perf_counter() - start, flush=True)
    numpy.testing.assert_allclose(got, small_steps.result(numpy, name, arrays), 1e-7, 1e-9)


def measure(name: str) -> numpy.ndarray:
    """The times of each run, for NumPy and for Fusile, in a new process each."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, name, "--serve"]
        settings = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        workers = [
            subprocess.Popen(
                [*command, library], env=os.environ | {"FUSILE_CACHE_DIR": cache}, **settings
            )
            for library in ("numpy", "fusile")
        ]
        for worker in workers:
            worker.stdout.readline()

        def run(worker: subprocess.Popen[str]) -> float:
            time.sleep(0.12)  # The other library's threads stop spinning.
            print(file=worker.stdin, flush=True)
            return float(worker.stdout.readline())

        times = [[run(worker) for worker in workers] for _ in range(1 + WARM_RUNS)]
        for worker in workers:
            worker.communicate()
            if worker.returncode:
                raise SystemExit(f"{name} failed")
    return numpy.array(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="programs (default: all)")
    parser.add_argument("--processes", type=int, default=3, help="for each library and program")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, *options.only)
    print(f"{'':24}{'NumPy, ms':>10}{'cold':>8}{'warm':>8}")
    rows = []
    for name in options.only or small_steps.PROGRAMS:
        times = numpy.min([measure(name) for _ in range(options.processes)], axis=0)
        cold, warm = times[0], times[1:].min(axis=0)
        rows.append([cold[0] / cold[1], warm[0] / warm[1]])
        print(f"{name:24}{warm[0] * 1e3:10.1f}{rows[-1][0]:8.2f}{rows[-1][1]:8.2f}", flush=True)
    for label, speeds in zip(("cold", "warm"), zip(*rows, strict=True), strict=True):
        print(f"{label} {statistics.geometric_mean(speeds):.2f}x (worst {min(speeds):.2f}x)")


if __name__ == "__main__":
    main()
