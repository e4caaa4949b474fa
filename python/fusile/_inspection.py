"""The Array API's inspection interface."""

from __future__ import annotations

from typing import Any

import numpy

from . import _core as core
from ._devices import devices
from ._dtypes import DType, isdtype

_STANDARD = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float32 float64 complex64 complex128"
)


class __array_namespace_info__:
    """What this namespace can do, and its devices and dtypes."""

    def capabilities(self) -> dict[str, Any]:
        """Which of the standard's optional features there are."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def default_device(self) -> str:
        """The device on which arrays are created."""
        return core.empty(0, core.bool).device

    def devices(self) -> tuple[str, ...]:
        """The default device, and the others that can be used and are not simulated."""
        usable = [x.name for x in devices() if x.available and not x.name.startswith("sim:")]
        return tuple(dict.fromkeys([self.default_device(), *usable]))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        """The dtypes that Python's numbers take."""
        return {
            "real floating": numpy.dtype(float),
            "complex floating": numpy.dtype(complex),
            "integral": numpy.dtype(int),
            "indexing": numpy.dtype(int),
        }

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        """The standard's dtypes that `device` has, or those of them that are of `kind`."""
        core.empty(0, core.bool, device=device)
        found = {name: getattr(core, name) for name in _STANDARD.split()}
        return {
            name: dtype
            for name, dtype in found.items()
            if (kind is None or isdtype(dtype, kind)) and _has(device, dtype)
        }


def _has(device: str | None, dtype: DType) -> bool:
    try:
        core.empty(0, dtype, device=device)
    except ValueError:
        return False
    return True
