"""Keeps the fill values of masked arrays out of fields, which have no masks."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from .. import _core
from ._labelled import is_labelled


def unmasked(value: Any) -> object:
    """`value` with no masked array in it. It is an error if any element is masked."""
    if is_labelled(value) and value.ndim > 1:
        raise TypeError(
            f"the axes {value.dims} are matched to a grid only where a DataArray is itself the "
            "operand. Here, transpose it to [x, y, z] and give its `values`."
        )
    kind = type(value)
    # NumPy imports this module only for a program that uses it.
    masks = sys.modules.get("numpy.ma")
    if masks is None or issubclass(kind, _core.Array):
        return value
    if issubclass(kind, list | tuple):
        return list(map(unmasked, value))
    if not hasattr(kind, "__array__"):
        return value
    import numpy

    # An object that is no masked array may give one, as a variable of netCDF4's does.
    array = numpy.asanyarray(value)
    if masks.is_masked(array):
        raise ValueError(
            f"a field has no mask, but {masks.count_masked(array)} of these values are masked. Say "
            "what stands for them, as in `values.filled(numpy.nan)`. A reduction can then leave "
            "them out with `where=`."
        )
    return numpy.asarray(array)


def with_unmasked_result(function: Callable[..., object]) -> Callable[..., object]:
    return lambda *arguments: unmasked(function(*arguments))
