"""Linear algebra, with the names and arguments of NumPy and of the Array API standard.

A matrix is an array's last two axes, and any others number a stack of them. Decompositions run at
the call, on the CPU alone. Norms and products are recorded and fused on any device.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from . import _core, _fallback
from ._common import as_array, as_arrays, integer, singular_cutoff, store
from ._core import _linalg, ndarray
from ._fallback import lacks, leave_to_numpy, natively, numpy_function

__all__ = [
    "cholesky", "qr", "svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh",
    "solve", "inv", "pinv", "lstsq", "tensorsolve", "tensorinv",
    "det", "slogdet", "matrix_rank", "cond", "norm", "vector_norm", "matrix_norm",
    "matmul", "matrix_power", "multi_dot", "outer", "cross", "tensordot", "vecdot",
    "diagonal", "trace", "matrix_transpose",
]  # fmt: skip

_Order: TypeAlias = float | Literal["fro", "nuc"]
_Axes: TypeAlias = int | tuple[int, ...] | None

_UNSET: Any = object()


def __getattr__(name: str) -> Any:
    # `LinAlgError` among them, which is NumPy's own.
    return _fallback.missing("numpy.linalg", name)


class EigResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class EighResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def _as_lower(a: object, triangle: str) -> object:
    """The Hermitian matrix with this triangle of `a`, in its lower one."""
    if triangle.upper() not in ("L", "U"):
        leave_to_numpy(f"UPLO must be 'L' or 'U', not {triangle!r}")
    if triangle.upper() == "L":
        return a
    matrix = as_array(a)
    return matrix.mH if matrix.ndim > 1 else matrix


def _mirrored(a: object) -> ndarray:
    """The Hermitian matrices that have the lower triangles of `a`, as `hermitian=True` means."""
    matrix = as_array(a)
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        leave_to_numpy("a Hermitian matrix must be square")
    rows = _core.arange(matrix.shape[-1], device=matrix.device)[:, None]
    return _core.where(rows > rows.T, matrix, _core.where(rows < rows.T, matrix.mH, matrix.real))


def _order(order: _Order) -> _Order:
    if not isinstance(order, str | numbers.Real):
        leave_to_numpy(f"a matrix has no norm of order {order!r}")
    return order if isinstance(order, str) else float(order)


@numpy_function
def cholesky(a: object, /, *, upper: bool = False) -> ndarray:
    """The lower triangular `L` with `L @ L.mH == a`, or its adjoint. It reads that triangle."""
    [factor] = _linalg("cholesky", _as_lower(a, "U" if upper else "L"))
    return factor.mH.copy() if upper else factor


@numpy_function
def qr(a: object, mode: Literal["reduced", "complete", "r", "raw"] = "reduced") -> Any:
    """`Q` with orthonormal columns and upper triangular `R`. Mode "r" gives `R` alone."""
    if mode in ("reduced", "complete"):
        return QRResult(*_linalg("qr", a, option=mode == "complete"))
    if mode == "r":
        return _linalg("qr", a)[0]
    lacks(f"the mode {mode!r}")


@numpy_function
def svd(
    a: object, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """`U`, `S` and `Vh` with `U * S @ Vh == a`, or `S` alone."""
    a = _mirrored(a) if hermitian else a
    if not compute_uv:
        return svdvals(a)
    return SVDResult(*_linalg("svd", a, option=bool(full_matrices)))


@numpy_function
def svdvals(x: object, /) -> ndarray:
    """The singular values, from the greatest down."""
    return _linalg("svdvals", x)[0]


@numpy_function
def eig(a: object) -> EigResult:
    """The eigenvalues, in no order, and right eigenvectors of length 1. Both are always complex."""
    return EigResult(*_linalg("eig", a))


@numpy_function
def eigvals(a: object) -> ndarray:
    """The eigenvalues, in no order. They are always complex."""
    return _linalg("eigvals", a)[0]


@numpy_function
def eigh(a: object, UPLO: str = "L") -> EighResult:
    """The rising eigenvalues of a Hermitian matrix, and its vectors. It reads one triangle."""
    return EighResult(*_linalg("eigh", _as_lower(a, UPLO)))


@numpy_function
def eigvalsh(a: object, UPLO: str = "L") -> ndarray:
    """The rising eigenvalues of a Hermitian matrix. It reads one triangle."""
    return _linalg("eigvalsh", _as_lower(a, UPLO))[0]


@numpy_function
def solve(a: object, b: object) -> ndarray:
    """The `x` with `a @ x == b`. That is a vector if it has one axis, and otherwise matrices."""
    return _linalg("solve", a, b)[0]


@numpy_function
def inv(a: object) -> ndarray:
    """The inverse."""
    return _linalg("inv", a)[0]


@numpy_function
def pinv(
    a: object, rcond: object = None, hermitian: bool = False, *, rtol: object = _UNSET
) -> ndarray:
    """The pseudo-inverse. Singular values up to `rcond` or `rtol` times the greatest count as zero.

    That is 1e-15 by default, and `rtol=None` makes it the longer side times the dtype's epsilon.
    """
    if rcond is not None and rtol is not _UNSET:
        leave_to_numpy("rcond and rtol cannot both be given")
    a = _mirrored(a) if hermitian else a
    if rtol is _UNSET:
        rtol = 1e-15 if rcond is None else rcond
    return (_linalg("pinv", a) if rtol is None else _linalg("pinv", a, rtol))[0]


@numpy_function
def lstsq(
    a: object, b: object, rcond: float | None = None
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The least-squares solution of `a @ x == b`, its residuals, rank and singular values."""
    solution, residuals, rank, values = _linalg("lstsq", a, b, option=singular_cutoff(rcond))
    return solution, residuals, rank, values


