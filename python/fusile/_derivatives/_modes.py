"""Forward mode, reverse mode, and the gradients and Jacobians that are made of them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._bodies import flatten, fused, require_alike, unflatten
from .._jit._survey import is_field
from ._point import Point, arrays_in, like

Function = Callable[..., Any]
Numbers = int | Sequence[int]


def _wrapping(name: str, work: Function, fun: Function, *options: Any) -> Function:
    if not callable(fun):
        raise TypeError(f"{name}: needs a function, not a {type(fun).__name__}")

    @functools.wraps(fun, updated=())
    def derivative(*arguments: Any, **keywords: Any) -> Any:
        return fused(work, fun, (arguments, keywords), *options)

    return derivative


def grad(
    fun: Function, argnums: Numbers = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The gradient of `fun`, which gives one number, with respect to the arguments at `argnums`.

    Those are floats, arrays or fields, or tuples, lists and dicts of them. With `has_aux` the
    function returns a pair, whose second item is returned after the gradient.

    >>> import fusile, numpy
    >>> def energy(u):
    ...     v = u.copy()
    ...     v[1:-1] = (u[:-2] + u[2:]) / 2
    ...     return (v**2).sum()
    >>> fusile.grad(energy)(numpy.array([1.0, 9.0, 3.0]))
    array([4., 0., 8.])
    """
    return _wrapping("grad", _gradient, fun, argnums, has_aux, holomorphic)


