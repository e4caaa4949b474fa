"""Fields as xarray's objects, with the names and attributes that they have in a file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._field import Field
from ._grid import Center, Face, Flat, Grid, Location

if TYPE_CHECKING:
    import xarray


def to_xarray(fields: Mapping[str, Field]) -> xarray.Dataset:
    """The present values of `fields`, with the coordinates of all centres and faces, for xgcm.

    Points inside land are NaN.
    """
    import xarray

    grids = {field.grid for field in fields.values()}
    if len(grids) != 1:
        raise ValueError(f"to_xarray: needs fields on one grid, not on {len(grids)}")
    (grid,) = grids
    axes = [axis for axis in range(3) if grid.topology[axis] is not Flat]
    coordinates = [_coordinate(grid, axis, at) for axis in axes for at in (Center, Face)]
    arrays = {name: data_array(field, name) for name, field in fields.items()}
    return xarray.Dataset(arrays, {coordinate[0]: coordinate for coordinate in coordinates})


def data_array(field: Field, name: str | None) -> xarray.DataArray:
    import numpy
    import xarray

    grid = field.grid
    coordinates = [
        _coordinate(grid, axis, location, field.indices[axis])
        for axis, location in enumerate(field.location)
        if location is not None and grid.topology[axis] is not Flat
    ]
    values = numpy.array(field.values)
    if grid._native.has_land():
        values = numpy.where(numpy.asarray(field.touches_water().values), values, numpy.nan)
    shape = [len(points) for _, points, _ in coordinates]
    return xarray.DataArray(values.reshape(shape), coordinates, name=name)


def _coordinate(
    grid: Grid, axis: int, location: Location, indices: range | None = None
) -> tuple[str, list[float], dict[str, Any]]:
    name, attributes = f"{'xyz'[axis]}_{location.name.lower()}", dict[str, Any]()
    points = grid._native.points(axis, location.value)[0]
    if indices is None or indices == range(len(points)):
        attributes["axis"] = "XYZ"[axis]
        if location is Face:
            attributes["c_grid_axis_shift"] = -0.5
    else:
        name += f"_{indices.start}_{indices.stop}"
        points = grid._native.coordinates(axis, location.value, indices.start, indices.stop)
    if grid.radius is not None and axis < 2:
        attributes["units"] = ["degrees_east", "degrees_north"][axis]
    return name, points, attributes