@numpy_function
def tensorsolve(a: object, b: object, axes: Sequence[int] | None = None) -> ndarray:
    """The `x` with `tensordot(a, x, x.ndim) == b`, once `axes` of `a` are moved to its end."""
    tensor, side = as_array(a), as_array(b)
    for_x = tuple(axes or ())
    tensor = _core.moveaxis(tensor, for_x, range(-len(for_x), 0))
    shape = tensor.shape[side.ndim :]
    matrix = tensor.reshape(math.prod(tensor.shape[: side.ndim]), math.prod(shape))
    return solve(matrix, side.ravel()).reshape(shape)


@numpy_function
def tensorinv(a: object, ind: int = 2) -> ndarray:
    """The inverse of `a` for `tensordot` over `ind` axes."""
    if ind < 1:
        leave_to_numpy(f"ind must be positive, not {ind}")
    tensor = as_array(a)
    rows, columns = tensor.shape[:ind], tensor.shape[ind:]
    return inv(tensor.reshape(math.prod(rows), math.prod(columns))).reshape(columns + rows)


@numpy_function
def det(a: object) -> ndarray:
    """The determinant."""
    return _linalg("det", a)[0]


@numpy_function
def slogdet(a: object) -> SlogdetResult:
    """The determinant's sign, and the logarithm of its magnitude."""
    return SlogdetResult(*_linalg("slogdet", a))


@numpy_function
def matrix_rank(
    A: object, tol: object = None, hermitian: bool = False, *, rtol: object = None
) -> ndarray:
    """How many singular values exceed `tol`, or `rtol` times the greatest.

    By default `rtol` is the longer side times the dtype's epsilon.
    """
    if tol is not None and rtol is not None:
        leave_to_numpy("tol and rtol cannot both be given")
    matrix = as_array(A)
    if matrix.ndim < 2:
        return int(matrix.any())  # type: ignore[return-value]
    matrix = _mirrored(matrix) if hermitian else matrix
    if tol is not None:
        return (svdvals(matrix) > _core.asarray(tol, device=matrix.device)[..., None]).sum(-1)
    return _linalg("matrix_rank", matrix, *([] if rtol is None else [rtol]))[0]


@numpy_function
def cond(x: object, p: _Order | None = None) -> ndarray:
    """The condition number in the matrix norm of order `p`, by default 2."""
    return _linalg("cond", x, option=2 if p is None else _order(p))[0]


