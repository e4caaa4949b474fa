"""Large products and transforms go to the vendor's libraries, and keep their values."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import DEVICE, HAS_LIBRARIES, assert_close, assert_same, computed, counting, run_python

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not HAS_LIBRARIES, reason="it has no libraries")]
PREFIX = "cu" if DEVICE.startswith("cuda") else "hip"


def small_integers(shape, dtype, seed=0):
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


@pytest.fixture(autouse=True)
def small_work_is_large():
    with options(miniature=True):
        yield


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "program",
    [
        "a[0] @ b[0]",
        "a @ b",
        "a @ b[1]",
        "b.mT @ a.mT",
        "a[1, 1:, 3:] @ b[0, 3:, :-1]",
        "(a[::-1, ::2] * 2) @ b + 1",
        "(a[0] @ a[1].T).T",
    ],
)
def test_a_product_in_any_layout(program, dtype):
    a, b = small_integers((2, 70, 41), dtype), small_integers((2, 41, 53), dtype, 1)
    got = eval(program, {"a": computed(a), "b": computed(b)})
    # AMD's library has no complex products.
    calls = int(PREFIX == "cu" or dtype != "complex64")
    assert (f"{PREFIX}BLASLt" in fusile.explain(got)) == calls
    with counting() as work:
        fusile.eval(got)
    assert work.library_calls == calls
    assert_same(got, eval(program, {"a": a, "b": b}).astype(dtype))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize(("shape", "axis"), [((3, 4096), 1), ((1001, 5), 0)])
def test_a_long_transform(shape, axis, name, dtype):
    x = np.random.default_rng(0).normal(size=shape).astype(dtype)
    x = x if name == "rfft" else x + 1j * x[::-1]
    signal = computed(x)
    got, want = getattr(fusile.fft, name)(signal, axis=axis), getattr(np.fft, name)(x, axis=axis)
    assert f"{PREFIX}FFT" in fusile.explain(got)
    assert_close(got, want, 16, np.abs(want).max())
    assert_same(signal, x)


PRODUCT = """
    x = fusile.ones((512, 512), "float32")
    fusile.eval(x)
    print("BLASLt" in fusile.explain(x @ x))
"""


def test_a_variable_turns_them_off(tmp_path):
    assert run_python(PRODUCT) == "True"
    assert run_python(PRODUCT, FUSILE_LIBRARIES="0") == "False"
    assert run_python(PRODUCT, FUSILE_LIBRARIES=str(tmp_path)) == "False"
