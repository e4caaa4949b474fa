"""Operands whose products are exact, and a comparison of such products with NumPy's."""

import fusile
import numpy as np
from support import assert_same, computed


def whole(shape, dtype="float64", seed=0):
    """Small whole numbers, on which every order of adding gives the same bits."""
    re, im = np.random.default_rng([seed, *shape]).integers(-3, 4, (2, *shape))
    return np.asarray(re + 1j * im if dtype.startswith("complex") else re).astype(dtype)


def check(source, **arrays):
    """`source` gives the same in both libraries. Adding 0 hides the sign of a zero."""
    want = eval(source, {"xp": np, **arrays})
    got = eval(source, {"xp": fusile, **{name: computed(x) for name, x in arrays.items()}})
    assert isinstance(got, fusile.ndarray) == isinstance(want, np.ndarray)
    fusile.eval(got)
    assert_same(np.asarray(got) + want.dtype.type(0), want + want.dtype.type(0))