@numpy_function
def norm(
    x: object, ord: _Order | None = None, axis: _Axes = None, keepdims: bool = False
) -> ndarray:
    """A vector norm along one axis, or a matrix norm over two. With no `ord`, it is Euclid's."""
    if ord is None and axis is None:
        return _core._vector_norm(x, 2, None, bool(keepdims))
    array = as_array(x)
    axes = (
        tuple(range(array.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    )
    if len(axes) == 1:
        return vector_norm(array, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        leave_to_numpy(f"it needs one or two axes, not {len(axes)}")
    result = matrix_norm(_core.moveaxis(array, axes, (-2, -1)), ord="fro" if ord is None else ord)
    return _core.expand_dims(result, axes) if keepdims else result


@numpy_function
def vector_norm(
    x: object, /, *, axis: _Axes = None, keepdims: bool = False, ord: _Order = 2
) -> ndarray:
    """The norm of the vectors that `axis` spans, by default of the whole array."""
    if not isinstance(ord, numbers.Real):
        leave_to_numpy(f"a vector has no norm of order {ord!r}")
    return _core._vector_norm(x, float(ord), axis, bool(keepdims))


@numpy_function
def matrix_norm(x: object, /, *, keepdims: bool = False, ord: _Order = "fro") -> ndarray:
    """The norm of each matrix, of order "fro", "nuc", ±1, ±2 or ±inf."""
    [result] = _linalg("matrix_norm", x, option=_order(ord))
    return _core.expand_dims(result, (-2, -1)) if keepdims else result


@numpy_function
def matrix_power(a: object, n: int) -> ndarray:
    """Each matrix to an integer power."""
    if abs(n := integer(n)) >= 2**63:
        lacks("powers beyond 64 bits")
    power = _linalg("matrix_power", a, option=n)[0]
    return as_array(a) if n == 1 else power


@numpy_function
def multi_dot(arrays: Iterable[object], *, out: ndarray | None = None) -> ndarray:
    """The product of a chain of matrices, in the cheapest order. Its ends may be vectors."""
    [product] = _linalg("multi_dot", *arrays)
    return store(out, product, "no")


@numpy_function
def outer(x1: object, x2: object, /) -> ndarray:
    """The outer product of two vectors."""
    a, b = as_arrays(x1, x2)
    if (a.ndim, b.ndim) != (1, 1):
        leave_to_numpy(f"it needs two vectors, not the shapes {a.shape} and {b.shape}")
    return _core.outer(a, b)


@numpy_function
def cross(x1: object, x2: object, /, *, axis: int = -1) -> ndarray:
    """The cross products of the vectors along `axis`, which has three elements."""
    return _linalg("cross", x1, x2, option=integer(axis))[0]


@numpy_function
def diagonal(x: object, /, *, offset: int = 0) -> ndarray:
    """A read-only view of the diagonal that lies `offset` above each matrix's main one."""
    return _core.diagonal(x, offset, -2, -1)


@numpy_function
def trace(x: object, /, *, offset: int = 0, dtype: object = None) -> ndarray:
    """The sum of each matrix's `diagonal`."""
    return diagonal(x, offset=offset).sum(-1, dtype)


@natively(_core.matmul)
def matmul(x1: object, x2: object, /, *, dtype: object = None, tf32: bool = False) -> ndarray:
    """`fusile.matmul`."""
    return _core.matmul(x1, x2, dtype=dtype, tf32=tf32)


@natively(_core.matrix_transpose)
def matrix_transpose(x: object, /) -> ndarray:
    """A view with the last two axes exchanged."""
    return _core.matrix_transpose(x)


@natively(_core.tensordot)
def tensordot(x1: object, x2: object, /, *, axes: Any = 2) -> ndarray:
    """`fusile.tensordot`."""
    return _core.tensordot(x1, x2, axes)


@natively(_core.vecdot)
def vecdot(x1: object, x2: object, /, *, axis: int = -1) -> ndarray:
    """The inner products of the vectors along `axis`, those of `x1` being conjugated."""
    return _core.vecdot(x1, x2, axis=axis)
