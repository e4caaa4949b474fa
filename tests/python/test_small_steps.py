"""Small steps take short cuts of their own, which must give what NumPy and the kernels give."""

import itertools

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import assert_same, computed, counting

pytestmark = pytest.mark.cpu

VIEWS = ["a", "a[3]", "a[:, 2]", "a[::-1, 1]", "a[2:5]", "a[1:, ::2]", "a.T", "a.reshape(-1)[5::3]"]


def sample(shape, dtype):
    return np.random.default_rng(0).integers(0, 90, shape).astype(dtype)


def agree(program, *sources):
    """Runs lines that change `a`, or set `r`, on copies of `a` and `b` in each library."""
    results = []
    for xp in (np, fusile):
        scope = {"xp": xp, "r": 0} | dict(zip("ab", map(xp.array, sources), strict=False))
        with counting() as work:
            exec(program, scope)
        results.append([np.array(scope[name]) for name in "ar"])
    for want, got in zip(*results, strict=True):
        assert_same(got, want)
    return work


@pytest.mark.parametrize("dtype", ["float64", "int16", "complex64", "bool"])
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("rows", [7, 1200])
def test_writes_through_views(view, dtype, rows):
    a = sample((rows, 6), dtype)
    for step in ["v += w", "v *= True", "v[...] = w", "v += v[::-1]", "xp.add(v, w, out=v)"]:
        program = f"v = {view}; w = {view.replace('a', 'b', 1)}[::-1]; {step}"
        assert agree(program, a, a[::-1] * a).launches == 0


KEYS = [
    "[4, -1, 0, 4]",
    "xp.array([[1, 2], [0, -3]], 'int8')",
    "xp.arange(1400)[::-2] % len(v) * 1",
    "xp.array([k % 3 == 0 for k in range(len(v))])",
    "v != 0",
    "v != v",
]


@pytest.mark.parametrize("dtype", ["float32", "uint8", "complex128", "bool"])
@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("view", [view for view in VIEWS if view != "a[2:5]"])
def test_keys(view, key, dtype):
    for step in ["r = v[k]", "v[k] = True", "v[k] += True", "v[k] = v[k][::-1].copy() * True"]:
        agree(f"v = {view}; k = {key}; k[0]; {step}", sample((600, 6), dtype))


@pytest.mark.parametrize("count", [3, 2000])
def test_a_stray_position_writes_nothing(count):
    a, key = computed(np.zeros(9)), computed(np.append(np.zeros(count, int), 9))
    with pytest.raises(IndexError, match="9 is out of range"):
        a[key] = 1
    with pytest.raises(IndexError, match="9 is out of range"):
        a[key]
    assert not a.any()


def test_a_write_leaves_copies_alone():
    for step in ["a[1:] += 1", "a[[0, 2]] = 5", "a[a > 9] = 0", "a[a % 4] = a"]:
        agree(f"r = a.copy(); {step}", sample(20, "int64"))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4"])
def test_sums_of_lines_have_the_bits_of_kernels(dtype, cpu):
    a = computed(np.random.default_rng(0).standard_normal((6, 2600)).astype(dtype))
    for n in [1, 2, 7, 8, 9, 15, 17, 33, 64, 127, 128, 129, 258, 511, 515, 1025, 1300]:
        x, y = a[:, :n], a[0, : 2 * n : 2]
        steps = [x[0].sum, y.sum, lambda: x[1] @ x[2], lambda: y @ x[1], lambda: x @ y]  # noqa: B023
        for step in [*steps, lambda: x.sum(1), lambda: x[None].sum(2)]:  # noqa: B023
            with options(immediate="never", interpret=True, cpu=cpu):
                want = np.array(step())
            with options(cpu=cpu):
                assert_same(step(), want)


