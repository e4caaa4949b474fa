"""Each GPU schedule is chosen where it should be, and is right there."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import DTYPES, assert_close, assert_same, computed, counting

pytestmark = pytest.mark.gpu


def small_integers(shape, dtype="float32", seed=0):
    return np.random.default_rng(seed).integers(0, 4, shape).astype(dtype)


def check(program, sources, note, passes=1):
    """`program` gives NumPy's bits, in so many passes, and its plan has the note."""
    result = program(fusile, *map(computed, sources))
    plan = fusile.explain(result)
    assert note in plan and plan.count("  pass ") == passes, plan
    assert_same(result, program(np, *sources))


@pytest.mark.parametrize("shape", [(65_536,), (65_539,), (257, 256)])
@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "complex128"])
def test_elementwise_work_moves_sixteen_bytes_at_a_time(dtype, shape):
    sources = [small_integers(shape, dtype), small_integers(shape[-1], dtype, seed=1)]
    check(lambda xp, a, b: a * b, sources, "16-byte accesses")


def test_narrow_operands_travel_in_words_beside_wide_ones():
    sources = [small_integers(65_541, dtype) for dtype in ["bool", "int16", "float64"]]
    check(lambda xp, m, a, b: xp.where(m, a, b) > 1, sources, "16-byte accesses")


def test_misaligned_operands_are_read_at_several_points_at_a_time():
    check(lambda xp, x: x[2:] + x[1:-1] + x[:-2], [small_integers(655_411)], "points at a time")


@pytest.mark.parametrize(
    ("shape", "dtype"), [((301, 523), "float32"), ((300, 512), "int8"), ((19, 35, 261), "int64")]
)
def test_a_stencil_is_taken_in_bricks(shape, dtype):
    def neighbours(xp, x):
        return sum(xp.roll(x, by, axis) for axis in range(x.ndim) for by in (-1, 1))

    def differences(xp, x):
        common = tuple(slice(extent - 2) for extent in x.shape)
        return sum(xp.diff(x, 2, axis)[common] for axis in range(x.ndim))

    x = small_integers(shape, dtype)
    for miniature in (False, True):
        with options(miniature=miniature):
            check(differences, [x], "bricks of")
            assert_same(neighbours(fusile, computed(x)), neighbours(np, x))


@pytest.mark.parametrize("dtype", ["bool", "float16", "float32", "complex64"])
def test_a_transpose_goes_through_workgroup_memory(dtype):
    sources = [small_integers((3, 131, 201), dtype), small_integers((3, 201, 131), dtype, 1)]
    check(lambda xp, a, b: a + b.mT, sources, "transposed tile")


@pytest.mark.parametrize(
    ("shape", "axis", "note", "passes"),
    [
        ((5000, 13), 1, "4 threads for each row", 1),
        ((4000, 250), 1, "a subgroup for each row", 1),
        ((300, 4099), 1, "a workgroup for each row", 1),
        ((300_007,), 0, "a workgroup for each row", 2),
        ((20, 20_001), 0, "a thread for each result", 1),
        ((3001, 200), 0, "a thread for each result", 2),
        ((100_003, 2), 0, "a workgroup for each row", 2),
    ],
)
def test_the_segment_size_chooses_a_reduction(shape, axis, note, passes):
    x = small_integers(shape)
    check(lambda xp, x: x.sum(axis), [x], note, passes)
    check(lambda xp, x: x.argmax(axis), [x], note, passes)


@pytest.mark.parametrize("shape", [(3000, 40), (300, 2051)])
def test_softmax_is_one_pass(shape):
    def softmax(xp, x):
        e = xp.exp(x - x.max(axis=1, keepdims=True))
        return e / e.sum(axis=1, keepdims=True)

    x = np.random.default_rng(0).normal(size=shape).astype("float32")
    result = softmax(fusile, computed(x))
    assert fusile.explain(result).count("  pass ") == 1
    assert_close(result, softmax(np, x), 16)


def test_a_fold_inside_another_gets_a_pass_of_its_own():
    check(lambda xp, x: x.sum(1).max(), [small_integers((300, 1000))], "each row", 2)


def test_a_row_is_read_before_it_is_overwritten():
    a, y = small_integers((100, 300)), small_integers(100, seed=1)
    got = computed(y)
    got[:] += (computed(a) * got[:, None]).sum(1)
    assert_same(got, y + (a * y[:, None]).sum(1))


@pytest.mark.parametrize("dtype", ["int32", "float32", "float64", "complex128"])
def test_a_product_is_tiled_with_its_neighbours_fused(dtype):
    sources = [small_integers((2, 70, 37), dtype), small_integers((131, 37), dtype, 1)]
    check(lambda xp, a, b: (a + 1) @ b.T * 2, sources, "blocked product")


def test_a_long_product_with_few_results_is_split():
    sources = [small_integers((10, 5003)), small_integers((5003, 12), seed=1)]
    check(lambda xp, a, b: a @ b, sources, "blocked product", 2)


def test_a_float_sum_is_scanned_in_three_kernels_however_long():
    for size, most_compiles in [(70_001, 3), (80_021, 0), (1_000_003, 3)]:
        with counting() as work:
            check(lambda xp, x: x.cumsum(), [small_integers(size, "float64")], "scan", 3)
        assert work.compiles <= most_compiles


def test_indices_are_narrow_when_they_fit():
    assert "32-bit indices" in fusile.explain(fusile.ones(2**30 - 9, "uint8") + 1)
    assert "64-bit indices" in fusile.explain(fusile.ones(2**31, "uint8") + 1)
    with options(miniature=True):
        check(lambda xp, x: x[::-1] + x, [small_integers((40, 30))], "64-bit indices")


def test_data_stays_on_the_device():
    source = small_integers(100_003, "int32")
    x = computed(source)
    with counting() as work:
        for _ in range(5):
            x = fusile.sort(x[::-1] + x.max() - x.cumsum() % 3).astype("int32")
            x[1] = x[-1]
            fusile.eval(x)
    assert (work.uploaded_bytes, work.downloaded_bytes) == (0, 0)
    with counting() as work:
        str(x), x[5:9].tolist(), fusile.flatnonzero(x > 3), fusile.repeat(x, x % 2)
    assert work.uploaded_bytes == 0 and work.downloaded_bytes < 100


@pytest.mark.long
@pytest.mark.huge
@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_scan_of_ten_million(dtype):
    x = np.random.default_rng(0).integers(-(2**28), 2**28, 10**7).astype(dtype)
    x *= 2**11 if dtype == "int64" else 1
    assert_same(computed(x).cumsum(), x.cumsum())


@pytest.mark.long
@pytest.mark.huge
def test_an_array_of_a_gibibyte():
    source = np.arange(2**28, dtype="uint32")
    x = computed(source)
    assert x.nbytes == 2**30
    result = x * 3 + x[::-1]
    fusile.eval(result)
    assert result.argmax() == 2**28 - 1
    assert np.array_equal(np.asarray(result), source * 3 + source[::-1])


@pytest.mark.parametrize("dtype", ["uint8", "int16"])
def test_a_short_dot_of_narrow_integers(dtype, all_compiled):
    """LLVM would make vectors of these, on which its back end for AMD can crash."""
    a, b = np.arange(8, dtype=dtype).reshape(2, 4) * 9
    x, y = fusile.array(a[:, None]), fusile.array(b[:, None, None])
    assert_same(fusile.einsum("ab,abz->", x, y), np.einsum("a,a->", a, b))
