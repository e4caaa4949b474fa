"""SciPy's special functions, fused on every device. `docs/accuracy.md` has their errors.

Those of `scipy.special` that are ufuncs come here when they are given Fusile's arrays.
"""

from __future__ import annotations

from typing import Any

from . import _core as core
from . import _functions, _ufuncs  # noqa: F401
from ._common import as_array, as_arrays, inexact
from ._core import _SPECIAL, ndarray

__all__ = sorted([*_SPECIAL, "logsumexp", "softmax"])

digamma = psi = _SPECIAL["digamma"]
erf = _SPECIAL["erf"]
erfc = _SPECIAL["erfc"]
erfinv = _SPECIAL["erfinv"]
expit = _SPECIAL["expit"]
gamma = _SPECIAL["gamma"]
gammaln = _SPECIAL["gammaln"]
i0 = _SPECIAL["i0"]
i1 = _SPECIAL["i1"]
j0 = _SPECIAL["j0"]
j1 = _SPECIAL["j1"]
logit = _SPECIAL["logit"]
ndtr = _SPECIAL["ndtr"]
xlogy = _SPECIAL["xlogy"]


def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    """`log(sum(b * exp(a)))`, without overflow. A negative sum gives NaN, or a sign of -1."""
    if b is None and not return_sign:
        return _functions.logsumexp(inexact(as_array(a)), axis, keepdims=keepdims)
    terms, weights = as_arrays(a, True if b is None else b)
    logarithm, sign = core._weighted_logsumexp(terms, weights, axis, keepdims)
    return (logarithm, sign) if return_sign else core.where(sign < 0, float("nan"), logarithm)[()]


def softmax(x: Any, axis: Any = None) -> ndarray:
    """`exp(x)`, scaled so that it sums to 1 along `axis`, or else over all its elements."""
    return core._softmax(x, axis)
