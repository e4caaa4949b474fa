"""What kernels for `sm_90` would ask of the hardware, as the simulator counts it."""

import re
import sys
from pathlib import Path

import fusile
import numpy as np
import pytest
from support import assert_close, assert_same, counting

sys.path.append(str(Path(__file__).parents[2] / "bench"))
import applications  # noqa: E402, F401 - it adds its workloads
from workloads import WORKLOADS  # noqa: E402

pytestmark = pytest.mark.cpu
SECTOR = 32


def sample(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).integers(0, 4, shape).astype(dtype)


def measure(program, *sources, epsilons=0):
    """The work that `program` takes, once it has been found to give NumPy's result."""
    arrays = [fusile.asarray(source, device="sim:sm_90") for source in sources]
    fusile.eval(*arrays)
    with counting() as work:
        result = program(fusile, *arrays)
        work.plan = fusile.explain(result)
        fusile.eval(result)
    want = program(np, *sources)
    assert_close(result, want, epsilons, np.abs(want).max()) if epsilons else assert_same(
        result, want
    )
    work.points, work.least_bytes = want.size, sum(x.nbytes for x in (*sources, want))
    work.in_flight = work.simulated_loaded_bytes / work.simulated_round_trips
    return work


def test_shifted_views_of_odd_sizes():
    a, b = sample((1201, 1003)), sample((1201, 1003), seed=1)
    work = measure(lambda xp, a, b: 2 * a[1:, 1:] + b[:-1, :-1], a, b)
    assert work.in_flight >= 32 and work.simulated_instructions < 20 * work.points


def test_greyscale():
    assert measure(WORKLOADS["greyscale"].program, sample((1081, 1921, 3), "uint8")).in_flight >= 32


def test_a_stencil_reuses_registers():
    work = measure(
        WORKLOADS["strain"].program, *(sample((98,) * 3, "float64", x) for x in range(3))
    )
    assert work.simulated_loads <= 8 * work.points


@pytest.mark.parametrize("shape", [(2048, 100), (512, 1024), (300, 4096)])
def test_a_row_is_read_once(shape):
    x, row = sample(shape), sample(shape[1], seed=1)
    assert measure(WORKLOADS["softmax"].program, x, epsilons=16).simulated_loaded_bytes == x.nbytes
    work = measure(WORKLOADS["layer_norm"].program, x, row, row + 1, epsilons=16)
    assert work.simulated_loaded_bytes == 3 * x.nbytes, (
        "the gain and the bias are read for each row"
    )


@pytest.mark.parametrize(("shape", "dtype"), [((1_000_003,), "int64"), ((1024, 1024), "float32")])
def test_a_scan_reads_ahead(shape, dtype):
    assert measure(lambda xp, x: x.cumsum(-1), sample(shape, dtype)).in_flight >= 32


def test_a_running_product_of_floats_is_parallel():
    x = np.exp(np.random.default_rng(0).normal(size=300_000) / 100)
    work = measure(lambda xp, x: x.cumprod(), x, epsilons=4000)
    assert int(re.findall(r"launch +(\d+) workgroup", work.plan)[-1]) > 50


def test_a_short_transform_is_one_launch_with_its_neighbours():
    x, window = sample((40, 1024), "complex64"), sample(1024, seed=1)

    def program(xp, x, window):
        return abs(xp.fft.fft(x * window)) ** 2

    measure(program, x, window, epsilons=16)
    work = measure(program, x, window, epsilons=16)
    assert work.gpu_launches == 1 and work.simulated_loads <= 4 * work.points


def test_integers_are_scattered_by_atomics():
    def program(xp, counts, places):
        counts = counts.copy()
        xp.add.at(counts, places, 1)
        return counts

    work = measure(program, sample(1000, "int32"), sample(50_000, "int64") * 300)
    assert work.gpu_launches <= 5, "two check the indices, and two prepare the operands"


def test_a_sort_skips_constant_bytes():
    def program(xp, keys):
        return xp.argsort(keys, stable=True)

    small = np.random.default_rng(0).integers(0, 200, 50_000)
    sectors = [
        measure(program, keys).simulated_sectors for keys in (small, small * 0x0001_0101_0101_0101)
    ]
    assert sectors[0] < sectors[1] / 3


def test_top_k_is_a_selection():
    x = np.random.default_rng(0).normal(size=100_000).astype("float32")
    whole = measure(lambda xp, x: xp.argsort(x, stable=True), x)
    top = measure(lambda xp, x: np.sort(x)[::-1][:10] if xp is np else xp.top_k(x, 10)[0], x)
    assert top.simulated_sectors < whole.simulated_sectors / 5


@pytest.mark.parametrize("side", [512, 515])
def test_a_product_has_stages_in_dynamic_memory_and_wide_loads(side):
    a = sample((side, side), "float16")
    work = measure(lambda xp, a: a @ a.T, a)
    assert any(f"{stages} stages" in work.plan for stages in (3, 4))
    x = fusile.ones((4096 + side % 8,) * 2, "float16", device="sim:sm_90")
    fusile.eval(x := x.to_device("cpu"))
    product = fusile.emit(x @ x, "sm_90")[-1]
    assert product.dynamic_shared_bytes > 48 << 10
    assert b"cp.async" in product.code and b"ld.global" not in product.code


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name, x in WORKLOADS.items() if x.streams])
def test_a_streaming_workload_moves_little_more_than_it_must(name):
    inputs = WORKLOADS[name].make_inputs(0)
    work = measure(WORKLOADS[name].program, *inputs, epsilons=64 * (inputs[0].dtype.kind == "f"))
    assert SECTOR * work.simulated_sectors <= 1.15 * work.least_bytes


def test_explain_estimates_a_time():
    work = measure(lambda xp, x: x * 2 + 1, sample(2**20))
    assert "estimate" in work.plan and "on an H100" in work.plan and "bound by memory" in work.plan
