"""Threads and processes."""

import os
import subprocess
import sys
from pathlib import Path

import fusile
import numpy as np
import pytest
from support import assert_same, computed, run_python

pytestmark = pytest.mark.cpu
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
COUNT_THREADS = "len(os.listdir('/proc/self/task'))"


@pytest.fixture(autouse=True)
def no_threads_of_numpys(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_after_threads_have_started_can_compute():
    source = """
        import os, signal
        x = fusile.arange(4_000_000)
        assert x.sum() == 2_000_000 * 3_999_999
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(0 if (x % 2).sum() == 2_000_000 else 1)
        print(os.wait()[1])
    """
    assert run_python(source, FUSILE_NUM_THREADS="4") == "0"


@linux
def test_importing_starts_no_thread():
    assert run_python(f"import os; print({COUNT_THREADS})") == "1"


@linux
def test_no_more_threads_than_the_affinity_mask_allows():
    source = f"""
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        fusile.eval(fusile.sin(fusile.arange(4e6)))
        print(fusile.get_num_threads(), {COUNT_THREADS})
    """
    assert run_python(source) == "1 1"


@linux
@pytest.mark.parametrize("cores", [1, 2])
def test_no_more_threads_than_the_cgroups_quota_allows(cores, tmp_path):
    # Making a cgroup takes privileges, so the process is shown these files instead.
    for name, text in {
        "proc/self/cgroup": "0::/job",
        "sys/fs/cgroup/job/cgroup.controllers": "cpu",
        "sys/fs/cgroup/job/cpu.max": f"{cores}00000 100000",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    shim, stand_in = Path(__file__).with_name("other_cgroup.c"), tmp_path / "other_cgroup.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", f'-DROOT="{tmp_path}"', shim, "-o", stand_in], check=True
    )
    source = f"""
        import os
        fusile.eval(fusile.sin(fusile.arange(4e6)))
        print(fusile.get_num_threads(), {COUNT_THREADS})
    """
    allowed = min(cores, len(os.sched_getaffinity(0)))
    unset = {"FUSILE_NUM_THREADS": "", "OMP_NUM_THREADS": ""}
    assert run_python(source, LD_PRELOAD=str(stand_in), **unset) == f"{allowed} {allowed}"


def test_work_is_shared_only_in_tasks_that_repay_it():
    # `bench/threads.py` has the times.
    source = """
        for power in range(2, 8):
            with fusile.profile() as profile:
                fusile.eval(fusile.ones(10**power) * 2 + 1)
            print(*[f"{x.workers},{x.iterations // x.tasks}" for x in profile.events])
    """
    printed = run_python(source, FUSILE_NUM_THREADS="4")
    splits = [tuple(map(int, split.split(","))) for split in printed.split()]
    assert [workers for workers, _ in splits[:3]] == [1, 1, 1] and splits[-1][0] > 1
    assert all(workers == 1 or task >= 1000 for workers, task in splits)


@linux
def test_threads_start_only_for_work_that_repays_them():
    source = f"""
        import os
        fusile.eval(fusile.ones(1000) * 2 + 1)
        print({COUNT_THREADS})
        fusile.eval(fusile.sin(fusile.arange(4e6)))
        print({COUNT_THREADS})
    """
    assert run_python(source, FUSILE_NUM_THREADS="3").split() == ["1", "3"]


def test_bits_do_not_depend_on_the_thread_count():
    x = computed(np.random.default_rng(0).normal(size=(1201, 1003)).astype("float32"))
    programs = [lambda: fusile.sin(fusile.arange(1e6)).sum(), x.sum, x.T.var]
    programs += [lambda: x.sum(0), lambda: x.sum(1), lambda: x.reshape(-1, 17).mean(0)]
    before, results = fusile.get_num_threads(), []
    try:
        for count in [1, 2, 7]:
            fusile.set_num_threads(count)
            results.append([np.asarray(program()) for program in programs])
    finally:
        fusile.set_num_threads(before)
    for first, *others in zip(*results, strict=True):
        for other in others:
            assert_same(other, first)
