"""Kernels whose arrays end at pages that cannot be touched, so that a stray access is a crash."""

import ctypes
import mmap
import platform

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import assert_same

pytestmark = pytest.mark.cpu


def fenced(source, at_end):
    """A copy of `source` with a forbidden page just before it, or just after."""
    room = -(-source.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = np.frombuffer(mmap.mmap(-1, room + 2 * mmap.PAGESIZE), "uint8")
    for fence in (0, mmap.PAGESIZE + room):
        address = ctypes.c_void_p(whole.ctypes.data + fence)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    start = mmap.PAGESIZE + (room - source.nbytes) * at_end
    copy = whole[start : start + source.nbytes].view(source.dtype).reshape(source.shape)
    copy[...] = source
    return copy


def program(xp, x):
    around = xp.roll(x, 1, -1) + xp.roll(x, -3, -1) + xp.roll(x, 1, 0) + xp.pad(x, 1)[2:, :-2]
    turned = x[::-1, ::-1].max(axis=1)
    x[:, 1:] = around[:, :-1]
    return around, turned, x[:, ::2] + 1


@pytest.mark.parametrize("cpu", [None, "x86-64"] if platform.machine() == "x86_64" else [None])
@pytest.mark.parametrize("shape", [(3, 7), (300, 301)])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float32", "float64"])
def test_no_access_strays(dtype, shape, cpu):
    source = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    for at_end in (False, True):
        ours, theirs = fenced(source, at_end), source.copy()
        with options(cpu=cpu):
            results = program(fusile, fusile.asarray(ours, copy=False))
            for got, want in zip(results, program(np, theirs), strict=True):
                assert_same(got, want)
        assert_same(ours, theirs)
