"""Matrix products and their kin: dtypes, shapes, views, fusion and errors."""

import itertools

import fusile
import numpy as np
import pytest
from exact_products import check, whole
from fusile._testing import lazy_scalars, options
from support import DTYPES, assert_close, assert_same, computed, counting, run_python


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    for rows, inner, columns in [(2, 3, 2), (1, 40, 19), (19, 40, 1), (37, 21, 43)]:
        a, b = whole((rows, inner), dtype), whole((columns, inner), dtype)
        wide = "float32" if dtype == "bfloat16" else dtype
        want = (a.astype(wide) @ b.T.astype(wide)).astype(dtype)
        assert_same(computed(a) @ computed(b).T, want + want.dtype.type(0))


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(
    "shape",
    [
        (300, 270, 530),
        (530, 270, 301),
        (3, 600, 700),
        (5000, 40, 3),
        (20, 9000, 30),
        (700, 2, 600),
        (7, 9, 17),
    ],
    ids=str,
)
@pytest.mark.heavy
def test_blocks_and_edges(shape, dtype):
    rows, inner, columns = shape
    check("a @ b", a=whole((rows, inner), dtype), b=whole((inner, columns), dtype))
    check("a.T @ b.T", a=whole((inner, rows), dtype), b=whole((columns, inner), dtype))


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4", "aarch64"])
@pytest.mark.parametrize("dtype", ["float32", "complex128", "int64"])
def test_every_processor_stays_within_its_buffers(cpu, dtype):
    with options(interpret=True, cpu=cpu, miniature=True):
        check("a @ b", a=whole((47, 18), dtype), b=whole((18, 70), dtype))
        check("a.T @ b.T", a=whole((19, 17), dtype), b=whole((18, 19), dtype))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((70,), (3, 70, 4)),
        ((2, 3, 70), (70,)),
        ((4, 1, 12, 20), (3, 20, 11)),
        ((12, 20), (3, 20, 11)),
        ((1000, 3, 3), (1000, 3, 3)),
        ((2, 260, 1100), (1100,)),
        ((2, 0), (0, 2)),
        ((20, 0), (0, 20)),
        ((0, 12, 12), (12, 12)),
        ((1,) * 30 + (2, 2), (2, 3)),
    ],
    ids=str,
)
def test_stacks_broadcast(left, right, both_paths):
    check("a @ b", a=whole(left), b=whole(right))


@pytest.mark.parametrize(
    "source",
    [
        "a[::-1, ::2] @ b[::-2]",
        "a.T.conj() @ b.conj()",
        "a.real @ b.imag.T",
        "a.T.reshape(32, -1) @ b.reshape(-1, 32)",
        "xp.roll(a, 3, 1) @ xp.concat([b[5:], b[:5]]).T",
        "a @ b + b @ a.T",
        "(a @ b).T[3:, ::2] * 2",
        "a + xp.sum(a, axis=1, keepdims=True) + a @ b",
        "(a @ b).reshape(2, 32, 64) - b[0]",
    ],
)
def test_views_and_neighbours_need_no_copy(source, all_compiled):
    a, b = whole((64, 64), "complex64"), whole((64, 64), "complex64", seed=1)
    check(source, a=a, b=b)
    plan = fusile.explain(eval(source, {"xp": fusile, "a": computed(a), "b": computed(b)}))
    assert plan.kernels == 1 + ("sum" in source) and "blocked product" in str(plan)


def test_a_dense_layer_is_one_kernel_and_one_buffer():
    x, w, bias = (computed(whole(shape, "float32")) for shape in [(600, 40), (40, 300), (300,)])
    y = fusile.maximum(x @ w + bias, 0)
    with counting() as work:
        fusile.eval(y)
    assert (work.launches, work.allocated_bytes) == (1, y.nbytes)


def test_a_product_that_is_still_held_is_not_computed_twice():
    hidden = computed(whole((90, 40))) @ computed(whole((40, 70))) + 1
    fusile.eval(fusile.tanh(hidden))
    assert fusile.explain(hidden).kernels == 0


@pytest.mark.parametrize(
    "source", ["(a @ b).sum(0)", "xp.diagonal(a @ b)", "xp.concat([a @ b, a])", "a @ b @ a"]
)
def test_a_product_is_blocked_whatever_reads_it(source, all_compiled):
    a, b = whole((50, 50)), whole((50, 50), seed=1)
    check(source, a=a, b=b)
    plan = str(fusile.explain(eval(source, {"xp": fusile, "a": computed(a), "b": computed(b)})))
    assert plan.count("blocked product") == source.count("@")


@pytest.mark.parametrize(
    ("narrow", "wide"), [("int8", "int32"), ("float16", "float32"), ("bfloat16", "float32")]
)
def test_widening(narrow, wide, all_compiled):
    for shape in [(40,), (33, 40)]:
        a = (whole(shape) * 41).astype(narrow)
        with lazy_scalars():
            product = fusile.matmul(computed(a), computed(a).T, dtype=wide)
        assert fusile.explain(product).kernels == 1
        assert_same(product, a.astype(wide) @ a.T.astype(wide))


def test_accuracy_and_special_values():
    rng = np.random.default_rng(0)
    a, b = rng.random((20, 200_000), "float32"), rng.random((200_000, 20), "float32")
    assert_close(computed(a) @ computed(b), (a.astype(float) @ b).astype("float32"), 4)
    a, b = whole((20, 20)), whole((20, 20), seed=1)
    a[19, 3], b[4, 19] = np.inf, np.nan
    check("a @ b", a=a, b=b)


