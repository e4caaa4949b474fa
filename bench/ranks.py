"""Times a step of examples/gyre.py on one rank and on several, each with one thread.

    scripts/mpi mpich python bench/ranks.py

The jobs take turns, and all must end with the same bits. Memory is each process's peak.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import runpy
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

EXAMPLE = str(Path(__file__).parents[1] / "examples/gyre.py")
DT, LEAD = 600.0, 0.6
WARM_UP, STEPS = 6, 24
COUNTS = ["exchanges", "messages", "sent_bytes"]


def work(size: list[int], is_traced: bool) -> None:
    """Runs in each rank. The first prints what was measured."""
    import fusile
    from mpi4py import MPI

    world, model = MPI.COMM_WORLD, runpy.run_path(EXAMPLE)
    ocean = model["Ocean"](model["basin"](size, comm=world))
    for field in (ocean.u, ocean.v):
        field.set(lambda x, y, z: 0.05 * fusile.sin(7 * x + 11 * y + z))
    step, times = fusile.jit(ocean.step) if is_traced else ocean.step, []
    for _ in range(WARM_UP + STEPS):
        before, start = fusile.stats(), time.perf_counter()
        step(DT, LEAD)
        world.barrier()
        times.append(time.perf_counter() - start)
    counts = [world.allreduce(fusile.stats()[name] - before[name], MPI.MAX) for name in COUNTS]
    state = [float((field**2).sum()) for field in ocean.state.values()]
    peak = world.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, MPI.MAX)
    if world.rank == 0:
        seconds = statistics.median(times[WARM_UP:])
        print(json.dumps({"seconds": seconds, "peak": peak, "counts": counts, "state": state}))


def job(ranks: int) -> Any:
    command = ["mpiexec", "-n", str(ranks), sys.executable, *sys.argv, "--inside"]
    environment = {**os.environ, "FUSILE_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE)
    return json.loads(done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=3, default=(360, 160, 30))
    parser.add_argument("--ranks", type=int, nargs="+", default=[2])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--no-jit", action="store_true")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        return work(options.size, not options.no_jit)

    print(f"ranks{'step':>10}{'speed':>7}{'memory':>10}{'share':>7}", *COUNTS)
    for _ in range(options.turns):
        runs = {ranks: job(ranks) for ranks in [1, *options.ranks]}
        for ranks, run in runs.items():
            assert run["state"] == runs[1]["state"], f"{ranks} ranks have other bits"
            print(
                f"{ranks:5}{1e3 * run['seconds']:7.0f} ms{runs[1]['seconds'] / run['seconds']:7.2f}"
                f"{run['peak'] / 1024:6.0f} MiB{run['peak'] / runs[1]['peak']:7.0%}",
                *(f"{x:{len(name)}}" for name, x in zip(COUNTS, run["counts"], strict=True)),
            )


if __name__ == "__main__":
    main()
