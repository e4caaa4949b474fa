"""NetCDF files that xarray and xgcm understand."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import Literal

from .. import _core
from ._field import Field, native, wrap
from ._grid import Grid


def _named(fields: Mapping[str, Field]) -> list[tuple[str, _core._Field]]:
    return [(name, native(field)) for name, field in fields.items()]


def save_netcdf(path: str | PathLike[str], fields: Mapping[str, Field]) -> None:
    """Writes the present values of `fields`, under their keys.

    A file that is already there is replaced in one step, so it is left whole if saving fails. One
    that has records, as a `NetCDFWriter` adds them, is refused.
    """
    _core._Writer.save(path, _named(fields))


class NetCDFWriter:
    """A file that gains a record of `fields` at each time. It is complete after each.

    `mode` says what becomes of a file that already holds data: "x" refuses it, "a" adds records
    after its own, and "w" replaces it.
    """

    def __init__(
        self,
        path: str | PathLike[str],
        fields: Mapping[str, Field],
        *,
        mode: Literal["x", "a", "w"] = "x",
    ) -> None:
        self._native = _core._Writer(path, _named(fields), mode)

    def append(self, time: float) -> None:
        """Adds the fields' present values, as those at `time`."""
        self._native.append(time)


class NetCDFReader:
    """A file of fields. It is not kept open, so a run can go on adding records to it."""

    def __init__(self, path: str | PathLike[str], *, device: str | None = None) -> None:
        self._native = _core._Reader(path, device)

    @property
    def grid(self) -> Grid:
        """The grid of its fields."""
        return Grid._wrap(self._native.grid())

    @property
    def names(self) -> list[str]:
        """The names of its fields."""
        return self._native.names()

    @property
    def times(self) -> list[float]:
        """The time of each record, of which `save_netcdf` writes none."""
        return self._native.times()

    def field(self, name: str, record: int = -1) -> Field:
        """A stored field, with default boundary conditions, that has the values in one record."""
        return wrap(self._native.field(name, record), is_stored=True)
