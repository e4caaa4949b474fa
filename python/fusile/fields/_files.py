"""NetCDF files and Zarr stores: any program's to read, and ones for xarray and xgcm to write."""

from __future__ import annotations

from collections.abc import Mapping
from os import PathLike
from typing import ClassVar, Literal, Self, TypeAlias

from .. import _core
from ._field import Field, native, wrap
from ._grid import Grid

Path: TypeAlias = str | PathLike[str]
Units: TypeAlias = Mapping[str, str] | None


def _named(fields: Mapping[str, Field]) -> list[tuple[str, _core._Field]]:
    return [(name, native(field)) for name, field in fields.items()]


def save_netcdf(path: Path, fields: Mapping[str, Field], *, units: Units = None) -> None:
    """Writes the present values of `fields`, under their keys, with the `units` of fields and axes.

    A file that is already there is replaced in one step, so it is left whole if saving fails. One
    that has records, as a `NetCDFWriter` adds them, is refused.
    """
    _core._Writer.save(False, path, _named(fields), (list((units or {}).items()), None))


def save_zarr(path: Path, fields: Mapping[str, Field], *, units: Units = None) -> None:
    """Like `save_netcdf`, for a Zarr store."""
    _core._Writer.save(True, path, _named(fields), (list((units or {}).items()), None))


class _Writer:
    _is_zarr: ClassVar[bool]
    _native: _core._Writer | None

    def __init__(
        self,
        path: Path,
        fields: Mapping[str, Field],
        *,
        mode: Literal["x", "a", "w"] = "x",
        units: Units = None,
        time_units: str | None = None,
        calendar: str | None = None,
    ) -> None:
        by_name = [*(units or {}).items(), *([("time", time_units)] if time_units else [])]
        self._native = _core._Writer(self._is_zarr, path, _named(fields), (by_name, calendar), mode)

    def append(self, time: float) -> None:
        """Adds the fields' present values, as those at `time`.

        Times must keep their direction. But a run that restarts from a checkpoint comes to times
        that the file already has. If the values are the same too, bit for bit, there is nothing to
        add. Otherwise it is an error, until the run calls `rewind`.
        """
        self._open().append(time)

    def rewind(self, time: float) -> None:
        """Erases the records after `time`, so that a run which restarts there can write others."""
        self._open().rewind(time)

    def close(self) -> None:
        """Lets go of the file, which was already complete."""
        self._native = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> _core._Writer:
        if self._native is None:
            raise ValueError('this writer is closed. Make another, with mode="a".')
        return self._native


class NetCDFWriter(_Writer):
    """A file that gains a record of `fields` at each time. It is complete after each.

    `mode` says what becomes of a file that already holds data: "x" refuses it, "a" adds records
    after its own, and "w" replaces it. `units` maps the keys of `fields`, and "x", "y" and "z", to
    their units. With `time_units` like "seconds since 2000-01-01", times are dates of `calendar`.
    """

    _is_zarr = False


class ZarrWriter(_Writer):
    """Like `NetCDFWriter`, for a Zarr store."""

    _is_zarr = True


class NetCDFReader:
    """A file from any program. It is not kept open, so a run can go on adding records to it."""

    def __init__(self, path: Path, *, device: str | None = None) -> None:
        self._native = _core._Reader(path, device)

    @property
    def grid(self) -> Grid:
        """The grid that Fusile wrote, or else the one that the file's coordinates imply."""
        return Grid._wrap(self._native.grid())

    @property
    def names(self) -> list[str]:
        """The names of its variables, less those that only describe others."""
        return self._native.names()

    @property
    def times(self) -> list[float]:
        """The time of each record, in `time_units`."""
        return self._native.times()

    @property
    def time_units(self) -> str | None:
        """The units of its times, such as "days since 2000-01-01"."""
        return self._native.time_units()

    @property
    def dates(self) -> list[str]:
        """The date of each record in the file's calendar, such as "2000-02-30T12:00:00"."""
        return self._native.dates()

    def units(self, name: str) -> str | None:
        """The units of a variable."""
        return self._native.units(name)

    def field(
        self,
        name: str,
        record: int = -1,
        *,
        grid: Grid | None = None,
        dimensions: Mapping[str, str | int] | None = None,
    ) -> Field:
        """A stored field, with default boundary conditions, that has the values in one record.

        The file must have all the centres or faces of `grid` along each axis, and may have more.
        With no `grid`, the file's coordinates define one. `dimensions` maps a dimension that the
        file does not explain to its axis ("x", "y", "z", or "-z" for a depth), or any to the one
        index to take.
        """
        if not isinstance(grid, Grid | None):
            raise TypeError(f"field: grid must be a Grid, not {grid!r}")
        choices = list((dimensions or {}).items())
        inner = self._native.field(name, record, grid._native if grid else None, choices)
        return wrap(inner, is_stored=True)


class ZarrReader(NetCDFReader):
    """Like `NetCDFReader`, for a Zarr store."""
