"""Lost fusion fails like a wrong value: how many kernels run, and what they allocate."""

import fusile
import numpy as np
import pytest
from support import assert_close, assert_same, computed, counting

SHAPES = [(6, 4, 10), (67, 12, 33), (130, 64, 70)]

# Each works on NumPy's arrays too, once `mH` is spelt out.
WRITABLE_VIEWS = [
    "x",
    "x.T",
    "x[1:, ::-1, ::2]",
    "xp.permute_dims(xp.flip(x, 0), (1, 2, 0))[::2].T[1:-1]",
    "x.reshape(-1, 2)[::-1].T",
    "x.reshape(-1)[3:-5:2]",
    "x[None, :, 1, :, None].mT",
    "x.real",
    "x.T[::-1].imag[1:]",
    "x.mH",
    "x.mH[1:, ::-2].T.imag",
]
VIEWS = [
    *WRITABLE_VIEWS,
    "x.T.reshape(-1)",
    "x.T.reshape(4, -1)[::-1].T.reshape(2, -1)",
    "x.diagonal(1, 0, 2)",
    "xp.broadcast_to(x[:, :1].T, (2, *x.shape[::-1]))",
    "x.mH.reshape(-1, 2)[::3].real",
]


def sample(shape):
    rng = np.random.default_rng(0)
    return (rng.integers(-9, 9, shape) + 1j * rng.integers(1, 9, shape)).astype("complex64")


def ours(view, x):
    return eval(view, {"xp": fusile, "x": x})


def numpys(view, x):
    return eval(view.replace("mH", "conj().mT"), {"xp": np, "x": x})


def launches(*arrays):
    with counting() as work:
        fusile.eval(*arrays)
    return work.launches


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.usefixtures("all_compiled")
class TestAViewIsAsGoodAsAPlainArray:
    def test_in_an_expression(self, view, shape):
        x, want = computed(sample(shape)), numpys(view, sample(shape))
        with counting() as work:
            result = ours(view, x) * 2 + ours(view, x)[..., :1]
            fusile.eval(result)
        assert (work.launches, work.allocated_bytes) == (1, want.nbytes)
        assert_same(result, want * 2 + want[..., :1])

    def test_in_a_copy(self, view, shape):
        result = ours(view, computed(sample(shape))).copy()
        assert launches(result) <= 1
        assert_same(result, numpys(view, sample(shape)))

    def test_in_a_reduction(self, view, shape):
        want = numpys(view, sample(shape))
        for axis in [None, 0, -1]:
            result = ours(view, computed(sample(shape))).sum(axis)
            assert launches(result) <= launches(computed(want.copy()).sum(axis))
            assert_same(result, want.sum(axis))

    @pytest.mark.cpu
    def test_in_an_export(self, view, shape):
        x = ours(view, computed(sample(shape)))
        with counting() as work:
            exported = np.asarray(x)
        assert work.launches <= ("mH" in view or "T.reshape" in view)
        assert_same(exported, numpys(view, sample(shape)))

    def test_in_print(self, view, shape):
        x, want = ours(view, computed(sample(shape))), numpys(view, sample(shape))
        with counting() as work:
            assert str(x) == str(want)
        assert work.launches <= 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("view", WRITABLE_VIEWS)
@pytest.mark.parametrize("write", ["v.fill(3)", "v[...] = b[::-1] * 2", "v += b", "v[...] = b[:1]"])
@pytest.mark.usefixtures("all_compiled")
def test_any_view_is_written_in_one_kernel(write, view, shape):
    # NumPy has no view that conjugates, so there the whole array is conjugated, and back.
    mirror = np.conj if "mH" in view else np.array
    x, want = computed(sample(shape)), mirror(sample(shape))
    target = numpys(view.replace("mH", "mT"), want)
    b = (np.arange(target.size).reshape(target.shape) % 5 + 1).astype(target.dtype)
    exec(write, {"v": target, "b": b})
    names = {"v": ours(view, x), "b": computed(b)}
    with counting() as work:
        exec(write, names)
        fusile.eval(x)
    assert work.launches == 1
    assert (
        work.allocated_bytes <= (want.nbytes if target.size == want.size else 0) + target[0].nbytes
    )
    assert np.array_equal(x, mirror(want))


FUSED = {
    "chain": lambda xp, a, b: 2 * a + 3 * b * a - b / 4,
    "maths": lambda xp, a, b: xp.exp(-a * b) * xp.sin(a) + xp.sqrt(b) ** 3,
    "casts": lambda xp, a, b: xp.where(a > b, (a * 9).astype("int16"), xp.clip(b, 0.5, 1)),
    "transposed": lambda xp, a, b: a + 2 * b.T,
    "broadcast": lambda xp, a, b: a * b[0] + b[:, :1],
    "formulas": lambda xp, a, b: a * xp.eye(len(a)) + xp.arange(len(a)) + xp.ones(a.shape),
    "stencil": lambda xp, a, b: a[2:, 1:-1] + a[:-2, 1:-1] + a[1:-1, 2:] * b[1:-1, :-2],
    "roll": lambda xp, a, b: xp.roll(a, 1, 0) + xp.roll(a * b, -1, 1),
    "pad": lambda xp, a, b: xp.pad(a * b, 1, "reflect") + xp.pad(a, 1),
    "concat": lambda xp, a, b: xp.concat([a + 1, b.T], axis=1) * 2,
    "stack": lambda xp, a, b: xp.stack([a * b, a, b], axis=-1) + 1,
    "row sums": lambda xp, a, b: xp.sqrt(xp.sum((a + b) ** 2, axis=1)),
}


