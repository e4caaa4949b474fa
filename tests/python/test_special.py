"""`fusile.special`, against mpmath's values and SciPy's conventions.

`python tests/python/test_special.py` prints the table of `docs/accuracy.md`.
"""

import fusile
import fusile.special
import mpmath
import numpy as np
import pytest
import scipy.special
from support import FLUSHES, assert_close, assert_same, computed, counting

EXACT = {
    "erf": mpmath.erf,
    "erfc": mpmath.erfc,
    "erfinv": mpmath.erfinv,
    "ndtr": mpmath.ncdf,
    "gamma": mpmath.gamma,
    "gammaln": lambda x: mpmath.loggamma(x).real,
    "digamma": mpmath.digamma,
    "expit": lambda x: 1 / (1 + mpmath.exp(-x)),
    "logit": lambda x: mpmath.log(x / (1 - x)),
    "i0": lambda x: mpmath.besseli(0, x),
    "i1": lambda x: mpmath.besseli(1, x),
    "j0": mpmath.j0,
    "j1": mpmath.j1,
}
DTYPES = ["float32", "float64"]
MOST_ULP = 6


def arguments(name, dtype, count):
    """Small, moderate and large ones, and those next to the ends of a bounded domain."""
    rng, limits = np.random.default_rng(0), np.finfo(dtype)
    small = np.exp(rng.uniform(np.log(limits.tiny) / 2, 0, count))
    if name in ("erfinv", "logit"):
        near_one = 1 - np.exp(rng.uniform(np.log(limits.eps), 0, count))
        sizes = np.concatenate([small, near_one, rng.uniform(0, 1, 2 * count)])
    else:
        most = 1e6 if name in ("gammaln", "digamma", "j0", "j1") else np.log(limits.max)
        large = np.exp(rng.uniform(0, np.log(most), count))
        sizes = np.concatenate([small, large, rng.uniform(0, 2, count), rng.uniform(2, 12, count)])
    x = (sizes * (1 if name == "logit" else rng.choice([-1, 1], sizes.size))).astype(dtype)
    return x[x != np.round(x)]


def scale(name, x):
    """The size of the terms that cancel at a zero, where an error can only be small beside them."""
    if name in ("j0", "j1"):
        return np.where(abs(x) > 2, np.sqrt(2 / np.pi / abs(x)), 0)
    if name == "gammaln":
        return np.where(x < 0, np.maximum(1, scipy.special.gammaln(1 - x)), 0)
    return np.where(x < 0, np.maximum(1, np.log1p(abs(x))), 0) if name == "digamma" else 0


def worst_error(name, dtype, count):
    x, limits = arguments(name, dtype, count), np.finfo(dtype)
    got = np.array(getattr(fusile.special, name)(computed(x)))
    assert got.dtype == dtype
    with mpmath.workprec(100):
        exact = [EXACT[name](mpmath.mpf(one)) for one in x.tolist()]
        errors = np.array([float(abs(a - b)) for a, b in zip(got.tolist(), exact, strict=True)])
    want = np.array([float(one) for one in exact]).astype(dtype)
    assert_same(got[np.isinf(want)], want[np.isinf(want)])
    units = np.spacing(np.maximum(abs(want), scale(name, x)).astype(dtype))
    is_checked = np.isfinite(want) & (abs(want) > (limits.tiny / limits.eps if FLUSHES else -1))
    return (errors / units)[is_checked].max()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXACT)
def test_errors(name, dtype, both_paths):
    assert worst_error(name, dtype, 40) <= MOST_ULP


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXACT)
def test_poles_infinities_and_nan_are_scipys(name, dtype, both_paths):
    x = np.array([0, -0.0, 1, -1, 2, -2, 0.5, -170, 1000, -1000, np.inf, -np.inf, np.nan], dtype)
    want = getattr(scipy.special, name)(x.astype(float)).astype(dtype)
    if name in ("i0", "i1", "j0", "j1"):
        # SciPy has NaN in place of their limits, and loses digits of a large angle.
        is_sound = ~(abs(x) >= (1000 if "j" in name else np.inf))
        x, want = x[is_sound], want[is_sound]
    assert_close(getattr(fusile.special, name)(computed(x)), want, 100)


def test_xlogy(both_paths):
    x, y = np.meshgrid([0, 1.5, -2, np.nan], [0, 0.3, 7, -1, np.inf, np.nan])
    assert_close(fusile.special.xlogy(computed(x), computed(y)), scipy.special.xlogy(x, y), 4)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1)])
def test_softmax_and_logsumexp(axis, both_paths):
    a, b = np.random.default_rng(0).normal(size=(2, 7, 30))
    x, special = computed(a + 900), fusile.special
    assert_close(special.softmax(x, axis), scipy.special.softmax(a + 900, axis), 20)
    assert_close(special.logsumexp(x, axis), scipy.special.logsumexp(a + 900, axis), 4)
    got = special.logsumexp(x, axis, b, keepdims=True, return_sign=True)
    want = scipy.special.logsumexp(a + 900, axis, b, keepdims=True, return_sign=True)
    assert_close(got[0], want[0], 20)
    assert_same(got[1], want[1])


@pytest.mark.filterwarnings("error::fusile.FallbackWarning")
@pytest.mark.parametrize("dtype", [*DTYPES, "int32"])
def test_scipys_own_functions_fuse(dtype, all_compiled):
    source = np.arange(1, 30).astype(dtype)
    x = computed(source)
    with counting() as work:
        got = scipy.special.erf(x) + scipy.special.gammaln(x) * scipy.special.xlogy(x, x)
    assert work.launches == 0 and fusile.explain(got).kernels == 1
    scipys = scipy.special
    assert_close(
        got, scipys.erf(source) + scipys.gammaln(source) * scipys.xlogy(source, source), 20
    )


if __name__ == "__main__":
    np.seterr(all="ignore")
    for name in EXACT:
        print(f"| `{name}` |", *(f"{worst_error(name, dtype, 1000):.1f} |" for dtype in DTYPES))
