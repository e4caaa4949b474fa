"""A replay that recurs is queued as one graph or command buffer."""

import fusile
import numpy as np
import pytest
from support import DEVICE, assert_same, counting

pytestmark = pytest.mark.gpu


def relax(u, rate):
    for _ in range(5):
        u[1:-1] = u[1:-1] + rate * (u[2:] - u[:-2])
        u[0] = u.max()
    return fusile.sort(u)


@pytest.mark.parametrize("size", [9, 5000])
def test_a_replay_is_one_recording(size):
    want = np.sin(np.arange(size, dtype="float32"))
    # These leave more spare blocks than there are calls, as an earlier part of a program may.
    fusile.eval(*(fusile.array(want) + k for k in range(100)))
    u, step, played = fusile.array(want), fusile.jit(relax), []
    for call in range(40):
        with counting() as work:
            u = step(u, 1 / (call + 8))
        played.append(work.gpu_recordings)
        want = np.asarray(relax(fusile.array(want, device="cpu"), 1 / (call + 8)))
        assert work.gpu_launches > 10
    assert_same(u, want)
    assert played[-5:] == 5 * [int(DEVICE.startswith(("vulkan", "cuda", "rocm")))]
