"""Fusile's arrays as Dask's chunks, and fused functions over NumPy's, also on a cluster."""

import dask.array as da
import fusile
import numpy as np
import pytest
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed import Client, LocalCluster
from support import assert_same, run_python

pytestmark = pytest.mark.cpu

# Whole numbers, so that sums are exact in any order.
SOURCE = np.random.default_rng(0).integers(-9, 9, (24, 20)).astype(float)

PROGRAMS = {
    "elementwise": lambda x: da.where(x > 0, da.sqrt(abs(x)), x * 2) + 1,
    "sum": lambda x: x.sum(0),
    "max": lambda x: x.max(1, keepdims=True),
    "mean": lambda x: x[:16].mean(0),
    "cumsum": lambda x: x.cumsum(1),
    "slices": lambda x: x[3:17:2, ::-1].T,
    "positions": lambda x: x[[20, 1, 9]],
    "concatenate": lambda x: da.concatenate([x, x * 2], 1),
    "stack": lambda x: da.stack([x, -x]),
    "rechunk": lambda x: x.rechunk((5, 20)),
    "reshape": lambda x: x.reshape(6, 4, 20).astype("int32"),
    "product": lambda x: x @ x.T,
    "tensordot": lambda x: da.tensordot(x, x, (0, 0)),
    "overlap": lambda x: x.map_overlap(lambda b: np.roll(b, 1, 0), depth=1, boundary="periodic"),
}


def chunked(xp):
    return da.from_array(xp.array(SOURCE), chunks=(8, 10))


@pytest.mark.filterwarnings("error::fusile.FallbackWarning")
@pytest.mark.parametrize("name", PROGRAMS)
def test_chunks_stay_fusiles(name):
    got, want = (PROGRAMS[name](chunked(xp)).compute() for xp in [fusile, np])
    assert type(got) is fusile.ndarray
    assert_same(got, want)


@pytest.mark.filterwarnings("ignore::fusile.FallbackWarning")
def test_what_needs_records_goes_through_numpy():
    assert_same(chunked(fusile).argmax(0).compute(), chunked(np).argmax(0).compute())


def test_dask_can_name_and_weigh_an_array():
    a = fusile.array(SOURCE)
    name = tokenize(a, ensure_deterministic=True)
    assert name == tokenize(a.copy())
    a[0, 0] += 1
    assert name != tokenize(a) and sizeof(a) >= SOURCE.nbytes


def test_openmps_limit_is_a_default():
    def threads(**environment):
        return run_python("print(fusile.get_num_threads())", **environment)

    assert threads(FUSILE_NUM_THREADS="", OMP_NUM_THREADS="1,4") == "1"
    assert threads(FUSILE_NUM_THREADS="3", OMP_NUM_THREADS="1") == "3"


def test_a_cluster_of_processes(monkeypatch):
    monkeypatch.delenv("FUSILE_NUM_THREADS", raising=False)

    def smooth(block):
        result = np.zeros(block.shape)
        result[1:-1] = block[:-2] + 2 * block[1:-1] + block[2:]
        return result

    def programs(x, wrap):
        halo = {"depth": {0: 1}, "boundary": "reflect"}
        return [
            x.map_blocks(wrap(lambda b: np.sqrt(b * b) + 1)),
            x.map_overlap(wrap(smooth), **halo),
        ]

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        fused = da.compute(*programs(chunked(np), fusile.fuse))
        workers = client.run(lambda: (fusile.get_num_threads(), fusile.stats()["allocations"]))
        moved = (chunked(fusile).rechunk((24, 5)) * 2).sum(0).compute()
    for got, want in zip(fused, da.compute(*programs(chunked(np), lambda f: f)), strict=True):
        assert type(got) is np.ndarray
        assert_same(got, want)
    threads, allocations = zip(*workers.values(), strict=True)
    assert threads == (1, 1) and sum(allocations) > 0
    assert type(moved) is fusile.ndarray
    assert_same(moved, 2 * SOURCE.sum(0))
