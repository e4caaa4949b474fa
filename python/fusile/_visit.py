"""Arrays that leave a GPU for one call of NumPy's, whose writes and results come back."""

from __future__ import annotations

import gc
import weakref
from typing import Any

import numpy

from ._core import _adopt, ndarray


class Visit:
    """Copies on the host, which stand in for `arrays` within a block."""

    def __init__(self, name: str, arrays: list[ndarray]) -> None:
        self._name, self._device = name, arrays[0].device
        if other := next((x.device for x in arrays if x.device != self._device), None):
            raise ValueError(
                f"{name}: cannot mix an array on '{self._device}' with one on '{other}'. "
                "Move one with to_device."
            )
        self._arrays = {id(x): x for x in arrays}
        self._copies = {key: x.__array__(copy=True) for key, x in self._arrays.items()}
        self._before = {key: copy.tobytes() for key, copy in self._copies.items()}
        for key, array in self._arrays.items():
            if not array.flags.writeable:
                self._copies[key].flags.writeable = False

    def stand_in(self, value: Any) -> Any:
        """What NumPy is given for `value`."""
        return self._copies.get(id(value), value)

    def bring_back(self, result: Any) -> Any:
        """`result` on the GPU, if it is an array that Fusile can hold."""
        if type(result) is not numpy.ndarray:
            return result
        if any(numpy.may_share_memory(result, copy) for copy in self._copies.values()):
            raise self._kept()
        adopted = _adopt(result, "cpu")
        return adopted.to_device(self._device) if type(adopted) is ndarray else result

    def __enter__(self) -> Visit:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        for key, array in self._arrays.items():
            if self._copies[key].tobytes() != self._before[key]:
                array[...] = self._copies[key]
        copies = [*map(weakref.ref, self._copies.values())]
        self._copies.clear()
        # A copy that something has kept would miss the array's later writes, and lose its own.
        if not kind and any(copy() is not None for copy in copies):
            gc.collect()
            if any(copy() is not None for copy in copies):
                raise self._kept()

    def _kept(self) -> Exception:
        return ValueError(
            f"{self._name}: NumPy's result would be an alias of an array on '{self._device}', "
            "which it cannot have. Move the array to the host with to_device('cpu')."
        )
