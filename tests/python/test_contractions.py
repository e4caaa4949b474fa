"""Products over several axes at once, in random layouts, which the random programs seldom reach."""

import math
import random

import numpy as np
import pytest
from exact_products import check, whole
from fusile._testing import options
from support import DEVICE

EXTENTS = [1, 2, 3, 3, 4, 5, 8, 9, 16, 20, 33, 40, 70, 300]
MOST_MULTIPLICATIONS = 3_000_000 if DEVICE == "cpu" else 200_000
BATCH = 10

# Each is of an operand with one spare element at the end of each axis.
CROPS = [np.s_[:-1], np.s_[1:], np.s_[:0:-1]]
PROLOGUES = ["{}", "{}", "{}", "abs({})", "xp.roll({}, 1, -1)"]
EPILOGUES = ["{}", "{}", "{} * 2 + 1", "{}.sum(-1)", "{}[..., ::-1] - 1", "{}.reshape(-1) + 1"]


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
        arrays[name] = whole([extents[x] + is_cropped for x in axes], dtype, seed + len(arrays))
        view = f"{name}[{tuple(rng.choices(CROPS, k=len(axes)))}]" if is_cropped else name
        operands.append(view if dtype == "complex64" else rng.choice(PROLOGUES).format(view))
    product = f"xp.einsum('{left},{right}->{result}', {', '.join(operands)})"
    if not stack and rng.random() < 0.5:
        pairs = [[axes.index(axis) for axis in summed] for axes in [left, right]]
        product = f"xp.tensordot({', '.join(operands)}, {pairs})"
    return rng.choice(EPILOGUES).format(product), arrays


@pytest.mark.parametrize(("rows", "columns"), [(9, 5), (40, 20)])
def test_summed_axes_in_another_order_than_in_memory(rows, columns):
    a, b = whole((3, 33, rows), "float32"), whole((33, 3, columns), "float32")
    check("xp.tensordot(a, b, ([1, 0], [0, 1]))", a=a, b=b)


@pytest.mark.parametrize(
    "first",
    [pytest.param(x, marks=[pytest.mark.long] * (x >= 40)) for x in range(0, 1000, BATCH)],
)
def test_random_contractions(first):
    for seed in range(first, first + BATCH):
        source, arrays = random_contraction(seed)
        print(seed, source, {name: (x.shape, x.dtype.name) for name, x in arrays.items()})
        with options(miniature=seed % 2 == 0):
            check(source, **arrays)
