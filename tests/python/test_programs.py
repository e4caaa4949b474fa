"""The benchmark's whole programs give NumPy's results with only the import changed."""

import inspect
import sys
import warnings
from pathlib import Path

import fusile
import pytest

sys.path.append(str(Path(__file__).parents[2] / "bench"))

import programs  # noqa: E402

OURS, THEIRS = programs.load("fusile"), programs.load("numpy")
SMALL = {"n": 40, "steps": 5, "levels": 12, "days": 30, "items": 10, "k": 3}
# A GPU has no kernel for its `solve`.
NAMES = [pytest.param(name, marks=[pytest.mark.cpu] * (name == "survey")) for name in THEIRS]


@pytest.mark.parametrize(
    "is_small", [True, pytest.param(False, marks=[pytest.mark.long, pytest.mark.cpu])]
)
@pytest.mark.parametrize("name", NAMES)
def test_a_program_runs_unchanged(name, is_small):
    takes = inspect.signature(THEIRS[name]).parameters
    sizes = {key: size for key, size in SMALL.items() if is_small and key in takes}
    with warnings.catch_warnings(action="error", category=fusile.FallbackWarning):
        got = programs.results(OURS[name], **sizes)
    programs.check(got, programs.results(THEIRS[name], **sizes))
