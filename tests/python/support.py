"""What the tests share: dtypes, comparisons with NumPy, and counters."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from types import SimpleNamespace

import fusile
import ml_dtypes
import numpy as np
from fusile._testing import thread_stats

DEVICE = os.environ.get("FUSILE_DEVICE") or "cpu"
IS_DRIVEN = DEVICE.partition(":")[0] not in ["cpu", "sim"]
STATUS = "".join(x.status for x in fusile.devices() if x.name == DEVICE) if IS_DRIVEN else ""
FLUSHES = "flush subnormals" in STATUS
IS_SIMULATED = DEVICE.startswith("sim:") or "a test double" in STATUS
# The double always has them, and a real card should be tested with them or with this variable.
HAS_LIBRARIES = DEVICE[:4] in ["cuda", "rocm"] and os.environ.get("FUSILE_LIBRARIES") != "0"

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "float32", "float64"]
COMPLEXES = ["complex64", "complex128"]
NUMPY_DTYPES = ["bool", *INTEGERS, *FLOATS, *COMPLEXES]
DTYPES = [*NUMPY_DTYPES, "bfloat16"]

# One within the immediate path, one that is no multiple of any vector width, and one for threads.
SIZES = [5, 67, 300_007]


def is_inexact(dtype):
    return np.dtype(dtype).kind not in "biu"


def parts(array):
    """The real and imaginary parts side by side, exactly, as float64."""
    return np.asarray(array).astype(np.complex128, order="C")[..., None].view(np.float64)


def _require(right, got, want):
    if not np.all(right):
        wrong = np.argwhere(~right)
        at = tuple(int(index) for index in wrong[0])
        raise AssertionError(
            f"{len(wrong)} of {right.size} differ, the first at {at}: "
            f"got {got[at]!r}, want {want[at]!r}"
        )


def _alike(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype), (
        f"got {got.dtype}{got.shape}, want {want.dtype}{want.shape}"
    )
    return got, want


def assert_same(got, want):
    """The same shape, dtype and bits, apart from those of NaNs."""
    got, want = _alike(got, want)
    if got.tobytes() == want.tobytes():
        return None
    if not is_inexact(want.dtype):
        return _require(np.asarray(got == want), got, want)
    with np.errstate(all="ignore"):
        a, b = parts(got), parts(want)
    same = (a.view(np.uint64) == b.view(np.uint64)) | (np.isnan(a) & np.isnan(b))
    _require(same.all(axis=-1), got, want)


def assert_close(got, want, epsilons, scale=None):
    """Within so many epsilons of `scale`, by default the value's own size. NaNs and infinities
    must match."""
    got, want = _alike(got, want)
    limits = ml_dtypes.finfo(want.dtype)
    with np.errstate(all="ignore"):
        a, b = parts(got), parts(want)
        size = np.abs(np.where(np.isfinite(b), b, 0)).max(axis=-1) if scale is None else scale
        unit = np.maximum(np.multiply(size, float(limits.eps)), float(limits.smallest_subnormal))
        near = np.abs(a - b) <= epsilons * unit[..., None]
    _require((near | (a == b) | (np.isnan(a) & np.isnan(b))).all(axis=-1), got, want)


def computed(source):
    """A Fusile array with these elements, which are in memory."""
    return fusile.asarray(source, copy=True)


@contextmanager
def counting():
    """Gives an object that, after the block, has how much each of this thread's totals grew."""
    growth, before = SimpleNamespace(), thread_stats()
    yield growth
    vars(growth).update({name: total - before[name] for name, total in thread_stats().items()})


def run_python(source, imports_fusile=True, **environment):
    """What a fresh interpreter prints, by default with `fusile` imported."""
    result = subprocess.run(
        [sys.executable, "-c", "import fusile\n" * imports_fusile + textwrap.dedent(source)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()
