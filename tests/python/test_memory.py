"""Pending work keeps no more alive than a small multiple of what NumPy would hold."""

import sys
import threading
from pathlib import Path

import fusile
import numpy as np
import pytest
from support import assert_same, computed, counting, run_python

pytestmark = pytest.mark.cpu

BATCH, BATCHES = 250_000, 24
# The allowance for orphans, the newest of them, and the arrays of one step.
SLACK = (4 << 20) + 4 * 8 * BATCH

RESULTS = [
    "xp.histogram(x, 10, (0, 1))[0]",
    "xp.bincount((x * 10).astype(int))",
    "x[x > 0.999]",
    "x[x > 0.999] * 2",
    "x[xp.arange(2000) * 99]",
    "x > 0.5",
    "(x * 255).astype(xp.uint8)",
    "x[::10].copy()",
    "x.reshape(-1, 10).argmax(1)",
    "x.reshape(100, -1).max(1) * 2",
    "xp.linalg.qr(x[:2000].reshape(-1, 10), mode='r')",
    "(x * 2)[:2000].copy()",
]


def batch(number):
    return np.random.default_rng(number).random(BATCH)


def live_bytes():
    return fusile.stats()["live_bytes"]


@pytest.mark.parametrize("line", RESULTS)
def test_a_list_of_results_does_not_pin_the_inputs(line):
    kept, wanted, before = [], [], live_bytes()
    for number in range(BATCHES):
        kept.append(eval(line, {"xp": fusile, "x": computed(batch(number))}))
        wanted.append(eval(line, {"xp": np, "x": batch(number)}))
        assert live_bytes() - before < sum(x.nbytes for x in wanted) + SLACK
    for got, want in zip(kept, wanted, strict=True):
        np.testing.assert_allclose(np.abs(got), np.abs(want), rtol=1e-9)


def test_a_running_histogram_takes_constant_memory():
    total, before = 0, live_bytes()
    for number in range(BATCHES):
        total = total + fusile.histogram(computed(batch(number)), 10, (0, 1))[0]
        assert live_bytes() - before < SLACK
    assert total.sum() == BATCH * BATCHES


def test_results_of_threads_that_have_ended_count_too():
    kept, before = [], live_bytes()
    for number in range(BATCHES):
        thread = threading.Thread(target=lambda n=number: kept.append(computed(batch(n)) > 0.5))
        thread.start()
        thread.join()
    assert len(kept) == BATCHES and live_bytes() - before < BATCH * BATCHES + SLACK


def test_results_as_large_as_their_inputs_stay_pending():
    inputs = [computed(batch(number)) for number in range(20)]
    with counting() as work:
        kept = [inputs.pop() * 2 + 1 for _ in range(20)]
    assert work.launches == 0
    assert_same(kept[-1], batch(0) * 2 + 1)


def test_an_input_counts_again_when_the_result_that_excused_it_is_dropped():
    before = live_bytes()
    doubled = [computed(batch(number)) * 2 for number in range(BATCHES)]
    heads = [x[:2000].copy() for x in doubled]
    del doubled
    assert_same(heads[0] + 1, batch(0)[:2000] * 2 + 1)
    assert live_bytes() - before < SLACK


@pytest.mark.parametrize("term", ["(a * k)[:, :16] @ a[:16]", "fusile.sort(a * k)"])
def test_a_sum_of_stored_terms_needs_few_at_once(term):
    source = f"""
        a = fusile.ones((1500, 1500), "float32")
        total = a * 0
        for k in range(24):
            total = total + {term}
        print(total[-1, -1], fusile.stats()["peak_bytes"] / a.nbytes)
    """
    total, peak_in_arrays = map(float, run_python(source).split())
    assert total == 276 * (16 if "@" in term else 1) and peak_in_arrays <= 7


LOOPS = {
    **{line: f"kept.append({line})" for line in RESULTS},
    "histogram": "total = total + xp.histogram(x, 10, (0, 1))[0]",
    "sum": "total = total + x * step",
    "transforms": "total = total + abs(xp.fft.rfft(x))",
    "single": "kept.append(x.astype('float32')[: len(x) // 8] * 2)",
    "window": "kept = [*kept[-9:], x * 2]",
}


@pytest.mark.long
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads /proc")
@pytest.mark.parametrize("name", LOOPS)
def test_a_long_loop_peaks_within_twice_numpys_memory(name):
    def peak_mib(library):
        source = f"""
            import {library} as xp
            rng, kept, total = xp.random.default_rng(0), [], 0
            for step in range(800):
                x = rng.random(10**6)
                {LOOPS[name]}
            del x
            [float(xp.sum(x)) for x in [total, *kept]]
            print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        """
        return int(run_python(source, imports_fusile=False)) >> 10

    ours, numpys = peak_mib("fusile"), peak_mib("numpy")
    print(f"{name}: {ours} MiB against {numpys}", file=sys.stderr)
    assert ours <= 2 * numpys + 128


@pytest.mark.long
@pytest.mark.parametrize("seed", range(12))
def test_a_long_random_program_peaks_within_twice_numpys_memory(seed):
    source = f"""
        import sys
        sys.path.append({str(Path(__file__).parent)!r})
        import numpy as np
        from differential.program import Program

        def owner(x):
            return owner(x.base) if isinstance(x.base, np.ndarray) else x

        def note_numpys_bytes(line):
            arrays = [owner(x) for x in program.run.numpy.values() if isinstance(x, np.ndarray)]
            held.append(sum({{id(x): x.nbytes for x in arrays}}.values()))

        held, program = [], Program({seed}, "threaded", note_numpys_bytes)
        program.write(length=300)
        print(fusile.stats()["peak_bytes"] >> 20, max(held) >> 20)
    """
    ours, numpys = map(int, run_python(source).split())
    print(f"program {seed}: {ours} MiB against {numpys}", file=sys.stderr)
    assert ours <= 2 * numpys + 128


def test_the_vectors_of_an_iteration_are_updated_in_place():
    def iterate(xp, steps):
        x, p, r = (xp.array(np.linspace(k, 1, 20_000)) for k in range(3))
        with counting() as work:
            for _ in range(steps):
                x += 0.5 * p
                r -= 0.25 * r
                p = r + 0.125 * p
                assert p.max() > 0
        return x, work

    (got, work), (want, _) = iterate(fusile, 40), iterate(np, 40)
    assert_same(got, want)
    assert work.allocated_bytes < want.nbytes


def test_a_selection_may_be_the_last_holder_of_its_source_while_it_is_gathered():
    source = """
        import faulthandler, numpy
        faulthandler.dump_traceback_later(20, exit=True)
        data = numpy.arange(1e6).reshape(1000, 1000) * 1j
        for view in ["x", "x.imag", "x.T", "x[::2].imag"]:
            for mask in ["m", "m == 1"]:
                x = fusile.array(data)
                want = eval(view, {"x": data})
                m = fusile.array(want != 7)
                others = [fusile.array(data) > 0]
                selected = eval(view)[eval(mask)]
                del x, m
                assert (selected.copy() == want[want != 7]).all()
    """
    run_python(source)
