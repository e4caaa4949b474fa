import numpy as np
import pytest
from fusile._testing import options

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def quiet_numpy():
    """NumPy warns of overflow and invalid values, which the tests provoke on purpose."""
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(params=["tiny", "never"], ids=["immediate", "compiled"])
def both_paths(request):
    """Runs a test twice: as users would, and with even the smallest work compiled."""
    with options(immediate=request.param):
        yield
