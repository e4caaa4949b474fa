"""Long exact scans, whose workgroups pass their totals on within one launch."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import DEVICE, STATUS, assert_same, computed, counting

pytestmark = pytest.mark.gpu

# Lavapipe's workgroups really wait for each other. The simulator's and the double's never need to.
HAS_CHAINS = DEVICE.startswith(("cuda", "rocm", "sim:sm", "sim:gfx")) or "llvmpipe" in STATUS


def any_bits(shape, dtype="int64"):
    return np.random.default_rng(0).integers(-(2**63), 2**63, shape).astype(dtype)


def check(program, x):
    result = program(fusile, computed(x))
    assert ("chained links" in fusile.explain(result)) == HAS_CHAINS
    assert_same(result, program(np, x))


@pytest.mark.parametrize("shape", [(65_536,), (65_537,), (3, 70_001)], ids=str)
def test_every_bit_of_a_total_is_passed_on(shape):
    check(lambda xp, x: x.cumsum(-1), any_bits(shape))
    check(lambda xp, x: (x[..., ::-1] | 1).cumprod(-1) + x, any_bits(shape))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint32", "float16", "float32"])
def test_extremes(dtype):
    x = np.random.default_rng(0).normal(np.linspace(-3, 0, 70_001))
    x = x > 3 if dtype == "bool" else (x * 9 + 60).astype(dtype)
    if x.dtype.kind == "f":
        x[60_000] = np.nan
    check(lambda xp, x: xp.maximum.accumulate(x), x)


def test_two_scans_share_a_chain():
    check(lambda xp, x: x.cumsum() - xp.minimum.accumulate(x), any_bits(70_001, "int32"))


def test_a_ledger_of_three_levels():
    with options(miniature=True):
        check(lambda xp, x: x.cumsum(), any_bits(256 * (64 * 64 + 65) + 1))


def test_a_chain_overwrites_its_operand():
    x = computed(source := any_bits(70_001))
    x[...] = x.cumsum()
    with counting() as work:
        fusile.eval(x)
    assert work.allocated_bytes == 0
    assert_same(x, source.cumsum())


def test_each_replay_starts_with_a_clear_ledger():
    totals = fusile.jit(lambda x: x.cumsum())
    for x in [any_bits(70_001) >> shift for shift in range(4)]:
        assert_same(totals(computed(x)), x.cumsum())


def test_a_gpu_that_promises_no_progress_scans_in_runs():
    x = any_bits(70_001)
    totals = fusile.asarray(x, device="sim:spirv").cumsum()
    assert fusile.explain(totals).count("  pass ") == 3
    assert_same(totals, x.cumsum())
