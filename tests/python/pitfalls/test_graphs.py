"""Graphs that are deep, wide, shared or never read, and programs that never repeat themselves."""

import mmap
import random
import sys
from pathlib import Path

import fusile
import numpy as np
import pytest
from support import assert_close, assert_same, computed, counting, run_python


def test_state_that_nobody_reads():
    u, v = computed(np.zeros(1000)), computed(np.zeros(1000))
    with counting() as work:
        for step in range(1, 10_001):
            v = v + 1
            u = u + v
            assert float(u[0]) == step * (step + 1) / 2
    assert work.compiles <= 12 and work.plans <= 24 and work.launches <= 30_000
    assert len(fusile.explain(u, v)) < 5000


@pytest.mark.huge
@pytest.mark.heavy
def test_pending_work_does_not_pin_memory():
    source = """
        import numpy as np
        total = fusile.zeros(1 << 20)
        for k in range(2000):
            total += fusile.asarray(np.ones(1 << 20)) * k
        print(total[-1], fusile.stats()["peak_bytes"] / total.nbytes)
    """
    total, peak_in_arrays = map(float, run_python(source).split())
    assert total == 1999 * 1000 and peak_in_arrays <= 16


@pytest.mark.cpu
@pytest.mark.parametrize("used", [1000, 1 << 20])
def test_arrays_that_are_held_do_not_hide_those_that_are_not(used):
    source = f"""
        import numpy as np
        total, held = fusile.zeros({used}), [fusile.asarray(np.ones(1 << 20)) for _ in range(5)]
        for k in range(300):
            frame = fusile.asarray(np.ones(1 << 20))
            total = total + held[k % 5][:{used}] + frame[:{used}] * k
        print(total[-1], fusile.stats()["peak_bytes"] / frame.nbytes)
    """
    total, peak_in_arrays = map(float, run_python(source).split())
    assert total == 301 * 150 and peak_in_arrays <= 21


@pytest.mark.cpu
@pytest.mark.long
def test_a_list_of_pending_windows_is_not_quadratic():
    # If each step looked at all the array's readers, this would not end for hours.
    source = """
        x = fusile.arange(600_000.0)
        fusile.eval(x)
        sums = [x[start : start + 100].sum() for start in range(500_000)]
        print(sums[-1])
    """
    assert float(run_python(source)) == sum(range(499_999, 500_099))


@pytest.mark.huge
@pytest.mark.heavy
def test_pending_products_do_not_pin_memory():
    source = """
        a, total = fusile.ones((128, 128)), fusile.zeros((128, 128))
        fusile.eval(a, total)
        for k in range(2000):
            total += (a * k) @ a
        stats = fusile.stats()
        print(total[-1, -1], stats["peak_bytes"] / a.nbytes, stats["compiles"])
    """
    total, peak_in_arrays, compiles = map(float, run_python(source).split())
    assert total == 128 * 1999 * 1000 and peak_in_arrays <= 8 and compiles <= 20


