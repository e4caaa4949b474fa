"""Products of arrays, and the diagonals and triangles of matrices."""

from __future__ import annotations

import string
from typing import Any

from . import _core as core
from ._common import as_array, as_arrays, check_cast, integer, like, store, writable
from ._core import ndarray
from ._fallback import lacks, leave_to_numpy, natively, numpy_function
from ._functions import sum
from ._joining import resize

__all__ = [
    "matmul", "dot", "vecdot", "vdot", "inner", "outer", "tensordot", "einsum", "matvec", "vecmat",
    "kron", "cross", "diagonal", "diag", "diagflat", "trace", "fill_diagonal", "diag_indices",
    "diag_indices_from", "tri", "tril", "triu", "tril_indices", "triu_indices", "tril_indices_from",
    "triu_indices_from", "vander", "matrix_transpose",
]  # fmt: skip

_LABELS = string.ascii_uppercase + string.ascii_lowercase


@natively(core.matmul)
def matmul(
    x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None, tf32: bool = False
) -> ndarray:
    """The matrix product over the last two axes. With `dtype`, it is accumulated in that.

    With `tf32`, a GPU that has that format may round `float32` operands to its 11 significant bits.
    """
    return store(out, core.matmul(x1, x2, dtype=dtype, tf32=tf32), "same_kind")


@natively(core.dot)
def dot(a: Any, b: Any, out: Any = None) -> ndarray:
    """The sum of products over the last axis of `a` and the last but one, or only one, of `b`."""
    if isinstance(out, ndarray) and not out.flags.c_contiguous:
        leave_to_numpy("out must be contiguous")
    return store(out, core.dot(a, b), "no")


@natively(core.vecdot)
def vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: int = -1) -> ndarray:
    """The inner products of the vectors along `axis`, those of `x1` being conjugated."""
    return store(out, core.vecdot(x1, x2, axis=axis), "same_kind")


@numpy_function
def vdot(a: Any, b: Any, /) -> ndarray:
    """The inner product of all elements, those of `a` being conjugated."""
    x, y = as_arrays(a, b)
    return core.dot(x.reshape(-1).conj(), y.reshape(-1))


@numpy_function
def inner(a: Any, b: Any, /) -> ndarray:
    """The sum of products over the last axis of each."""
    x, y = as_arrays(a, b)
    if x.ndim == y.ndim == 1:
        return core.dot(x, y)
    return core.tensordot(x, y, (-1, -1))[()] if x.ndim and y.ndim else core.multiply(x, y)


@natively(core.outer)
def outer(a: Any, b: Any, out: Any = None) -> ndarray:
    """The matrix of the products of each element of `a` with each of `b`."""
    return store(out, core.outer(a, b), "same_kind")


