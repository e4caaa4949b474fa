"""Fourier and cosine transforms agree with NumPy's and SciPy's."""

import fusile
import numpy as np
import pytest
from fusile import fft
from support import DEVICE, assert_close, assert_same, computed, counting

reference = pytest.importorskip("scipy.fft")
heavy = pytest.mark.heavy


def noise(shape, dtype="float64"):
    random = np.random.default_rng(5)
    values = random.normal(size=shape)
    is_complex = np.dtype(dtype).kind == "c"
    return (values + 1j * random.normal(size=shape) if is_complex else 3 * values).astype(dtype)


def agree(name, x, *arguments, **keywords):
    want = getattr(reference, name)(x, *arguments, **keywords)
    got = getattr(fft, name)(computed(x), *arguments, **keywords)
    assert_close(got, want, 16, scale=np.abs(want).max())


# Radices of each kind, a prime that is summed directly, and one that needs a convolution.
@pytest.mark.parametrize(
    "n", [1, 2, 15, *(pytest.param(n, marks=heavy) for n in [3, 26, 64, 67, 210, 1009])]
)
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft", "dct", "idct"])
def test_any_length(name, n):
    dtype = "complex128" if name in ("fft", "ifft", "irfft") else "float64"
    agree(name, noise((3, n), dtype), n=n)


def test_a_large_prime():
    agree("fft", noise(67, "complex64"))


@heavy
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "rfft", "irfft", "hfft", "ihfft", "dct", "idct"])
def test_any_axis(name, dtype, axis):
    agree(name, noise((6, 11, 21), dtype), axis=axis)


@pytest.mark.cpu
@pytest.mark.parametrize("shape", [(70, 41, 53), (3, 5000, 7), (1, 40_000)])
def test_threads_and_buffers_that_are_taken_over(shape):
    x = noise(shape)
    held = computed(x)
    for name in ["fftn", "rfftn", "dctn"]:
        want = getattr(reference, name)(2 * x)
        assert_close(getattr(fft, name)(2 * held), want, 16, scale=np.abs(want).max())
        agree("i" + name, want)
        fusile.eval(getattr(fft, name)(held))
    assert_same(held, x)


@heavy
@pytest.mark.parametrize("norm", [None, "backward", "ortho", "forward"])
def test_norms_and_lengths(norm):
    x = noise((5, 6, 7))
    for name in ["fftn", "ifftn", "rfftn", "irfftn", "fft2", "ifft2", "rfft2", "irfft2"]:
        agree(name, x, (8, 3), (2, 0), norm)
        agree(name, x, norm=norm)
    for name in ["hfft", "ihfft"]:
        agree(name, x, 9, 1, norm)
    agree("rfftn", x, (4, -1), norm=norm)
    for kind in [1, 2, 3, 4]:
        for name in ["dct", "idct"]:
            agree(name, x, kind, 9, 1, norm)
            agree(name + "n", noise((4, 5), "complex128"), kind, norm=norm)


@heavy
@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float32", "complex64"])
def test_dtypes_are_numpys(dtype):
    x = noise(12, dtype)
    assert fft.fft(x).dtype == np.fft.fft(x).dtype
    agree("fft", x)


def test_views_empty_arrays_and_lists():
    x = noise((4, 6), "complex128")
    assert_close(fft.fft(computed(x).mH[::-1]), np.fft.fft(x.conj().T[::-1]), 16, scale=4)
    assert fft.rfft(fusile.zeros((0, 8))).shape == (0, 5)
    assert fft.fft([1, 1, 1, 1]).tolist() == [4, 0, 0, 0]
    assert fft.fft(fusile.zeros(0), 2).tolist() == [0, 0]


@pytest.mark.parametrize("n", [1, 6, 7])
def test_frequencies_and_shifts(n):
    x = noise((n, 3))
    assert_same(fft.fftfreq(n, 0.3), np.fft.fftfreq(n, 0.3))
    assert_same(fft.rfftfreq(n, d=0.3), np.fft.rfftfreq(n, 0.3))
    assert_same(fft.fftshift(x), np.fft.fftshift(x))
    assert_same(fft.ifftshift(x, 0), np.fft.ifftshift(x, 0))


def test_a_transform_takes_its_devices_form_only_when_it_is_planned(all_compiled):
    x = computed(noise((40, 64)))
    with counting() as work:
        spectrum = fft.rfft(x)
    assert work.launches == 0
    assert ("1 rfft" in fusile.explain(spectrum)) == (DEVICE == "cpu")
    assert len(fusile.emit(spectrum, "spirv")) == 1


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: fft.fft(x, 0), ValueError, "n must be at least 1"),
        (lambda x: fft.fft(x[:0]), ValueError, "length along axis 0 must be at least 1, not 0"),
        (lambda x: fft.fft(x, axis=1), np.exceptions.AxisError, "axis 1 is out of range"),
        (lambda x: fft.fft(x, norm="unit"), ValueError, "norm must be"),
        (lambda x: fft.fftn(x, (2, 2), (0,)), ValueError, "cannot pair the lengths"),
        (lambda x: fft.rfft(x * 1j), TypeError, "needs real numbers"),
        (lambda x: fft.dct(x, 5), ValueError, "type must be 1, 2, 3 or 4"),
        (lambda x: fft.dct(x[:1], 1), ValueError, "type 1 needs a length of at least 2"),
    ],
)
def test_mistakes(call, error, words):
    with pytest.raises(error, match=words):
        call(fusile.ones(4))
