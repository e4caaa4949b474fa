"""The programs of `basic` that can be traced, as JAX's users would rewrite them.

There are no writes, loops are JAX's own, and a slice that shifts is a mask.
"""

import jax
import jax.numpy as np
import numpy
from jax.lax import dynamic_slice, fori_loop, scan

jax.config.update("jax_enable_x64", True)


def back_substitution(a, x):
    def step(count, x):
        i = 89 - count % 90
        return x.at[i].set((1 - np.where(np.arange(90) > i, a[i], 0) @ x) / (90 + a[i, i]))

    return fori_loop(0, 30 * 90, step, x)


def orthogonalise(a):
    def column(j, a):
        a = a.at[:, j].divide(np.sqrt(np.dot(a[:, j], a[:, j])))
        return fori_loop(j + 1, 50, lambda k, a: a.at[:, k].add(-a[:, j] * (a[:, j] @ a[:, k])), a)

    return fori_loop(0, 50, column, a)


def tiny_complex_products(blocks):
    def step(count, total):
        i, j = count // 40, count % 40
        return total.at[i].add(blocks[i, j] @ blocks[j, i])

    return fori_loop(0, 1600, step, np.zeros((40, 3, 3), complex))


def kalman(f, measured):
    f, h = f / 7, np.eye(4, 12)

    def step(state, z):
        x, p = f @ state[0], f @ state[1] @ f.T + 0.01 * np.eye(12)
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + np.eye(4))
        return (x + gain @ (z - h @ x), p - gain @ h @ p), None

    return scan(step, (np.zeros(12), np.eye(12)), measured)[0][0]


def short_stencil(u):
    return fori_loop(0, 1500, lambda _, u: u.at[1:-1].set((u[:-2] + u[1:-1] + u[2:]) / 3), u)


def small_grid_with_walls(p, source):
    def step(_, p):
        around = p[1:-1, 2:] + p[1:-1, :-2] + p[2:, 1:-1] + p[:-2, 1:-1]
        p = p.at[1:-1, 1:-1].set((around - source[1:-1, 1:-1]) / 4)
        p = p.at[:, 0].set(p[:, 1])
        p = p.at[0].set(p[1])
        return p.at[:, -1].set(p[:, -2]).at[-1].set(0)

    return fori_loop(0, 400, step, p)


def patches(images, weights):
    def step(count, out):
        i, j = count // 26, count % 26
        patch = dynamic_slice(images, (0, i, j, 0), (6, 3, 3, 4))
        return out.at[:, i, j].set((patch[..., None] * weights).sum((1, 2, 3)))

    return fori_loop(0, 26 * 26, step, np.empty((6, 26, 26, 12)))


def appending(rows):
    return scan(lambda _, k: (None, rows[k % 200].max()), None, np.arange(1500))[1]


def random_rolls(a):
    shifts = numpy.random.default_rng(0).integers(-50, 50, (150, 2))
    return scan(lambda a, shift: ((a + np.roll(a, shift, (0, 1))) / 2, None), a, shifts)[0]


def series(x):
    return sum(np.sin(k * x) / k for k in range(1, 100))


def small_network(x, w, v):
    y = x[:, :1] * x[:, 1:2]

    def step(_, weights):
        w, v = weights
        hidden = np.tanh(x @ w)
        miss = (hidden @ v - y) / 64
        return w - 0.05 * x.T @ (miss @ v.T * (1 - hidden**2)), v - 0.05 * hidden.T @ miss

    return fori_loop(0, 600, step, (w - 0.5, v - 0.5))[0]


def both_sides_of_a_matrix(a, x):
    return a @ x + x @ a


def factorise(a):
    return np.linalg.cholesky(a + a.T + 1000 * np.eye(1000))
