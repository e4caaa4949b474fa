"""The argument block: scalars of any width arrive exactly, and no expression overflows it."""

import re

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import assert_same, computed, counting

SCALARS = [
    np.int8(-128),
    np.int64(2**63 - 1),
    np.float32(1 / 3),
    np.uint64(2**64 - 1),
    np.int32(-(2**31)),
    np.float64(1 / 3),
    np.int8(77),
    np.int64(-(2**63)),
    np.float64(-1e300),
    np.uint64(2**53 + 1),
    np.int32(123456789),
]


def spilled_bytes(*arrays):
    return [int(n) for n in re.findall(r"(\d+) argument bytes spilled", fusile.explain(*arrays))]


@pytest.mark.parametrize("first", range(4))
def test_interleaved_scalars_arrive_exactly(first, all_compiled):
    scalars = SCALARS[first:] + SCALARS[:first]
    odd = np.arange(67) % 2 == 1
    mask = computed(odd)
    chosen = [fusile.where(mask, scalar, scalar.dtype.type(0)) for scalar in scalars]
    with counting() as work:
        fusile.eval(*chosen)
    assert work.launches == 1
    for got, scalar in zip(chosen, scalars, strict=True):
        assert_same(got, np.where(odd, scalar, scalar.dtype.type(0)))


def test_a_block_too_large_to_pass_by_value_spills(all_compiled):
    x = np.arange(100, dtype="uint64")
    got, want = computed(x), x
    for k in range(40):
        got, want = (got ^ (2**63 + k)) * (2**40 + k), (want ^ (2**63 + k)) * (2**40 + k)
    (kernel,) = fusile.emit(got, "spirv")
    assert (kernel.argument_bytes, kernel.spilled_bytes) == (83 * 8, 68 * 8)
    assert_same(got, want)


@pytest.mark.parametrize("size", [67, pytest.param(100_003, marks=pytest.mark.long)])
@pytest.mark.usefixtures("all_compiled")
def test_the_sum_of_five_thousand_arrays_accumulates_in_place(size):
    ramp = np.arange(size, dtype="int32")
    arrays = [computed(ramp * k) for k in range(5000)]
    with counting() as work:
        total = sum(arrays)
        fusile.eval(total)
    assert_same(total, ramp * np.int32(4999 * 2500))
    assert work.allocated_bytes <= 2 * ramp.nbytes and work.compiles <= 12


def strain(u, v, w):
    """dx(u)^2 + dy(v)^2 + dz(w)^2 + dx(w)^2 + dy(w)^2, as the benchmark has it."""
    mid, up, inverse_spacing = slice(1, -1), slice(2, None), 192.0
    ux = (u[up, mid, mid] - u[mid, mid, mid]) * inverse_spacing
    vy = (v[mid, up, mid] - v[mid, mid, mid]) * inverse_spacing
    wz = (w[mid, mid, up] - w[mid, mid, mid]) * inverse_spacing
    wx2 = ((w[1:, mid, 1:] - w[:-1, mid, 1:]) * inverse_spacing) ** 2
    wy2 = ((w[mid, 1:, 1:] - w[mid, :-1, 1:]) * inverse_spacing) ** 2
    wx2 = (wx2[1:, :, 1:] + wx2[1:, :, :-1] + wx2[:-1, :, 1:] + wx2[:-1, :, :-1]) / 4
    wy2 = (wy2[:, 1:, 1:] + wy2[:, 1:, :-1] + wy2[:, :-1, 1:] + wy2[:, :-1, :-1]) / 4
    return ux**2 + vy**2 + wz**2 + wx2 + wy2


def test_a_stencil_is_right():
    fields = np.random.default_rng(0).normal(size=(3, 21, 35, 66))
    assert_same(strain(*map(computed, fields)), strain(*fields))


@pytest.mark.cpu
@pytest.mark.parametrize("shape", [(194, 194, 194), (130, 66, 258)])
@pytest.mark.parametrize("target", ["spirv", "sm_80", "sm_90", "gfx908", "gfx90a", "gfx942"])
def test_a_stencil_is_one_kernel_with_a_small_block(target, shape):
    with options(immediate="never"):
        fields = [fusile.asarray(np.zeros(shape), device=f"sim:{target}") for _ in range(3)]
    result = strain(*fields)
    (block,) = re.findall(r"(\d+) argument bytes\n", fusile.explain(result))
    assert int(block) <= 128 and spilled_bytes(result) == [0]


def assembled_and_run(result):
    """`explain` passes each kernel through `ptxas`, which refuses too many parameters."""
    plan = fusile.explain(result)
    assert plan.count(" 0 spills, 0 scratch bytes") == plan.count("  pass ") > 0
    return result


@pytest.mark.cpu
@pytest.mark.usefixtures("all_compiled")
def test_the_sum_of_five_thousand_arrays_assembles_for_nvidia():
    rows = np.random.default_rng(0).integers(-9, 9, (5000, 67)).astype("float32")
    total = sum(fusile.asarray(row, device="sim:sm_80") for row in rows)
    assert_same(assembled_and_run(total), sum(rows))


@pytest.mark.cpu
@pytest.mark.parametrize("side", [30, 250])
def test_a_stencil_of_two_hundred_terms_assembles_for_nvidia(side):
    rng = np.random.default_rng(0)
    weights, x = rng.normal(size=(10, 20)), rng.normal(size=(side + 9, side + 19))

    def smoothed(x):
        return sum(w * x[i : i + side, j : j + side] for (i, j), w in np.ndenumerate(weights))

    assert_same(assembled_and_run(smoothed(fusile.asarray(x, device="sim:sm_80"))), smoothed(x))
