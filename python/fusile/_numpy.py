"""NumPy's array for an object that is no array of NumPy's or Fusile's, nor a list of numbers."""

from __future__ import annotations

from types import FunctionType
from typing import Any

import numpy

from ._core import Array
from ._deferred import DeferredArray


def as_array(source: Any, dtype: Any) -> Any:
    """`numpy.asarray(source, dtype)`, or Fusile's array if that is what its `__array__` returns."""
    if isinstance(source, DeferredArray):
        return source.resolve()
    if isinstance(getattr(type(source), "__array__", None), FunctionType):
        # A user's class calls the `np` of its own module, and NumPy refuses what that makes.
        source = source.__array__() if dtype is None else source.__array__(dtype)
        if isinstance(source, Array):
            return source
        if not isinstance(source, numpy.ndarray):
            raise ValueError("object __array__ method not producing an array")
    return numpy.asarray(source, dtype)