@pytest.mark.parametrize("size", [37, 700])
@pytest.mark.parametrize("name", FUSED)
def test_a_fused_expression_allocates_nothing_but_its_result(name, size, all_compiled):
    inputs = np.random.default_rng(0).uniform(0.25, 1.25, (2, size, size))
    a, b = map(computed, inputs)
    with counting() as work:
        result = FUSED[name](fusile, a, b)
        fusile.eval(result)
    want = FUSED[name](np, *inputs)
    assert (work.launches, work.allocations, work.allocated_bytes) == (1, 1, want.nbytes)
    assert_close(result, want, 16, np.abs(want).max())


def test_softmax_and_normalisation_store_no_intermediate_matrix():
    source = np.random.default_rng(0).normal(size=(600, 500)).astype("float32")

    def softmax(xp, x):
        e = xp.exp(x - xp.max(x, axis=1, keepdims=True))
        return e / xp.sum(e, axis=1, keepdims=True)

    def normalise(xp, x):
        return (x - xp.mean(x, axis=1, keepdims=True)) / xp.std(x, axis=1, keepdims=True)

    for program in [softmax, normalise]:
        x = computed(source)
        with counting() as work:
            result = program(fusile, x)
            fusile.eval(result)
        assert (work.launches, work.allocated_bytes) == (1, source.nbytes)
        want = program(np, source)
        assert_close(result, want, 16, np.abs(want).max())


def test_arrays_evaluated_together_share_a_kernel():
    x = computed(np.ones(100_000))
    assert launches(x + 1, x * 2) == 1


def test_a_warm_evaluation_neither_plans_nor_compiles():
    x = computed(np.ones((300, 300)))
    for _ in range(3):
        with counting() as work:
            fusile.eval((x * 3 + x.T).sum(axis=1))
    assert (work.plans, work.compiles, work.launches) == (0, 0, 1)


def test_an_update_of_a_slice_is_written_once(all_compiled):
    a, b = computed(np.zeros(10_000)), computed(np.ones(5000))
    with counting() as work:
        a[1000:6000] += b
        fusile.eval(a)
    assert (work.launches, work.allocations) == (1, 0)
    assert a.sum() == 5000


@pytest.mark.cpu
def test_a_recurrence_over_elements_launches_nothing():
    a, want = computed(np.ones(1000)), np.ones(1000)
    with counting() as work:
        for array in [a, want]:
            for i in range(1, 1000):
                array[i] = array[i - 1] * 0.5 + 1
        assert_same(a, want)
    assert (work.launches, work.allocations) == (0, 0)


def test_padding_that_is_read_in_windows_is_stored():
    padded = fusile.pad(computed(np.ones((300, 300))), 2, mode="reflect")
    windows = fusile.lib.stride_tricks.sliding_window_view(padded, (5, 5))
    assert fusile.explain(windows.sum(axis=(2, 3))).kernels == 2


@pytest.mark.cpu
@pytest.mark.parametrize("join", ["array", "stack", "concatenate"])
def test_many_computed_rows_are_joined_with_no_kernel(join):
    source = np.arange(100 * 50).reshape(100, 50)
    rows = list(computed(source))[::-1]
    with counting() as work:
        assert_same(getattr(fusile, join)(rows), getattr(np, join)(list(source)[::-1]))
    assert work.launches == 0


@pytest.mark.parametrize("length", [100, 140, 180, 400])
def test_a_plan_does_not_depend_on_unrelated_work(length):
    def chain(steps):
        y = computed(np.ones(5000))
        for _ in range(steps // 2):
            y = y * 0.5 + 1
        return y.sum(keepdims=True)

    alone = fusile.explain(chain(length)).details
    fusile.eval(chain(length), chain(1001))
    # These leave the ledger of orphans at its limit.
    masks = [computed(np.ones(100_000)) > 0 for _ in range(12)]
    assert fusile.explain(chain(length)).details == alone
    assert masks[0].all()


@pytest.mark.parametrize("period", [1, 3, 7, 50, 130, 301])
def test_a_long_loop_settles_on_few_plans(period, all_compiled):
    functions = [fusile.add, fusile.subtract, fusile.maximum, fusile.minimum, fusile.bitwise_xor]
    step = [functions[k] for k in np.random.default_rng(period).integers(0, 5, period)]
    x = computed(np.arange(2000, dtype="int32"))

    def loop(operations):
        y = x
        for _ in range(operations // period):
            for function in step:
                y = function(y, x)
        return y

    with counting() as work:
        fusile.eval(loop(12_000))
    assert work.launches >= 60 and work.plans <= 4 + period // 32
