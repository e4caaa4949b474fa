"""`@fusile.fuse` gives what the plain function gives, and leaves its arguments as that does."""

import collections
import functools
import pickle

import fusile
import numpy as np
import pytest
import scipy.ndimage
from numpy import ones, zeros_like
from support import assert_same, counting

SCALE = 2.0
calls = 0


def sample(shape=(40, 60)):
    return np.arange(np.prod(shape), dtype=float).reshape(shape) % 17


def shift(a, b):
    a[1:] = b[:-1] + 1
    b *= 2
    return a - b


def swap(a, b):
    old = a.copy()
    a[...] = b
    b[...] = old
    return old


def overwrite(a, b):
    before = a + b
    a[...] = 5
    b[b > 3] = 0
    return before


def reverse(a, b):
    a[...] = b[::-1]
    a[0, 0] = b[1, 1]
    return a.sum()


PAIRS = {
    "apart": "x[:20], x[20:]",
    "same": "x, x",
    "equal": "x, x[...]",
    "shifted": "x[1:], x[:-1]",
    "interleaved": "x[:, ::2], x[:, 1::2]",
    "transposed": "x[:, :40], x[:, :40].T",
    "reversed": "x[::-1, ::-1], x",
    "sparse": "x[:19:6, :2], x[20::6, :2]",
    "fortran": "x[:20].T, x[20:].T",
    "empty tail": "x[:2, :2], x[2:4, :2]",
}


@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
@pytest.mark.parametrize("function", [shift, swap, overwrite, reverse])
def test_writes_reach_the_caller(function, pair):
    ours, theirs = sample(), sample()
    got = fusile.fuse(function)(*eval(pair, {"x": ours}))
    want = function(*eval(pair, {"x": theirs}))
    assert type(got) is type(want) and not np.shares_memory(got, ours)
    assert_same(got, want)
    assert_same(ours, theirs)


@pytest.mark.cpu
def test_nothing_is_copied():
    @fusile.fuse
    def step(x, y, out):
        x += 1
        out[...] = y * 3
        return np.sqrt(y[1:] * SCALE)

    x, y, out = sample((500, 100)), sample((500, 200))[:, ::2], np.empty((100, 500)).T
    with counting() as work:
        result = step(x, y, out)
    assert work.allocations == 1 and type(result) is np.ndarray and result.flags.writeable
    assert_same(result, np.sqrt(y[1:] * 2))
    assert_same(x, sample(x.shape) + 1)
    assert_same(out, y * 3)


def test_results_are_related_as_numpys_are():
    @fusile.fuse
    def relatives(x):
        y = x + 1
        return x, x[1:], x.copy(), y, y.T, y.copy(), x[0, 0, ...] * 1, np.zeros(3), x[:0] + 1

    x = sample()
    same, part, copy, y, turned, other, scalar, zeros, empty = relatives(x)
    assert same is x and type(scalar) is np.float64 and empty.shape == (0, 60)
    assert not np.shares_memory(copy, x) and not np.shares_memory(other, y)
    assert all(result.flags.writeable for result in (part, copy, y, turned, other, zeros, empty))
    if fusile.zeros(1).device == "cpu":
        assert np.shares_memory(y, turned)
    assert np.shares_memory(part, x)


@pytest.mark.cpu
def test_results_have_numpys_layout():
    def layouts(x):
        return np.ascontiguousarray(x.T), (x.T * 2).copy(), np.asfortranarray(x + 1)[1:], x.T + 1

    for got, want in zip(fusile.fuse(layouts)(sample()), layouts(sample()), strict=True):
        assert_same(got, want)
        assert got.strides == want.strides


def helper(x):
    return np.empty(x.shape), zeros_like(x)


def test_arrays_that_it_makes_are_fusiles():
    import numpy as enclosed

    @fusile.fuse
    def makes(x):
        made = np.zeros(3), *helper(x), enclosed.eye(2), np.mgrid[:3], ones(2), np.random.rand(2)
        return [type(array) for array in made]

    assert makes(sample()) == [fusile.ndarray] * 7
    assert type(np.zeros(3)) is np.ndarray and type(helper(sample())[0]) is np.ndarray


