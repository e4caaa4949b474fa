"""What `fuse` returns from a GPU is an array of NumPy's like any other."""

import fusile
import numpy as np
from support import assert_same


def test_a_fused_result_goes_back_to_the_default_device():
    result = fusile.fuse(lambda x: 2 * x)(np.arange(3.0, dtype="float32"))
    assert_same(fusile.flip(result) + fusile.ones(3, "float32"), np.float32([5, 3, 1]))
