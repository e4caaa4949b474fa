"""Grids, and the words that describe them."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, cast

from .. import _core
from .._core import ndarray
from .._dtypes import DType
from ._ranks import ranks_of


class _Word(enum.Enum):
    def __repr__(self) -> str:
        return self.name

    __str__ = __repr__


class Topology(_Word):
    """What happens at the ends of an axis: they meet, they are walls, or nothing varies."""

    Periodic, Bounded, Flat = range(3)


class Location(_Word):
    """Where a field's points lie along an axis. `None` stands for an axis that is reduced."""

    Center, Face = range(2)


Periodic, Bounded, Flat = Topology
Center, Face = Location

Place: TypeAlias = Sequence[Location | None]
Faces: TypeAlias = Iterable[float] | Callable[[int], float] | None
Partition: TypeAlias = Sequence[int] | Sequence[Sequence[int]] | None

LOCATIONS = (Center, Face, None)

# The second added land.
_PICKLE_VERSION = 2

_THINNEST_CELL = 0.2


def place_numbers(location: Place) -> list[int]:
    if not isinstance(location, Sequence) or len(location) != 3 or set(location) - set(LOCATIONS):
        raise TypeError(f"a location is three of Center, Face and None, not {location!r}")
    return [LOCATIONS.index(along) for along in location]


def axis_number(axis: str) -> int:
    if axis not in ("x", "y", "z"):
        raise ValueError(f"an axis is 'x', 'y' or 'z', not {axis!r}")
    return "xyz".index(axis)


class Grid:
    """The cells that fields live on, with the dtype and the device of those fields.

    `size` has the number of cells along each axis; those that are `Flat` may be left out. Each of
    `x`, `y` and `z` is the two ends of equal cells, or all the ascending faces, or a function that
    gives the face with each index from 0 to the number of cells. `extent` stands for all three: `x`
    and `y` then start at 0, and `z` ends there.

    `bottom` is the height of a sea floor: a number, an array over `x` and `y`, or a function of
    them. A cell is water if its centre is above it. With `partial_cells` the deepest is cut at the
    floor instead, but to no less than 0.2 of its height, or the fraction that is given. `land` is
    an array or a function of `x, y, z` that is true in further cells of land.

    With `comm`, a communicator of mpi4py's, its cells are shared out among the ranks in `x` and
    `y`, so that the least is exchanged. `partition` chooses otherwise: it is the number of ranks
    along each of the two, or for each a list of every rank's cells.
    """

    _native: _core._Grid

    def __init__(
        self,
        size: int | Sequence[int],
        x: Faces = None,
        y: Faces = None,
        z: Faces = None,
        topology: Sequence[Topology] = (Periodic, Periodic, Bounded),
        *,
        extent: float | Sequence[float] | None = None,
        bottom: object = None,
        partial_cells: bool | float = False,
        land: object = None,
        dtype: object = _core.float64,
        device: str | None = None,
        comm: object = None,
        partition: Partition = None,
    ) -> None:
        split = _splitter(comm, partition)
        if extent is not None:
            if any(given is not None for given in (x, y, z)):
                raise ValueError("Grid: give either extent, or x, y and z")
            lengths = _by_axis("extent", extent, topology)
            x, y, z = (0, lengths[0]), (0, lengths[1]), (-lengths[2], 0)
        cells = _core._Grid(_axes(size, (x, y, z), topology), None, dtype, device)
        self._native = split(_with_land(cells, bottom, partial_cells, land))

    @staticmethod
    def latitude_longitude(
        size: int | Sequence[int],
        longitude: Faces = None,
        latitude: Faces = None,
        z: Faces = None,
        topology: Sequence[Topology] | None = None,
        *,
        radius: float = 6.371e6,
        bottom: object = None,
        partial_cells: bool | float = False,
        land: object = None,
        dtype: object = _core.float64,
        device: str | None = None,
        comm: object = None,
        partition: Partition = None,
    ) -> Grid:
        """A grid on a thin shell, whose `x` and `y` are in degrees.

        By default an axis that is not given is flat, longitude is periodic if it spans 360 degrees,
        and the others are bounded.
        """
        split, faces = _splitter(comm, partition), (longitude, latitude, z)
        axes = _axes(size, faces, topology or [Flat if x is None else Bounded for x in faces])
        _, cells, east = axes[0]
        if topology is None and east and abs(east[-1] - east[0] - 360) < 1e-10:
            axes[0] = (Periodic.value, cells, east)
        sphere = _core._Grid(axes, radius, dtype, device)
        return Grid._wrap(split(_with_land(sphere, bottom, partial_cells, land)))

    @staticmethod
    def _wrap(native: _core._Grid) -> Grid:
        grid = object.__new__(Grid)
        grid._native = native
        return grid

    @property
    def size(self) -> tuple[int, ...]:
        """The number of cells along each axis."""
        return tuple(self._native.size())

    @property
    def topology(self) -> tuple[Topology, ...]:
        """What happens at the ends of each axis."""
        return tuple(map(Topology, self._native.topology()))

    @property
    def radius(self) -> float | None:
        """The sphere's radius, if it is on one."""
        return self._native.radius()

    @property
    def dtype(self) -> DType:
        """The dtype of its fields, apart from those of truth values."""
        return self._native.dtype()

    @property
    def device(self) -> str:
        """The name of the device that its fields are on."""
        return self._native.device()

    @property
    def water(self) -> ndarray | None:
        """The fraction of each cell's height that is water, if the grid has any land."""
        return self._native.water()

    @property
    def partition(self) -> tuple[tuple[int, ...], ...]:
        """How many cells each rank has along `x`, and along `y`."""
        return tuple(map(tuple, self._native.partition()))

    def nodes(self, axis: str, location: Location) -> ndarray:
        """The coordinates of the centres or the faces along an axis, on the CPU."""
        return self._points(axis, location, 0)

    def spacings(self, axis: str, location: Location) -> ndarray:
        """The width of each of their cells, in the coordinate's own unit."""
        return self._points(axis, location, 1)

    def _points(self, axis: str, location: Location, column: int) -> ndarray:
        points = self._native.points(axis_number(axis), Location(location).value)
        return _core.asarray(points[column], device="cpu")

    def __copy__(self, memo: object = None) -> Grid:
        return self

    __deepcopy__ = __copy__

    def __reduce__(self) -> tuple[object, ...]:
        if self._native.is_split():
            raise TypeError(
                "a grid that is split among ranks cannot be pickled, nor can its fields. Use "
                "save_zarr or save_netcdf, which any number of ranks can read."
            )
        cells = (self._native.axes(), self.radius, self.dtype.name)
        return restore_grid, (_PICKLE_VERSION, *cells, self.water)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and self._native == other._native

    def __hash__(self) -> int:
        return hash((self.size, self.topology))

    def __repr__(self) -> str:
        return repr(self._native)


