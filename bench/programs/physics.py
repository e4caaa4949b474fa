"""Simulations."""

import numpy as np


def heat(n=512, steps=100):
    u = np.zeros((n, n))
    u[n // 4 : n // 2, n // 4 : n // 2] = 100.0
    for _ in range(steps):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        u[0, :] = u[1, :]
        u[:, -1] = 0.0
    return u


def nbody(n=500, steps=10):
    rng = np.random.default_rng(0)
    pos, vel, mass = rng.normal(size=(n, 3)), np.zeros((n, 3)), rng.uniform(0.5, 1.5, n)
    for _ in range(steps):
        d = pos[np.newaxis, :, :] - pos[:, np.newaxis, :]
        r2 = np.sum(d**2, axis=2) + 0.01
        vel += 1e-4 * np.sum(d * (mass / (r2 * np.sqrt(r2)))[:, :, np.newaxis], axis=1)
        pos += 0.01 * vel
    return pos, 0.5 * np.sum(mass * np.sum(vel**2, axis=1))


def lattice_boltzmann(n=200, steps=30):
    cx, cy = [0, 1, 0, -1, 0, 1, -1, -1, 1], [0, 0, 1, 0, -1, 1, 1, -1, -1]
    w = [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4
    y, x = np.mgrid[0:n, 0 : 2 * n]
    f = np.ones((9, n, 2 * n))
    f[1] += 0.1 * np.cos(2 * np.pi * y / n) * np.sin(np.pi * x / n)
    for _ in range(steps):
        for i in range(9):
            f[i] = np.roll(f[i], (cy[i], cx[i]), axis=(0, 1))
        rho = f.sum(axis=0)
        ux = np.sum(f * np.array(cx)[:, None, None], axis=0) / rho
        uy = np.sum(f * np.array(cy)[:, None, None], axis=0) / rho
        for i in range(9):
            cu = cx[i] * ux + cy[i] * uy
            equilibrium = rho * w[i] * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2))
            f[i] += (equilibrium - f[i]) / 0.6
    return f


def schroedinger(n=256, steps=20):
    x = np.linspace(-10, 10, n, endpoint=False)
    X, Y = np.meshgrid(x, x)
    k = 2 * np.pi * np.fft.fftfreq(n, d=20 / n)
    kinetic = np.exp(-0.005j * (k[:, None] ** 2 + k[None, :] ** 2))
    psi = np.exp(-(X**2 + Y**2) / 2 + 1j * X)
    for _ in range(steps):
        psi *= np.exp(-0.01j * (0.1 * (X**2 + Y**2) + np.abs(psi) ** 2))
        psi = np.fft.ifft2(kinetic * np.fft.fft2(psi))
    return np.abs(psi) ** 2


def oscillator(steps=2000):
    def slope(state):
        x, v, phase = state
        return np.array([v, -0.2 * v - np.sin(x) + 0.3 * np.cos(phase), 1.2])

    path, dt = np.zeros((steps + 1, 3)), 0.01
    path[0] = [1.0, 0.0, 0.0]
    for i in range(steps):
        y = path[i]
        k1 = slope(y)
        k2 = slope(y + 0.5 * dt * k1)
        k3 = slope(y + 0.5 * dt * k2)
        k4 = slope(y + dt * k3)
        path[i + 1] = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return path
