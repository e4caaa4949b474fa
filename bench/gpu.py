#!/usr/bin/env python3
"""Times the workloads on the GPU that FUSILE_DEVICE names, beside the peers that can use it too."""

from __future__ import annotations

import argparse
import json
import os
import signal
import statistics
import sys
import tempfile
from pathlib import Path

import products  # noqa: F401 - it adds its workloads
from run import Row, Worker, cell, measure, select
from workloads import WORKLOADS

LIBRARIES = ("eager", "torch", "jax", "cupy", "fusile")
TARGETS = {"copy": 0.9, "gemm": 0.95}
FUSED_TARGET = 1.2


def start(cache: str) -> dict[str, Worker]:
    """The libraries that reach the GPU. A peer that would run on the CPU is left out."""
    workers = {}
    for library in LIBRARIES:
        worker = Worker(library, ["products"], cache)
        try:
            print(f"{library} on {worker.ask('device')}")
            workers[library] = worker
        except RuntimeError as error:
            worker.process.communicate()
            if library == "fusile":
                raise
            print(f"{library} is left out: {error}")
    return workers


def compare(row: Row, workers: dict[str, Worker], budget: float) -> None:
    """Adds Fusile's speed as a share of a copy's or of the vendor's GEMM, where either applies."""
    seconds = row["seconds"]
    if "fusile" not in seconds:
        return
    if WORKLOADS[row["name"]].streams:
        copies = {
            lib: x.ask("copy", size=row["bytes"], budget=budget) for lib, x in workers.items()
        }
        fastest = min(copies, key=copies.__getitem__)
        row.update(against="copy", of=fastest, share=copies[fastest] / seconds["fusile"])
    elif row["group"] == "gemm" and "eager" in seconds:
        row.update(against="gemm", of="eager", share=seconds["eager"] / seconds["fusile"])


def verdict(row: Row) -> str:
    if "share" not in row:
        return ""
    target = TARGETS[row["against"]]
    missed = f", below {target:.0%}" if row["share"] < target else ""
    return f"  {row['share']:4.0%} of {row['of']}'s {row['against']}{missed}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="workloads or groups (default: all)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--budget", type=float, default=0.25, help="seconds a library a round")
    parser.add_argument("--json", type=Path, help="also write the rows here")
    parser.add_argument("--seconds", type=int, default=0, help="stop after so long")
    options = parser.parse_args()
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(options.seconds)
    # The groups that have targets come first, in case time runs out.
    names = sorted(
        select(parser, options.only), key=lambda x: WORKLOADS[x].group not in ("fused", "gemm")
    )
    family, _, number = os.environ.get("FUSILE_DEVICE", "").partition(":")
    if family not in ("cuda", "rocm"):
        parser.error("set FUSILE_DEVICE to cuda or rocm")
    # JAX would otherwise take most of the card at once.
    os.environ.update(BENCH_GPU=number or "0", XLA_PYTHON_CLIENT_PREALLOCATE="false")

    rows = []
    with tempfile.TemporaryDirectory() as cache:
        reference, workers = Worker("numpy", ["products"], cache), start(cache)
        print(f"{'milliseconds':18}" + "".join(f"{h:>9}" for h in [*workers, "speedup"]))
        try:
            for name in names:
                row = measure(name, reference, workers, cache, options.rounds, options.budget)
                compare(row, workers, options.budget)
                times = "".join(cell(row["seconds"].get(library)) for library in workers)
                print(f"{name:18}{times}{cell(row.get('speedup'), 1)}{verdict(row)}", flush=True)
                for library, reason in row["failed"].items():
                    print(f"FAILED {name} in {library}: {reason}")
                rows.append(row)
        except KeyboardInterrupt:
            print(f"stopped at {names[len(rows)]}, with {len(names) - len(rows)} workloads left")
        signal.alarm(0)
        for worker in [reference, *workers.values()]:
            worker.process.kill()
            worker.process.wait()
    if fused := [row["speedup"] for row in rows if row["group"] == "fused" and "speedup" in row]:
        mean = statistics.geometric_mean(fused)
        print(f"fused: {mean:.2f}x the fastest peer over {len(fused)}; the aim is {FUSED_TARGET}x")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    return int(any("fusile" in row["failed"] for row in rows))


if __name__ == "__main__":
    sys.exit(main())