FOLDS = [
    "v.mean(axis, keepdims=keep)",
    "v.sum(axis, keepdims=keep)",
    "v.argmax(axis, keepdims=keep)",
    "(v > 40).sum(axis, keepdims=keep)",
    "xp.count_nonzero(v > 40, axis, keepdims=keep)",
    "xp.maximum.reduce(v, axis, keepdims=keep)",
]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize("fold", FOLDS)
def test_folds_of_views(fold, dtype):
    for view, axis, keep in itertools.product(VIEWS, [None, 0, -1], [False, True]):
        program = f"v, axis, keep = {view}, {axis}, {keep}; r = {fold}"
        assert agree(program, sample((7, 6), dtype)).launches == 0


def test_a_fold_that_keeps_its_axes_is_an_array_of_its_own():
    program = "m = a.max(1, keepdims=True); m[2] += 1; m.T[0, 3] = 0; r = m * (m.base is None)"
    agree(program, sample((7, 6), "float64"))


@pytest.mark.parametrize("dtype", ["float64", "int8", "complex128"])
@pytest.mark.parametrize("view", VIEWS)
def test_new_arrays_from_views(view, dtype):
    steps = [
        "xp.concatenate([v, v[::-1], v[:1]])",
        "xp.concatenate((v[..., ::2], v), -1)",
        "xp.append(v, v.sum())",
        "xp.ones_like(v)",
        "v.astype('complex64')",
        "xp.take(v, xp.array([2, -1]), 0)",
        "xp.take(v, xp.array([True, False, True]), 0)",
        "xp.array([part * 2 for part in v])",
        "xp.array(v.tolist())",
        "xp.add.outer(v, v[0])",
    ]
    for step in steps:
        agree(f"v = {view}; a = {step}; r = a.strides", sample((7, 6), dtype))


@pytest.mark.parametrize("dtype", ["float64", "uint8", "complex128"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, 0.999, 1])
@pytest.mark.parametrize("size", [7, 8192, 100_003])
def test_a_mask_of_any_length_and_density(size, share, dtype):
    mask = np.random.default_rng(1).random(size) < share
    agree("r = (a + a)[b]; r[0:1]; a[...] = 0", sample(size, dtype), mask)


@pytest.mark.parametrize("dtype", ["float32", "int64", "complex128"])
def test_one_interpreted_function_reads_its_operands_where_they_lie(dtype):
    steps = ["r = a + b.T", "r = 3 - a[::-1, 1:]", "r = a * b[:, :1]", "a *= b[0]", "a[:] = b - a"]
    with options(tier="interpreted"):
        for step in [*steps, "a *= a", "a[1:] -= a[:-1]", "a[:, ::2] += 2"]:
            agree(step, sample((130, 130), dtype), sample((130, 130), dtype)[::-1])


def test_a_result_that_is_still_held_is_not_reused():
    program = """
kept = []
for k in range(40):
    b = a[: 20 + k % 3] * k
    kept += [b[::2], b.copy(), b.reshape(-1, 1)][k % 4 :]
r = xp.concatenate([x.ravel() for x in kept])
"""
    agree(program, sample(30, "float64"))


def test_small_parts_of_a_product_need_no_kernels():
    a = computed(sample((200, 200), "float64"))
    product = a @ a
    with counting() as work:
        heads = [part @ part.T + 1 for part in fusile.split(product[:20], 20, axis=1)]
        fusile.eval(*heads)
    assert work.launches == 1


def test_a_sparse_mask_of_long_rows_reads_only_those():
    source, mask = sample((2000, 100), "float64"), np.arange(2000) % 400 == 0
    x = computed(source)
    with fusile.profile() as profile:
        got = np.array(fusile.sqrt(x[computed(mask)]).max(axis=0))
    assert_same(got, np.sqrt(source[mask]).max(axis=0))
    assert sum(event.iterations for event in profile.events) <= 500


def test_a_formula_does_not_make_a_loop_of_small_steps_pending():
    x, bias = computed(np.zeros(2000)), 1 - fusile.linspace(0, 1, 2000)
    with counting() as work:
        for _ in range(300):
            x = x + bias
        assert x[0] == 300
    assert work.launches == 1
