"""NumPy's `lib`, of which Fusile has `stride_tricks`."""

from .. import _fallback
from . import stride_tricks as stride_tricks


def __getattr__(name: str) -> object:
    return _fallback.missing("numpy.lib", name)
