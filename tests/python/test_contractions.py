"""Products over several axes at once, in random layouts, which the random programs seldom reach."""

import math
import random

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import DEVICE, assert_same, computed

EXTENTS = [1, 2, 3, 3, 4, 5, 8, 9, 16, 20, 33, 40, 70, 300]
MOST_MULTIPLICATIONS = 3_000_000 if DEVICE == "cpu" else 200_000
BATCH = 10

# Each is of an operand with one spare element at the end of each axis.
CROPS = [np.s_[:-1], np.s_[1:], np.s_[:0:-1]]
PROLOGUES = ["{}", "{}", "{}", "abs({})", "xp.roll({}, 1, -1)"]
EPILOGUES = ["{}", "{}", "{} * 2 + 1", "{}.sum(-1)", "{}[..., ::-1] - 1", "{}.reshape(-1) + 1"]


def whole(seed, shape, dtype):
    """Small whole numbers, on which every order of adding gives the same bits."""
    re, im = np.random.default_rng(seed).integers(-2, 3, (2, *shape))
    return (re + 1j * im if dtype.startswith("complex") else re).astype(dtype)


def random_contraction(seed):
    """An expression of `a` and `b`, and those arrays."""
    rng = random.Random(seed)
    stack, rows, columns, summed = (
        letters[: rng.randint(fewest, len(letters))]
        for letters, fewest in [("s", 0), ("ij", 1), ("mn", 1), ("pqr", 1)]
    )
    while True:
        extents = {axis: rng.choice(EXTENTS) for axis in stack + rows + columns + summed}
        if math.prod(extents.values()) <= MOST_MULTIPLICATIONS:
            break
    left, right, result = (
        "".join(rng.sample(axes, len(axes)))
        for axes in [stack + rows + summed, stack + summed + columns, stack + rows + columns]
    )
    dtype = rng.choice(["float32", "float32", "float64", "complex64", "int32", "int8"])
    arrays, operands = {}, []
    for name, axes in [("a", left), ("b", right)]:
        is_cropped = rng.random() < 0.3
        arrays[name] = whole(seed + len(arrays), [extents[x] + is_cropped for x in axes], dtype)
        view = f"{name}[{tuple(rng.choices(CROPS, k=len(axes)))}]" if is_cropped else name
        operands.append(view if dtype == "complex64" else rng.choice(PROLOGUES).format(view))
    product = f"xp.einsum('{left},{right}->{result}', {', '.join(operands)})"
    if not stack and rng.random() < 0.5:
        pairs = [[axes.index(axis) for axis in summed] for axes in [left, right]]
        product = f"xp.tensordot({', '.join(operands)}, {pairs})"
    return rng.choice(EPILOGUES).format(product), arrays


def check(source, **arrays):
    """Adding 0 hides the sign of a zero."""
    print(source, {name: (x.shape, x.dtype.name) for name, x in arrays.items()})
    want = eval(source, {"xp": np, **arrays})
    got = eval(source, {"xp": fusile, **{name: computed(x) for name, x in arrays.items()}})
    assert_same(np.asarray(got) + 0, want + 0)


@pytest.mark.parametrize(("rows", "columns"), [(9, 5), (40, 20)])
def test_summed_axes_in_another_order_than_in_memory(rows, columns):
    a, b = whole(0, (3, 33, rows), "float32"), whole(1, (33, 3, columns), "float32")
    check("xp.tensordot(a, b, ([1, 0], [0, 1]))", a=a, b=b)


@pytest.mark.parametrize(
    "first",
    [pytest.param(x, marks=[pytest.mark.long] * (x >= 40)) for x in range(0, 1000, BATCH)],
)
def test_random_contractions(first):
    for seed in range(first, first + BATCH):
        source, arrays = random_contraction(seed)
        with options(miniature=seed % 2 == 0):
            check(source, **arrays)
