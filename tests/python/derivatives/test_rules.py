"""Every operation's first and second derivatives, in both modes."""

import fusile
import fusile as xp
import numpy as np
import pytest
from fusile import control, grad, hessian, jit, special
from fusile import linalg as la

from .checks import check, noise

UFUNCS = {
    x.__name__: x for x in (*vars(xp).values(), *vars(special).values()) if type(x) is xp.ufunc
}


def gives(ufunc, dtype):
    try:
        return ufunc(*[xp.ones(1, dtype)] * ufunc.nin).dtype.kind in "fc"
    except (TypeError, ValueError, AttributeError):
        return False


NAMES = sorted(set(UFUNCS) - {"matmul", "vecdot", "matvec", "vecmat"})
CASES = [
    (x, dtype) for x in NAMES for dtype in ("float64", "complex128") if gives(UFUNCS[x], dtype)
]


def operands_of(name, dtype):
    """Some at which the ufunc is smooth."""
    ufunc = UFUNCS[name]
    points = [[0.23, 0.41, 0.77, -0.61, 1.9, -2.3, 7.6], [0.52, 1.31, -0.28, 0.9, 2.7, -0.63, 3.1]]
    operands = [np.array(x) + (0.3j if dtype == "complex128" else 0) for x in points[: ufunc.nin]]
    with np.errstate(all="ignore"):
        is_defined = np.isfinite(np.asarray(ufunc(*map(xp.array, operands))))
    return [x[is_defined] for x in operands]


@pytest.mark.parametrize(("name", "dtype"), CASES)
def test_ufuncs(name, dtype):
    check(UFUNCS[name], *operands_of(name, dtype), tolerance=1e-7)


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (xp.sinc, [[0.0, 1e-9, 0.03, 1.0]]),
        (special.i1, [[0.0, 1e-9, 0.09]]),
        (special.j1, [[0.0, 1e-9, 0.09]]),
        (special.xlogy, [[0.0], [3.0]]),
        (xp.logaddexp, [[1.5], [1.5]]),
        (xp.logaddexp2, [[1.5], [1.5]]),
        (xp.fmod, [[0.0], [1.5]]),
        (xp.power, [[2.0, 2.0, 2.0, 2.0], [0.0, 1.0, 2.0, 0.5]]),
        (xp.divide, [[0.0, 3.0], [2.0, 2.0]]),
        (lambda x: [x**n for n in (0, 1, 2, 3, 5, 7.0, 40)], [[0.0, -0.5]]),
        (lambda x: [x.prod(), x.cumprod()], [[2.0, 0.0, 3.0, 0.0, 5.0]]),
    ],
)
def test_special_cases_of_smooth_functions(function, points):
    check(function, *map(np.array, points), order=3)


def written(x, y):
    x[1:, ::2] = x[:-1, ::2] * y[0, :3]
    x[0] += x[::-1, 1].sum()
    x[2, 3], y.T[1:3] = y[1, 1] * x[0, 0], x[1, 1]
    x[x > 0.3] *= 2
    y[y < 0] = x[0, 0]
    np.multiply(x, y, out=y, where=x > 0)
    x[[0, 0, 2], [1, 1, -1]] = y[0, :3]
    x[[3, 1, 3]] = y[2]
    x[:, [1, 1]] += y[:, :2]
    return x, y


def merged(x, y):
    np.add.at(x, ([0, 0, 3], [1, 1, 4]), y[0, :3] ** 2)
    np.maximum.at(x, [1, 1, 2], y[:3])
    np.minimum.at(y, (0, [0, 0]), x[3, :2])
    np.fill_diagonal(x, y[1])
    np.put_along_axis(y, x.argsort(1)[:, :2], x[:, 3:], 1)
    return x, y


def sorted_in_place(x, y):
    x.sort(0)
    return x * y


