"""Seventeen programs of small steps, changing shapes and large calls."""

import numpy

from .registry import program


@program((90, 90), (90,))
def back_substitution(np, a, x):
    for _ in range(30):
        for i in reversed(range(90)):
            x[i] = (1 - a[i, i + 1 :] @ x[i + 1 :]) / (90 + a[i, i])
    return x


@program((70, 50))
def orthogonalise(np, a):
    for j in range(50):
        a[:, j] /= np.sqrt(np.dot(a[:, j], a[:, j]))
        for k in range(j + 1, 50):
            a[:, k] -= a[:, j] * np.dot(a[:, j], a[:, k])
    return a


@program((40, 40, 3, 3), dtype="complex128")
def tiny_complex_products(np, blocks):
    total = np.zeros((40, 3, 3), complex)
    for i in range(40):
        for j in range(40):
            total[i] += blocks[i, j] @ blocks[j, i]
    return total


@program((2000,), dtype="uint8")
def checksum(np, data):
    state = 0
    for byte in data:
        for _ in range(4):
            state = (state >> 1) ^ (0x91 if (state ^ byte) & 1 else 0)
            byte >>= 1
    return np.array(state)


@program((90,), (90,), dtype="int32")
def common_subsequence(np, p, q):
    table = np.zeros((91, 91), np.int32)
    for i in range(90):
        for j in range(90):
            same = 1 if p[i] % 4 == q[j] % 4 else 0
            table[i + 1, j + 1] = max(table[i, j] + same, table[i, j + 1], table[i + 1, j])
    return table


@program((12, 12), (400, 4))
def kalman(np, f, measured):
    f, h, x, p = f / 7, np.eye(4, 12), np.zeros(12), np.eye(12)
    for z in measured:
        x, p = f @ x, f @ p @ f.T + 0.01 * np.eye(12)
        gain = p @ h.T @ np.linalg.inv(h @ p @ h.T + np.eye(4))
        x, p = x + gain @ (z - h @ x), p - gain @ h @ p
    return x


@program((200,), (3000, 3))
def metropolis(np, data, draws):
    at, best = np.array([0.0, 1.0]), -np.inf
    for draw in draws:
        trial = at + 0.05 * (draw[:2] - 0.5)
        score = -np.sum((data - trial[0]) ** 2) / (2 * trial[1] ** 2) - 200 * np.log(
            np.abs(trial[1])
        )
        if np.log(draw[2]) < score - best:
            at, best = trial, score
    return at


@program((3000,))
def short_stencil(np, u):
    for _ in range(1500):
        u[1:-1] = (u[:-2] + u[1:-1] + u[2:]) / 3
    return u


@program((51, 51), (51, 51))
def small_grid_with_walls(np, p, source):
    for _ in range(400):
        old = p.copy()
        p[1:-1, 1:-1] = (
            old[1:-1, 2:] + old[1:-1, :-2] + old[2:, 1:-1] + old[:-2, 1:-1] - source[1:-1, 1:-1]
        ) / 4
        p[:, 0], p[0, :] = p[:, 1], p[1, :]
        p[:, -1] = p[:, -2]
        p[-1, :] = 0
    return p


@program((6, 28, 28, 4), (3, 3, 4, 12))
def patches(np, images, weights):
    out = np.empty((6, 26, 26, 12))
    for i in range(26):
        for j in range(26):
            out[:, i, j] = (images[:, i : i + 3, j : j + 3, :, None] * weights).sum((1, 2, 3))
    return out


@program((200, 200))
def appending(np, rows):
    out = np.zeros(0)
    for k in range(1500):
        out = np.append(out, rows[k % 200].max())
    return out


@program((200, 200))
def random_rolls(np, a):
    for shift in numpy.random.default_rng(0).integers(-50, 50, (150, 2)).tolist():
        a = (a + np.roll(a, shift, (0, 1))) / 2
    return a


@program((1000,))
def series(np, x):
    return sum(np.sin(k * x) / k for k in range(1, 100))


@program((64, 20), (20, 32), (32, 1))
def small_network(np, x, w, v):
    w, v, y = w - 0.5, v - 0.5, x[:, :1] * x[:, 1:2]
    for _ in range(600):
        hidden = np.tanh(x @ w)
        miss = (hidden @ v - y) / 64
        w -= 0.05 * x.T @ (miss @ v.T * (1 - hidden**2))
        v -= 0.05 * hidden.T @ miss
    return w


@program((500, 128), (4, 128, 384))
def decoding(np, embed, layers):
    embed, layers, ids = embed - 0.5, (layers - 0.5) / 6, [1, 2, 3]
    for _ in range(30):
        x = embed[ids]
        for w in layers:
            normed = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
            heads = []
            for q, k, v in zip(
                *(np.split(part, 8, -1) for part in np.split(normed @ w, 3, -1)), strict=True
            ):
                s = q @ k.T / 4 - 1e10 * (1 - np.tri(len(ids)))
                e = np.exp(s - s.max(-1, keepdims=True))
                heads.append(e / e.sum(-1, keepdims=True) @ v)
            x = x + np.hstack(heads)
        ids.append(int(np.argmin(x[-1] @ embed.T)))
    return x


@program((3000, 3000), (3000,))
def both_sides_of_a_matrix(np, a, x):
    return a @ x + x @ a


@program((1000, 1000))
def factorise(np, a):
    return np.linalg.cholesky(a + a.T + 1000 * np.eye(1000))
