"""Kernels whose arrays end at pages that cannot be touched, so that a stray access is a crash."""

import ctypes
import mmap
import platform
import signal
import subprocess
import sys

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
        with options(cpu=cpu, immediate="never"):
            results = program(fusile, fusile.asarray(ours, copy=False))
            for got, want in zip(results, program(np, theirs), strict=True):
                assert_same(got, want)
        assert_same(ours, theirs)


def routines(xp, x):
    """What precompiled code does, in scratch memory of its own."""
    flat, counts = x.reshape(-1), xp.zeros(200, "int64")
    xp.add.at(counts, flat.astype("int64") % 200, 1)
    ordered = xp.sort(flat)
    sorts = [xp.sort(x, axis=1), xp.argsort(x, axis=1, stable=True), ordered]
    return [*sorts, xp.searchsorted(ordered, x[0]), xp.nonzero(flat)[0], counts]


@pytest.mark.parametrize("fence", ["before", "after"])
@pytest.mark.parametrize("shape", [(37, 13), (3, 1001), (1, 70_001)])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
def test_no_routine_strays(dtype, shape, fence):
    source = np.random.default_rng(0).integers(0, 30_000, shape).astype(dtype)
    with options(fence=fence):
        results = routines(fusile, fusile.asarray(source, copy=True))
        for got, want in zip(results, routines(np, source), strict=True):
            assert_same(got, want)


@pytest.mark.parametrize(("fence", "offset"), [("before", -1), ("after", 100)])
def test_a_fence_stops_a_stray_read(fence, offset):
    program = f"""
import ctypes, fusile._testing, numpy
with fusile._testing.options(fence="{fence}"):
    x = numpy.asarray(fusile.asarray(numpy.ones(100, "uint8"), copy=True))
print(ctypes.string_at(x.ctypes.data, 100).count(1), flush=True)
ctypes.string_at(x.ctypes.data + {offset}, 1)
"""
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert run.stdout == "100\n" and -run.returncode in (signal.SIGSEGV, signal.SIGBUS)
