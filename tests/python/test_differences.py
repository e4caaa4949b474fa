"""The deliberate differences from NumPy that no other test pins down."""

import fusile
import numpy as np
import pytest
from support import assert_same


@pytest.mark.parametrize(
    ("expression", "want"),
    [
        ("xp.reciprocal([0, 1, -1, 2])", np.array([0, 1, -1, 0])),
        ("xp.expm1([complex(xp.inf, 0), complex(-xp.inf, xp.nan)])", np.array([np.inf, -1 + 0j])),
        ("xp.expm1([complex(-0.0, 0)])", np.array([0j])),
        ("xp.inf // xp.asarray([2, -2, xp.inf])", np.array([np.inf, -np.inf, np.nan])),
        ("xp.asarray([True]) < 2**70", np.array([True])),
        ("xp.ones(1, 'bfloat16') + 1.5", np.array([2.5], "bfloat16")),
        ("xp.ones(1, 'bfloat16') + xp.ones(1, 'float16')", np.float32([2])),
        ("xp.empty(2)", np.zeros(2)),
        ("xp.argmax(xp.eye(3, k=1)[None], (1, 2))", np.array([1])),
    ],
)
def test_values(expression, want, both_paths):
    assert_same(eval(expression, {"xp": fusile}), want)


def test_errors():
    with pytest.raises(OverflowError):
        fusile.where(True, fusile.zeros(2, "int8"), 300)
    with pytest.raises(ValueError, match="read-only"):
        fusile.broadcast_arrays(fusile.zeros(1), fusile.zeros(2))[0][0] = 1
