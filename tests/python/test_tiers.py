"""Nothing waits for LLVM: work starts in the interpreter, and is compiled once that is earned."""

import platform
import sys
import textwrap

import pytest
from support import run_python

pytestmark = pytest.mark.cpu

PRELUDE = """
import numpy, os
from fusile._testing import wait_for_compiler

def has_llvm():
    return "libLLVM" in open("/proc/self/maps").read()

def relax(steps, xp=fusile):
    u = xp.arange(100_000.0) % 7
    for _ in range(steps):
        u[1:-1] = (u[:-2] + u[2:]) / 2
        total = u.sum()
    return total
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture
def run(tmp_path):
    """Runs a program as a user would, at first with no kernels cached. Gives what it prints."""

    def run(source, **environment):
        usual = {"FUSILE_TIER": "", "FUSILE_NUM_THREADS": "2", "FUSILE_CACHE_DIR": str(tmp_path)}
        return run_python(PRELUDE + textwrap.dedent(source), **usual | environment).split()

    return run


@linux
def test_a_short_program_never_loads_llvm(run):
    source = "print(numpy.isclose(relax(2), relax(2, numpy)), fusile.stats()['plans'], has_llvm())"
    assert run(source) == ["True", "0", "False"]


def test_long_work_is_compiled_only_if_it_recurs(run):
    source = """
        x = fusile.array(numpy.ones(2_000_000))
        for _ in range(2):
            fusile.eval(fusile.sin(x) * fusile.exp(x))
            wait_for_compiler()
            print(fusile.stats()["plans"])
    """
    assert run(source) == ["0", "1"]


WARM_UP = """
first = relax(60)
wait_for_compiler()
before = fusile.stats()
print(relax(60) == first, fusile.stats()["interpreted"] - before["interpreted"] <= 1)
"""


@linux
def test_a_loop_is_compiled_in_the_background_and_a_later_process_needs_no_llvm(run):
    source = WARM_UP + "print(fusile._testing.thread_stats()['plans'], has_llvm())"
    assert run(source) == ["True", "True", "0", "True"]
    # Elsewhere LLVM links what is on disk.
    assert run(source) == ["True", "True", "0", str(platform.machine() != "x86_64")]


@linux
def test_one_thread_compiles_for_itself(run):
    source = """
        relax(3)
        early = fusile.stats()["plans"]
        relax(400)
        print(early, fusile.stats()["plans"] > 0, len(os.listdir("/proc/self/task")))
    """
    assert run(source, FUSILE_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1") == ["0", "True", "1"]


@pytest.mark.parametrize("steps", [10, 40, 160])
def test_a_process_may_fork_and_end_while_it_compiles(run, steps):
    source = f"""
        want = relax({steps})
        if os.fork() == 0:
            got = relax({steps})
            wait_for_compiler()
            os._exit(0 if got == want == relax({steps}) else 1)
        print(os.wait()[1])
        for k in range(30):
            fusile.eval(fusile.sin(fusile.arange(200_000.0)) * k)
    """
    assert run(source) == ["0"]


def test_everything_runs_with_no_llvm(run):
    source = """
        @fusile.kernel
        def double(k, x):
            i = k.parallel(x.shape[0])
            x[i] = 2 * x[i]

        x, large = fusile.arange(9.0), fusile.arange(3e7)
        double(x)
        print(x[8], numpy.isclose(relax(100), relax(100, numpy)), (fusile.sin(large) < 2).all())
        print("interpreted" in fusile.devices()[0].status)
        print("FUSILE_LLVM" in fusile.explain(large + 1))
    """
    assert run(source, FUSILE_LLVM="/no/such/library") == ["16.0", *["True"] * 4]


GROWING = {
    "append": "x = fusile.append(x, x[-20:] * 0.5 + k)",
    "rolls": "m = (m + fusile.roll(m, (k % 90 + 9, k % 70 + 9), (0, 1))) / 2",
    "shrinking": "m[k // 3 :, k // 3 :] -= 1e-3 * fusile.outer(m[k // 3 :, 0], m[0, k // 3 :])",
    "attention": "t = m[: k // 2 + 1]; e = fusile.exp(t @ t.T); x = (e / e.sum(1)[:, None]).sum(0)",
}


@pytest.mark.parametrize("name", GROWING)
def test_changing_shapes_settle_on_a_few_kernels(run, name):
    source = f"""
        x, m = fusile.linspace(0, 1, 20_000), fusile.full((200, 200), 0.01)
        for k in range(300):
            {GROWING[name]}
            fusile.eval(x, m)
            wait_for_compiler()
        print(fusile.stats()["compiles"])
    """
    assert int(run(source)[0]) <= 20


def test_a_mistaken_tier_is_named(run):
    with pytest.raises(AssertionError, match="FUSILE_TIER must be auto, compiled or interpreted"):
        run("relax(1)", FUSILE_TIER="fast")
