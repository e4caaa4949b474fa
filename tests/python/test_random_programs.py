"""Seeded random programs agree with NumPy, however they are carried out."""

import os
import subprocess
import sys
from math import ceil
from pathlib import Path

import pytest
from differential import (
    configuration_of,
    find_disagreement,
    find_traced_disagreement,
    find_wrong_derivative,
    replay,
)
from differential.configurations import CONFIGURATIONS, varied
from differential.run import Disagreement
from support import DEVICE

BATCH = 5


def batches(since, until):
    """Each configuration's batches between two multiples of its count of programs."""
    for number, (scale, count, settings) in enumerate(CONFIGURATIONS):
        first, end = (
            number * 1_000_000 + BATCH * ceil(at * count / BATCH) for at in (since, until)
        )
        label = "-".join([scale, *(f"{name}={value}" for name, value in settings.items())])
        for start in range(first, end, BATCH):
            yield pytest.param(start, scale, settings, id=f"{label}-{start}")


@pytest.mark.parametrize(("start", "scale", "settings"), list(batches(0, 0.3)))
def test_random_programs(start, scale, settings):
    for seed in range(start, start + BATCH):
        if report := find_disagreement(seed, scale, varied(seed, settings)):
            pytest.fail(report, pytrace=False)


@pytest.mark.long
@pytest.mark.parametrize(
    ("start", "scale", "settings"), list(batches(0.3, 11 if DEVICE == "cpu" else 5))
)
def test_many_more_random_programs(start, scale, settings):
    test_random_programs(start, scale, settings)


@pytest.mark.parametrize(
    "seeds",
    [range(40 if DEVICE == "cpu" else 6), pytest.param(range(40, 500), marks=pytest.mark.long)],
)
def test_random_programs_under_jit_and_vmap(seeds):
    for seed in seeds:
        if report := find_traced_disagreement(seed, *configuration_of(seed)):
            pytest.fail(report, pytrace=False)


@pytest.mark.parametrize(
    "seeds",
    [range(1, 33 if DEVICE == "cpu" else 2), pytest.param(range(40, 500), marks=pytest.mark.long)],
)
def test_derivatives_of_random_programs(seeds):
    for seed in seeds:
        if report := find_wrong_derivative(seed, *configuration_of(seed)):
            pytest.fail(report, pytrace=False)


@pytest.mark.parametrize(
    "program",
    [
        "check(xp.zeros(3) * (1 if xp.__name__ == 'numpy' else -1))",
        "v0 = xp.zeros((2, 3), order='C' if xp.__name__ == 'numpy' else 'F')",
        "xp.zeros(2)[2 if xp.__name__ == 'numpy' else 1]",
        "xp.zeros(2)[1 if xp.__name__ == 'numpy' else 2]",
        "check_close(xp.ones(2) + (xp.__name__ == 'numpy') * 1e-14, 8, None)",
    ],
)
def test_the_runner_notices_a_difference(program):
    with pytest.raises(Disagreement):
        replay(program)


SABOTAGE = """
import os, sys

def sabotage(event, arguments):
    if event == "compile" and isinstance(arguments[0], bytes) and arguments[0].startswith(b"v1 = "):
        os.abort()

sys.addaudithook(sabotage)
"""


@pytest.mark.long
@pytest.mark.cpu
def test_a_campaign_outlives_and_shrinks_each_crash(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(SABOTAGE)
    path = os.pathsep.join([str(tmp_path), *sys.path])
    command = [sys.executable, Path(__file__).with_name("campaign.py"), "cpu", "2", "7"]
    run = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert run.returncode == 1 and "0 agreed, 0 disagreed, 2 crashed" in run.stdout, run.stdout
    assert run.stdout.count('replay("""\nv1 = ') == 2
