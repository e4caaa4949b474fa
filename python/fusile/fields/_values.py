"""The values of a field whose points are on several ranks."""

from __future__ import annotations

from .. import _core
from .._core import ndarray
from .._deferred import DeferredArray


class SplitValues(DeferredArray):
    """Using it gathers the whole array on every rank, so a script gives the same on any number.

    Evaluating it, or setting a field to it, takes only this rank's part.
    """

    def __init__(self, field: _core._Field) -> None:
        self._snapshot = field.snapshot()
        self._whole: ndarray | None = None
        self.shape = tuple(stop - start for start, stop in field.indices())
        self.dtype = self._snapshot.part().dtype

    def resolve(self) -> ndarray:
        whole = self._snapshot.values() if self._whole is None else self._whole
        if not _core._is_tracing():
            self._whole = whole
        return whole

    def __fusile_array__(self) -> ndarray:
        return self._snapshot.part()