@pytest.mark.parametrize("depth", [100_000, pytest.param(1_000_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("ending", ["print(x[-1])", "del x; print(depth)"])
def test_depth_overflows_no_stack(ending, depth):
    source = f"""
        import threading
        def deep(depth):
            x = fusile.zeros(100, "int64")
            for _ in range(depth):
                x = x + 1
            {ending}
        threading.stack_size(1 << 20)
        threading.Thread(target=deep, args=[{depth}]).start()
    """
    assert run_python(source) == str(depth)


def test_a_dag_is_not_walked_as_a_tree():
    x = computed(np.ones(100))
    for _ in range(60):
        x = x + x
    assert_same(x, np.full(100, 2.0**60))

    def diffuse(xp, u):
        for _ in range(40):
            u = xp.roll(u, 1) + xp.roll(u, -1)
        return u

    with counting() as work:
        assert_same(diffuse(fusile, computed(np.arange(1001))), diffuse(np, np.arange(1001)))
    assert work.launches <= 40


@pytest.mark.parametrize("size", [1, 67])
def test_many_operands(size):
    sources = np.random.default_rng(0).normal(size=(1000, size))
    arrays = [computed(row) for row in sources]
    assert_same(sum(arrays), sum(sources))
    assert_same(fusile.concat(arrays), sources.ravel())
    assert_same(fusile.stack(arrays, axis=1) * 2, sources.T * 2)


@pytest.mark.heavy
def test_a_costly_producer_under_a_broadcast_is_computed_once(all_compiled):
    def program(xp, column, matrix):
        for _ in range(50):
            column = xp.sin(column)
        return matrix + column

    for shape, along in [((1000, 4000), (-1, 1)), ((4000, 1000), (1, -1))]:
        column, matrix = np.linspace(0.1, 1, 1000).reshape(along), np.zeros(shape)
        inputs = computed(column), computed(matrix)
        with counting() as work:
            result = program(fusile, *inputs)
            fusile.eval(result)
        # The thousand values are stored, by kernels that come before the one over the matrix.
        assert work.launches >= 2 and 0 < work.allocated_bytes - matrix.nbytes <= 8 * column.nbytes
        assert_close(result, program(np, column, matrix), 200)


@pytest.mark.parametrize(
    "n", [3000, pytest.param(30_000, marks=[pytest.mark.long, pytest.mark.huge])]
)
def test_broadcast_then_reduce_takes_linear_memory(n):
    x, i = computed(np.arange(float(n))), np.arange(float(n))
    with counting() as work:
        distances = abs(x[:, None] - x[None, :]).sum(1)
        fusile.eval(distances)
    assert work.allocated_bytes <= 4 * i.nbytes
    assert_same(distances, (i * (i + 1) + (n - 1 - i) * (n - i)) / 2)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_vector_tails_count_no_idle_lane(dtype, both_paths):
    for n in range(1, 71):
        x = computed(np.arange(1, n + 1).astype(dtype))
        got = [
            x.min(),
            x.argmin(),
            x[::-1].argmin(),
            (0 - x.astype("int16")).max(),
            x.all(),
            (x + 1).sum(),
        ]
        assert [int(value) for value in got] == [1, 0, n - 1, -1, 1, n * (n + 3) // 2]


@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "complex128"])
def test_a_store_touches_no_neighbour(dtype, both_paths):
    for stop in [2, 17, 67, 99]:
        out, want = computed(np.zeros(100, dtype)), np.zeros(100, dtype)
        out[1:stop] = want[1:stop] = 1
        assert_same(out, want)


def test_a_value_that_keeps_changing_is_not_compiled_in():
    x = computed(np.arange(3000.0))
    with counting() as work:
        for n in range(1, 2001):
            assert (computed(np.ones(n)) * 2 + 1).sum() == 3 * n
        for k in range(1000):
            assert np.asarray(x * (k + 0.5))[2] == 2 * k + 1
            assert np.asarray(x[k : k + 8] + 1)[0] == np.asarray(x[k : k + 80] + 1)[0] == k + 1
    assert work.compiles <= 48


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.cpu
def test_code_is_freed():
    rng, x = random.Random(0), computed(np.ones(100, "int32"))
    steps = [fusile.add, fusile.subtract, fusile.maximum, fusile.bitwise_xor]
    mappings, resident = [], []
    for _ in range(500):
        for _ in range(100):
            y = x
            for step in rng.choices(steps, k=12):
                y = step(y, x)
            fusile.eval(y)
        mappings.append(Path("/proc/self/maps").read_text().count("\n"))
        resident.append(int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE)
    # Caches fill and empty, so it is their peaks that must level off.
    assert max(mappings[250:]) <= max(mappings[:250]) + 100
    assert max(resident[250:]) <= max(resident[:250]) + (32 << 20)


@pytest.mark.long
@pytest.mark.huge
def test_positions_past_32_bits():
    assert (fusile.arange(2**31 + 8) == 2**31 + 7).argmax() == 2**31 + 7
    # Lavapipe allocates no more than 2 GiB at once.
    x = fusile.zeros(2**31 - 8, fusile.uint8)
    x[-1] = 1
    fusile.eval(x)
    assert x.argmax() == 2**31 - 9


@pytest.mark.long
@pytest.mark.cpu
def test_offsets_past_32_bits():
    for size in [2**31 + 8, 2**32 + 8]:
        x = fusile.zeros(size, fusile.uint8)
        x[-1] = 1
        assert x.argmax() == size - 1
        fusile.eval(x)
        assert x.argmax() == size - 1 and x[::-1].argmax() == 0
        assert x.reshape(-1, 8).T.sum(axis=1).tolist() == [0] * 7 + [1]