def value_and_grad(
    fun: Function, argnums: Numbers = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """What `fun` returns, and its gradient: see `grad`."""
    return _wrapping("value_and_grad", _value_and_gradient, fun, argnums, has_aux, holomorphic)


def _gradient(function: Function, given: Any, argnums: Numbers, has_aux: bool, *rest: Any) -> Any:
    value, gradient = _value_and_gradient(function, given, argnums, has_aux, *rest)
    return (gradient, value[1]) if has_aux else gradient


def _value_and_gradient(
    function: Function, given: Any, argnums: Numbers, has_aux: bool, holomorphic: bool
) -> Any:
    point = Point("grad", function, given, argnums, has_aux)
    outputs, pull = point.derivation.reverse()
    value = point.finish(outputs)
    is_alone = len(outputs) == 1 and flatten(value)[0] is value
    if not is_alone or (outputs[0].size != 1 if is_field(value) else outputs[0].ndim):
        found = f"the shape {outputs[0].shape}" if is_alone else f"a {type(value).__name__}"
        raise TypeError(
            f"grad: the function must return one number, not {found}. Sum it, or use jacobian."
        )
    [number] = outputs
    if number.dtype.kind not in ("c" if holomorphic else "fV"):
        raise TypeError(
            f"grad: the function returns {number.dtype}. It must be a real float, or with "
            "holomorphic=True a complex one."
        )
    gradient = point.by_argument(pull([_core.ones(number.shape, number.dtype)], True))
    value = number.reshape(())[()] if is_field(value) else value
    return (value, point.aux) if has_aux else value, gradient


def jvp(
    fun: Function, primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`fun(*primals)`, and how fast that changes as they move along `tangents`.

    >>> import fusile
    >>> fusile.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (np.float64(6.0), np.float64(3.0))
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp: needs a tuple of primals and one of tangents")
    require_alike("jvp", tuple(tangents), tuple(primals))
    return fused(_push, fun, primals, tangents, has_aux)  # type: ignore[no-any-return]


def _push(function: Function, primals: Any, tangents: Any, has_aux: bool) -> Any:
    # The function may write to what these are.
    directions = [_core.array(x) for x in arrays_in(tangents)]
    point = Point("jvp", function, (primals, {}), range(len(primals)), has_aux)
    outputs, slopes = point.derivation.push(directions)
    return point.finish(outputs), like(point.output, slopes), *[point.aux] * has_aux


def vjp(fun: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`fun(*primals)`, and a function from a cotangent of that to a tuple with one for each.

    >>> import fusile
    >>> product, pull = fusile.vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> pull(1.0)
    (np.float64(3.0), np.float64(2.0))
    """
    return fused(_reverse, fun, primals, has_aux, _is_ours(primals))  # type: ignore[no-any-return]


def _is_ours(nest: Any) -> bool:
    return any(isinstance(leaf, _core.Array) for leaf in flatten(nest))


def _reverse(function: Function, primals: Any, has_aux: bool, are_ours: bool) -> Any:
    point = Point("vjp", function, (primals, {}), range(len(primals)), has_aux)
    outputs, pull = point.derivation.reverse()
    value = point.finish(outputs)
    # Of the primals, it keeps only their nests and the make of their fields.
    model = unflatten(primals, [x if is_field(x) else 0.0 for x in flatten(primals)])
    shape, token = unflatten(value, [0.0] * len(outputs)), _core.zeros(0) if are_ours else None

    def pulled(_: None, cotangent: Any, __: Any) -> Any:
        return like(model, pull(arrays_in(cotangent), False))

    def pullback(cotangent: Any) -> Any:
        require_alike("vjp", cotangent, shape)
        return fused(pulled, None, cotangent, token)

    return value, pullback, *[point.aux] * has_aux


def jacobian(
    fun: Function, argnums: Numbers = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The derivative of each element of `fun` with respect to each of an argument's.

    The argument's axes come last. It takes whichever mode needs the fewer passes.

    >>> import fusile, numpy
    >>> fusile.jacobian(numpy.cumprod)(numpy.array([2.0, 3.0]))
    array([[1., 0.],
           [3., 2.]])
    """
    return _wrapping("jacobian", _jacobian, fun, argnums, has_aux, holomorphic)


def hessian(
    fun: Function, argnums: Numbers = 0, has_aux: bool = False, holomorphic: bool = False
) -> Function:
    """The `jacobian` of the `jacobian` of `fun`."""
    return jacobian(jacobian(fun, argnums, has_aux, holomorphic), argnums, has_aux, holomorphic)


def _jacobian(
    function: Function, given: Any, argnums: Numbers, has_aux: bool, holomorphic: bool
) -> Any:
    point = Point("jacobian", function, given, argnums, has_aux)
    inputs = [_core.asarray(x) for x in point.primals]
    outputs = [_core.asarray(x) for x in arrays_in(point.output)]
    from_complex, to_complex = (any(x.dtype.kind == "c" for x in xs) for xs in (inputs, outputs))
    if from_complex and to_complex and not holomorphic:
        raise TypeError("jacobian: between complex numbers, it needs holomorphic=True. Or use jvp.")
    is_narrow = sum(x.size for x in inputs) <= sum(x.size for x in outputs)
    if not from_complex and (to_complex or is_narrow):
        point.finish(point.derivation.outputs())
        by_input = [_mapped(point.derivation.tangents, inputs, at) for at in range(len(inputs))]
        blocks = [[_core.moveaxis(x[at], 0, -1) for x in by_input] for at in range(len(outputs))]
    else:
        values, pull = point.derivation.reverse()
        point.finish(values)
        blocks = [_mapped(lambda x: pull(x, False), outputs, at) for at in range(len(outputs))]
    rows = [
        [block.reshape(y.shape + x.shape) for block, x in zip(row, inputs, strict=True)]
        for row, y in zip(blocks, outputs, strict=True)
    ]
    rows = [point.by_argument([x if x.ndim else x[()] for x in row], False) for row in rows]
    return (unflatten(point.output, rows), point.aux) if has_aux else unflatten(point.output, rows)


def _mapped(linear: Function, models: list[Any], at: int) -> list[Any]:
    """Stacks of what `linear` makes of a 1 in each place of one of `models`, and zeros."""
    arrays, model = [_core.zeros(x.shape, x.dtype, device=x.device) for x in models], models[at]
    if model.size == 1:
        # With no trace open, a function's own rule can read the cotangent.
        one = _core.ones(model.shape, model.dtype, device=model.device)
        return [x[None] for x in linear([*arrays[:at], one, *arrays[at + 1 :]])]
    basis = _core.eye(model.size, dtype=model.dtype, device=model.device)
    stacks = [basis.reshape(model.size, *model.shape)]
    return _core._vmap(lambda x: linear(arrays[:at] + x + arrays[at + 1 :]), model.size, stacks)
