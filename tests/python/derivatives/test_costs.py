"""What reverse mode launches and stores."""

from pathlib import Path

import fusile
import numpy as np
import pytest
from fusile import checkpoint, control, grad, jit
from support import assert_close, counting, run_python

from .checks import noise

pytestmark = pytest.mark.cpu


def laplacian(u):
    return u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]


def relaxed(u):
    u = u.copy()
    u[1:-1, 1:-1] += 0.1 * laplacian(u)
    return u


@pytest.mark.parametrize(
    "stencil",
    [
        laplacian,
        relaxed,
        lambda u: np.roll(u, 1, 0) - np.roll(u, -1, 1),
        lambda u: u[::2, ::2] + u[1::2, 1::2],
        lambda u: np.lib.stride_tricks.sliding_window_view(u, 3, 1).sum(-1),
    ],
)
def test_the_adjoint_of_a_stencil_is_one_kernel(stencil):
    u = noise((200, 200))
    adjoint = jit(lambda u, cotangent: fusile.vjp(stencil, u)[1](cotangent))
    plan = adjoint.explain(u, stencil(u))
    assert plan.kernels == 1 and "scatter" not in str(plan)


def test_a_loop_over_elements_copies_no_array():
    def smooth(x):
        x = x.copy()
        for i in range(1, 300):
            x[i] = np.sin(x[i - 1]) * x[i]
        return x[299]

    x = fusile.array(noise(100_000))
    with counting() as work:
        fusile.eval(grad(smooth)(x))
    assert work.allocated_bytes < 10 * x.nbytes


@pytest.mark.parametrize("kind", ["fori_loop", "scan", "checkpoint", "jit"])
def test_memory_grows_as_the_square_root_of_the_steps(kind):
    source = f"from derivatives.test_costs import peak_of; print(peak_of({kind!r}, 900))"
    peak = run_python(source, PYTHONPATH=str(Path(__file__).parents[1]))
    assert 30 < float(peak) < 100


def peak_of(kind, steps):
    """The most memory that the gradient of so many steps takes, in states."""

    def step(u):
        return u + 0.01 * np.sin(np.roll(u, 1))

    def function(u):
        if kind == "fori_loop":
            return control.fori_loop(0, steps, lambda _, u: step(u), u).sum()
        if kind == "scan":
            return control.scan(lambda u, _: (step(u), u.mean()), u, length=steps)[1][-1] * u.size
        for _ in range(steps):
            u = checkpoint(step)(u)
        return u.sum()

    u = fusile.zeros(1 << 15)
    slopes = (jit if kind == "jit" else fusile.fuse)(grad(function))(u)
    assert_close(slopes, np.full(u.shape, 1.01 ** (steps - (kind == "scan"))), 2000)
    return fusile.stats()["peak_bytes"] / u.nbytes
