"""Finds the small change to a shear layer's start that most raises the energy of its billows.

That is the gradient of the final energy of vertical motion, through every step of the model and
its pressure solves, with respect to the initial velocity.
"""

import argparse
import math

import fusile as xp
from fusile.fields import Bounded, Field, Flat, Grid, Periodic
from shear_layer import Model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", type=int, default=64, help="cells from bottom to top")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()

    size, spacing = (options.levels, options.levels), 15 / options.levels
    grid = Grid(size, (0, 15), None, (-7.5, 7.5), (Periodic, Flat, Bounded))
    model = Model(grid, viscosity=spacing / 40)
    step = xp.checkpoint(model.step)

    def final_energy(u: Field, w: Field) -> Field:
        for field in model.state + model.increments:
            field.set(0)
        model.u.set(u)
        model.w.set(w)
        model.b.set(lambda x, z: 0.08 * xp.tanh(z))
        for _ in range(options.steps):
            step(0.6 * spacing)
        return (model.w**2).mean() / 2

    u = Field(grid, model.u.location, lambda x, z: xp.tanh(z))
    w = Field(
        grid, model.w.location, lambda x, z: 0.02 * xp.sin(math.tau * x / 15) * xp.exp(-z * z)
    )
    energy, (of_u, of_w) = xp.value_and_grad(final_energy, (0, 1))(u, w)

    length, nudge = math.sqrt(float((of_u**2).sum()) + float((of_w**2).sum())), 1e-5
    nudged = final_energy(u + nudge / length * of_u, w + nudge / length * of_w)
    print(f"energy {energy:.3e}; along its gradient it rises at {length:.4e}")
    print(f"a second run, nudged that way, gives {(float(nudged) - energy) / nudge:.4e}")


if __name__ == "__main__":
    main()
