"""Fields, and what can stand where one does."""

from __future__ import annotations

import enum
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from .. import _core
from .._core import ndarray
from ._boundary import Boundary, walls
from ._grid import LOCATIONS, Grid, Location, Place, axis_number, place_numbers
from ._index import Index
from ._labelled import is_labelled, labelled
from ._masks import unmasked, with_unmasked_result
from ._operators import Operators
from ._values import SplitValues

if TYPE_CHECKING:
    import xarray

Indices: TypeAlias = int | range
Window: TypeAlias = Mapping[str, Indices] | None


class Field(Operators):
    """Values at one location in each of a grid's cells: stored ones, or an expression of others.

    `values` is an array of its points, a `DataArray` that has them, a number, a function of the
    coordinates or an expression.
    `boundary` maps an axis to one condition or a (low, high) pair, or a wall ("west", "east",
    "south", "north", "bottom", "top") or a shore ("floor", "coast") to one. `window` maps an axis
    to the indices to store.

    An expression reads what its fields hold at the time when its `values` are asked for. For a
    stored field or a window on one, `c += x` is `c.set(c + x)`; otherwise it is `c = c + x`.
    """

    _native: _core._Field
    # Whether `+=` sets it. The native field cannot say: `c.at(c.location)` may be `c` itself.
    _is_stored = False
    # The keywords that it was made with, if it is a stored field.
    _keywords: dict[str, Any] | None = None

    def __init__(
        self,
        grid: Grid,
        location: Place,
        values: object = 0.0,
        *,
        name: str | None = None,
        boundary: Boundary = None,
        window: Window = None,
    ) -> None:
        if not isinstance(grid, Grid):
            raise TypeError(f"Field: needs a Grid first, not {grid!r}")
        self._keywords = {
            "name": name,
            "boundary": dict(boundary or {}),
            "window": dict(window or {}),
        }
        settings = options(name, boundary, window)
        self._native = _core._Field(
            grid._native, place_numbers(location), operand(values), settings
        )
        self._is_stored = True

    @property
    def grid(self) -> Grid:
        """The grid that it is on."""
        return Grid._wrap(self._native.grid())

    @property
    def location(self) -> tuple[Location | None, ...]:
        """Where its points lie along each axis."""
        return tuple(LOCATIONS[number] for number in self._native.location())

    @property
    def indices(self) -> tuple[range, ...]:
        """The whole-grid indices of its points along each axis."""
        return tuple(range(*span) for span in self._native.indices())

    @property
    def shape(self) -> tuple[int, ...]:
        """How many points it has along each axis."""
        return tuple(map(len, self.indices))

    @property
    def name(self) -> str | None:
        """The name that it was stored under."""
        return self._native.name()

    @property
    def values(self) -> ndarray:
        """Its values now, as a lazy, read-only array that is indexed `[x, y, z]`.

        On a grid that is split among ranks they are gathered when they are used, which every rank
        must then do.
        """
        return (
            cast(ndarray, SplitValues(self._native)) if self._native.is_divided() else self._whole
        )

    def gather(self) -> ndarray | None:
        """Its `values` on rank 0, and `None` on the others, which must call this too."""
        return self._native.gather()

    @property
    def part(self) -> ndarray:
        """Its `values` at just the points that this rank holds. Every rank must ask for them."""
        return self._native.part()

    @property
    def part_indices(self) -> tuple[range, ...]:
        """The whole-grid indices of those points."""
        return tuple(range(*span) for span in self._native.part_indices())

    @property
    def _whole(self) -> ndarray:
        return self._native.values()

    def set(self, values: object) -> None:
        """Replaces the values of a stored field or a window on one, but not a normal flow's.

        An expression is taken `at` this field's location, and is read whole first.
        """
        self._native.set(operand(values))

    def at(self, location: Place) -> Field:
        """This expression, computed at `location`.

        Operands that disagree meet there. Derivatives, functions of one operand and the terms of a
        chain such as `a * b * c` are each interpolated there.
        """
        return wrap(self._native.at(place_numbers(location)))

    def interpolate(self, location: Place) -> Field:
        """Its finished values, averaged to `location`."""
        return wrap(self._native.interpolate(place_numbers(location)))

    def derivative(self, axis: str) -> Field:
        """The derivative along an axis, which lies between this field's points."""
        return wrap(self._native.derivative(axis_number(axis)))

    def difference(self, axis: str) -> Field:
        """The differences of neighbours along an axis, which lie between them."""
        return wrap(self._native.difference(axis_number(axis)))

    def window(self, **indices: Indices) -> Field:
        """The part with this index or range of whole-grid indices along `x`, `y` or `z`.

        A negative index is in the halo. A window on a stored field shares its storage.
        """
        native = self._native
        for span in spans(indices):
            native = native.window(*span)
        return wrap(native, is_stored=self._is_stored)

    def section(self, **index: int) -> Field:
        """Its values at one index along `x`, `y` or `z`, where it then has no location."""
        native = self._native
        for axis, position in index.items():
            native = native.section(axis_number(axis), position)
        return wrap(native)

    def metric(self, metric: Metric) -> Field:
        """A metric of the grid, at this field's location."""
        return Formula(metric).at(self.grid, self.location)

    def computed(
        self,
        *,
        name: str | None = None,
        boundary: Boundary = None,
        window: Window = None,
        into: Field | None = None,
    ) -> Field:
        """This expression with storage and boundary conditions of its own.

        It is computed when it is read, unless nothing behind it has been set since the last time.
        It may take turns in the storage of `into`, even if that is a computed field that it reads.
        """
        host = None if into is None else native(into)
        return wrap(self._native.computed(host, options(name, boundary, window)))

    def flux_tendency(self) -> Field:
        """The rate at which its `Flux` conditions change it, to add to its tendency."""
        return wrap(self._native.flux_tendency())

    def touches_water(self) -> Field:
        """Whether each of its points is in the water or on a shore. At the others it is 0."""
        return wrap(self._native.touches_water())

    def to_xarray(self) -> xarray.DataArray:
        """Its values, with their coordinates."""
        from ._xarray import data_array

        return data_array(self, self.name)

    def _reduce(self, name: str, axes: Iterable[str], where: object, mask: float | None) -> Field:
        return wrap(self._native.reduce(name, *self._over(axes, where), mask))

    def _over(self, axes: Iterable[str], where: object) -> tuple[list[int], object]:
        if callable(where):
            indices = [self.metric(index) for index in (Metric.I, Metric.J, Metric.K)]
            select = with_unmasked_result(where)
            where = wrap(self._native.apply("where", select, [x._native for x in indices]))
        return list(map(axis_number, axes)), None if where is None else operand(where)

    @staticmethod
    def _statistic(name: str, meaning: str) -> Callable[..., Field]:
        def method(
            self: Field, axes: Iterable[str] = "xyz", *, where: object = None, mask: Any = None
        ) -> Field:
            return self._reduce(name, axes, where, mask)

        method.__name__ = name
        method.__doc__ = f"{meaning} along `axes`. The arguments are those of `integral`."
        return method

    sum = _statistic("sum", "The plain sum")
    mean = _statistic("mean", "The plain mean")
    prod = _statistic("prod", "The product")
    min = _statistic("min", "The least value")
    max = _statistic("max", "The greatest value")
    all = _statistic("all", "Whether all are true")
    any = _statistic("any", "Whether any is true")

    def _apply(self, name: str, *operands: object) -> Field:
        return wrap(self._native.apply(name, None, list(map(operand, operands))))

    def __getitem__(self, key: tuple[Index | int, ...]) -> Field:
        if not isinstance(key, tuple) or len(key) != 3 or Index not in map(type, key):
            raise TypeError(
                "a field is indexed only by the i, j and k of a kernel_function. Index its values, "
                "or take a window."
            )
        field, offsets, location = self._native, [0, 0, 0], list[int]()
        for axis, index in enumerate(key):
            if not isinstance(index, Index):
                field = field.section(axis, index)
            elif index.axis != axis:
                raise IndexError(f"{'ijk'[index.axis]} cannot index the {'xyz'[axis]} axis")
            else:
                offsets[axis], location = index.offset, index.location
        return wrap(field.shifted(offsets, location))

    def __float__(self) -> float:
        return float(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __format__(self, spec: str) -> str:
        return format(self._item(), spec) if spec else str(self)

    def __bool__(self) -> bool:
        return bool(self._item())

    def _item(self) -> Any:
        if self.shape != (1, 1, 1):
            raise TypeError(f"a field of shape {self.shape} is not one value. Reduce it first.")
        return self._whole.item()

    def __fusile_array__(self) -> ndarray:
        return self.part

    def _remaker(self) -> Callable[[object], Field]:
        """What makes a stored field like this one, from its values."""
        return partial(Field, self.grid, self.location, **(self._keywords or {}))

    def __reduce__(self) -> tuple[object, ...]:
        if self._keywords is None:
            raise TypeError(
                "only a stored field can be pickled or copied. Store this one with "
                "Field(field.grid, field.location, field)."
            )
        return partial(Field, **self._keywords), (self.grid, self.location, self._whole)

    def __repr__(self) -> str:
        return repr(self._native)


class Metric(enum.Enum):
    """A quantity of the grid. As an operand, it is taken at the location of the others."""

    Dx, Dy, Dz = (("spacing", axis) for axis in range(3))
    Ax, Ay, Az = (("area", axis) for axis in range(3))
    Volume = ("volume", 0)
    X, Y, Z = (("coordinate", axis) for axis in range(3))
    I, J, K = (("index", axis) for axis in range(3))  # noqa: E741


class Formula:
    """A function of the coordinates, and then of the values of some fields, such as a clock.

    It is sampled exactly wherever it is needed, on arrays that broadcast against each other. It
    gets no coordinate for a reduced axis, and need not take one for a flat axis. A plain function
    serves as an operand too.
    """

    def __init__(self, function: Callable[..., object] | Metric, *parameters: Field) -> None:
        if isinstance(function, Metric):
            self._native = _core._Formula.metric(*function.value)
            return

        def sample(*arrays: ndarray) -> object:
            position, values = arrays[:3], arrays[3:]
            varying = [x for x in position if x.ndim]
            located = [x for x in position if x.ndim or not math.isnan(x)]
            needs_flat = len(located) > len(varying) and not _takes(function, *varying, *values)
            try:
                result = function(*(located if needs_flat else varying), *values)
            except (TypeError, ValueError) as error:
                error.add_note(
                    f"A function of position is given whole arrays, here {len(varying)} of "
                    "coordinates. Write it with Fusile's or NumPy's functions."
                )
                raise
            return unmasked(result)

        self._native = _core._Formula(sample, list(map(native, parameters)))

    def at(self, grid: Grid, location: Place) -> Field:
        """The field that samples it at `location`, and stores nothing."""
        return wrap(self._native.at(grid._native, place_numbers(location)))


def _takes(function: Callable[..., object], *arguments: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments)
    except TypeError:
        return False
    except ValueError:  # It has no signature.
        pass
    return True


def wrap(inner: _core._Field, *, is_stored: bool = False) -> Field:
    field = object.__new__(Field)
    field._native, field._is_stored = inner, is_stored
    return field


def native(field: object) -> _core._Field:
    if not isinstance(field, Field):
        raise TypeError(f"expected a Field, not {type(field).__name__}")
    return field._native


def operand(value: object) -> object:
    if isinstance(value, Field | Formula):
        return value._native
    if isinstance(value, SplitValues):
        return _core._Values(value._snapshot)
    if isinstance(value, Metric) or callable(value):
        return Formula(value)._native
    if is_labelled(value):
        return labelled(value, unmasked(value.data))
    return unmasked(value)


def spans(window: Window) -> Iterable[tuple[int, int, int]]:
    for axis, indices in (window or {}).items():
        if isinstance(indices, range) and indices.step == 1:
            yield axis_number(axis), indices.start, indices.stop
        elif hasattr(indices, "__index__"):
            yield axis_number(axis), indices.__index__(), indices.__index__() + 1
        else:
            raise TypeError(f"a window is an index or a range with step 1, not {indices!r}")


def options(name: str | None, boundary: Boundary, window: Window) -> _core._Options:
    conditions = [
        (number, type(condition).__name__, list(map(operand, vars(condition).values())))
        for number, condition in walls(boundary)
    ]
    return name, conditions, list(spans(window))
