"""A long loop does the same work at each step, in the same memory. The benchmark has its times."""

import ctypes
import itertools
import sys
from pathlib import Path

import fusile
import pytest
from support import counting

sys.path.append(str(Path(__file__).parents[3] / "bench"))

from endurance import LOOPS, advance, resident_bytes  # noqa: E402

pytestmark = [pytest.mark.cpu, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]


@pytest.fixture(autouse=True)
def small_pages():
    """Linux merges pages into huge ones when it likes, and each time seems to add 2 MiB."""
    prctl, set_thp_disable = ctypes.CDLL(None).prctl, 41
    assert prctl(set_thp_disable, 1, 0, 0, 0) == 0
    yield
    prctl(set_thp_disable, 0, 0, 0, 0)


@pytest.mark.parametrize("steps", [40_000, pytest.param(1_000_000, marks=pytest.mark.long)])
@pytest.mark.parametrize("start", LOOPS)
def test_a_long_loop_is_flat(start, steps):
    loop, quarters, live, resident = start(), [], [], []
    for _ in range(4):
        with counting() as work:
            advance(loop, steps // 4 - 200)
            # Memory rises and falls as chains are cut, so it is the peak of a stretch that counts.
            live.append(max(fusile.stats()["live_bytes"] for _ in itertools.islice(loop, 199)))
            array = advance(loop, 1)
        quarters.append(work)
        resident.append(resident_bytes())
    assert array.min() == steps == array.max()
    _, second, _, last = quarters
    assert last.compiles <= 2 and last.plans <= steps // 2000
    assert last.launches <= 1.1 * second.launches
    assert last.allocated_bytes <= 1.1 * second.allocated_bytes + 8 * array.nbytes
    # Over the long run's second half, this is 8 bytes a step.
    assert live[3] <= live[1] + 8 * array.nbytes and resident[3] <= resident[1] + (4 << 20)
