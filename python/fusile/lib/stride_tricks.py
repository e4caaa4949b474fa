"""Views whose elements overlap. They are read within the kernel that needs them."""

from __future__ import annotations

from typing import Any

from .. import _core as core
from .._common import as_array, axis_index, integers
from .._core import ndarray
from .._fallback import leave_to_numpy, numpy_function
from .._shapes import broadcast_arrays, broadcast_shapes, broadcast_to

__all__ = [
    "sliding_window_view", "as_strided", "broadcast_arrays", "broadcast_shapes", "broadcast_to",
]  # fmt: skip


@numpy_function
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, subok: bool = False, writeable: bool = False
) -> ndarray:
    """A view of every window of this shape, whose axes come last. NumPy makes a `writeable` one."""
    if writeable:
        leave_to_numpy("its own windows overlap, so they cannot be written to")
    view, lengths = as_array(x), integers(window_shape)
    rank = view.ndim
    axes = range(rank) if axis is None else [axis_index(one, rank) for one in integers(axis)]
    if len(lengths) != len(axes) or min(lengths, default=0) < 0:
        leave_to_numpy(f"{lengths} is not a length for each of {[*axes]}")
    for one, length in zip(axes, lengths, strict=True):
        view = core._windows(view, length, one)
    return view


@numpy_function
def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> ndarray:
    """A view with these strides in bytes. NumPy makes one that is `writeable`, except on a GPU."""
    x = as_array(x)
    if writeable and x.device == "cpu":
        leave_to_numpy("its own views with any strides are read-only")
    extents = x.shape if shape is None else integers(shape)
    steps = x.strides if strides is None else integers(strides)
    reach = sum((extent - 1) * step for extent, step in zip(extents, steps, strict=False))
    is_forward = len(steps) == len(extents) and all(
        by >= 0 and by % x.itemsize == 0 for by in steps
    )
    if not (x.flags.forc and is_forward and reach < x.nbytes):
        leave_to_numpy(
            "it needs a contiguous array, and forward strides of whole elements that stay within it"
        )
    if 0 in extents:
        return core.empty(extents, x.dtype, device=x.device)
    view = x.ravel("A")
    for extent, step in zip(extents, (by // x.itemsize for by in steps), strict=True):
        view = core._windows(view, (extent - 1) * step + 1, 0)[..., :: step or 1]
    return core.broadcast_to(view[0, ...], extents)
