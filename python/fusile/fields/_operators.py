"""The operators of fields, and NumPy's functions of them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

from .. import _core
from .._dispatch import own_version

if TYPE_CHECKING:
    from ._field import Field

# NumPy's functions that say something of all of a field's values.
_SUMMARIES = {
    "sum", "prod", "mean", "average", "std", "var", "min", "max", "amin", "amax", "ptp", "median",
    "percentile", "quantile", "argmin", "argmax", "all", "any", "count_nonzero", "nansum",
    "nanprod", "nanmean", "nanstd", "nanvar", "nanmin", "nanmax", "nanmedian", "nanpercentile",
    "nanquantile", "nanargmin", "nanargmax", "norm", "vector_norm", "histogram", "allclose",
    "array_equal", "shape", "ndim", "size",
}  # fmt: skip
# Those of them that the zeros under land do not change, and those that need the array's layout.
_BLIND_TO_ZEROS = {
    "sum", "nansum", "add", "any", "logical_or", "count_nonzero", "norm", "vector_norm", "allclose",
    "array_equal", "shape", "ndim", "size",
}  # fmt: skip
_POSITIONS = {"argmin", "argmax", "nanargmin", "nanargmax"}
_NOT_AN_ARRAY = "a field is not an array. Take its values, or use the functions of fusile.fields."


def _unary(name: str) -> Callable[[Operators], Field]:
    return lambda self: self._apply(name, self)


def _binary(name: str) -> Callable[[Operators, object], Field]:
    def operator(self: Operators, other: object) -> Any:
        is_foreign = other is None or isinstance(other, str)
        return NotImplemented if is_foreign else self._apply(name, self, other)

    return operator


def _reflected(name: str) -> Callable[[Operators, object], Field]:
    return lambda self, other: self._apply(name, other, self)


def _augmented(name: str) -> Callable[[Any, object], Field]:
    binary = _binary(name)

    def operator(self: Any, other: object) -> Any:
        result = binary(self, other)
        if result is NotImplemented or not self._is_stored:
            return result
        self.set(result)
        return self

    return operator


def _water_for(
    function: Callable[..., Any], field: Any, arguments: Any, keywords: dict[str, Any]
) -> Any:
    """Which of a field's values `function` must be given, if land would change its result."""
    ufunc = getattr(function, "__self__", None) if function.__name__ == "reduce" else None
    name = (ufunc or function).__name__
    if not field.grid._native.has_land() or name in _BLIND_TO_ZEROS:
        return None
    given = (
        keywords if ufunc else inspect.signature(function).bind(*arguments, **keywords).arguments
    )
    if name in _POSITIONS or given.get("axis", 0 if ufunc else None) is not None:
        raise ValueError(
            f"{name}: this would count the zeros under land. Use the field's own reductions, or "
            "select from its values by `field.touches_water().values`."
        )
    return field.touches_water()._whole


def _of_values(function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    """What `function` gives for the present values of the fields among its arguments."""
    fields: list[Any] = [x for x in (*arguments, *keywords.values()) if isinstance(x, Operators)]
    if len({(field.location, field.indices) for field in fields}) > 1:
        raise ValueError(
            f"{function.__name__}: the fields do not have the same points. Interpolate them to one "
            "location first."
        )
    water = _water_for(function, fields[0], arguments, keywords)

    def values(x: Any) -> Any:
        if not any(x is field for field in fields):
            return x
        return x._whole if water is None else x._whole[water]

    return function(*map(values, arguments), **{key: values(x) for key, x in keywords.items()})


class Operators:
    """Each is one of Fusile's elementwise functions."""

    _apply: Callable[..., Field]

    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("pow"), _reflected("pow")
    __and__, __rand__ = _binary("logical_and"), _reflected("logical_and")
    __or__, __ror__ = _binary("logical_or"), _reflected("logical_or")
    __xor__, __rxor__ = _binary("logical_xor"), _reflected("logical_xor")
    __iadd__, __isub__ = _augmented("add"), _augmented("subtract")
    __imul__, __itruediv__ = _augmented("multiply"), _augmented("divide")
    __ifloordiv__, __imod__ = _augmented("floor_divide"), _augmented("remainder")
    __ipow__, __ixor__ = _augmented("pow"), _augmented("logical_xor")
    __iand__, __ior__ = _augmented("logical_and"), _augmented("logical_or")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")  # type: ignore[assignment]
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("abs"), _unary("logical_not")
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: object, **keywords: object) -> Any:
        if method == "reduce":
            return _of_values(ufunc.reduce, inputs, keywords)
        name = getattr(own_version("numpy", ufunc.__name__), "__name__", "")
        is_ours = isinstance(getattr(_core, name, None), _core.ufunc)
        if not is_ours or method != "__call__" or keywords:
            return NotImplemented
        return self._apply(name, *inputs)

    def __array_function__(
        self,
        function: Callable[..., Any],
        types: Collection[type],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
    ) -> Any:
        if function.__name__ not in _SUMMARIES:
            raise TypeError(f"{function.__name__}: {_NOT_AN_ARRAY}")
        return _of_values(function, arguments, keywords)

    def __array__(self, *arguments: object, **keywords: object) -> Any:
        raise TypeError(_NOT_AN_ARRAY)