def restore_grid(
    version: int,
    axes: list[tuple[int, int, list[float]]],
    radius: float | None,
    dtype: str,
    water: ndarray | None = None,
) -> Grid:
    """The grid that `__reduce__` described, on the default device. Stored pickles name this."""
    if version > _PICKLE_VERSION:
        raise ValueError(f"this grid was pickled in format {version}. Upgrade Fusile to read it.")
    grid = _core._Grid(axes, radius, dtype, None)
    return Grid._wrap(grid if water is None else grid.with_water(water))


def _splitter(comm: object, partition: Partition) -> Callable[[_core._Grid], _core._Grid]:
    """The ranks are joined first, so that from here on an error on one ends them all."""
    if comm is None:
        if partition is not None:
            raise ValueError("Grid: a partition needs a comm, whose ranks it is among")
        return lambda grid: grid
    ranks = ranks_of(comm)
    if partition is None:
        return lambda grid: grid.split(ranks, None, None)
    lists = [isinstance(along, Iterable) for along in partition]
    if lists not in ([True, True], [False, False]):
        raise TypeError(
            "Grid: a partition is two numbers of ranks, or two lists of their cells, not "
            f"{partition!r}"
        )
    counts, cells = (None, partition) if lists[0] else (partition, None)
    return lambda grid: grid.split(ranks, counts, cells)


def _with_land(
    grid: _core._Grid, bottom: object, partial_cells: bool | float, land: object
) -> _core._Grid:
    from ._field import operand

    if bottom is not None:
        thinnest = _THINNEST_CELL if partial_cells is True else partial_cells or None
        if hasattr(bottom, "filled"):
            bottom = cast(Any, bottom).astype(float).filled(math.nan)
        grid = grid.with_bottom(operand(bottom), thinnest)
    elif partial_cells:
        raise ValueError("Grid: partial cells need a bottom to be cut at")
    if land is None:
        return grid
    shape = getattr(land, "shape", ())
    is_map = (
        len(shape) == 2 and tuple(shape) == tuple(grid.size()[:2]) and not hasattr(land, "dims")
    )
    return grid.with_land(operand(_core.asarray(land)[..., None] if is_map else land))


def _by_axis(
    name: str, given: float | Iterable[float], topology: Sequence[Topology]
) -> list[float]:
    """One of `given` for each axis, with 1 for the flat ones that it leaves out."""
    if len(topology) != 3 or not all(isinstance(kind, Topology) for kind in topology):
        raise TypeError(f"a topology is three of Periodic, Bounded and Flat, not {topology!r}")
    items = list(given) if isinstance(given, Iterable) else [given]
    if len(items) == 3:
        return items
    if len(items) != sum(kind is not Flat for kind in topology):
        raise ValueError(f"Grid: the {name} {given} does not suit the topology {tuple(topology)}")
    return [1 if kind is Flat else items.pop(0) for kind in topology]


def _axes(
    size: int | Sequence[int], faces: Sequence[Faces], topology: Sequence[Topology]
) -> list[tuple[int, int, list[float]]]:
    axes = zip("xyz", _by_axis("size", size, topology), faces, topology, strict=True)
    return [_axis(*axis) for axis in axes]


def _axis(name: str, size: object, faces: Faces, kind: Topology) -> tuple[int, int, list[float]]:
    cells = operator.index(size)  # type: ignore[arg-type]
    if cells < 1 or (kind is Flat and cells > 1):
        raise ValueError(f"Grid: {name} is {kind}, and cannot have {cells} cells")
    if kind is Flat:
        return kind.value, 1, []
    if faces is None:
        raise ValueError(f"Grid: {name} needs its two ends or its faces, unless it is Flat")
    if callable(faces):
        faces = map(faces, range(cells + 1))
    listed = [float(face) for face in (faces.tolist() if hasattr(faces, "tolist") else faces)]
    if len(listed) not in (2, cells + 1):
        raise ValueError(
            f"Grid: {name} has {cells} cells, so it needs 2 ends or {cells + 1} faces, "
            f"not {len(listed)}"
        )
    return kind.value, cells, listed
