"""Recovers the speed of sound in a medium from the waves that have crossed it.

The simulation is plain NumPy code that writes in place, and L-BFGS-B follows its gradient.
Writes wave_inversion.png, for which it needs Matplotlib.
"""

import argparse
from pathlib import Path

import fusile
import numpy as np
from scipy.optimize import minimize

DT = 0.5
MARGIN = 3


def traces(speed: np.ndarray) -> np.ndarray:
    """What receivers along the walls record, for one shot from the middle of each wall."""
    n = len(speed)
    shots, near, far = np.arange(4), MARGIN, n - 1 - MARGIN
    rows, columns = np.array([[near, far, n // 2, n // 2], [n // 2, n // 2, near, far]])
    gain = (DT * speed[1:-1, 1:-1]) ** 2
    old, u = np.zeros((4, n, n)), np.zeros((4, n, n))
    recorded = np.zeros((3 * n, 4, 4, n))
    for step, record in enumerate(recorded):
        middle = u[:, 1:-1, 1:-1]
        around = u[:, 2:, 1:-1] + u[:, :-2, 1:-1] + u[:, 1:-1, 2:] + u[:, 1:-1, :-2]
        old[:, 1:-1, 1:-1] = 2 * middle - old[:, 1:-1, 1:-1] + gain * (around - 4 * middle)
        old, u = u, old
        phase = (step - 20) / 7
        u[shots, rows, columns] += (1 - 2 * phase**2) * np.exp(-(phase**2))
        record[:] = np.stack([u[:, near], u[:, far], u[:, :, near], u[:, :, far]])
    return recorded


def misfit(speeds: np.ndarray, observed: np.ndarray) -> float:
    n = observed.shape[-1]
    return ((traces(speeds.reshape(n, n)) - observed) ** 2).sum()


def draw(pictures: dict[str, np.ndarray], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((6.4, 2.8), layout="constrained")
    for axes, (title, speed) in zip(figure.subplots(1, 2), pictures.items(), strict=True):
        image = axes.imshow(speed, cmap="RdBu_r", vmin=0.85, vmax=1.15)
        axes.set(title=title, xticks=[], yticks=[])
    figure.colorbar(image, ax=figure.axes, label="speed")
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=int, default=64, help="along each side")
    parser.add_argument("--iterations", type=int, default=100)
    parser.add_argument("--output", type=Path, default=Path("wave_inversion.png"))
    options = parser.parse_args()

    y, x = np.indices((options.cells, options.cells)) / options.cells
    true = 1 + 0.15 * np.exp(-((x - 0.38) ** 2 + (y - 0.4) ** 2) / 0.015)
    true -= 0.12 * np.exp(-((x - 0.65) ** 2 + (y - 0.63) ** 2) / 0.008)
    observed, guess = traces(true), np.ones(true.size)

    objective = fusile.jit(fusile.value_and_grad(misfit))
    limits = {"bounds": [(0.7, 1.3)] * true.size, "options": {"maxiter": options.iterations}}
    found = minimize(objective, guess, (observed,), "L-BFGS-B", jac=True, **limits)
    recovered = found.x.reshape(true.shape)
    error = np.linalg.norm(recovered - true) / np.linalg.norm(true - 1)
    print(f"the misfit fell to {found.fun / misfit(guess, observed):.0e}; error {error:.0%}")
    draw({"true": true, "recovered": recovered}, options.output)


if __name__ == "__main__":
    main()