PAIRS = [
    written,
    merged,
    sorted_in_place,
    lambda x, y: [x[::-2, 1::3] * y[0, 0], x.T.reshape(2, 10)[1, 2:], x.reshape(-1)[3:17:2]],
    lambda x, y: [x.diagonal(1), np.diag(y[0]), np.trace(x), np.triu(x), x[None, :, 1, None]],
    lambda x, y: [
        np.tile(x, (2, 1)),
        np.repeat(x, 2, 1),
        np.repeat(y, [1, 0, 2, 1], 0),
        np.kron(x, y),
    ],
    lambda x, y: [
        np.lib.stride_tricks.sliding_window_view(x, (2, 3)) ** 2,
        np.roll(y, (1, 7), (0, 1)),
    ],
    lambda x, y: np.lib.stride_tricks.sliding_window_view(np.append(x, y), 18) ** 2,
    lambda x, y: [np.pad(x, 2, mode) * y[0, 0] for mode in ("constant", "edge", "wrap", "reflect")],
    lambda x, y: [
        np.stack([x, y], 1),
        np.hstack([x[0], 1.0, y[1, 1]]),
        np.array([x[0, 0], y[1, 2]]),
    ],
    lambda x, y: [
        x[[0, 3, 3, -1]],
        x[:, [[1], [1]]],
        x[[0, 1], [2, 2]],
        y[x > 0],
        np.take(x, [7, 7]),
    ],
    lambda x, y: [np.take_along_axis(x, y.argsort(0), 0), x[y.argmax() // 5], x.flat[[1, 1]]],
    lambda x, y: [np.where(x > y, x * y, 2.0), np.clip(x, -0.5, y**2), np.select([x > 0], [y], x)],
    lambda x, y: [x.sum(), x.mean(0), x.var(1), y.std(), x.prod(0), x.prod(), x.max(1), y.min()],
    lambda x, y: [x[x > 0].sum(), y[x > 0].mean(), np.sum(x * x, where=y > 0), np.ptp(x, 0)],
    lambda x, y: [
        f(np.where(y > 1, np.nan, x), 0) for f in (np.nansum, np.nanmean, np.nanmax, np.nanvar)
    ],
    lambda x, y: [
        special.logsumexp(x, 1),
        special.softmax(x, 0),
        np.average(x, 0, y**2),
        np.cov(x),
        np.corrcoef(y),
    ],
    lambda x, y: [
        x.cumsum(0),
        x.cumprod(1),
        np.maximum.accumulate(x, 1),
        np.logaddexp.accumulate(y),
    ],
    lambda x, y: [
        np.sort(x, 0),
        np.median(x, 1),
        np.quantile(y, [0.3, 0.9]),
        xp.top_k(x, 2)[0],
        np.unique(x),
    ],
    lambda x, y: [
        np.partition(x, 2)[:, 2],
        np.percentile(y, 50 + x[0, 0]),
        np.bincount([0, 2, 2, 1], x[:, 0]),
    ],
    lambda x, y: [
        np.interp(x, np.sort(y[0]), y[1]),
        np.gradient(x, axis=1),
        np.trapezoid(x, y),
        np.diff(x, 2),
    ],
    lambda x, y: [
        x @ y.T,
        x[0] @ y[1],
        x.T @ y[:, 0],
        np.outer(x[0], y[0]),
        np.einsum("ij,kj,k->i", x, y, y[:, 0]),
    ],
    lambda x, y: [np.convolve(x[0], y[1, :3]), np.polyval(x[0], y), np.cross(x[:, :3], y[:, :3])],
    lambda x, y: [la.norm(x), la.norm(x, 1, 0), la.norm(y, 2), la.norm(y, "nuc"), la.norm(x[0], 3)],
    lambda x, y: [
        la.pinv(x),
        la.lstsq(x.T, y[0])[0],
        la.matrix_power(x[:, :4], 3),
        np.polyfit(x[0], y[0], 2),
    ],
    lambda x, y: [
        np.fft.fft2(x + 1j * y),
        np.fft.ifft(x, 7),
        np.fft.rfft(x),
        np.fft.rfft(y, axis=0),
    ],
    lambda x, y: (
        [np.fft.irfft(x + 1j * y, n) for n in (8, 9)] + [xp.fft.dct(x), xp.fft.idct(y, axis=0)]
    ),
    lambda x, y: [
        abs(z := x * np.exp(1j * y)),
        np.angle(z),
        z.real * z.conj().imag,
        z.prod(0),
        z.var(),
    ],
    lambda x, y: [
        np.linspace(x[0], y[0], 4),
        np.full(3, x[0, 0]),
        np.meshgrid(x[0], y[1])[0],
        x % 0.7,
        np.unwrap(3 * x),
    ],
]


@pytest.mark.parametrize("function", PAIRS, ids=range(len(PAIRS)))
def test_array_functions(function):
    check(function, noise((4, 5)), noise((4, 5), 1), tolerance=1e-7)


def hermitian(a):
    return a @ a.mT.conj() + np.eye(a.shape[-2])


def outer(columns):
    """What does not depend on the phase of each column."""
    return columns[..., :, None, :] * columns[..., None, :, :].conj()


def by_svd(a, full):
    u, s, vh = la.svd(a, full_matrices=full)
    k = s.shape[-1]
    rest = [u[..., k:] @ u[..., k:].mT.conj(), vh[..., k:, :].mT @ vh[..., k:, :].conj()]
    return s, u[..., :, None, :k] * vh.mT[..., None, :, :k], *rest


def by_eig(a):
    values, vectors = la.eig(a)
    return np.exp(values).sum(-1), (outer(vectors) * values[..., None, None, :]).sum(-1)


def by_complete_qr(a):
    q, r = la.qr(a, "complete")
    return q[..., :3], r, q[..., 3:] @ q[..., 3:].mT.conj()


DECOMPOSITIONS = {
    "solve": (
        (2, 3, 3),
        lambda a: [la.solve(a, a.mT[..., :2] ** 2), la.solve(a[0], a[1, 0]), la.inv(a)],
    ),
    "det": ((2, 3, 3), lambda a: [la.det(a), *la.slogdet(a)]),
    "cholesky": ((2, 3, 3), lambda a: [la.cholesky(hermitian(a)), la.cholesky(a / 9 + np.eye(3))]),
    "qr": ((2, 4, 3), lambda a: [*la.qr(a), *la.qr(a.mT), la.qr(a, "r"), *by_complete_qr(a)]),
    "svd": ((2, 4, 3), lambda a: [*by_svd(a, True), *by_svd(a.mT, False), la.svdvals(a)]),
    "eigh": ((2, 3, 3), lambda a: [la.eigvalsh(a), la.eigh(a)[0], outer(la.eigh(a, "U")[1])]),
    "eig": ((3, 3), lambda a: [*by_eig(a), (la.eigvals(a) ** 3).sum()]),
}


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", DECOMPOSITIONS)
def test_decompositions(name, dtype):
    shape, function = DECOMPOSITIONS[name]
    check(function, noise(shape, 3, dtype), tolerance=1e-6)


@pytest.mark.parametrize("transform", [lambda f: f, jit], ids=["eager", "jit"])
def test_singular_matrices_have_cofactors(transform):
    for rank_two in np.arange(9.0).reshape(3, 3), np.diag([0.0, 0.0, 1.0]):
        check(la.det, rank_two, order=1, transform=transform)


def test_repeated_eigenvalues():
    a, weights = np.diag([1.0, 1.0, 3.0]), noise((3, 3))

    def of_the_plane(a):
        vectors = la.eigh(a)[1][:, :2]
        return (vectors @ vectors.T * weights).sum()

    def exponential(a):
        values, vectors = la.eigh(a)
        return vectors * np.exp(values) @ vectors.T

    for function in (
        of_the_plane,
        lambda a: (la.eigvalsh(a) ** 3).sum(),
        lambda a: exponential(a).trace(),
    ):
        plain, direction = fusile.fuse(function), noise((3, 3), 1)
        slope = (plain(a + 1e-6 * direction) - plain(a - 1e-6 * direction)) / 2e-6
        assert (grad(function)(a) * direction).sum() == pytest.approx(slope, 1e-7)
    # Its term within the plane is 0 / 0.
    assert np.isnan(grad(lambda a: (exponential(a) * weights).sum())(a)).any()


def looped(x, y):
    def step(i, state):
        u, v, trace = state
        u[1:-1] += 0.1 * np.sin(v[2:] - v[:-2]) * y[i % 4, 1:-1]
        trace[i] = u[2]
        return v, u, trace

    return control.fori_loop(0, 7, step, (x[0].copy(), x[1].copy(), np.zeros(7)))


def nested(x, y):
    def inner(total, row):
        bound = control.fori_loop(0, (row > 0).sum(), lambda _, v: np.tanh(v * row), total)
        return control.cond(row[0] > 0, lambda: bound * y[0], lambda: bound + row), bound.sum()

    return control.scan(inner, y[1], x, reverse=True)


LOOPS = [
    looped,
    nested,
    lambda x, y: control.while_loop(lambda v: (v * v).sum() < 900, lambda v: 1.3 * v + y, x),
    lambda x, y: control.fori_loop(3, 3, lambda _, v: v * y, x),
    lambda x, y: fusile.vmap(
        lambda u, v: control.while_loop(lambda w: abs(w[0]) < 9, lambda w: 2 * w + v, u)
    )(x, y),
    lambda x, y: fusile.vmap(grad(lambda u, v: (np.sort(u) * v).prod()))(x, y),
]


@pytest.mark.parametrize("transform", [lambda f: f, jit], ids=["eager", "jit"])
@pytest.mark.parametrize("function", LOOPS, ids=range(len(LOOPS)))
def test_loops_and_branches(function, transform):
    check(function, noise((4, 5)), noise((4, 5), 1), order=1, transform=transform, tolerance=1e-7)


def test_a_loops_second_derivative():
    check(looped, noise((4, 5)), noise((4, 5), 1), tolerance=1e-7)


def test_a_loop_that_only_its_replay_can_count():
    def decay(rate, rounds):
        return control.fori_loop(0, rounds[0], lambda _, x: x * rate, 1.0)

    slope = jit(grad(decay))
    for n in 0, 1, 16, 17, 257, 4096, 9001:
        assert slope(0.999, np.array([n])) == pytest.approx(n * 0.999 ** (n - 1), 1e-10)


def test_kinks_take_the_mean_slope():
    x = np.array([0.0, 2.0, 2.0])
    assert grad(lambda x: abs(x).sum())(x).tolist() == [0, 1, 1]
    assert grad(lambda x: np.maximum(x, 0).sum())(x).tolist() == [0.5, 1, 1]
    assert grad(np.max)(x).tolist() == [0, 0.5, 0.5]
    assert grad(la.norm)(0 * x).tolist() == [0, 0, 0]


def test_what_is_left_out_adds_nothing():
    def function(x):
        roots = np.sqrt(x)
        roots[x <= 0] = 0
        return (
            np.where(x > 0, x * np.log(x), 0).sum()
            + roots.sum()
            + (1 / x)[2]
            + np.log(x)[x > 0].sum()
        )

    x = np.array([-1.0, 0.0, 1.0])
    with np.errstate(all="ignore"):
        assert grad(function)(x).tolist() == jit(grad(function))(x).tolist() == [0, 0, 1.5]
        assert hessian(function)(x).tolist() == np.diag([0, 0, 1.75]).tolist()


def test_a_zero_cotangent_has_a_derivative():
    assert hessian(lambda x: (np.sin(x) ** 2).sum())(np.zeros(2)).tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "complex64"])
def test_narrow_dtypes(dtype):
    def function(x):
        return abs(np.tanh(x[[0, 0, 1]] @ x.T).astype("complex128")).sum() + abs(x).max()

    x = (noise((2, 3)) / 2).astype(fusile.dtype(dtype))
    got, want = grad(function)(x), grad(function)(x.real.astype("float64"))
    assert got.dtype == x.dtype
    np.testing.assert_allclose(got.astype("complex128"), want, atol=20 * float(xp.finfo(dtype).eps))
