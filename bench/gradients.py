#!/usr/bin/env python3
"""Times `jit(grad(f))` beside JAX and `torch.compile`, where `f` sums a workload's cubes.

Then it times the gradient of a long wave simulation against the simulation, and gives its memory.
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import applications  # noqa: F401  (It registers its workloads.)
import numpy as np
from run import WARM_HEAP
from worker import median_seconds
from workloads import WORKLOADS, Workload

GROUPS = ["fused", "applied"]
LIBRARIES = ["fusile", "jax", "torch"]
SAMPLES = 1000


def bind(library: str, job: Workload, inputs: list[np.ndarray]) -> list[Callable[[], Any]]:
    """Calls for the gradient with respect to every float input, and perhaps for the value."""
    floats = tuple(at for at, x in enumerate(inputs) if x.dtype.kind == "f")

    def loss(xp: Any, *arrays: Any) -> Any:
        result = job.program(xp, *arrays)
        return xp.sum(result**3)

    if library == "fusile":
        import fusile

        def function(*arrays: Any) -> Any:
            return loss(fusile, *arrays)

        arrays, both = [*map(fusile.array, inputs)], [fusile.grad(function, floats), function]
        return [lambda f=f: f(*arrays) for f in map(fusile.jit, both)]
    if library == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        gradient = jax.jit(jax.grad(lambda *arrays: loss(jax.numpy, *arrays), floats))
        arrays = jax.block_until_ready(jax.device_put(inputs))
        return [lambda: jax.block_until_ready(gradient(*arrays))]
    import array_api_compat.torch as xp
    import torch

    # Each workload is a new version of one lambda, and PyTorch compiles only eight.
    torch.compiler.reset()
    compiled = torch.compile(lambda *arrays: loss(xp, *arrays), dynamic=False, fullgraph=True)
    arrays = [torch.tensor(x, requires_grad=x.dtype.kind == "f") for x in inputs]
    leaves = [arrays[at] for at in floats]
    return [lambda: torch.autograd.grad(compiled(*arrays), leaves, materialize_grads=True)]


def serve(library: str, folder: str, names: list[str]) -> None:
    """Prints the seconds of each call, and saves a sample of each gradient."""
    for name in names:
        try:
            calls = bind(library, WORKLOADS[name], WORKLOADS[name].make_inputs(0))
            slopes = [np.asarray(x).ravel() for x in [call() for call in calls][0]]
            np.savez(f"{folder}/{library}-{name}", *(x[:: 1 + x.size // SAMPLES] for x in slopes))
            del slopes
            print(json.dumps([min(median_seconds(x, 0.15) for _ in range(2)) for x in calls]))
        except Exception as error:  # noqa: BLE001 - a library may have no such derivative
            print(f"{library}, {name}: {type(error).__name__}: {error}"[:200], file=sys.stderr)
            print("[NaN, NaN]")


def is_differentiable(job: Workload) -> bool:
    kinds = {np.dtype(dtype).kind for _, dtype in job.inputs}
    return (
        job.group in GROUPS
        and "f" in kinds
        and job.program(np, *job.make_inputs(0)).dtype.kind == "f"
    )


def difference(folder: str, name: str, peer: str) -> float:
    """The greatest relative distance between Fusile's sample of a gradient and the peer's."""
    paths = [Path(f"{folder}/{library}-{name}.npz") for library in ("fusile", peer)]
    if not all(map(Path.exists, paths)):
        return np.nan
    pairs = zip(*(np.load(path).values() for path in paths), strict=True)
    return max(
        np.linalg.norm(x - y.astype(float)) / (np.linalg.norm(y.astype(float)) or 1)
        for x, y in pairs
    )


def workloads(names: list[str], libraries: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-W", "ignore", __file__, *names, "--serve"]
        outputs = [
            subprocess.check_output(
                [*command, x, folder], env=os.environ | ({} if x == "fusile" else WARM_HEAP)
            )
            for x in libraries
        ]
        times = zip(*(map(json.loads, x.splitlines()) for x in outputs), strict=True)
        heads = ["f, ms", *libraries, "over f", "speed", "differs"]
        print(f"{'':22}" + "".join(f"{head:>9}" for head in heads))
        rows = []
        for name, ((ours, value), *peers) in zip(names, times, strict=True):
            theirs = [peer[0] for peer in peers]
            rows.append([ours / value, np.fmin.reduce([np.nan, *theirs]) / ours])
            figures = [*(1e3 * x for x in (value, ours, *theirs)), *rows[-1]]
            error = np.fmin.reduce([np.nan, *(difference(folder, name, x) for x in libraries[1:])])
            print(f"{name:22}" + "".join(f"{x:9.2f}" for x in figures) + f"{error:9.0e}")
    costs, speeds = (
        [x for x in column if x == x] or [np.nan] for column in zip(*rows, strict=True)
    )
    print(f"over f: {statistics.geometric_mean(costs):.2f}x (worst {max(costs):.2f}x)")
    print(
        f"over the better peer: {statistics.geometric_mean(speeds):.2f}x (worst {min(speeds):.2f}x)"
    )


def wave(side: int = 400, steps: int = 4000) -> None:
    import fusile

    def misfit(speed: Any, start: Any) -> Any:
        gain = (0.5 * speed[1:-1, 1:-1]) ** 2

        def step(_: Any, state: Any) -> Any:
            old, u = state
            around = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
            middle = u[1:-1, 1:-1]
            old[1:-1, 1:-1] = 2 * middle - old[1:-1, 1:-1] + gain * (around - 4 * middle)
            return u, old

        return (fusile.control.fori_loop(0, steps, step, (start, start))[1] ** 2).sum()

    speed, start = (
        fusile.ones((side, side)),
        fusile.array(np.random.default_rng(0).random((side, side))),
    )
    seconds = []
    for function in map(fusile.jit, [misfit, fusile.grad(misfit)]):
        times = []
        for _ in range(3):
            began = time.perf_counter()
            function(speed, start)
            times.append(time.perf_counter() - began)
        seconds.append(min(times))
    arrays, whole = (
        fusile.stats()["peak_bytes"] >> 20,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10,
    )
    print(f"{steps} steps: {seconds[0]:.2f} s; their gradient: {seconds[1] / seconds[0]:.1f}x that")
    print(f"peak: {arrays} MiB of arrays, in a process of {whole} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="workloads, or `wave` (default: all)")
    parser.add_argument("--libraries", default=",".join(LIBRARIES), help="Fusile comes first")
    parser.add_argument("--serve", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(*options.serve, options.only)
    if "wave" in options.only or not options.only:
        wave()
    if options.only != ["wave"]:
        chosen = [x for x in options.only if x != "wave"]
        workloads(
            chosen or [x for x, job in WORKLOADS.items() if is_differentiable(job)],
            options.libraries.split(","),
        )


if __name__ == "__main__":
    main()
