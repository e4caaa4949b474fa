"""Holds forward mode to finite differences, and reverse mode to forward mode."""

import fusile
import numpy as np


def noise(shape, seed=0, dtype="float64"):
    rng = np.random.default_rng(seed)
    real, imaginary = rng.normal(size=shape), rng.normal(size=shape)
    return np.asarray(real + 1j * imaginary if "complex" in str(dtype) else real, dtype)


def like(arrays, seed):
    return tuple(noise(np.shape(x), seed + at, np.asarray(x).dtype) for at, x in enumerate(arrays))


def copies(arrays):
    return tuple(np.array(x) for x in arrays)


def tupled(function):
    def results(*arguments):
        result = function(*arguments)
        return tuple(result) if isinstance(result, tuple | list) else (result,)

    return results


def differences(function, primals, tangents, step=1e-4):
    """Central ones, of fourth order."""

    def at(distance):
        moved = [np.array(x + distance * t) for x, t in zip(primals, tangents, strict=True)]
        return copies(function(*moved))

    values = zip(*(at(k * step) for k in (-2, -1, 1, 2)), strict=True)
    return [(a - 8 * b + 8 * c - d) / (12 * step) for a, b, c, d in values]


def pairing(cotangents, tangents):
    """Their real product, and how large its terms are."""
    terms = [np.asarray(c) * np.asarray(t) for c, t in zip(cotangents, tangents, strict=True)]
    return sum(x.sum().real for x in terms), sum(abs(x).sum() for x in terms)


def require_close(got, want, tolerance):
    for ours, theirs in zip(got, want, strict=True):
        assert np.shape(ours) == np.shape(theirs) and np.isfinite(theirs).all()
        scale = tolerance * (1 + np.abs(theirs).max(initial=0))
        np.testing.assert_allclose(np.asarray(ours), theirs, 0, scale)


def check_modes(function, primals, tangents, transform=lambda f: f):
    """The results and their tangents, once reverse mode has agreed with them."""
    values, slopes = transform(lambda x, t: fusile.jvp(function, x, t))(copies(primals), tangents)
    cotangents = like(values, 20)

    def reverse(x, c):
        again, pull = fusile.vjp(function, *x)
        return again, pull(c)

    again, pulled = transform(reverse)(copies(primals), cotangents)
    require_close(again, values, 1e-12)
    assert [(x.shape, x.dtype) for x in pulled] == [(x.shape, x.dtype) for x in copies(primals)]
    (one, size), (other, its) = pairing(cotangents, slopes), pairing(pulled, tangents)
    assert abs(one - other) <= 1e-11 * (1 + size + its), f"forward {one}, reverse {other}"
    return values, slopes


def check(function, *primals, order=2, transform=lambda f: f, tolerance=1e-8):
    """Checks the derivatives of `function`, and those of its reverse mode up to this `order`."""
    function, tangents = tupled(function), like(primals, 10)
    values, slopes = check_modes(function, primals, tangents, transform)
    plain = fusile.fuse(function)
    require_close(values, plain(*copies(primals)), 1e-12)
    require_close(slopes, differences(plain, primals, tangents), tolerance)
    if order > 1:
        count = len(primals)

        def pulled(*all):
            return fusile.vjp(function, *all[:count])[1](all[count:])

        options = {"order": order - 1, "transform": transform, "tolerance": 10 * tolerance}
        check(pulled, *primals, *like(values, 30), **options)
