"""Times a step of examples/gyre.py beside the same scheme in NumPy and under jax.jit.

Each runs in a process of its own, with an empty kernel cache, and they take turns at a few steps
each. All must end in NumPy's state.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import runpy
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

EXAMPLE = str(Path(__file__).parents[1] / "examples/gyre.py")
CONTENDERS = ["numpy", "jax.jit", "fusile", "fusile.jit"]
DT, LEAD = 600.0, 0.6
STEPS_A_TURN = 3


def prepare(name: str, size: Sequence[int]) -> tuple[Callable[[], Any], Callable[[], Any]]:
    """What takes a step, and what gives the state."""
    import fusile
    from ocean import Ocean

    model = runpy.run_path(EXAMPLE)
    ocean = model["Ocean"](model["basin"](size))
    random = np.random.default_rng(0)
    for field in (ocean.u, ocean.v):
        field.set(0.05 * random.normal(size=field.shape))
    fields = list((ocean.state | ocean.memory).values())
    fusile.eval(*fields)
    if name.startswith("fusile"):
        step = fusile.jit(ocean.step) if name == "fusile.jit" else ocean.step
        return lambda: step(DT, LEAD), lambda: [field.values for field in fields]

    state, wait = [np.array(field.values) for field in fields], list
    if name == "numpy":
        step = Ocean(np, model, ocean).step
    else:
        import jax

        jax.config.update("jax_enable_x64", True)
        step = jax.jit(Ocean(jax.numpy, model, ocean, jax.lax.scan).step, donate_argnums=0)
        state, wait = jax.device_put(state), jax.block_until_ready

    def advance() -> None:
        state[:] = wait(step(state, DT, LEAD))

    return advance, lambda: state


def work(name: str, size: Sequence[int], cache: str, parent: Connection) -> None:
    """Takes as many steps as it is asked for and sends their times, and at last its state."""
    os.environ["FUSILE_CACHE_DIR"] = cache
    start = time.perf_counter()
    step, state = prepare(name, size)
    parent.send(time.perf_counter() - start)
    while count := parent.recv():
        times = []
        for _ in range(count):
            start = time.perf_counter()
            step()
            times.append(time.perf_counter() - start)
        parent.send(times)
    parent.send([np.array(x) for x in state()[:4]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs=3, default=(360, 160, 30))
    parser.add_argument("--turns", type=int, default=6)
    options = parser.parse_args()

    context, pipes, setups = multiprocessing.get_context("spawn"), {}, {}
    times: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    with tempfile.TemporaryDirectory() as caches:
        for name in CONTENDERS:
            pipes[name], theirs = context.Pipe()
            context.Process(
                target=work, args=(name, options.size, f"{caches}/{name}", theirs)
            ).start()
            theirs.close()
            setups[name] = pipes[name].recv()
        for _ in range(options.turns):
            for name, pipe in pipes.items():
                pipe.send(STEPS_A_TURN)
                times[name] += pipe.recv()
        states = {}
        for name, pipe in pipes.items():
            pipe.send(0)
            states[name] = pipe.recv()

    warm = {name: statistics.median(all[STEPS_A_TURN:]) for name, all in times.items()}
    print(f"{'':12}{'set-up':>9}{'first':>9}{'second':>9}{'warm':>10}{'x NumPy':>9}{'x JAX':>7}")
    for name in CONTENDERS:
        for got, want in zip(states[name], states["numpy"], strict=True):
            np.testing.assert_allclose(got, want, 0, 1e-9 * np.abs(want).max(), err_msg=name)
        first, second = times[name][:2]
        print(
            f"{name:12}{setups[name]:7.2f} s{first:7.2f} s{second:7.2f} s{1e3 * warm[name]:7.0f} ms"
            f"{warm['numpy'] / warm[name]:9.1f}{warm['jax.jit'] / warm[name]:7.1f}"
        )


if __name__ == "__main__":
    main()
