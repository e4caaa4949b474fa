"""Scans with all of NumPy's keywords."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import store
from ._core import ndarray
from ._fallback import natively
from ._reductions import accumulator

__all__ = ["cumsum", "cumprod", "nancumsum", "nancumprod", "cumulative_sum", "cumulative_prod"]


def scan_accumulator(a: Any, dtype: Any, out: Any) -> Any:
    """The dtype to scan in. It refuses an `out` with no axes, which would crash NumPy."""
    if getattr(out, "ndim", 1) == 0:
        raise ValueError("out must have the shape of the running results, which have an axis")
    return accumulator(a, dtype, out)


@natively(core.cumsum)
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """The running sum along `axis`, or else of all elements."""
    return store(out, core.cumsum(a, axis, scan_accumulator(a, dtype, out)))


@natively(core.cumprod)
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """The running product along `axis`, or else of all elements."""
    return store(out, core.cumprod(a, axis, scan_accumulator(a, dtype, out)))


@natively(core.nancumsum)
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """`cumsum`, passing over NaN."""
    return store(out, core.nancumsum(a, axis, scan_accumulator(a, dtype, out)))


@natively(core.nancumprod)
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> ndarray:
    """`cumprod`, passing over NaN."""
    return store(out, core.nancumprod(a, axis, scan_accumulator(a, dtype, out)))


@natively(core.cumulative_sum)
def cumulative_sum(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
    **order: bool,
) -> ndarray:
    """The running sum along `axis`. It takes `exclusive` and `reverse` as `cumulative_min` does."""
    dtype = scan_accumulator(x, dtype, out)
    sums = core.cumulative_sum(x, axis=axis, dtype=dtype, include_initial=include_initial, **order)
    return store(out, sums)


@natively(core.cumulative_prod)
def cumulative_prod(
    x: Any,
    /,
    *,
    axis: int | None = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: bool = False,
    **order: bool,
) -> ndarray:
    """The running product along `axis`. It takes what `cumulative_sum` does."""
    dtype = scan_accumulator(x, dtype, out)
    found = core.cumulative_prod(
        x, axis=axis, dtype=dtype, include_initial=include_initial, **order
    )
    return store(out, found)
