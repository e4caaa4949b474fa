"""Seventeen more, as textbooks write them."""

from .registry import program


@program((100, 100))
def cholesky_by_rows(np, a):
    a = a + a.T + 100 * np.eye(100)
    for i in range(100):
        for j in range(i):
            a[i, j] = (a[i, j] - np.dot(a[i, :j], a[j, :j])) / a[j, j]
        a[i, i] = np.sqrt(a[i, i] - np.dot(a[i, :i], a[i, :i]))
    return a


@program((150, 150))
def eliminate_with_pivots(np, a):
    for k in range(149):
        pivot = k + np.argmax(np.abs(a[k:, k]))
        a[[k, pivot]] = a[[pivot, k]]
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= np.outer(a[k + 1 :, k], a[k, k + 1 :])
    return a


@program((1500,))
def levinson(np, r):
    r, y = r / 2000, np.zeros(1500)
    y[0] = alpha = -r[0]
    beta = 1.0
    for k in range(1, 1500):
        beta *= 1 - alpha * alpha
        alpha = -(r[k] + np.dot(np.flip(r[:k]), y[:k])) / beta
        y[:k] += alpha * np.flip(y[:k])
        y[k] = alpha
    return y


@program((80, 80), (80, 60))
def triangular_update(np, c, a):
    for i in range(80):
        c[i, : i + 1] *= 1.2
        for k in range(60):
            c[i, : i + 1] += 1.5 * a[i, k] * a[: i + 1, k]
    return c


@program((120, 120))
def tridiagonal_sweeps(np, u):
    p, q = np.zeros_like(u), np.zeros_like(u)
    for _ in range(10):
        for j in range(1, 119):
            p[:, j] = 0.5 / (2 - 0.5 * p[:, j - 1])
            q[:, j] = (u[:, j] + 0.5 * q[:, j - 1]) / (2 - 0.5 * p[:, j - 1])
        for j in range(118, 0, -1):
            u[:, j] = p[:, j] * u[:, j + 1] + q[:, j]
    return u


@program((200, 200))
def shortest_paths(np, path):
    for k in range(200):
        path[:] = np.minimum(path, np.add.outer(path[:, k], path[k, :]))
    return path


@program((24000,), (24000,), (3000,))
def sparse_rows(np, values, places, x):
    columns, y = (places * 3000).astype(np.int32), np.empty(3000)
    starts = np.arange(0, 24001, 8)
    for i in range(3000):
        row = slice(starts[i], starts[i + 1])
        y[i] = values[row] @ x[columns[row]]
    return y


@program((3,))
def runge_kutta(np, y):
    def slope(y):
        return np.array([y[1] - 0.1 * y[0], -np.sin(y[0]) + 0.2 * y[2], -0.3 * y[2]])

    for _ in range(1000):
        a = slope(y)
        b = slope(y + 0.005 * a)
        c = slope(y + 0.005 * b)
        y = y + 0.01 / 6 * (a + 2 * b + 2 * c + slope(y + 0.01 * c))
    return y


@program((20, 20), (1500, 20))
def viterbi(np, moves, emitted):
    moves, emitted = np.log(moves), np.log(emitted)
    best, back = emitted[0], np.zeros((1500, 20), np.int64)
    for t in range(1, 1500):
        scores = best[:, None] + moves
        back[t] = scores.argmax(axis=0)
        best = scores.max(axis=0) + emitted[t]
    path = [best.argmax()]
    for t in range(1499, 0, -1):
        path.append(back[t, path[-1]])
    return np.array(path)


@program((600, 4))
def small_clusters(np, points):
    centres = points[:6].copy()
    for _ in range(60):
        nearest = ((points[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
        for k in range(6):
            centres[k] = points[nearest == k].mean(axis=0)
    return centres


@program((20000,))
def conjugate_gradients(np, b):
    x, r, p = np.zeros_like(b), b.copy(), b.copy()
    size = r @ r
    for _ in range(200):
        image = 2.01 * p
        image[1:] -= p[:-1]
        image[:-1] -= p[1:]
        step = size / (p @ image)
        x += step * p
        r -= step * image
        size, old = r @ r, size
        p = r + size / old * p
    return x


@program((25, 3), (25,))
def few_bodies(np, x, mass):
    v = np.zeros_like(x)
    for _ in range(300):
        apart = x[None] - x[:, None]
        pull = (np.sum(apart**2, axis=-1) + 0.1) ** -1.5 * mass
        v += 1e-3 * np.einsum("ij,ijk->ik", pull, apart)
        x += 1e-3 * v
    return x


@program((150, 150))
def heat_plate(np, u):
    for _ in range(300):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
        u[0], u[-1] = 1, u[-2]
    return u


@program((300, 500), (300,))
def particle_filter(np, noise, seen):
    x, means = noise[0].copy(), []
    for t in range(300):
        x = 0.9 * x + 0.3 * (noise[t] - 0.5)
        weights = np.exp(-((x - seen[t]) ** 2))
        weights /= weights.sum()
        means.append(np.dot(weights, x))
        x = x[np.searchsorted(np.cumsum(weights), (np.arange(500) + 0.5) / 500)]
    return np.array(means)


@program((120, 120))
def escaping_points(np, jitter):
    c = np.linspace(-2, 0.6, 120) + 1j * np.linspace(-1.2, 1.2, 120)[:, None] + 1e-3 * jitter
    c, where, steps = c.ravel(), np.arange(14400), np.zeros(14400)
    z = np.zeros_like(c)
    for step in range(100):
        z = z * z + c
        stays = np.abs(z) < 2
        steps[where[~stays]] = step
        z, c, where = z[stays], c[stays], where[stays]
    return steps


@program((400, 32), (96, 256))
def recurrent_cell(np, xs, w):
    w, h, c = (w - 0.5) / 4, np.zeros(64), np.zeros(64)
    for x in xs:
        i, f, o, g = np.split(np.concatenate([x, h]) @ w, 4)
        c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        h = np.tanh(c) / (1 + np.exp(-o))
    return h


@program((2000,))
def moving_statistics(np, x):
    out = np.empty((500, 3))
    for i in range(500):
        window = x[i : i + 50 + i]
        out[i] = window.std(), np.median(window), np.linalg.norm(np.diff(window))
    return out
