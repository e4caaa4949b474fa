"""Printing under NumPy's options. Fusile's own printer knows only the defaults."""

from __future__ import annotations

import builtins

import numpy

from ._core import Array
from ._fallback import for_numpy

_DEFAULTS = {
    "edgeitems": 3, "threshold": 1000, "floatmode": "maxprec", "precision": 8, "suppress": False,
    "linewidth": 75, "nanstr": "nan", "infstr": "inf", "sign": "-", "formatter": None,
}  # fmt: skip


def customised(array: Array, form: str) -> str | None:
    """What the built-in function `form` gives for `array`, if an option has been changed."""
    if array.ndim == 0:
        return None
    options = dict(numpy.get_printoptions())
    if all(options[name] == default for name, default in _DEFAULTS.items()):
        return None
    return str(getattr(builtins, form)(for_numpy(array)))
