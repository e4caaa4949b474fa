"""Random numbers: NumPy's own streams, and a counter-based generator that fuses.

`default_rng`, `RandomState`, `seed` and the functions beside it are NumPy's generators, taking and
giving Fusile's arrays. A `Key` computes its numbers inside the kernel that uses them, anywhere.
"""

from __future__ import annotations

from typing import Any

import numpy

from . import _streams
from ._key import Key as Key
from ._streams import Generator as Generator
from ._streams import RandomState as RandomState
from ._streams import default_rng as default_rng

__all__ = ["Key", *numpy.random.__all__]


def __getattr__(name: str) -> Any:
    """One of NumPy's bit generators, or a function of its global stream."""
    if name not in numpy.random.__all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    found = getattr(numpy.random, name)
    if not isinstance(found, type):
        found = _streams.function(name, found)
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return sorted(__all__)
