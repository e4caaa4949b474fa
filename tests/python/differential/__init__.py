"""Random programs, run line by line in NumPy and in Fusile.

`run` holds the two to the same outcome, and `steps` writes the lines. A new operation joins by
adding a function to `steps`.
"""

from . import products, scans, selecting, sharing  # noqa: F401  (They register their steps.)
from .configurations import configuration_of
from .program import find_disagreement
from .run import replay
from .smooth import find_wrong_derivative
from .traced import find_traced_disagreement

__all__ = [
    "configuration_of",
    "find_disagreement",
    "find_traced_disagreement",
    "find_wrong_derivative",
    "replay",
]
