"""Each rule agrees with JAX's, where that has one."""

import fusile
import pytest

from .checks import like, noise, require_close, tupled
from .test_rules import CASES, UFUNCS, hermitian, operands_of, outer

pytestmark = [pytest.mark.long, pytest.mark.cpu]


@pytest.fixture(scope="module")
def jax():
    import jax.scipy

    jax.config.update("jax_enable_x64", True)
    return jax


def require_agreement(jax, ours, theirs, primals):
    ours, theirs, tangents = tupled(ours), tupled(theirs), like(primals, 10)
    values, slopes = fusile.jvp(ours, tuple(primals), tangents)
    require_close(slopes, jax.jvp(theirs, tuple(primals), tangents)[1], 1e-11)
    cotangents = like(values, 20)
    require_close(
        fusile.vjp(ours, *primals)[1](cotangents), jax.vjp(theirs, *primals)[1](cotangents), 1e-11
    )


# JAX has no derivative for these. It takes the sign of a complex number for a constant, and its
# `acosh` has the wrong sign left of the imaginary axis.
LACKING = {"nextafter", "j0", "j1"}
LACKING_COMPLEX = {"acosh", "sign", "maximum", "minimum", "fmax", "fmin", "xlogy", "rint"}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (x, dtype)
        for x, dtype in CASES
        if x not in LACKING and not ("complex" in dtype and x in LACKING_COMPLEX)
    ],
)
def test_ufuncs(jax, name, dtype):
    theirs = getattr(jax.numpy, name, None) or getattr(jax.scipy.special, name)
    require_agreement(jax, UFUNCS[name], theirs, operands_of(name, dtype))


def by_svd(xp, x, y):
    u, s, vh = xp.linalg.svd(x, full_matrices=False)
    return s, u @ vh, outer(u)


FUNCTIONS = [
    lambda xp, x, y: [
        x[::-2, 1:] * y[0, 0],
        x.T.reshape(-1),
        x.diagonal(),
        xp.roll(x, 2),
        xp.pad(x, 1),
    ],
    lambda xp, x, y: [x[xp.array([0, 0, 3])], xp.concatenate([x, y]), xp.where(x.real > 0, x, y)],
    lambda xp, x, y: [
        x.sum(0),
        x.prod(1),
        x.real.max(0),
        x.imag.min(),
        x.var(),
        x.cumsum(1),
        x.cumprod(0),
    ],
    lambda xp, x, y: [
        xp.sort(x.real),
        xp.quantile(y.real, 0.3),
        xp.interp(x.real, xp.sort(y[0].real), y[1].real),
    ],
    lambda xp, x, y: [
        x @ y.T,
        xp.fft.fft2(x),
        xp.fft.ifft(y),
        xp.fft.rfft(x.real),
        xp.fft.irfft(y, 8),
    ],
    lambda xp, x, y: [
        xp.linalg.solve(x[:, :4], y),
        xp.linalg.inv(y[:, 1:]),
        xp.linalg.det(x[:, 1:]),
    ],
    lambda xp, x, y: [
        *xp.linalg.qr(x.T),
        xp.linalg.cholesky(hermitian(x)),
        xp.linalg.slogdet(y[:, 1:])[1],
    ],
    lambda xp, x, y: [xp.linalg.eigvalsh(hermitian(x)), outer(xp.linalg.eigh(hermitian(y))[1])],
    lambda xp, x, y: (xp.linalg.eigvals(x[:, 1:]) ** 3).sum(),
    by_svd,
]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("function", FUNCTIONS, ids=range(len(FUNCTIONS)))
def test_array_functions(jax, function, dtype):
    primals = [noise((4, 5), seed, dtype) for seed in range(2)]
    require_agreement(
        jax, lambda *x: function(fusile, *x), lambda *x: function(jax.numpy, *x), primals
    )
