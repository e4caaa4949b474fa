import os

import numpy as np
import pytest
from fusile._testing import options

# Measured rates would let the machine and its load decide how many threads a test sees.
os.environ["FUSILE_CALIBRATE"] = "0"
# Few of a test's graphs would earn a kernel. `both_paths` and `test_tiers.py` undo this.
os.environ.setdefault("FUSILE_TIER", "compiled")

pytest.register_assert_rewrite("support")

from support import DEVICE, FLUSHES, IS_SIMULATED  # noqa: E402


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """One suite runs on each device, less the tests that are about another kind."""
    for item in items:
        if DEVICE != "cpu" and item.get_closest_marker("heavy"):
            item.add_marker("long")
    foreign = {"gpu"} if DEVICE == "cpu" else {"cpu"}
    if IS_SIMULATED:
        foreign.add("huge")
    if FLUSHES:
        foreign.add("subnormal")
    others = {item for item in items if foreign & {mark.name for mark in item.iter_markers()}}
    config.hook.pytest_deselected(items=list(others))
    items[:] = [item for item in items if item not in others]


@pytest.fixture(autouse=True)
def quiet_numpy():
    """NumPy warns of overflow and invalid values, which the tests provoke on purpose."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(params=["small", "never"], ids=["immediate", "compiled"])
def both_paths(request):
    """Runs a test twice: as users would, and with even the smallest work compiled."""
    with options(immediate=request.param, tier="auto" if request.param == "small" else None):
        yield


@pytest.fixture
def all_compiled():
    """Has even the smallest work compiled, for a test that is about kernels."""
    with options(immediate="never"):
        yield