@pytest.mark.cpu
def test_bits_do_not_depend_on_threads():
    source = """
        x = fusile.sin(fusile.arange(1_200_000.0)).astype("float32")
        for a in [x.reshape(600, -1), x.reshape(20, -1)]:
            seen = set()
            for threads in [1, 2, 7]:
                fusile.set_num_threads(threads)
                seen.add(str((a @ a.T).tolist()))
            print(len(seen))
    """
    assert run_python(source).split() == ["1", "1"]


def test_in_place_and_with_numpy_operands():
    a = computed(np.arange(1.0, 401).reshape(20, 20))
    want, view = np.array(a), a[2:, ::-1]
    view @= a
    want[2:, ::-1] @= want.copy()
    assert_same(a, want)
    assert isinstance(want @ a, fusile.ndarray) and isinstance([1] * 20 @ a, fusile.ndarray)


@pytest.mark.parametrize(
    ("source", "left", "right"),
    [
        ("xp.dot(a, b)", (), (2, 3)),
        ("xp.dot(a, b)", (30,), (30,)),
        ("xp.dot(a, b)", (2, 3, 30), (30,)),
        ("a.dot(b)", (2, 9, 30), (4, 30, 5)),
        ("xp.vecdot(a, b)", (4, 1, 30), (5, 30)),
        ("xp.vecdot(a, b, axis=0)", (30, 4), (30, 2, 1)),
        ("xp.outer(a, b)", (2, 3), (40,)),
        ("xp.tensordot(a, b)", (10, 4, 5), (4, 5, 11)),
        ("xp.tensordot(a, b)", (4, 5), (4, 5)),
        ("xp.tensordot(a, b, axes=0)", (2, 1), (3,)),
        ("xp.tensordot(a, b, axes=([0, -1], [2, 0]))", (6, 3, 1, 7, 5), (5, 4, 6, 3)),
        ("xp.tensordot(a, b, axes=(1, 0))", (3, 0), (0, 4)),
    ],
)
def test_the_other_products(source, left, right):
    for dtype in ["complex128", "int8"]:
        check(source, a=whole(left, dtype), b=whole(right, dtype, seed=1))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ij,jk", [(12, 20), (20, 11)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 12, 16), (2, 3, 13, 16)]),
        ("ii", [(5, 5)]),
        ("iji->ji", [(5, 3, 5)]),
        ("ba", [(2, 3)]),
        ("aB, Bc", [(2, 3), (1, 4)]),
        ("...i,i...->...", [(4, 1, 6), (6, 5)]),
        ("i...j", [(2, 3, 4, 5)]),
        ("ij,kl->i", [(3, 4), (5, 6)]),
        (",i,j", [(), (3,), (4,)]),
        ("ij,jk,kl,li->", [(10, 11), (11, 12), (12, 13), (13, 10)]),
        ("abc,cd,bde->ea", [(9, 4, 5), (5, 6), (4, 6, 10)]),
        ("ij,j->i", [(3, 0), (1,)]),
    ],
)
def test_einsum(subscripts, shapes):
    for dtype in ["float32", "int16", "bool"]:
        arrays = {f"x{n}": whole(shape, dtype, n) for n, shape in enumerate(shapes)}
        check(f"xp.einsum('{subscripts}', {', '.join(arrays)})", **arrays)


def test_einsum_contracts_the_cheapest_pair_first():
    a, v = computed(whole((300, 300))), computed(whole((300,)))
    for order in itertools.permutations([("ij", a), ("jk", a), ("k", v)]):
        words, operands = zip(*order, strict=True)
        assert "matmul" not in str(fusile.explain(fusile.einsum(",".join(words), *operands)))


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("a @ a", ValueError, r"\[2, 3\] by \[2, 3\]: the left has 3 columns, and the right 2"),
        ("a @ 2", ValueError, "no axes"),
        ("a @ None", ValueError, "matmul"),
        ("xp.ones((2, 3, 3)) @ xp.ones((4, 3, 3))", ValueError, "do not broadcast"),
        ("xp.matmul(a, a.T, dtype='int32')", TypeError, "float64 operands in int32"),
        ("a @= a.T", ValueError, "in place"),
        ("xp.dot(a, a)", ValueError, "dot: cannot pair"),
        ("xp.vecdot(a, a[:, :1])", ValueError, "must be equal"),
        ("xp.tensordot(a, a, 3)", ValueError, "over 3 axes"),
        ("xp.tensordot(a, a, ([0, 0], [0, 1]))", ValueError, "repeated"),
        ("xp.einsum('ij,jk', a)", ValueError, "names 2 operands"),
        ("xp.einsum('i', a)", ValueError, "must label each axis"),
        ("xp.einsum('i1', a)", ValueError, "'1' has no meaning"),
        ("xp.einsum('ii', a)", ValueError, "'i' has extent 2"),
        ("xp.einsum('ij,ji', a, a)", ValueError, "'j' has extent 2"),
        ("xp.einsum('ij->k', a)", ValueError, "result's 'k'"),
        ("xp.einsum('...j->j', a)", ValueError, "needs a '...'"),
    ],
)
def test_mistakes(source, error, words):
    with pytest.raises(error, match=words):
        exec(source, {"xp": fusile, "a": fusile.ones((2, 3))})
