"""Policies, calibration and the profiler."""

import json
import re

import fusile
import numpy as np
import pytest
from support import assert_same, computed, run_python

pytestmark = pytest.mark.cpu


@pytest.fixture
def threads():
    before = fusile.get_num_threads()
    fusile.set_num_threads(3)
    yield
    fusile.set_num_threads(before)
    fusile.set_policy("default")


def test_no_policy_changes_a_bit(threads):
    x = computed(np.random.default_rng(0).normal(size=(301, 1003)).astype("float32"))
    programs = [x.sum, lambda: x.sum(0), lambda: fusile.sin(x) + x[::-1], lambda: x.T * x[:, 0]]
    want = [np.asarray(program()) for program in programs]
    for policy in ["reference", 1, 7, 1000, 2**63]:
        fusile.set_policy(policy)
        for program, result in zip(programs, want, strict=True):
            assert_same(program(), result)


@pytest.mark.parametrize("policy", ["fast", 0, -1, 1.5, True, None])
def test_an_unknown_policy_is_refused(policy):
    with pytest.raises(ValueError, match="'default', 'reference' or a positive task size"):
        fusile.set_policy(policy)


def test_explain_shows_the_cost_and_the_split(threads, all_compiled):
    x = computed(np.ones(4_000_000))
    assert re.search(
        r"64.0 MB and .* cycles; predicted .*s, bound by memory", fusile.explain(x + 1)
    )
    pairs = fusile.tan(x[:2000, None] * x[:2000])
    assert "bound by compute" in fusile.explain(pairs.sum(keepdims=True))
    assert "2000 iterations as 1 task on 1 thread" in fusile.explain(x[:2000] + 1)
    fusile.set_policy(1000)
    assert "as 4000 tasks of 1000 on 3 threads" in fusile.explain(x + 1)


def test_a_profile_has_each_loop_and_writes_a_trace(threads, tmp_path, all_compiled):
    x = computed(np.ones(1_000_000))
    fusile.set_policy(50_000)
    with fusile.profile(trace=tmp_path / "trace.json") as outer:
        fusile.eval(fusile.sin(x))
        with fusile.profile() as inner:
            fusile.eval(x[:1100] * 3)
    fusile.eval(x + 1)

    sine, product = outer.events
    assert inner.events == [product]
    assert sine[:4] == ("sin -> float64[1000000]", 1_000_000, 3, 20)
    assert sine.predicted > 100 * product.predicted > 0 and sine.measured > 0
    assert re.search(r"predicted +measured.*\n.*s .*s .* 3 +20 +sin", str(outer))
    slices = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["name"] for event in slices} == {sine.name, product.name}
    assert slices[0]["args"]["predicted_us"] == pytest.approx(sine.predicted * 1e6)


PREDICT = """
    with fusile.profile() as profile:
        fusile.eval(fusile.sin(fusile.arange(1000.0)))
    print(profile.events[0].predicted)
"""


def test_calibration_is_kept_and_a_damaged_file_is_ignored(tmp_path):
    cache = {"FUSILE_CACHE_DIR": str(tmp_path / "new"), "FUSILE_CALIBRATE": ""}
    usual = run_python(PREDICT, **cache)
    assert not list(tmp_path.glob("new/rates-*"))
    measured = run_python("    assert fusile.calibrate()" + PREDICT, **cache)
    assert run_python(PREDICT, **cache) == measured != usual
    assert run_python(PREDICT, **cache | {"FUSILE_CALIBRATE": "0"}) == usual
    (file,) = tmp_path.glob("new/rates-*")
    file.write_bytes(file.read_bytes()[:-9])
    assert run_python(PREDICT, **cache) == usual
    assert run_python("print(fusile.calibrate())", FUSILE_CACHE_DIR=str(file)) == "True"


@pytest.mark.parametrize(("switch", "seconds", "files"), [("", 60, 1), ("0", 2, 0)])
def test_an_idle_process_calibrates_by_itself_unless_forbidden(switch, seconds, files, tmp_path):
    source = f"""
        import os, time
        fusile.eval(fusile.sin(fusile.arange(4e6)))
        for _ in range({20 * seconds}):
            if len(os.listdir(os.environ["FUSILE_CACHE_DIR"])) < 2:
                time.sleep(0.05)
    """
    environment = {"FUSILE_CACHE_DIR": str(tmp_path), "FUSILE_NUM_THREADS": "2"}
    run_python(source, FUSILE_CALIBRATE=switch, **environment)
    assert len(list(tmp_path.glob("rates-*"))) == files
