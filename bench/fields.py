"""Times fields beside their peers: python bench/fields.py [strain] [sums] [model]."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import fusile
import numpy as np
from flow import Flow
from fusile.fields import Center, Face, Field, Grid, dx, dy, dz
from run import WARM_HEAP
from worker import check, median_seconds

sys.path.append(str(Path(__file__).parents[1] / "examples"))
from shear_layer import Model  # noqa: E402

ROUNDS = 5


def velocity(grid: Grid, seed: int = 0) -> list[Field]:
    random = np.random.default_rng(seed)
    fields = [Field(grid, [Face if k == axis else Center for k in range(3)]) for axis in range(3)]
    return [Field(grid, field.location, random.random(field.shape)) for field in fields]


def five_terms(u: Field, v: Field, w: Field) -> Field:
    return dx(u) ** 2 + dy(v) ** 2 + dz(w) ** 2 + dx(w) ** 2 + dy(w) ** 2


def race(calls: dict[str, Callable[[], object]]) -> None:
    """The libraries take turns, and each one's median round counts."""
    rounds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            # The last library's threads may still be spinning.
            time.sleep(0.1)
            rounds[name].append(median_seconds(call, 0.4))
    ours = statistics.median(rounds["fusile"])
    for name, times in rounds.items():
        seconds = statistics.median(times)
        print(f"  {name:8}{seconds * 1e3:9.2f} ms{seconds / ours:7.2f}x Fusile's time")


def in_new_process(*arguments: object) -> list[float]:
    """The medians of what `first_evaluation` prints."""
    command = [sys.executable, __file__, "--first", *map(str, arguments)]
    # Each compiles its kernels, as it can keep none.
    uncached = os.environ | {"FUSILE_CACHE_DIR": os.devnull}
    runs = [subprocess.check_output(command, env=uncached).split() for _ in range(3)]
    return [statistics.median(map(float, column)) for column in zip(*runs, strict=True)]


def first_evaluation(side: int, terms: int) -> None:
    """Prints the seconds from writing a sum to having it, and the kernels compiled and launched."""
    u, v, w = velocity(Grid((side,) * 3, extent=(1, 1, 1)))
    before, start = fusile.stats(), time.perf_counter()
    total = five_terms(u, v, w)
    for number in range(5, terms):
        # No two are alike, and the choices are random, so that kernels cannot be reused.
        random = np.random.default_rng(number)
        derivative, field = (dx, dy, dz)[random.integers(3)], (u, v, w)[random.integers(3)]
        total = total + derivative(number * field) ** 2
    fusile.eval(total.values)
    seconds, after = time.perf_counter() - start, fusile.stats()
    print(seconds, *(after[name] - before[name] for name in ("compiles", "launches")))


def strain() -> None:
    import loops

    side = 192
    print(f"The five-term expression, {side}^3 float64")
    print(f"  first evaluation in a new process: {in_new_process(side, 5)[0] * 1e3:.0f} ms")
    fields = velocity(Grid((side,) * 3, extent=(1, 1, 1)))
    # Numba's loop has no boundaries, so its arrays come with halos.
    padded = [
        np.pad(np.asarray(field.values), 1, "wrap")[..., : side + 2].copy() for field in fields
    ]
    expression, out = five_terms(*fields), np.zeros((side,) * 3)
    loops.strain(out, *padded)
    check(np.asarray(expression.values), out, "float64")
    ours, theirs = lambda: fusile.eval(expression.values), partial(loops.strain, out, *padded)
    race({"fusile": ours, "numba": theirs})
    for target in ["spirv", "msl", "sm_80", "sm_90", "gfx908", "gfx90a", "gfx942"]:
        try:
            sizes = [kernel.argument_bytes for kernel in fusile.emit(expression.values, target)]
        except (TypeError, ValueError) as error:
            sizes = error
        print(f"  argument bytes of each kernel on {target}: {sizes}")


def sums() -> None:
    print("The first evaluation of a sum of such terms, 32^3 float64")
    for terms in (50, 500):
        seconds, compiles, launches = in_new_process(32, terms)
        print(
            f"  {terms:3} terms{seconds * 1e3:8.0f} ms{seconds / terms * 1e3:7.2f} ms a term"
            f"{compiles:5.0f} kernels compiled{launches:5.0f} launched"
        )


def model() -> None:
    for size in [(64, 64, 64), (128, 128, 128)]:
        print(f"A step of the model, {size} float64")
        race(steppers(size))


def steppers(size: tuple[int, int, int]) -> dict[str, Callable[[], object]]:
    import jax
    import jax.scipy.fft
    import scipy.fft

    jax.config.update("jax_enable_x64", True)
    viscosity, dt, spacing = 1e-3, 1e-4, [1 / cells for cells in size]
    ours = Model(Grid(size, extent=(1, 1, 1)), viscosity)
    for field, values in zip(ours.state, [*velocity(ours.u.grid), ours.u], strict=True):
        field.set(values)
    start = [np.array(field.values) for field in ours.state]

    in_numpy = partial(Flow(np, scipy.fft, scipy.fft, size, spacing, viscosity).step, dt=dt)
    in_jax = Flow(jax.numpy, jax.numpy.fft, jax.scipy.fft, size, spacing, viscosity)
    jitted, on_device = jax.jit(partial(in_jax.step, dt=dt)), jax.device_put(start)

    def threaded_numpy() -> list[np.ndarray]:
        with scipy.fft.set_workers(fusile.get_num_threads()):
            return in_numpy(start)

    ours.step(dt)
    for field, want, theirs in zip(ours.state, threaded_numpy(), jitted(on_device), strict=True):
        check(np.asarray(field.values), want, "float64")
        check(np.asarray(theirs), want, "float64")
    return {
        "fusile": partial(ours.step, dt),
        "numpy": threaded_numpy,
        "jax": lambda: jax.block_until_ready(jitted(on_device)),
    }


def main() -> None:
    parts = {"strain": strain, "sums": sums, "model": model}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), metavar="PART")
    parser.add_argument("--first", nargs=2, type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.first:
        return first_evaluation(*options.first)
    if not WARM_HEAP.items() <= os.environ.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | WARM_HEAP)
    for name in options.parts:
        if name not in parts:
            parser.error(f"there is no part '{name}', only {', '.join(parts)}")
        parts[name]()


if __name__ == "__main__":
    main()
