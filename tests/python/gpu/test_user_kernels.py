"""What a GPU does differently for the kernels that users write."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from kernels.test_random import compare
from support import assert_same, computed, counting

SIMULATED = "sim:sm_80"


@fusile.kernel
def scale(k, out, x, factor):
    at = k.parallel(out.shape)
    out[at] = x[at] * factor


@fusile.kernel
def spread(k, out, starts, columns, values):
    """Adds each row of a sparse matrix to `out`, and clears the row's start."""
    i = k.parallel(starts.shape[0] - 1)
    for j in k.range(starts[i], starts[i + 1]):
        out.add(columns[j], values[j])
    starts[i] = 0


@fusile.kernel
def both_ends(k, out, at, values):
    i, j = k.parallel(values.shape)
    out.max((0, at[i, j]), values[i, j])
    with k.if_(values[i, j] > 0):
        out.max((1, at[i, j]), values[i, j] + 1)


def sparse_rows(rows, width):
    rng = np.random.default_rng(0)
    starts = np.cumsum(np.r_[0, rng.choice([0, 1, 2, 40], rows)])
    return starts, rng.integers(0, width, starts[-1]) // 2, rng.integers(-9, 9, starts[-1])


@pytest.mark.parametrize("miniature", [False, True])
@pytest.mark.parametrize(("width", "way"), [(10, "a copy for each"), (140_000, "a trial run")])
def test_combining_stores_in_loops(width, way, miniature):
    starts, columns, values = sparse_rows(300, width)
    want, ours = np.ones(width, int), computed(starts)
    out = computed(want)
    with options(miniature=miniature):
        spread(out, ours, columns, values)
    there = [
        fusile.asarray(x, device=SIMULATED, copy=True) for x in (want, starts, columns, values)
    ]
    assert way in spread.explain(*there)
    np.add.at(want, columns, values)
    assert_same(out, want)
    assert_same(ours, np.r_[0 * starts[1:], starts[-1]])


def test_a_failed_trial_run_writes_nothing():
    starts, columns, values = sparse_rows(300, 140_000)
    columns[-1] = 140_000
    out, ours = fusile.ones(140_000, int), computed(starts)
    with pytest.raises(IndexError, match="index 140000 is out of range for axis 0 of out"):
        spread(out, ours, columns, values)
    assert_same(ours, starts)
    assert int(out.sum()) == 140_000


@pytest.mark.parametrize("dtype", ["int8", "float16", "float32"])
@pytest.mark.parametrize(("width", "way"), [(3, "a copy for each"), (50, "a sorted log")])
def test_combining_stores_to_a_view(width, way, dtype):
    rng = np.random.default_rng(0)
    at = np.asfortranarray(rng.integers(0, width, (30, 11)))
    values, want = rng.integers(-99, 50, at.shape).astype(dtype), np.full((width, 4), -60, dtype)
    got = computed(want)
    both_ends(got.T[::-2], at, values)
    np.maximum.at(want[:, 3], at, values)
    np.maximum.at(want[:, 1], at[values > 0], values[values > 0] + 1)
    assert_same(got, want)
    there = [fusile.asarray(x, device=SIMULATED, copy=True) for x in (want.T[::-2], at, values)]
    assert way in both_ends.explain(*there)


def test_data_stays_on_its_device_and_threads_follow_the_layout():
    x = fusile.asarray(np.arange(600.0).reshape(20, 30), device=SIMULATED, copy=True)
    out = fusile.empty_like(x)
    with counting() as work:
        scale(out, x, 2.0)
        scale(x.T, out.T, 3.0)
    assert (work.uploaded_bytes, work.downloaded_bytes, x.device) == (0, 0, out.device)
    assert f"on {SIMULATED}" in scale.explain(out, x, 2.0)
    assert "600 threads along axis 1" in scale.explain(out, x, 2.0)
    assert "600 threads along axis 0" in scale.explain(out.T, x.T, 2.0)
    assert_same(x, np.arange(600.0).reshape(20, 30) * 6)


def test_what_a_device_cannot_run_is_an_error():
    here, there = (fusile.ones(40, "float32", device=name) for name in ["cpu", "sim:msl"])
    with pytest.raises((ValueError, RuntimeError), match="'cpu' with one on 'sim:msl'.*to_device"):
        scale(here, there, np.float32(2))
    with pytest.raises((ValueError, RuntimeError), match="'sim:msl' has no float64"):
        scale(there, there, 2.0)
    scale(there, there, np.float32(2))
    assert_same(there, np.full(40, 2, "float32"))


def test_random_kernels_with_little_room_for_copies():
    for seed in range(6000, 6020):
        compare(seed, miniature=True)
