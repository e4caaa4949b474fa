"""Fourier and cosine transforms of any length, with NumPy's and SciPy's names and arguments.

`n` or `s` cuts the signal, or pads it with zeros. `norm` says which direction is divided by the
length: "backward" (the default), "forward", or "ortho" for each by its square root.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

from . import _core
from ._common import as_array, integer, integers, store
from ._core import ndarray
from ._fallback import leave_to_numpy, numpy_function

__all__ = [
    "fft", "ifft", "rfft", "irfft", "hfft", "ihfft", "dct", "idct",
    "fft2", "ifft2", "rfft2", "irfft2", "fftn", "ifftn", "rfftn", "irfftn", "dctn", "idctn",
    "fftfreq", "rfftfreq", "fftshift", "ifftshift",
]  # fmt: skip

_Norm: TypeAlias = Literal["backward", "ortho", "forward"] | None
_Ints: TypeAlias = Sequence[int] | None

_OPPOSITE: dict[_Norm, _Norm] = {None: "forward", "backward": "forward", "forward": "backward"}


def _along(name: str, x: object, n: int | None, axis: int, norm: _Norm, type: int = 2) -> ndarray:
    if n is not None and n < 1:
        raise ValueError(f"{name}: n must be at least 1, not {n}")
    return _transform(name, x, None if n is None else [n], [axis], norm, type)


def _over(name: str, x: object, s: _Ints, axes: _Ints, norm: _Norm, type: int = 2) -> ndarray:
    if axes is None and s is not None:
        axes = range(-len(s), 0)
    return _transform(name, x, s, axes, norm, type)


def _transform(name: str, x: object, s: _Ints, axes: _Ints, norm: _Norm, type: int) -> ndarray:
    signal = as_array(x)
    if signal.ndim == 0 and not name.endswith("dct"):
        leave_to_numpy("it needs an array with an axis")
    result = _core._transform(name, signal, s, axes, norm, type)
    is_half = name == "irfft" and signal.dtype == _core.float16 and len(axes or signal.shape) == 1
    return result.astype(signal.dtype) if is_half else result


@numpy_function
def fft(
    a: object, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The discrete Fourier transform along an axis."""
    return store(out, _along("fft", a, n, axis, norm), "no")


@numpy_function
def ifft(
    a: object, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `fft`."""
    return store(out, _along("ifft", a, n, axis, norm), "no")


@numpy_function
def rfft(
    a: object, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The Fourier transform of real numbers, less its negative frequencies."""
    return store(out, _along("rfft", a, n, axis, norm), "no")


@numpy_function
def irfft(
    a: object, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `rfft`. A signal of odd length needs `n`."""
    return store(out, _along("irfft", a, n, axis, norm), "no")


@numpy_function
def hfft(
    a: object, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The real spectrum of a Hermitian signal, of which `a` is the first half."""
    return irfft(_core.conj(a), n, axis, _OPPOSITE.get(norm, norm), out)


@numpy_function
def ihfft(
    a: object, n: int | None = None, axis: int = -1, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `hfft`."""
    return store(out, _core.conj(rfft(a, n, axis, _OPPOSITE.get(norm, norm))), "no")


@numpy_function
def fftn(
    a: object, s: _Ints = None, axes: _Ints = None, norm: _Norm = None, out: Any = None
) -> ndarray:
    """`fft` along several axes, by default all."""
    return store(out, _over("fft", a, s, axes, norm), "no")


@numpy_function
def ifftn(
    a: object, s: _Ints = None, axes: _Ints = None, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `fftn`."""
    return store(out, _over("ifft", a, s, axes, norm), "no")


@numpy_function
def rfftn(
    a: object, s: _Ints = None, axes: _Ints = None, norm: _Norm = None, out: Any = None
) -> ndarray:
    """`rfft` along the last of `axes`, and `fft` along the others."""
    return store(out, _over("rfft", a, s, axes, norm), "no")


@numpy_function
def irfftn(
    a: object, s: _Ints = None, axes: _Ints = None, norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `rfftn`."""
    return store(out, _over("irfft", a, s, axes, norm), "no")


@numpy_function
def fft2(
    a: object, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None, out: Any = None
) -> ndarray:
    """`fftn`, by default of each matrix."""
    return fftn(a, s, axes, norm, out)


@numpy_function
def ifft2(
    a: object, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `fft2`."""
    return ifftn(a, s, axes, norm, out)


@numpy_function
def rfft2(
    a: object, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None, out: Any = None
) -> ndarray:
    """`rfftn`, by default of each matrix."""
    return rfftn(a, s, axes, norm, out)


@numpy_function
def irfft2(
    a: object, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None, out: Any = None
) -> ndarray:
    """The inverse of `rfft2`."""
    return irfftn(a, s, axes, norm, out)


def dct(
    x: object, /, type: int = 2, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> ndarray:
    """The discrete cosine transform of a `type` from 1 to 4, along an axis."""
    return _along("dct", x, n, axis, norm, type)


def idct(
    x: object, /, type: int = 2, n: int | None = None, axis: int = -1, norm: _Norm = None
) -> ndarray:
    """The inverse of `dct` of this `type`."""
    return _along("idct", x, n, axis, norm, type)


def dctn(
    x: object, /, type: int = 2, s: _Ints = None, axes: _Ints = None, norm: _Norm = None
) -> ndarray:
    """`dct` along several axes, by default all."""
    return _over("dct", x, s, axes, norm, type)


def idctn(
    x: object, /, type: int = 2, s: _Ints = None, axes: _Ints = None, norm: _Norm = None
) -> ndarray:
    """The inverse of `dctn` of this `type`."""
    return _over("idct", x, s, axes, norm, type)


@numpy_function
def fftfreq(n: int, d: float = 1.0, device: str | None = None, *, dtype: object = None) -> ndarray:
    """The frequency of each element of `fft`, for `n` samples that are `d` apart."""
    cycles = _core.arange(integer(n), device=device)
    return _frequencies(_core.where(cycles > (n - 1) // 2, cycles - n, cycles), n, d, dtype)


@numpy_function
def rfftfreq(n: int, d: float = 1.0, device: str | None = None, *, dtype: object = None) -> ndarray:
    """The frequency of each element of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(_core.arange(integer(n) // 2 + 1, device=device), n, d, dtype)


def _frequencies(cycles: ndarray, n: int, d: float, dtype: object) -> ndarray:
    if n < 1:
        leave_to_numpy(f"n must be at least 1, not {n}")
    return _core.astype(cycles, _core.float64 if dtype is None else dtype) * (1 / (n * d))


@numpy_function
def fftshift(x: object, axes: int | _Ints = None) -> ndarray:
    """A spectrum with its zero frequency moved to the middle."""
    return _roll_by_half(x, axes, 1)


@numpy_function
def ifftshift(x: object, axes: int | _Ints = None) -> ndarray:
    """The inverse of `fftshift`."""
    return _roll_by_half(x, axes, -1)


def _roll_by_half(x: object, axes: int | _Ints, sign: int) -> ndarray:
    array = as_array(x)
    axes = range(array.ndim) if axes is None else integers(axes)
    return _core.roll(array, [sign * (array.shape[axis] // 2) for axis in axes], axes)
