"""Libraries that use Fusile through the Array API, as SciPy and scikit-learn can be told to.

They look up each operand's namespace, by way of `array_api_compat`, and refuse a mixture. A NumPy
scalar belongs to NumPy's, so the scalars that such a library computes stay Fusile's.
"""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from types import FrameType

from ._origin import is_library, package

_HELPERS = {"array_api_compat", "array_api_extra"}
_consumers = set(_HELPERS)


def _calling_modules() -> Iterator[str]:
    """The module of each frame outside Fusile, the innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        name = str(frame.f_globals.get("__name__"))
        if package(name) != "fusile":
            yield name
        frame = frame.f_back


def note_caller() -> bool:
    """Notes the library that is asking for Fusile's namespace, and returns whether it is such."""
    modules = _calling_modules()
    asker = next(modules, "")
    if "array_api_compat" not in asker:
        return False
    # The helper is either a library's own copy, or a package that it calls.
    packages = map(package, itertools.chain([asker], modules))
    _consumers.update(filter(is_library, [next((x for x in packages if x not in _HELPERS), "")]))
    return True


def is_calling() -> bool:
    """Whether the present call into Fusile comes from such a library."""
    return package(next(_calling_modules(), "")) in _consumers