def test_types_are_told_apart_as_under_numpy():
    def kinds(x):
        import numbers

        from numpy import ndarray

        smooth = scipy.ndimage.uniform_filter(x, 3)
        values = x, smooth, x.sum(), x.argmax(), x.any(), x.astype("f").max(), [x]
        classes = np.ndarray, (list, ndarray), np.ndarray | None, float, int, numbers.Integral
        return [[isinstance(value, kind) for kind in classes] for value in values]

    assert fusile.fuse(kinds)(sample()) == kinds(sample())
    assert fusile.fuse(lambda x: x.dtype)(sample()) is sample().dtype


def count():
    global calls
    calls += 1


def test_control_flow_globals_and_other_libraries():
    def iterate(x):
        start = calls
        while x.max() > 1:
            x = x / SCALE if x[0, 1] > 0.2 else x - 1
            count()
        return scipy.ndimage.uniform_filter(x, 3), calls - start

    (got, steps), (want, wanted_steps) = fusile.fuse(iterate)(sample()), iterate(sample())
    assert steps == wanted_steps > 0
    assert_same(got, want)


def test_arrays_in_containers_keywords_methods_and_partials():
    Pair = collections.namedtuple("Pair", "low high")

    def advance(state, log, *, rate):
        state["u"] += rate
        state["v"] = state["u"] * 2
        log.append(state["u"].sum())
        return Pair(state["u"].min(), [state["v"]])

    class Model:
        @fusile.fuse
        def double(self, x):
            return x * 2

    u, log = np.zeros(30), []
    state = {"u": u}
    pair = fusile.fuse(functools.partial(advance, rate=np.ones(30)))(state, log)
    assert state["u"] is u and state["v"] is pair.high[0] and type(state["v"]) is np.ndarray
    assert (pair.low, u.sum(), log) == (1, 30, [30])
    assert_same(Model().double(u), u * 2)


def test_writes_before_an_exception_land():
    @fusile.fuse
    def fails(x):
        x += 1
        return x[100]

    x = sample()
    with pytest.raises(IndexError):
        fails(x)
    assert_same(x, sample() + 1)


def test_what_escapes_keeps_its_values():
    kept = []
    x = sample()
    fusile.fuse(lambda x: kept.extend([x * 2, x.copy()]))(x)
    x[...] = 0
    assert_same(kept[0], sample() * 2)
    assert_same(kept[1], sample())


@pytest.mark.parametrize(
    "make",
    [
        lambda: sample().astype(">f8"),
        lambda: np.zeros(9, "u1,f8")["f1"],
        lambda: np.array(3.0),
        lambda: np.zeros((0, 3)),
        lambda: np.zeros((50, 50))[:, 3],
    ],
)
def test_awkward_arguments(make):
    def bump(x):
        x += 1
        return x * 2

    ours, theirs = make(), make()
    assert np.array_equal(fusile.fuse(bump)(ours), bump(theirs)) and np.array_equal(ours, theirs)


def test_a_read_only_argument_stays_so():
    frozen = sample()
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        fusile.fuse(shift)(frozen, frozen)


def test_arguments_that_overlap_in_other_dtypes_see_each_others_writes():
    def bump(part, whole):
        before = whole * 2
        part[1:] += part[:-1]
        whole *= 1j
        return before + part

    ours, theirs = sample() * (1 + 2j), sample() * (1 + 2j)
    assert_same(fusile.fuse(bump)(ours.real, ours), bump(theirs.real, theirs))
    assert_same(ours, theirs)


@fusile.fuse
def triple(x):
    return x * 3


def test_fused_functions_nest_pickle_and_take_fusiles_arrays(all_compiled):
    with counting() as work:
        result = fusile.fuse(lambda x: triple(triple(x) + 1))(sample())
    assert_same(result, sample() * 9 + 3)
    assert work.launches == 1 and isinstance(triple(fusile.ones(2)), fusile.ndarray)
    assert pickle.loads(pickle.dumps(triple)) is triple
    assert type(triple(np.ma.array([1, 2], mask=[0, 1]))) is np.ma.MaskedArray
