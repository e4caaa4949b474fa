"""What protects a user from a bad driver or a watchdog, with faults planted in the double."""

import os

import pytest
from support import run_python

pytestmark = pytest.mark.cpu

SUM = """
    try:
        print(fusile.arange(1000).sum().item(), fusile.stats()["gpu_launches"])
    except ValueError as error:
        print(error)
"""


@pytest.fixture
def run(tmp_path):
    def run(source, fault="", device="cuda", **environment):
        environment |= {"FUSILE_CACHE_DIR": str(tmp_path), "FUSILE_DOUBLE_FAULT": fault}
        return run_python(source, FUSILE_DEVICE=device, **environment)

    return run


@pytest.mark.parametrize(
    ("device", "fault", "test"),
    [
        ("cuda", "arguments", "the argument block"),
        ("cuda", "exchanges", "exchanges within a subgroup"),
        ("rocm", "barriers", "barriers and atomics"),
        ("rocm", "division", "arithmetic in float32"),
    ],
)
def test_a_fault_is_an_error_that_names_it(run, device, fault, test):
    assert f"fails a test of {test}" in run(SUM, fault, device)


def test_only_a_pass_is_remembered(run):
    assert "fails a test" in run(SUM, "arguments")
    assert run(SUM) == run(SUM, "arguments") == "499500 1"


@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_a_failing_matrix_instruction_is_not_used(run, device):
    source = """
        for dtype in ["float16", "bfloat16"]:
            x = fusile.ones((64, 64), dtype)
            fusile.eval(x)
            print(" tiles on " in fusile.explain(x @ x), float((x @ x)[3, 5]))
        report = next(x for x in fusile.devices() if x.name == fusile.zeros(1).device)
        print(*{name.count("bf") for name, fault in report.check().items() if fault})
    """
    assert run(source, "matrix", device).split() == ["False", "64.0", "True", "64.0", "0"]


def test_a_library_that_is_wrong_is_not_used(run):
    source = """
        x = fusile.ones((512, 512), "float32")
        fusile.eval(x)
        print("cuBLASLt" in fusile.explain(x @ x))
    """
    assert (run(source), run(source, "library")) == ("True", "False")


def test_the_libraries_are_found_in_nvidias_wheels(run, tmp_path):
    folder = tmp_path / "nvidia" / "cufft" / "lib"
    folder.mkdir(parents=True)
    (folder / "libcufft.so.11").symlink_to(os.environ["FUSILE_CUDA"])
    source = 'print("cuFFT" in fusile.explain(fusile.fft.fft(fusile.ones(100_000))))'
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    assert run(source, FUSILE_LIBRARIES="", PYTHONPATH=path) == "True"


def test_a_thread_that_would_outlast_the_watchdog_is_refused_and_nothing_is_lost(run):
    source = """
        @fusile.kernel
        def spin(k, out, steps):
            i = k.parallel(out.shape[0])
            for _ in k.range(steps):
                out[i] += 1

        out = fusile.zeros(4, "int64")
        spin(out, 5)
        try:
            spin(out.copy(), 10**12)
            fusile.eval(out)
        except ValueError as error:
            print("watchdog" in str(error), out.tolist())
    """
    assert run(source, "watchdog") == "True [5, 5, 5, 5]"
