#!/usr/bin/env python3
"""Times `jit`: on small steps beside NumPy, JAX and Numba, on a short call, and on a model's step.

Each library runs each program in a new process, with no kernels cached, on its own arrays.
"""

from __future__ import annotations

import argparse
import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import small_steps
from run import WARM_HEAP

# The other four of the seventeen branch on their data.
TRACEABLE = [
    "back_substitution", "orthogonalise", "tiny_complex_products", "kalman", "short_stencil",
    "small_grid_with_walls", "patches", "appending", "random_rolls", "series", "small_network",
    "both_sides_of_a_matrix", "factorise",
]  # fmt: skip
LIBRARIES = ["numpy", "fusile", "jax", "numba"]
WARM_RUNS = 10


def compiled(library: str, name: str) -> tuple[Callable[..., Any], Callable[[Any], Any]]:
    """The program, and what copies an input for it."""
    program = small_steps.PROGRAMS[name][0]
    if library == "fusile":
        import fusile.linalg

        return fusile.jit(functools.partial(program, fusile)), fusile.array
    if library == "jax":
        import jax
        from small_steps import for_jax

        return jax.jit(getattr(for_jax, name)), lambda x: jax.numpy.array(x).block_until_ready()
    if library == "numba":
        import numba
        from small_steps import for_numba

        return numba.njit(for_numba.version_of(program)), numpy.array
    return functools.partial(program, numpy), numpy.array


def serve(library: str, name: str) -> None:
    """Prints the seconds of the first call and of the best later one."""
    (program, copy), arrays, times = compiled(library, name), small_steps.inputs(name), []
    for _ in range(1 + WARM_RUNS):
        arguments = [copy(x) for x in arrays]
        start = time.perf_counter()
        got = numpy.asarray(program(*arguments))
        times.append(time.perf_counter() - start)
    numpy.testing.assert_allclose(got, small_steps.result(numpy, name, arrays), 1e-7, 1e-9)
    print(json.dumps([times[0], min(times[1:])]))


def measure(library: str, name: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-W", "ignore", __file__, name, "--serve", library]
        environment = os.environ | (
            {"FUSILE_CACHE_DIR": cache} if library == "fusile" else WARM_HEAP
        )
        return json.loads(subprocess.check_output(command, env=environment))


def steps(names: list[str], libraries: list[str]) -> None:
    others = libraries[1:]
    print(f"{'':24}{'NumPy, ms':>10}{'speed over it':>{8 * len(others)}}{'first call, s':>20}")
    print(f"{'':34}" + 2 * "".join(f"{library:>8}" for library in others))
    rows = []
    for name in names:
        first, warm = numpy.transpose([measure(library, name) for library in libraries])
        rows.append(warm[0] / warm[1:])
        figures = "".join(f"{x:8.2f}" for x in (*rows[-1], *first[1:]))
        print(f"{name:24}{warm[0] * 1e3:10.1f}{figures}", flush=True)
    means = map(statistics.geometric_mean, zip(*rows, strict=True))
    print(f"{'geometric mean':34}" + "".join(f"{mean:8.2f}" for mean in means))


def in_turns(calls: dict[str, Callable[[], Any]], number: int, unit: tuple[str, float]) -> None:
    rounds = [[timeit.timeit(call, number=number) for call in calls.values()] for _ in range(30)]
    for label, seconds in zip(calls, numpy.min(rounds, axis=0) / number, strict=True):
        print(f"{label:44}{seconds / unit[1]:8.2f} {unit[0]}")


def short_call() -> None:
    import fusile
    import loops

    def chain(a, b, c, d):
        return 2 * a + 3 * b * c - d

    def chain_into(out, a, b, c, d):
        out[:] = chain(a, b, c, d)

    theirs = list(numpy.random.default_rng(0).random((5, 1000)).copy())
    ours = [fusile.array(x) for x in theirs]
    calls = {
        "chain_1k: NumPy": functools.partial(chain, *theirs[1:]),
        "  Numba, with a new result": lambda: loops.chain_1k(numpy.empty(1000), *theirs[1:]),
        "  jit": functools.partial(fusile.jit(chain), *ours[1:]),
        "  jit, on NumPy's arrays": functools.partial(fusile.jit(chain), *theirs[1:]),
        "  Numba, into an argument": functools.partial(loops.chain_1k, *theirs),
        "  jit, into an argument": functools.partial(fusile.jit(chain_into), *ours),
    }
    in_turns(calls, 2000, ("µs", 1e-6))


def model_step() -> None:
    import fusile
    from fusile.fields import Bounded, Grid, Periodic

    sys.path.append(str(Path(__file__).parents[1] / "examples"))
    from shear_layer import Model

    grid = Grid((32, 32, 32), extent=(1, 1, 1), topology=(Periodic, Periodic, Bounded))
    plain, traced = models = [Model(grid, viscosity=0.01) for _ in range(2)]
    for model in models:
        for seed, field in enumerate(model.state):
            field.set(numpy.random.default_rng(seed).random(field.shape))
    calls = {"a step at 32³": plain.step, "  under jit": fusile.jit(traced.step)}
    in_turns({x: functools.partial(step, 1e-4) for x, step in calls.items()}, 20, ("ms", 1e-3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="programs, `call` or `model` (default: all)")
    parser.add_argument("--libraries", default=",".join(LIBRARIES), help="NumPy comes first")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, *options.only)
    others = {"call": short_call, "model": model_step}
    chosen = options.only or [*TRACEABLE, *others]
    if programs := [name for name in chosen if name not in others]:
        steps(programs, options.libraries.split(","))
    for name in filter(others.__contains__, chosen):
        others[name]()


if __name__ == "__main__":
    main()
