"""The programs of `basic`, with the least change that lets Numba compile them."""

import inspect

import numpy as np

SHIFTS = np.random.default_rng(0).integers(-50, 50, (150, 2))


def version_of(program):
    """The one below, or else the program itself, with NumPy as a global."""
    if program.__name__ not in globals():
        _, source = inspect.getsource(program).split("\n", 1)
        exec(source.replace("(np, ", "(", 1), globals())
    return globals()[program.__name__]


def back_substitution(a, x):
    for _ in range(30):
        for i in range(89, -1, -1):
            x[i] = (1 - a[i, i + 1 :] @ x[i + 1 :]) / (90 + a[i, i])
    return x


def tiny_complex_products(blocks):
    total = np.zeros((40, 3, 3), np.complex128)
    for i in range(40):
        for j in range(40):
            total[i] += blocks[i, j] @ blocks[j, i]
    return total


def patches(images, weights):
    out = np.empty((6, 26, 26, 12))
    for i in range(26):
        for j in range(26):
            out[:, i, j] = (images[:, i : i + 3, j : j + 3, :, None] * weights).sum(1).sum(1).sum(1)
    return out


def random_rolls(a):
    for down, across in SHIFTS:
        a = (a + a[(np.arange(200) - down) % 200][:, (np.arange(200) - across) % 200]) / 2
    return a


def series(x):
    total = np.zeros_like(x)
    for k in range(1, 100):
        total += np.sin(k * x) / k
    return total
