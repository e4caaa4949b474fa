"""Functions of fields: the usual ones, and three ways to write your own."""

from __future__ import annotations

from collections.abc import Callable

from .. import _core
from .._core import ndarray
from .._kernel import Kernel
from ._boundary import Boundary
from ._field import Field, Formula, native, operand, options, wrap
from ._grid import Grid, Place, place_numbers
from ._index import Index
from ._masks import with_unmasked_result


def apply(function: Callable[..., object], *operands: object) -> Field:
    """The expression that applies a function of arrays, which acts on each point alone.

    Its operands are brought to one location as those of `+` are.
    """
    return _apply(getattr(function, "__name__", "apply"), with_unmasked_result(function), operands)


def kernel_function(
    function: Callable[..., object], grid: Grid, location: Place, *arguments: object
) -> Field:
    """The expression at `location` that is `function(i, j, k, grid, *arguments)` at each point.

    The function is called once. It reads fields with no interpolation, as `u[i + 1, j, k]` or
    `u[i, j, 0]`, and combines the values as it would fields. Boundary conditions hold as ever.
    Near a wall it can choose a narrower stencil, as in `where(i >= 2, wide, narrow)`.
    """
    place = place_numbers(location)

    def within(axis: int, start: int, stop: int) -> Field:
        return wrap(_core._Field.index_within(grid._native, place, axis, start, stop))

    result = function(*(Index(axis, place, within) for axis in range(3)), grid, *arguments)
    if not isinstance(result, Field):
        return Formula(lambda *position: result).at(grid, location)
    return result.interpolate(location)


def from_arrays(
    function: Callable[..., object] | Kernel,
    grid: Grid,
    location: Place,
    *arguments: Field,
    name: str | None = None,
    boundary: Boundary = None,
) -> Field:
    """The computed field at `location` that `function` makes of the values of `arguments`.

    A `fusile.kernel` gets the array to fill, and then those. For points beyond an argument's own,
    pass a window that includes them.
    """
    shape = Formula(lambda *position: 0).at(grid, location).shape

    def launch(*arrays: ndarray) -> ndarray:
        result = _core.zeros(shape, dtype=grid.dtype, device=grid.device)
        function(result, *arrays)
        return result

    whole = launch if isinstance(function, Kernel) else with_unmasked_result(function)
    fields, settings = list(map(native, arguments)), options(name, boundary, None)
    place = place_numbers(location)
    return wrap(_core._Field.from_arrays(grid._native, place, fields, whole, settings))


def _apply(
    name: str, function: Callable[..., object] | None, operands: tuple[object, ...]
) -> Field:
    for field in operands:
        if isinstance(field, Field):
            return wrap(field._native.apply(name, function, list(map(operand, operands))))
    raise TypeError(f"{name}: needs a field among its operands")


def _lifted(name: str) -> Callable[..., Field]:
    def function(*operands: object) -> Field:
        if len(operands) != getattr(getattr(_core, name), "nin", 3):
            raise TypeError(f"{name}: cannot take {len(operands)} operands")
        return _apply(name, None, operands)

    function.__name__, function.__doc__ = name, f"`fusile.{name}`, of fields."
    return function


sqrt, exp, log, log10 = map(_lifted, ["sqrt", "exp", "log", "log10"])
sin, cos, tan, sinh, cosh, tanh = map(_lifted, ["sin", "cos", "tan", "sinh", "cosh", "tanh"])
atan2, maximum, minimum, where = map(_lifted, ["atan2", "maximum", "minimum", "where"])
