"""The reductions of the library's table. Their native forms take every keyword but `out`."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

import numpy

from . import _core as core
from ._common import UNSET, as_array, check_cast, inexact, store
from ._core import ndarray
from ._fallback import leave_to_numpy, publish

_DEFAULTS = {
    "a": Parameter.empty, "axis": None, "dtype": None, "out": None, "keepdims": False,
    "initial": UNSET, "where": True, "ddof": 0, "mean": UNSET, "correction": UNSET,
}  # fmt: skip


def accumulator(a: Any, dtype: Any, out: Any) -> Any:
    """With no `dtype`, NumPy accumulates in the one that `a` and `out` have in common."""
    if dtype is not None or not isinstance(out, numpy.ndarray):
        return dtype
    check_cast(as_array(a).dtype, out.dtype, "safe")
    return out.dtype


def _signature(names: list[str]) -> Signature:
    """That of the parameters with these names. Those after a `*` can only be given by keyword."""
    star = [*names, "*"].index("*")
    kinds = [Parameter.POSITIONAL_OR_KEYWORD] * star + [Parameter.KEYWORD_ONLY] * len(names)
    pairs = zip(names, kinds, strict=False)
    return Signature([Parameter(x, kind, default=_DEFAULTS[x]) for x, kind in pairs if x != "*"])


def _with_out(native: Any) -> Callable[..., ndarray]:
    """NumPy's function for one of `_core`'s reductions."""
    row: core._Reduction = native.__wrapped__
    signature = _signature(["a", *row.parameters])

    def function(*arguments: Any, **keywords: Any) -> ndarray:
        try:
            given = signature.bind(*arguments, **keywords).arguments
        except TypeError as mismatch:
            leave_to_numpy(str(mismatch))
        a, out = given.pop("a"), given.pop("out", None)
        if isinstance(out, numpy.ndarray) and out.dtype.hasobject:
            leave_to_numpy("out holds objects")
        if out is not None and row.family in ("Total", "Mean"):
            terms = inexact(a) if row.family == "Mean" else a
            given["dtype"] = accumulator(terms, given.get("dtype"), out)
        casting = "no" if row.family in ("Position", "Range") else "safe"
        return store(out, native(a, **given), casting)

    function.__name__ = function.__qualname__ = row.__name__
    function.__doc__, function.__signature__ = row.__doc__, signature  # type: ignore[attr-defined]
    return publish(function, [native, function])


ROWS: dict[str, core._Reduction] = {
    name: value.__wrapped__
    for name, value in vars(core).items()
    if isinstance(getattr(value, "__wrapped__", None), core._Reduction)
}
"""The row of the table for each name and synonym."""

_PUBLISHED = {row: _with_out(getattr(core, row.__name__)) for row in ROWS.values()}

REDUCTIONS = {name: _PUBLISHED[row] for name, row in ROWS.items()}
"""The package's function for each name and synonym."""
