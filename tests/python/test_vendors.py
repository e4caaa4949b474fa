"""What `cuda` and `rocm` add to other GPUs, on the test double of their drivers."""

import json

import fusile
import pytest
from support import run_python

pytestmark = pytest.mark.cpu

PROGRAM = """
    try:
        print((fusile.arange(1000, device="rocm") * 3).sum().item())
    except ValueError as error:
        print(error)
"""


def test_kernels_are_kept_for_later_processes_unless_they_are_damaged(tmp_path):
    def run(**environment):
        return run_python(PROGRAM, FUSILE_CACHE_DIR=str(tmp_path), **environment)

    without_a_linker = {"FUSILE_LLD": "/nowhere"}
    assert run() == run(**without_a_linker) == "1498500"
    for file in (tmp_path / "kernels").iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    assert "FUSILE_LLD" in run(**without_a_linker)
    assert run() == run(**without_a_linker) == "1498500"


def test_a_cache_that_cannot_be_written_is_no_error():
    assert run_python(PROGRAM, FUSILE_CACHE_DIR="/dev/null") == "1498500"


@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_a_profile_has_the_times_that_the_gpu_took(device, tmp_path):
    @fusile.kernel
    def count(k, out):
        i = k.parallel(out.shape[0])
        out[i] += 1

    out = fusile.zeros(1000, "int32", device=device)
    fusile.eval(out)
    with fusile.profile(trace=tmp_path / "trace.json") as profile:
        for _ in range(1100):
            count(out)
    assert out.tolist() == [1100] * 1000 and len(profile.events) == 1100
    assert {(x.name, x.device, x.predicted) for x in profile.events} == {("count", device, None)}
    assert all(x.measured > 0 for x in profile.events) and f"count, on {device}" in str(profile)
    slices = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [x["dur"] for x in slices] == pytest.approx([x.measured * 1e6 for x in profile.events])
    assert all(
        a["ts"] + a["dur"] <= b["ts"] + 1e-3 for a, b in zip(slices, slices[1:], strict=False)
    )


def test_a_profile_names_the_kernels_of_a_plan():
    with fusile.profile() as profile:
        fusile.eval(fusile.sin(fusile.arange(1000.0, device="cuda")))
    ((name, device),) = [(x.name, x.device) for x in profile.events]
    assert name.startswith("sin") and device == "cuda"
