"""Hands an xarray `DataArray` to the matching of axes that files go through."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TypeGuard

from .. import _core

if TYPE_CHECKING:
    import xarray


def is_labelled(value: object) -> TypeGuard[xarray.DataArray | xarray.Variable]:
    """Whether it is xarray's, and says more of its axes than the default `dim_0` and so on."""
    # A program that has one has imported this.
    module = sys.modules.get("xarray")
    if module is None or not isinstance(value, module.DataArray | module.Variable):
        return False
    is_named = any(name != f"dim_{at}" for at, name in enumerate(value.dims))
    return is_named or any(x.ndim for x in getattr(value, "coords", {}).values())


def labelled(array: xarray.DataArray | xarray.Variable, values: object) -> _core._Labelled:
    """`values` with the dimensions and the coordinates of `array`."""
    coordinates = [
        (
            str(name),
            list(map(str, x.dims)),
            x.values.astype(float).ravel().tolist(),
            [(str(key), str(value)) for key, value in x.attrs.items()],
        )
        for name, x in getattr(array, "coords", {}).items()
        if x.ndim in (1, 2) and x.dtype.kind in "fiu"
    ]
    return _core._Labelled(values, list(map(str, array.dims)), coordinates)
