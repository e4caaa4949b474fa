"""`explain`, `profile` and `python -m fusile` point at the user's own lines."""

import inspect
import subprocess
import sys

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import computed

pytestmark = pytest.mark.cpu


def line():
    return inspect.currentframe().f_back.f_lineno


@pytest.mark.parametrize("tier", ["interpreted", "compiled"])
def test_a_plan_and_a_profile_name_their_lines(tier):
    x, first = computed(np.ones(50_000)), line() + 2
    with options(tier=tier), fusile.profile() as profile:
        y = fusile.sin(x)
        y = fusile.diff(y) * 2
        plan = fusile.explain(y)
        fusile.eval(y)
    assert f"test_tools.py:{first}-{first + 1}" in plan
    assert profile.events[-1].lines.endswith(str(first + 1))
    assert f"test_tools.py:{first}" in str(profile)


@pytest.mark.filterwarnings("ignore::fusile.FallbackWarning")
def test_a_profile_splits_the_time():
    def phases(work, tier):
        with options(tier=tier), fusile.profile() as profile:
            work()
        return {name for name, seconds in profile.times.items() if seconds > 0}

    x = computed(np.ones(50_000))
    assert phases(lambda: x[:9] + 1, "auto") == {"small steps"}
    interpreted = phases(lambda: fusile.eval(x + 1), "interpreted")
    assert interpreted - {"small steps"} == {"recording", "planning", "interpreting"}
    assert {"compiling", "running"} <= phases(lambda: fusile.eval(x**5 - x / 3), "compiled")
    assert "fallbacks" in phases(lambda: fusile.add.reduceat(x, [0, 4]), "auto")


def test_a_profile_says_why_a_line_was_compiled_again():
    with options(tier="compiled"), fusile.profile() as profile:
        for dtype in ["float32", "float32", "float64"]:
            fusile.eval(fusile.cosh(computed(np.ones(50_000, dtype))) // 3)
    first, second = profile.compilations
    assert f"test_tools.py:{line() - 2}" in first and first.endswith("it is new")
    assert second.endswith("a value is float64, where it was float32")


SCRIPT = """
import sys
import numpy as np
import numpy.linalg
import scipy.linalg
from numpy.fft import fft
from helper import ramp

x = ramp(20_000) * 2
print(np.__name__, numpy.linalg.__name__, fft.__module__, type(x).__module__)
print(x.sum(), *sys.argv[1:])
print(scipy.linalg.det(np.eye(2) * 3), sys.modules["numpy"].__name__)
sys.exit(3)
"""


@pytest.mark.parametrize("flags", [[], ["--profile"]])
def test_a_script_runs_unchanged(tmp_path, flags):
    (tmp_path / "helper.py").write_text("from numpy import arange as ramp")
    (tmp_path / "model.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "fusile", *flags, tmp_path / "model.py", "--profile", "7"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    modules = ["fusile", "fusile.linalg", "fusile.fft", "fusile"]
    assert done.stdout.split() == [*modules, "399980000", "--profile", "7", "9.0", "numpy"]
    assert ("model.py:9" in done.stderr) == bool(flags)


def test_a_library_is_known_wherever_it_was_installed(tmp_path):
    (tmp_path / "solver").mkdir()
    for name in "solver/__init__.py", "single.py", "solver_helper.py":
        (tmp_path / name).write_text("import numpy")
    (tmp_path / "solver-1.0.dist-info").mkdir()
    (tmp_path / "solver-1.0.dist-info/RECORD").write_text("solver/__init__.py,,\nsingle.py,,\n")
    (tmp_path / "model.py").write_text(
        "import solver, single, solver_helper\n"
        "print(*(x.numpy.__name__ for x in (solver, single, solver_helper)))"
    )
    command = [sys.executable, "-m", "fusile", tmp_path / "model.py"]
    assert subprocess.check_output(command, text=True).split() == ["numpy", "numpy", "fusile"]


def test_a_missing_script_is_named():
    done = subprocess.run([sys.executable, "-m", "fusile", "nothing.py"], capture_output=True)
    assert done.returncode == 2 and b"cannot find nothing.py" in done.stderr
