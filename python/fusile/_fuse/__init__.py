"""`fuse`: NumPy's arrays in and out, and Fusile's inside."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from .. import _core
from .._nests import leaves, map_leaves
from ._rebind import call_with_fusile_as_numpy

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_is_inside: ContextVar[bool] = ContextVar("is_inside_a_fused_function", default=False)


def fuse(function: Callable[_Parameters, _Result], /) -> Callable[_Parameters, _Result]:
    """Runs a function that was written for NumPy with Fusile's arrays.

    Its NumPy arguments are borrowed, also from inside tuples, lists and dicts, and writes to them
    have landed when it returns. It returns ordinary NumPy arrays. Neither needs a copy. In the
    function, and in those of its module that it calls, `numpy` means `fusile`.

    Called with a Fusile array, or from another fused function, it returns Fusile's arrays.

    >>> import fusile, numpy
    >>> @fusile.fuse
    ... def normalise(x):
    ...     x -= x.mean()
    ...     return numpy.sqrt(numpy.sum(x * x))
    >>> x = numpy.array([1.0, 7.0, 1.0, 7.0])
    >>> normalise(x), x
    (np.float64(6.0), array([-3.,  3., -3.,  3.]))
    """
    if not callable(function):
        raise TypeError(f"fuse: needs a function, not a {type(function).__name__}")

    @functools.wraps(function)
    def fused(*arguments: Any, **keywords: Any) -> Any:
        return _call(function, arguments, keywords)

    return fused


def _call(
    function: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    given = list(leaves((arguments, keywords)))
    stays_lazy = _is_inside.get() or any(isinstance(x, _core.Array) for x in given)
    sources = list({id(x): x for x in given if _can_borrow(x)}.values())
    borrowed = _core._Borrowed(sources)
    pairs = list(zip(sources, borrowed.arrays, strict=True))
    stand_ins = {id(source): array for source, array in pairs}
    originals = {id(array): source for source, array in pairs}
    copied: list[tuple[Any, Any]] = []
    arguments, keywords = map_leaves(
        lambda x: stand_ins.get(id(x), x), (arguments, keywords), copied
    )

    result, token = None, _is_inside.set(True)
    try:
        result = call_with_fusile_as_numpy(function, arguments, keywords)
    finally:
        _is_inside.reset(token)
        changed = [copy for _, copy in copied]
        outputs = [x for x in leaves((result, changed)) if isinstance(x, _core.Array)]
        borrowed.finish([] if stays_lazy and not sources else outputs)

        def export(x: Any) -> Any:
            if isinstance(x, _core.DType) and not stays_lazy:
                return x.dtype
            if id(x) not in originals and isinstance(x, _core.Array) and not stays_lazy:
                array = x._into_numpy()
                originals[id(x)] = array if isinstance(x, _core.ndarray) else array[()]
            return originals.get(id(x), x)

        # The function had a copy of each list or dict that holds an array, and may have changed it.
        for container, copy in copied:
            _refill(container, map_leaves(export, copy))
    return map_leaves(export, result)


def _can_borrow(x: Any) -> bool:
    """A subclass, such as a masked array, means more than its elements."""
    import numpy

    return type(x) in (numpy.ndarray, numpy.memmap) and (
        (x.dtype.kind in "biufc" and x.dtype.char not in "gG") or x.dtype.name == "bfloat16"
    )


def _refill(container: Any, items: Any) -> None:
    if isinstance(container, list):
        container[:] = items
    elif items is not container:
        container.clear()
        container.update(items)
