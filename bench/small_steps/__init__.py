"""Programs that spend their time between kernels. Each takes the library as its first argument."""

from . import basic, more  # noqa: F401
from .registry import PROGRAMS, inputs, result

__all__ = ["PROGRAMS", "inputs", "result"]