@natively(core.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> ndarray:
    """The sum of products over the last `axes` axes of `a` and the first of `b`, or two lists."""
    return core.tensordot(a, b, axes)


@natively(core.einsum)
def einsum(
    subscripts: Any,
    /,
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: Any = "K",
    casting: str = "safe",
    optimize: Any = None,
) -> ndarray:
    """The sum of products that `subscripts` describes. Its order is always optimised."""
    if not isinstance(subscripts, str):
        subscripts, operands = _spelled(subscripts, *operands)
    if order not in ("K", "C", "F") or casting != "safe":
        lacks(f"the order {order!r} with the rule {casting!r}")
    arrays = as_arrays(*operands)
    # NumPy accumulates in a dtype that `out` takes part in.
    if dtype is None and hasattr(out, "dtype"):
        dtype = core.result_type(*arrays, out)
    for operand in arrays if dtype is not None else ():
        check_cast(operand.dtype, dtype, casting)
    result = core.einsum(subscripts, *arrays, dtype=dtype)
    is_new = len(arrays) > 1 or not core._share_base(result, arrays[0])
    return store(out, core.asarray(result, order=order) if is_new and result.ndim else result)


def _spelled(*interleaved: Any) -> tuple[str, tuple[Any, ...]]:
    """The subscripts and operands of `einsum(a, [0, 1], b, [1, 2], [0, 2])`."""

    def word(labels: Any) -> str:
        if not isinstance(labels, list | tuple) or not all(
            x is ... or 0 <= integer(x) < len(_LABELS) for x in labels
        ):
            leave_to_numpy(f"subscripts must be lists of integers below {len(_LABELS)}")
        return "".join("..." if x is ... else _LABELS[x] for x in labels)

    words = [word(labels) for labels in interleaved[1::2]]
    result = f"->{word(interleaved[-1])}" if len(interleaved) % 2 else ""
    return ",".join(words) + result, interleaved[: 2 * len(words) : 2]


def _require_ranks(first: Any, least: int, second: Any, other_least: int) -> None:
    if as_array(first).ndim < least or as_array(second).ndim < other_least:
        leave_to_numpy(f"the operands need at least {least} and {other_least} axes")


@numpy_function
def matvec(x1: Any, x2: Any, /, out: Any = None) -> ndarray:
    """Each matrix of `x1` times each vector of `x2`."""
    _require_ranks(x1, 2, x2, 1)
    return store(out, core.matmul(x1, core.expand_dims(x2, -1))[..., 0], "same_kind")


@numpy_function
def vecmat(x1: Any, x2: Any, /, out: Any = None) -> ndarray:
    """Each vector of `x1`, conjugated, times each matrix of `x2`."""
    _require_ranks(x1, 1, x2, 2)
    return store(out, core.matmul(core.expand_dims(x1, -2).conj(), x2)[..., 0, :], "same_kind")


@numpy_function
def kron(a: Any, b: Any) -> ndarray:
    """The Kronecker product: a block `b` for each element of `a`, scaled by it."""
    return core._kron(*as_arrays(a, b))


@numpy_function
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ndarray:
    """The cross products of the vectors of three elements along these axes."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = as_arrays(a, b)
    _require_ranks(x, 1, y, 1)
    x, y = core.moveaxis(x, axisa, -1), core.moveaxis(y, axisb, -1)
    if x.shape[-1] != 3 or y.shape[-1] != 3:
        lacks("cross products of vectors that have not three elements")
    return core.moveaxis(core._linalg("cross", x, y, option=-1)[0], -1, axisc)


@natively(core.matrix_transpose)
def matrix_transpose(x: Any, /) -> ndarray:
    """A view with the last two axes exchanged."""
    return core.matrix_transpose(x)


@natively(core.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """A read-only view of the diagonal of two axes, which comes last."""
    return core.diagonal(a, offset, axis1, axis2)


@numpy_function
def diag(v: Any, k: int = 0) -> ndarray:
    """A matrix's diagonal `k` above the main one, or the matrix that has a vector there."""
    v, k = as_array(v), integer(k)
    return core.diagonal(v, k) if v.ndim == 2 else core._diag(v, k)


@numpy_function
def diagflat(v: Any, k: int = 0) -> ndarray:
    """`diag` of all the elements of `v`."""
    return diag(core.reshape(v, -1), k)


@numpy_function
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> ndarray:
    """The sum along a diagonal."""
    return sum(core.diagonal(a, offset, axis1, axis2), -1, dtype, out)


@numpy_function
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Sets the main diagonal of `a` to `val`, repeated as needed."""
    target = writable(a)
    if target.ndim < 2 or (target.ndim > 2 and len(set(target.shape)) > 1):
        leave_to_numpy(f"it needs a matrix or equal extents, not {target.shape}")
    if wrap:
        lacks("wrap")
    length, values = min(target.shape), like(target, val)
    if values.size:
        diagonal = core.einsum("i" * target.ndim + "->i", target[(slice(length),) * target.ndim])
        diagonal[...] = resize(values, length) if values.ndim else values


@numpy_function
def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    """The key of the main diagonal of an array with `ndim` axes of extent `n`."""
    return (core.arange(n),) * ndim


@numpy_function
def diag_indices_from(arr: Any) -> tuple[ndarray, ...]:
    """`diag_indices` for `arr`."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        leave_to_numpy(f"it needs two or more equal extents, not {arr.shape}")
    return diag_indices(arr.shape[0], arr.ndim)


@numpy_function
def tril(m: Any, k: int = 0) -> ndarray:
    """Each matrix with zeros above the diagonal `k` above the main one."""
    return core._tril(m, k)


@numpy_function
def triu(m: Any, k: int = 0) -> ndarray:
    """Each matrix with zeros below the diagonal `k` above the main one."""
    return core._triu(m, k)


@numpy_function
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> ndarray:
    """`tril` of a matrix of ones."""
    shape = integer(N), integer(N if M is None else M)
    return core._tril(core.ones([max(extent, 0) for extent in shape], dtype), k)


@numpy_function
def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The key of what `tril` keeps of an `n` by `m` matrix."""
    return core.nonzero(tri(n, m, k, bool))


@numpy_function
def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """The key of what `triu` keeps of an `n` by `m` matrix."""
    return core.nonzero(~tri(n, m, k - 1, bool))


@numpy_function
def tril_indices_from(arr: Any, k: int = 0) -> tuple[ndarray, ...]:
    """`tril_indices` for the matrix `arr`."""
    rows, columns = arr.shape
    return tril_indices(rows, k, columns)


@numpy_function
def triu_indices_from(arr: Any, k: int = 0) -> tuple[ndarray, ...]:
    """`triu_indices` for the matrix `arr`."""
    rows, columns = arr.shape
    return triu_indices(rows, k, columns)


@numpy_function
def vander(x: Any, N: int | None = None, increasing: bool = False) -> ndarray:
    """The matrix whose columns are `N` powers of the vector `x`, down to the zeroth."""
    x = as_array(x)
    if (columns := x.size if N is None else integer(N)) < 0:
        leave_to_numpy("the number of columns cannot be negative")
    return core._vander(x, columns, bool(increasing))
