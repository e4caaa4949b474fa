"""Numerical methods."""

import numpy as np


def lu(n=400):
    a = np.random.default_rng(1).normal(size=(n, n))
    order = np.arange(n)
    for k in range(n - 1):
        p = k + np.argmax(np.abs(a[k:, k]))
        if p != k:
            a[[k, p]] = a[[p, k]]
            order[[k, p]] = order[[p, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return np.tril(a, -1) + np.eye(n), np.triu(a), order


def tridiagonal(n=128, levels=60):
    z, y, x = np.ogrid[0:levels, 0:n, 0:n]
    kappa = 1 + 0.5 * np.sin(0.1 * x) * np.cos(0.2 * y) * np.exp(-z / 20)
    a, b, c, d = -kappa, 1 + 2 * kappa, -kappa, 20 - 0.1 * z + kappa
    cp, dp = np.zeros_like(d), np.zeros_like(d)
    cp[0], dp[0] = c[0] / b[0], d[0] / b[0]
    for k in range(1, levels):
        m = b[k] - a[k] * cp[k - 1]
        cp[k] = c[k] / m
        dp[k] = (d[k] - a[k] * dp[k - 1]) / m
    t = np.empty_like(d)
    t[-1] = dp[-1]
    for k in range(levels - 2, -1, -1):
        t[k] = dp[k] - cp[k] * t[k + 1]
    return t


def polynomial(n=200_000, terms=300):
    x = np.linspace(-1, 1, n)
    coefficients = np.cos(np.arange(terms)) / (1 + np.arange(terms))
    y = np.zeros_like(x)
    for c in coefficients[::-1]:
        y = y * x + c
    return y


def conjugate_gradient(n=256, steps=100):
    def apply(p):
        q = 4.1 * p
        q[1:] -= p[:-1]
        q[:-1] -= p[1:]
        q[:, 1:] -= p[:, :-1]
        q[:, :-1] -= p[:, 1:]
        return q

    b = np.outer(np.linspace(0, 1, n), np.cos(np.linspace(0, 9, n)))
    x, r, p = np.zeros((n, n)), b.copy(), b.copy()
    old = np.sum(r * r)
    for _ in range(steps):
        q = apply(p)
        alpha = old / np.sum(p * q)
        x += alpha * p
        r -= alpha * q
        new = np.sum(r * r)
        if np.sqrt(new) < 1e-12:
            break
        p = r + new / old * p
        old = new
    return x


def mandelbrot(n=500, steps=60):
    y, x = np.ogrid[-1.2 : 1.2 : n * 1j, -2 : 0.6 : n * 1j]
    c = x + 1j * y
    z, count, alive = np.zeros_like(c), np.zeros(c.shape, dtype=int), np.ones(c.shape, dtype=bool)
    for _ in range(steps):
        z[alive] = z[alive] ** 2 + c[alive]
        alive &= np.abs(z) <= 2
        count[alive] += 1
    return count
