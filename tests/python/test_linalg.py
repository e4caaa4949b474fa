"""`fusile.linalg` against NumPy's. What is not unique is held to its defining equations instead."""

import itertools
import sys
import threading

import fusile
import numpy as np
import pytest
from fusile import linalg
from support import DEVICE, assert_close, assert_same, computed, counting

DTYPES = ["int16", "float32", "float64", "complex64", "complex128"]
SQUARE = [(1, 1), (2, 2), (8, 8), (9, 9), (2, 3, 4, 4), (35, 35), (0, 0), (0, 3, 3), (2, 0, 0)]
OBLONG = [(7, 3), (3, 7), (5, 4), (2, 4, 5), (60, 20), (4, 0), (0, 4)]


def sample(shape, dtype="float64", seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        x = x + 1j * rng.normal(size=shape)
    return (20 * x if np.dtype(dtype).kind == "i" else x).astype(dtype)


def adjoint(a):
    return np.conj(a).mT


def assert_near(got, want, epsilons):
    """Within so many epsilons of the largest entry."""
    assert_close(got, want, epsilons, np.abs(want[np.isfinite(want)]).max(initial=0))


def allowance(a):
    """A stable method's error in epsilons, which grows with the side."""
    return 8 * max(*a.shape[-2:], 2)


def conditioned(a):
    """The same for a result that is as sensitive as `a` is ill-conditioned."""
    return allowance(a) * (float(np.linalg.cond(a).max()) if a.size else 1)


def arrays(result):
    return [np.asarray(x) for x in (result if isinstance(result, tuple) else [result])]


def assert_like_numpy(name, *operands, epsilons, **options):
    got = getattr(linalg, name)(*map(computed, operands), **options)
    want = getattr(np.linalg, name)(*operands, **options)
    assert getattr(got, "_fields", None) == getattr(want, "_fields", None)
    for x, y in zip(arrays(got), arrays(want), strict=True):
        assert_near(x, y, epsilons) if y.dtype.kind in "fc" else assert_same(x, y)


def assert_orthonormal(q):
    identity = np.broadcast_to(np.eye(q.shape[-1], dtype=q.dtype), q.shape[:-2] + q.shape[-1:] * 2)
    assert_near(adjoint(q) @ q, identity, allowance(q))


def assert_alike(got, want):
    assert [(x.shape, x.dtype) for x in arrays(got)] == [(x.shape, x.dtype) for x in arrays(want)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_square_matrices(dtype):
    for shape in SQUARE:
        a = sample(shape, dtype)
        for name in ["inv", "det", "slogdet"]:
            if name != "det" or shape[-1] < 30:
                assert_like_numpy(name, a, epsilons=conditioned(a))
        for sides in [shape[-1:], (shape[-1], 2), (2, *shape[:-1], 3)]:
            assert_like_numpy("solve", a, sample(sides, dtype, 1), epsilons=conditioned(a))
        wide = a.astype(np.result_type(a, 1.0))
        definite = wide @ adjoint(wide) + np.eye(shape[-1], dtype=wide.dtype)
        for upper, triangle in [(False, np.tril), (True, np.triu)]:
            epsilons = conditioned(definite)
            assert_like_numpy("cholesky", triangle(definite), upper=upper, epsilons=epsilons)


@pytest.mark.parametrize("dtype", DTYPES)
def test_qr_and_svd(dtype):
    for shape in SQUARE + OBLONG:
        a = sample(shape, dtype)
        for mode in ["reduced", "complete"]:
            q, r = arrays(linalg.qr(a, mode))
            assert_alike((q, r), np.linalg.qr(a, mode))
            assert_orthonormal(q)
            assert_near(q @ r, a.astype(q.dtype), allowance(a))
            assert not np.tril(r, -1).any() and not np.linalg.diagonal(r).imag.any()
            if a.dtype.kind != "c":
                assert_like_numpy("qr", a, mode=mode, epsilons=conditioned(a))
        assert_same(linalg.qr(a, "r"), linalg.qr(a).R)
        assert_like_numpy("svdvals", a, epsilons=allowance(a))
        for full in [False, True]:
            u, s, vh = arrays(linalg.svd(a, full))
            assert_alike((u, s, vh), np.linalg.svd(a, full))
            assert_orthonormal(u), assert_orthonormal(adjoint(vh))
            k = s.shape[-1]
            rebuilt = u[..., :k] * s[..., None, :] @ vh[..., :k, :]
            assert_near(rebuilt, a.astype(u.dtype), allowance(a))


def assert_eigenpairs(a):
    values, vectors = arrays(linalg.eig(a))
    assert values.dtype == vectors.dtype == np.result_type(np.result_type(a, 1.0), 1j)
    residual = a @ vectors - vectors * values[..., None, :]
    assert_close(residual, 0 * vectors, allowance(a), np.abs(a).max(initial=0) * a.shape[-1])
    assert_near(np.linalg.norm(vectors, axis=-2), np.ones_like(values.real), allowance(a))


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvalues(dtype):
    for shape in SQUARE:
        a = sample(shape, dtype)
        for triangle in "LU":
            assert_like_numpy("eigvalsh", a, UPLO=triangle, epsilons=allowance(a))
        hermitian = a + adjoint(a)
        values, vectors = arrays(linalg.eigh(hermitian))
        assert_alike((values, vectors), np.linalg.eigh(hermitian))
        assert_orthonormal(vectors)
        assert_near(hermitian @ vectors, vectors * values[..., None, :], allowance(a))
        assert_eigenpairs(a)
        got = np.asarray(linalg.eigvals(a))
        gaps = np.abs(got[..., None] - np.linalg.eigvals(a)[..., None, :]).min(-2, initial=np.inf)
        bound = allowance(a) * np.finfo(got.dtype).eps * np.abs(got).max(initial=0)
        assert (gaps <= bound).all()


@pytest.mark.cpu
def test_hermitian_reads_the_lower_triangle():
    a = sample((2, 4, 4), "complex128")
    assert_like_numpy("pinv", a, hermitian=True, epsilons=allowance(a) * 8)
    assert_like_numpy("svd", a, compute_uv=False, hermitian=True, epsilons=allowance(a))
    assert linalg.matrix_rank(fusile.asarray([[1.0, 5], [1, 1]]), hermitian=True) == 1


AWKWARD = {
    "zero": np.zeros((4, 4)),
    "identity": np.eye(4),
    "ones": np.ones((5, 5)),
    "jordan": np.eye(33) + np.eye(33, k=1),
    "nilpotent": np.eye(20, k=1),
    "cycle": np.roll(np.eye(6), 1, 0),
    "rotations": np.kron(np.eye(2), [[0.0, -1], [1, 0]]) + np.eye(4, k=2),
    "huge": 1e300 * sample((4, 4)),
    "tiny": 1e-290 * sample((4, 4)),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("unit", [1, 1j])
def test_awkward_matrices(name, unit):
    a = AWKWARD[name] * unit
    assert_eigenpairs(a)
    for function in ["svdvals", "eigvalsh", "matrix_rank"]:
        assert_like_numpy(function, a, epsilons=allowance(a))
    q, r = arrays(linalg.qr(a))
    assert_orthonormal(q), assert_near(q @ r, a, allowance(a))


def test_bad_scaling_loses_no_digits():
    weights = 1e5 ** np.arange(4)
    a = sample((4, 4))
    a += a.T
    values = np.sort(np.asarray(linalg.eigvals(a * weights / weights[:, None])).real)
    assert_near(values, np.linalg.eigvalsh(a), allowance(a))
    assert_eigenpairs(sample((80, 80)) * np.logspace(0, -30, 80))
    # A second column that differs from the first by less than `rows` epsilons.
    tall = np.stack([np.ones(4000), 1 + 1e-12 * sample(4000)], 1)
    assert_like_numpy("svdvals", tall, epsilons=16)
    assert_like_numpy("det", np.diag([1e-200, 1e-200, 1e300]), epsilons=1000)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_what_singular_values_give(dtype):
    deficient = (sample((6, 2), "int16") @ sample((2, 4), "int16")).astype(dtype)
    for a in [sample((7, 3), dtype), sample((3, 7), dtype), deficient]:
        epsilons = conditioned(sample(a.shape)) ** 1.5
        assert_like_numpy("pinv", a, rtol=None, epsilons=epsilons)
        assert_like_numpy("lstsq", a, sample(len(a), dtype, 1), epsilons=epsilons)
        assert_like_numpy("matrix_rank", a, epsilons=0)
    stack = sample((2, 3, 3), dtype)
    assert_like_numpy("lstsq", stack[0, :, :2], stack[1], rcond=-1, epsilons=conditioned(stack))
    assert_like_numpy("pinv", stack, rcond=np.array([0.5, 0]), epsilons=conditioned(stack))
    assert_like_numpy("pinv", stack[:, :0], epsilons=0)
    assert_like_numpy("matrix_rank", stack, tol=1.0, epsilons=0)
    assert_like_numpy("matrix_rank", stack, rtol=np.array([0.5, 0]), epsilons=0)
    stack[0, 1] = 0
    for p in ["fro", 1, -np.inf]:
        assert_like_numpy("cond", stack, p=p, epsilons=conditioned(stack[1]))
    for p in [None, -2, "nuc"]:
        assert_like_numpy("cond", stack[1], p=p, epsilons=conditioned(stack[1]))


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("norm", [(3, 4, 5)], {}),
        ("norm", [(0,)], {"ord": np.inf}),
        *[("norm", [(6, 9)], {"ord": p, "axis": 0}) for p in [0, 1, 3, -1, np.inf, -np.inf]],
        *[("norm", [(3, 4, 5)], {"ord": p, "axis": (2, 0), "keepdims": True}) for p in [None, -1]],
        ("vector_norm", [(3, 4, 5)], {"axis": (0, 2), "keepdims": True}),
        ("matrix_norm", [(3, 4, 5)], {"ord": np.inf, "keepdims": True}),
        *[("matrix_power", [(2, 3, 3)], {"n": n}) for n in [0, 1, 5]],
        ("cross", [(3, 5), (2, 3, 1)], {"axis": -2}),
        ("trace", [(2, 4, 5)], {"offset": 1}),
        ("outer", [(4,), (5,)], {}),
        *[("norm", [(4, 5)], {"ord": p}) for p in [2, -2, "nuc"]],
        ("matrix_power", [(3, 3)], {"n": -2}),
        ("tensorinv", [(6, 2, 3)], {"ind": 1}),
        ("tensorsolve", [(2, 6, 3), (6,)], {"axes": (0, 2)}),
    ],
    ids=str,
)
def test_compositions(name, shapes, options):
    for dtype in ["int64", "complex64"]:
        operands = [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]
        assert_like_numpy(name, *operands, epsilons=64, **options)


def test_a_chain_takes_its_cheapest_order():
    factors = [sample(shape, "int16").astype("int64") for shape in [(9,), (9, 4), (4, 7), (7, 2)]]
    assert_same(linalg.multi_dot(factors), np.linalg.multi_dot(factors))
    # Taken from either end, this would store a matrix as large as the result.
    tall = computed(np.ones((600, 10)))
    with counting() as work:
        product = linalg.multi_dot([tall, tall.T, tall, tall.T])
        fusile.eval(product)
    assert product[0, 0] == 60_000 and work.allocated_bytes < 1.5 * 600 * 600 * 8


SINGULAR, NAN = [[1, 2], [2, 4]], np.full((3, 3), np.nan)


@pytest.mark.parametrize(
    ("name", "operands", "words"),
    [
        ("inv", [[np.eye(2), SINGULAR]], "Singular matrix"),
        ("inv", [np.ones((9, 9))], "Singular matrix"),
        ("cholesky", [-np.eye(9)], "Matrix is not positive definite"),
        ("solve", [SINGULAR, [1, 1]], "Singular matrix"),
        ("cholesky", [[[1, 2], [2, 1]]], "Matrix is not positive definite"),
        ("det", [np.ones((2, 3))], "must be square"),
        ("qr", [[1, 2]], "two axes"),
        ("eig", [NAN], "must not contain infs or NaNs"),
        ("svd", [NAN], "SVD did not converge"),
        ("lstsq", [SINGULAR, [1, 2, 3]], "Incompatible dimensions"),
    ],
)
def test_errors_are_numpys(name, operands, words):
    assert linalg.LinAlgError is np.linalg.LinAlgError
    for module in [np.linalg, linalg]:
        with pytest.raises(np.linalg.LinAlgError) as caught:
            getattr(module, name)(*operands)
    assert words in str(caught.value)


def test_what_is_not_finite_spoils_its_own_matrix():
    for bad, side in itertools.product([np.nan, np.inf], [3, 9]):
        stack = np.stack([np.eye(side), np.full((side, side), bad)])
        for name in ["inv", "det", "cholesky", "eigh", "qr"] + ["svd"] * (bad == np.inf):
            function = getattr(linalg, name)
            for both, alone in zip(
                arrays(function(stack)), arrays(function(stack[0])), strict=True
            ):
                assert_same(both[0], alone)
                assert np.isnan(both[1]).any()
    assert arrays(linalg.slogdet(SINGULAR)) == [0, -np.inf] and linalg.det(SINGULAR) == 0


def test_bits_depend_on_neither_threads_nor_neighbours():
    stack, before = computed(sample((60, 9, 9))), fusile.get_num_threads()
    for function in [linalg.inv, linalg.qr, linalg.eigh, linalg.svd]:
        try:
            fusile.set_num_threads(1)
            alone = arrays(function(stack))
            fusile.set_num_threads(3)
            shared = arrays(function(stack))
        finally:
            fusile.set_num_threads(before)
        for x, y, last in zip(alone, shared, arrays(function(stack[-1])), strict=True):
            assert_same(x, y)
            # On a GPU the size of the stack decides how many threads share a sum.
            assert_same(x[-1], last) if DEVICE == "cpu" else assert_near(x[-1], last, 1000)


@pytest.mark.cpu
def test_other_threads_run_during_a_decomposition():
    a, go, ran = computed(sample((100, 100))), threading.Event(), threading.Event()
    waiter = threading.Thread(target=lambda: (go.wait(), ran.set()))
    waiter.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        assert any(linalg.inv(a).ndim and ran.is_set() for _ in range(2000))
    finally:
        sys.setswitchinterval(interval)
        waiter.join()


def test_a_norm_is_fused(all_compiled):
    a = fusile.eye(40)
    with counting() as work:
        assert linalg.norm(a * 3, axis=1).tolist() == [3] * 40
    assert work.launches == 1


@pytest.mark.cpu
def test_numpys_own_eigenvalues_keep_its_dtype():
    matrix = np.array([[2.0, 1.0], [0.5, 3.0]])
    assert_same(np.linalg.eigvals(fusile.array(matrix)), np.linalg.eigvals(matrix))
    fused = fusile.fuse(lambda a: np.linalg.eig(a + 1).eigenvectors)
    assert fused(matrix).dtype == np.linalg.eig(matrix + 1).eigenvectors.dtype


@pytest.mark.cpu
def test_a_decomposition_is_one_step_with_several_results(all_compiled):
    source = np.random.default_rng(0).normal(size=(60, 40))
    with counting() as work:
        q, r = fusile.linalg.qr(computed(source) * 2)
    assert work.launches == 0 and "1 qr" in fusile.explain(r + 1)
    fusile.eval(r)
    assert fusile.explain(q).kernels == 0
    np.testing.assert_allclose(q @ r, source * 2, atol=1e-12)
    # Either result can be had when the other has been dropped.
    for kept in (0, 1):
        assert_same(fusile.linalg.qr(computed(source) * 2)[kept], (q, r)[kept])


@pytest.mark.cpu
@pytest.mark.parametrize("dtype", ["float64", pytest.param("complex128", marks=pytest.mark.long)])
def test_threads_share_one_large_matrix_and_do_not_change_its_bits(dtype):
    parts = np.random.default_rng(0).normal(size=(2, 400, 400))
    a = parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]
    positive, usual, results = a @ a.conj().T + np.eye(400), fusile.get_num_threads(), []
    try:
        for threads in [1, 3]:
            fusile.set_num_threads(threads)
            factors = linalg.cholesky(positive), linalg.solve(a, positive), *linalg.qr(a)
            results.append([*map(np.array, (*factors, *linalg.eigh(positive)))])
    finally:
        fusile.set_num_threads(usual)
    for alone, shared in zip(*results, strict=True):
        assert_same(shared, alone)
    lower, solution, q, r, values, vectors = results[0]
    np.testing.assert_allclose(vectors * values @ vectors.conj().T, positive, atol=1e-8)
    for got, want in [(lower @ lower.conj().T, positive), (a @ solution, positive), (q @ r, a)]:
        np.testing.assert_allclose(got, want, atol=1e-8)


@pytest.mark.heavy
@pytest.mark.parametrize("side", [97, 241])
def test_sides_that_end_within_a_strip_or_a_panel(side):
    a = sample((side, side))
    assert_like_numpy("inv", a, epsilons=conditioned(a))
    assert_like_numpy("slogdet", a, epsilons=conditioned(a))
    assert_like_numpy("cholesky", a @ a.T + np.eye(side), epsilons=allowance(a))
    for matrix in [a[:, :70], a[:70]]:
        q, r = arrays(linalg.qr(computed(matrix), mode="complete"))
        assert_near(q @ r, matrix, allowance(a))
        assert_near(q.T @ q, np.eye(len(q)), allowance(a))
    a[:, side - 3] = 0
    with pytest.raises(np.linalg.LinAlgError, match="[Ss]ingular"):
        linalg.inv(computed(a))
