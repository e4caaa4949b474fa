"""Products of arrays, and the diagonals and triangles of matrices."""

from __future__ import annotations

from typing import Any

from . import _core as core
from ._common import as_array, as_arrays, like, positions, store, writable
from ._core import ndarray
from ._creation import array
from ._fallback import lacks, natively, numpy_function
from ._joining import resize

__all__ = [
    "matmul", "dot", "vecdot", "vdot", "inner", "outer", "tensordot", "einsum", "matvec", "vecmat",
    "kron", "cross", "diagonal", "diag", "diagflat", "trace", "fill_diagonal", "diag_indices",
    "diag_indices_from", "tri", "tril", "triu", "tril_indices", "triu_indices", "tril_indices_from",
    "triu_indices_from", "vander",
]  # fmt: skip


@natively(core.matmul)
def matmul(
    x1: Any, x2: Any, /, out: Any = None, *, dtype: Any = None, tf32: bool = False
) -> ndarray:
    """The matrix product over the last two axes. With `dtype`, it is accumulated in that.

    With `tf32`, a GPU that has that format may round `float32` operands to its 11 significant bits.
    """
    return store(out, core.matmul(x1, x2, dtype=dtype, tf32=tf32))


@natively(core.dot)
def dot(a: Any, b: Any, out: Any = None) -> ndarray:
    """The sum of products over the last axis of `a` and the last but one, or only one, of `b`."""
    return store(out, core.dot(a, b), "no")


@natively(core.vecdot)
def vecdot(x1: Any, x2: Any, /, out: Any = None, *, axis: int = -1) -> ndarray:
    """The inner products of the vectors along `axis`, those of `x1` being conjugated."""
    return store(out, core.vecdot(x1, x2, axis=axis))


@numpy_function
def vdot(a: Any, b: Any, /) -> ndarray:
    """The inner product of all elements, those of `a` being conjugated."""
    return core.vecdot(core.reshape(a, -1), core.reshape(b, -1))


@numpy_function
def inner(a: Any, b: Any, /) -> ndarray:
    """The sum of products over the last axis of each."""
    x, y = as_arrays(a, b)
    return core.tensordot(x, y, (-1, -1))[()] if x.ndim and y.ndim else x * y


@natively(core.outer)
def outer(a: Any, b: Any, out: Any = None) -> ndarray:
    """The matrix of the products of each element of `a` with each of `b`."""
    return store(out, core.outer(a, b))


@natively(core.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> ndarray:
    """The sum of products over the last `axes` axes of `a` and the first of `b`, or two lists."""
    return core.tensordot(a, b, axes)


@natively(core.einsum)
def einsum(
    subscripts: Any, /, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = None
) -> ndarray:
    """The sum of products that `subscripts` describes. Its order is always optimised."""
    return store(out, core.einsum(subscripts, *operands, dtype=dtype), "safe")


@numpy_function
def matvec(x1: Any, x2: Any, /, out: Any = None) -> ndarray:
    """Each matrix of `x1` times each vector of `x2`."""
    return store(out, core.matmul(x1, core.expand_dims(x2, -1))[..., 0])


@numpy_function
def vecmat(x1: Any, x2: Any, /, out: Any = None) -> ndarray:
    """Each vector of `x1`, conjugated, times each matrix of `x2`."""
    return store(out, core.matmul(core.expand_dims(x1, -2).conj(), x2)[..., 0, :])


@numpy_function
def kron(a: Any, b: Any) -> ndarray:
    """The Kronecker product: a block `b` for each element of `a`, scaled by it."""
    x, y = as_arrays(a, b)
    rank = max(x.ndim, y.ndim)
    x, y = array(x, ndmin=rank), array(y, ndmin=rank)
    blocks = core.expand_dims(x, range(1, 2 * rank, 2)) * core.expand_dims(y, range(0, 2 * rank, 2))
    return blocks.reshape([m * n for m, n in zip(x.shape, y.shape, strict=True)])


@numpy_function
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> ndarray:
    """The cross products of the vectors of three elements along these axes."""
    if axis is not None:
        axisa = axisb = axisc = axis
    x, y = as_arrays(a, b)
    x, y = core.moveaxis(x, axisa, 0), core.moveaxis(y, axisb, 0)
    if len(x) != 3 or len(y) != 3:
        lacks("cross products of vectors that have not three elements")
    return core.stack([x[i] * y[j] - x[j] * y[i] for i, j in [(1, 2), (2, 0), (0, 1)]], axisc)


@natively(core.diagonal)
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """A read-only view of the diagonal of two axes, which comes last."""
    return core.diagonal(a, offset, axis1, axis2)


@numpy_function
def diag(v: Any, k: int = 0) -> ndarray:
    """A matrix's diagonal `k` above the main one, or the matrix that has a vector there."""
    v = as_array(v)
    if v.ndim == 2:
        return core.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag: needs a vector or a matrix, not the shape {v.shape}")
    is_on = core.eye(v.size + abs(k), k=k, dtype=core.bool, device=v.device)
    return core.where(is_on, core._pad(v, [(max(k, 0), max(-k, 0))], "constant", False), like(v, 0))


@numpy_function
def diagflat(v: Any, k: int = 0) -> ndarray:
    """`diag` of all the elements of `v`."""
    return diag(core.reshape(v, -1), k)


@numpy_function
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> ndarray:
    """The sum along a diagonal."""
    return store(out, core.sum(core.diagonal(a, offset, axis1, axis2), -1, dtype))


@numpy_function
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    """Sets the main diagonal of `a` to `val`, repeated as needed."""
    target = writable(a)
    if target.ndim < 2 or (target.ndim > 2 and len(set(target.shape)) > 1):
        raise ValueError(f"fill_diagonal: needs a matrix or equal extents, not {target.shape}")
    if wrap:
        lacks("wrap")
    places = positions(min(target.shape), target)
    values = like(target, val)
    if values.size:
        target[(places,) * target.ndim] = resize(values, places.size) if values.ndim else values


@numpy_function
def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    """The key of the main diagonal of an array with `ndim` axes of extent `n`."""
    return (core.arange(n),) * ndim


@numpy_function
def diag_indices_from(arr: Any) -> tuple[ndarray, ...]:
    """`diag_indices` for `arr`."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"diag_indices_from: needs two or more equal extents, not {arr.shape}")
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
    return core._tril(core.ones((N, N if M is None else M), dtype), k)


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
    if x.ndim != 1:
        raise ValueError(f"vander: needs a vector, not the shape {x.shape}")
    factors = core.broadcast_to(x[:, None], (x.size, x.size if N is None else N))
    dtype = core.result_type(x, core.int64)
    powers = core.cumulative_prod(factors, axis=1, dtype=dtype, exclusive=True)
    return powers if increasing else powers[:, ::-1].copy()
