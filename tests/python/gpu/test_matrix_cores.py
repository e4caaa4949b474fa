"""Products on matrix cores. The factors are small integers, so that sums in any order are exact."""

import fusile
import ml_dtypes
import numpy as np
import pytest
from fusile._testing import options
from support import DEVICE, assert_close, assert_same, computed

pytestmark = pytest.mark.gpu

SUMS = {
    "float16": "float32",
    "bfloat16": "float32",
    "int8": "int32",
    "float32": "float32",
    "float64": "float64",
}


def integers(shape, dtype, seed=0):
    limit = 128 if dtype == "int8" else 8
    values = np.random.default_rng([seed, *shape]).integers(-limit, limit, shape)
    return values.astype(ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)


def check(program, *operands):
    """`program` is given a product, and the operands."""
    wide = SUMS[operands[0].dtype.name]
    got = program(lambda a, b: fusile.matmul(a, b, dtype=wide), *map(computed, operands))
    want = program(lambda a, b: a.astype(wide) @ b.astype(wide), *operands)
    assert_same(got, want)


@pytest.mark.parametrize("dtype", SUMS)
@pytest.mark.parametrize("shape", [(9, 11, 13), (70, 45, 99), (80, 48, 112), (34, 38, 70)])
def test_any_size(dtype, shape):
    m, n, k = shape
    check(lambda mm, a, b: mm(a, b), integers((m, k), dtype), integers((k, n), dtype))


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("inner", [8, 16, 32])
def test_a_sum_over_two_axes_is_cut_into_blocks(dtype, inner):
    """The simulator adds spare workgroups, whose blocks of the inner axis are empty."""
    a, b = integers((inner + 1, 9, 4, inner), dtype), integers(((inner + 1) * inner, 5), dtype)
    with options(miniature=True):
        check(lambda mm, a, b: mm(a.transpose(1, 2, 0, 3).reshape(36, -1), b), a, b)


VIEWS = {
    "left transposed": lambda mm, a, b: mm(a.T, b),
    "right transposed": lambda mm, a, b: mm(a, b.T),
    "both transposed": lambda mm, a, b: mm(a.T, b.T),
    "strided and reversed": lambda mm, a, b: mm(a[::-2], b[:, 1::3]),
    "misaligned": lambda mm, a, b: mm(a[:, 1:65], b[3:67, 5:69]),
    "computed": lambda mm, a, b: mm(abs(a), -b),
    "stacked": lambda mm, a, b: mm(a.reshape(2, 1, 40, 80), b.reshape(80, 2, 40).swapaxes(0, 1)),
    "with an epilogue": lambda mm, a, b: (2 * mm(a, b) + b[0]).clip(0, None).T,
    "two in one kernel": lambda mm, a, b: mm(a, b) - mm(b.T, a),
}


@pytest.mark.parametrize(
    "dtype",
    ["float16", "int8", *(pytest.param(x, marks=pytest.mark.long) for x in ["float32", "float64"])],
)
@pytest.mark.parametrize("name", VIEWS)
def test_any_operands(name, dtype):
    check(VIEWS[name], integers((80, 80), dtype), integers((80, 80), dtype, seed=1))


@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_a_thin_product_is_split_along_its_sum(dtype):
    a, b = integers((24, 5008), dtype), integers((5008, 16), dtype)
    assert fusile.explain(computed(a) @ computed(b)).count("  pass ") == 2
    check(lambda mm, a, b: mm(a, b), a, b)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float16"])
def test_a_plain_product_keeps_its_dtype(dtype):
    a, b = (integers(shape, "int8").astype(dtype) for shape in [(48, 32), (32, 64)])
    wide = "float32" if dtype == "float16" else dtype
    assert_same(computed(a) @ computed(b), (a.astype(wide) @ b.astype(wide)).astype(dtype))


def test_what_lies_past_a_factors_end_reaches_no_result():
    a, b = integers((48, 40), "float16"), integers((40, 48), "float16")
    a[-1, -1], b[-1, -1] = np.inf, np.nan
    check(lambda mm, a, b: mm(a, b), a, b)


def test_tf32_is_used_only_when_it_is_asked_for():
    a = np.random.default_rng(0).normal(size=(48, 48)).astype("float32")
    a[0, :2] = np.array([0x7FFFFFFF, 0], "uint32").view("float32")
    a[1, 0] = np.inf
    eye = computed(np.eye(48, dtype="float32"))
    with options(immediate="never"):
        plain, asked = computed(a) @ eye, fusile.matmul(computed(a), eye, tf32=True)
    has_tf32 = "sm_" in DEVICE or DEVICE.startswith("cuda")
    used = ["tf32" in fusile.explain(x) for x in (plain, asked)]
    assert used == [False, has_tf32]
    want = a @ np.eye(48, dtype="float32")
    assert_same(plain, want)
    # Rounding to nearest loses at most half of the last of 11 bits.
    assert_close(asked, want, 2**12 if has_tf32 else 0, scale=np.nan_to_num(abs(want), posinf=0))


FACTORS = [
    lambda xp, x: x,
    lambda xp, x: x,
    lambda xp, x: x[::-1],
    lambda xp, x: xp.roll(x, 3, 1),
    lambda xp, x: xp.pad(x[1:, :-2], ((1, 0), (0, 2))),
    lambda xp, x: x[xp.arange(x.shape[0]) * 7 % x.shape[0]],
    lambda xp, x: xp.where(x > 0, x, x[0]),
    lambda xp, x: x - x.max(1, keepdims=True),
    lambda xp, x: xp.broadcast_to(x[:1], x.shape),
    lambda xp, x: x.reshape(x.shape[::-1]).T,
    lambda xp, x: x.T.reshape(x.shape),
    lambda xp, x: x.astype("float64").astype(x.dtype),
]

EPILOGUES = [
    lambda x: x,
    lambda x: x.T + 1,
    lambda x: x * x[0, 0],
    lambda x: x[1:, ::2],
    lambda x: x.max(0),
    lambda x: (x > 0).reshape(-1),
]


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(8, 200))]
)
def test_random_products(seed):
    rng = np.random.default_rng(seed)
    dtype = list(SUMS)[seed % len(SUMS)]
    m, n, k = (int(x) * int(rng.choice([1, 4, 16])) for x in rng.integers(9, 14, 3))
    operands = [integers(shape, dtype, seed) for shape in [(m, k), (k, n)]]
    by_columns, ways = rng.integers(2, size=2), rng.choice(FACTORS, 2)
    epilogue = rng.choice(EPILOGUES)

    def program(mm, *stored):
        xp = np if isinstance(stored[0], np.ndarray) else fusile
        views = (x.T if flip else x for x, flip in zip(stored, by_columns, strict=True))
        return epilogue(mm(*(way(xp, x) for way, x in zip(ways, views, strict=True))))

    stored = (x.T.copy() if flip else x for x, flip in zip(operands, by_columns, strict=True))
    with options(miniature=seed % 3 == 0):
        check(program, *stored)
