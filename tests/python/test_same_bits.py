"""A float reduction or scan gives the same bits whether its operand is stored or fused into it."""

import itertools

import fusile
import numpy as np
import pytest
from fusile._testing import lazy_scalars, options
from support import computed


def wider(x, other):
    return (x.real.astype("float64") * 1.1).astype(x.dtype)


def padded(x, other):
    return fusile.concat([x[..., 1:], other[..., :1]], axis=-1) * 3


def gathered(x, other):
    return x[..., np.arange(x.shape[-1])[::-1] // 2] * 3


def reshaped(x, other):
    return (x + other[..., :1]).T.reshape(x.shape) * 3


def heavy(x, other):
    for _ in range(7):
        x = fusile.sin(fusile.exp(fusile.tanh(x))) - other
    return x


PRODUCERS = {
    "two arrays": lambda x, other: x * other,
    "a wider type": wider,
    "a broadcast row": lambda x, other: x - other[(0,) * (x.ndim - 1)],
    "a broadcast column": lambda x, other: x - other[..., :1],
    "a stencil": lambda x, other: x[..., 1:] - other[..., :-1],
    "pieces": padded,
    "a gather": gathered,
    "a transposed array": lambda x, other: x + x + computed(np.asfortranarray(np.asarray(other))),
    "a reshaped transpose": reshaped,
    "a long chain": lambda x, other: fusile.sin(fusile.exp(fusile.tanh(x))) * fusile.cos(other),
    "a reduction": lambda x, other: x - other.real.max(axis=-1, keepdims=True),
    "an outer product": lambda x, other: x[..., :1] * other[:1],
    "a longer reduction": lambda x, other: (x[..., None] * fusile.arange(20).astype(x.dtype)).sum(
        -1
    ),
}

SMALL = [(11,), (301,), (2051,), (9, 13), (70, 3), (12, 170), (150, 20), (6, 21, 10), (3, 5, 131)]
LARGE = [(200_003,), (40_000, 3), (3000, 50), (300, 701), (3, 70_001), (40, 50, 60), (9, 14, 3000)]


def consumers(rank):
    for count in range(1, rank + 1):
        for axes in itertools.combinations(range(rank), count):
            yield f"sum over {axes}", lambda y, axes=axes: y.sum(axis=axes)
    yield "product", lambda y: (1 + y / 64).prod(axis=-1)
    yield "sum of the flattened", lambda y: y.reshape(-1).sum()
    for axis in range(rank):
        yield f"scan along {axis}", lambda y, axis=axis: y.cumsum(axis=axis)


def differing(producer, shape, dtype, only=None):
    """The consumers whose bits depend on whether what `producer` gives is stored."""
    rng = np.random.default_rng(0)
    sources = [computed(rng.standard_normal(shape).astype(dtype)) for _ in range(2)]
    stored = producer(*sources)
    fusile.eval(stored)
    with lazy_scalars():
        for name, consumer in only or consumers(len(shape)):
            pending = producer(*sources)
            if np.asarray(consumer(pending)).tobytes() != np.asarray(consumer(stored)).tobytes():
                yield f"{name} of {dtype}{list(shape)}"


def sweep(name, shapes, dtypes, **settings):
    with options(immediate="never", **settings):
        cases = zip(shapes, itertools.cycle(dtypes))
        assert [x for case in cases for x in differing(PRODUCERS[name], *case)] == []


def some(shapes, name, count):
    """A few of `shapes`, and others for the next producer."""
    first = list(PRODUCERS).index(name) * count
    return [shapes[at % len(shapes)] for at in range(first, first + count)]


@pytest.mark.parametrize("name", PRODUCERS)
def test_small_arrays_on_every_path(name):
    sweep(name, some(SMALL, name, 2), ["float32", "complex64"], miniature=True, interpret=True)


@pytest.mark.cpu
@pytest.mark.parametrize("name", PRODUCERS)
def test_large_arrays(name):
    sweep(name, some(LARGE, name, 1), ["float32"])


@pytest.mark.long
@pytest.mark.parametrize("name", PRODUCERS)
@pytest.mark.parametrize("miniature", [False, True])
def test_every_small_shape(name, miniature):
    sweep(name, SMALL, ["float32", "complex64"], miniature=miniature, interpret=True)


@pytest.mark.long
@pytest.mark.cpu
@pytest.mark.parametrize("name", PRODUCERS)
def test_every_large_shape(name):
    sweep(name, LARGE, ["float32", "float64"])


@pytest.mark.cpu
@pytest.mark.parametrize(
    ("producer", "shape"), [(heavy, (20_000, 3)), (PRODUCERS["a broadcast column"], (9000, 3, 4))]
)
def test_a_scan_of_a_few_columns(producer, shape):
    assert list(differing(producer, shape, "float32", [("scan", lambda y: y.cumsum(0))])) == []


def test_the_same_sum_of_a_held_array_has_the_same_bits_twice():
    x = computed(np.random.default_rng(0).standard_normal(100_003, "float32"))
    y = wider(x, x)
    assert len({float(y.sum()) for _ in range(4)}) == 1


@pytest.mark.parametrize("shape", [(40, 30), (16, 8192), (3000, 12), (300, 701), (3, 70_001)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_sum_has_the_same_bits_inside_its_user(shape, axis):
    x = computed(np.random.default_rng(0).standard_normal(shape, "float32"))
    stored = x.sum(axis=axis, keepdims=True)
    fusile.eval(stored)
    fused = x / x.sum(axis=axis, keepdims=True)
    assert np.asarray(fused).tobytes() == np.asarray(x / stored).tobytes()
