"""Where a GPU's decompositions run: in its own kernels, in the vendor's library, or on the host."""

import fusile
import numpy as np
import pytest
from fusile import linalg
from fusile._testing import options
from support import HAS_LIBRARIES, computed, counting

pytestmark = pytest.mark.gpu


def sample(shape, dtype):
    parts = np.random.default_rng(0).normal(size=(2, *shape))
    return parts[0] + 1j * parts[1] if dtype == "complex128" else parts[0]


def assert_near(got, want):
    np.testing.assert_allclose(np.asarray(got), want, atol=1e-9 * np.abs(want).max())


@pytest.fixture(autouse=True)
def small_blocks():
    """Small matrices then take several panels, and are large enough for a library."""
    with options(miniature=True):
        yield


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(37, 37), (2, 18, 18), (70, 3, 3)])
def test_triangular_factors_never_leave_the_device(shape, dtype):
    a, b = sample(shape, dtype), sample((*shape[:-1], 5), dtype)
    positive = a @ a.conj().mT + np.eye(shape[-1])
    with counting() as work:
        assert_near(linalg.solve(computed(a), computed(b)), np.linalg.solve(a, b))
        assert_near(linalg.inv(computed(a)), np.linalg.inv(a))
        assert_near(linalg.det(computed(a)), np.linalg.det(a))
        assert_near(linalg.cholesky(computed(positive)), np.linalg.cholesky(positive))
    assert work.host_visits == 0
    assert (work.library_calls > 0) == (HAS_LIBRARIES and shape[-1] > 16)

    a[..., -2] = 0
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        linalg.solve(computed(a), computed(b))
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        linalg.cholesky(computed(positive - 1e3 * np.eye(shape[-1])[-2]))


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("mode", ["reduced", "complete"])
@pytest.mark.parametrize("shape", [(41, 19), (2, 18, 29), (70, 4, 3)])
def test_qr_never_leaves_the_device(shape, mode, dtype):
    a = sample(shape, dtype)
    with counting() as work:
        q, r = map(np.asarray, linalg.qr(computed(a), mode))
    assert work.host_visits == 0
    assert_near(r, np.linalg.qr(a, mode).R)
    assert_near(q @ r, a)
    assert_near(q.conj().mT @ q, np.eye(q.shape[-1]) + 0 * q.mT @ q)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(30, 19), (2, 19, 30)])
def test_spectra_come_from_the_library_or_the_host(shape, dtype):
    a = sample(shape, dtype)
    hermitian = a @ a.conj().mT
    with counting() as work:
        u, s, vh = map(np.asarray, linalg.svd(computed(a), full_matrices=False))
        full = linalg.svd(computed(a))
        values, vectors = map(np.asarray, linalg.eigh(computed(hermitian)))
        assert_near(linalg.svdvals(computed(a)), np.linalg.svdvals(a))
        assert_near(linalg.eigvalsh(computed(hermitian)), np.linalg.eigvalsh(hermitian))
    assert (work.host_visits, work.library_calls) == ((0, 5) if HAS_LIBRARIES else (5, 0))
    assert_near(u * s[..., None, :] @ vh, a)
    assert_near(
        np.asarray(full.U)[..., :19] * s[..., None, :] @ np.asarray(full.Vh)[..., :19, :], a
    )
    assert_near(vectors * values[..., None, :] @ vectors.conj().mT, hermitian)


def test_a_visit_to_the_host_is_shown_and_its_results_come_back():
    a = computed(sample((20, 20), "float64"))
    with counting() as work, fusile.profile() as profile:
        values = linalg.eigvals(a * 2)
    assert (work.host_visits, values.device) == (1, a.device)
    assert "eig" in str(profile)
    assert_near(values.sum(), 2 * np.trace(np.asarray(a)))


def test_a_polynomial_is_fitted():
    x = np.linspace(0, 1, 50)
    assert_near(fusile.polyfit(computed(x), computed(3 * x**2 - x + 2), 2), [3, -1, 2])
