"""`fusile.random`: NumPy's streams, and the counter-based generator on each device."""

import copy
import doctest
import pickle
import warnings

import fusile
import numpy as np
import pytest
import scipy.stats
from fusile import random
from fusile.random import Key
from support import assert_close, assert_same, computed, counting

cpu = pytest.mark.cpu


def shuffled(xp, rng):
    a = xp.arange(12).reshape(4, 3)
    assert rng.shuffle(a[:, 1:]) is None
    return a


def filled(xp, rng):
    a = xp.zeros((2, 3))
    row = a[1]
    assert rng.standard_normal(out=row) is row and rng.random(None, xp.float64, a[0]).shape == (3,)
    return rng.permuted(a, axis=1, out=a)


SHARED = [
    lambda xp, rng: rng.random((2, 3)),
    lambda xp, rng: rng.normal(xp.arange(3.0), scale=xp.ones(2).sum(), size=(2, 3)),
    lambda xp, rng: rng.choice(xp.arange(4), 3, replace=False, p=xp.full(4, 0.25)),
    lambda xp, rng: rng.multivariate_normal(xp.zeros(2), xp.eye(2), 3),
    lambda xp, rng: rng.permutation(xp.arange(5)),
    shuffled,
]
LEGACY = [lambda xp, rng: rng.randn(3), lambda xp, rng: rng.randint(9, size=4, dtype=xp.int8)]
MODERN = [
    lambda xp, rng: rng.integers(9, size=4),
    lambda xp, rng: rng.spawn(1)[0].random(2),
    filled,
]


@pytest.mark.parametrize(
    ("make", "draws"),
    [
        (lambda xp: xp.random.seed(3) or xp.random, SHARED + LEGACY),
        (lambda xp: xp.random.RandomState(xp.arange(3)), SHARED + LEGACY),
        (lambda xp: xp.random.default_rng(3), SHARED + MODERN),
        (lambda xp: xp.random.Generator(xp.random.Philox(3)), SHARED),
    ],
)
def test_the_streams_are_numpys(make, draws):
    def stream(xp):
        rng = make(xp)
        return [draw(xp, rng) for draw in draws], rng.random()

    with warnings.catch_warnings(action="error"):
        (ours, last), (theirs, their_last) = stream(fusile), stream(np)
    assert type(last) is float and last == their_last
    for got, want in zip(ours, theirs, strict=True):
        assert isinstance(got, fusile.ndarray)
        assert_same(got, want)


@pytest.mark.parametrize("make", [random.default_rng, random.RandomState])
def test_a_generator_can_be_copied_and_lent(make):
    rng = make(1)
    rng.normal()
    twins = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)]
    want = rng.normal(size=3)
    for twin in twins:
        assert type(twin) is type(rng)
        assert_same(twin.normal(size=3), want)
    assert rng.choice(["a", "a"], 2).tolist() == ["a", "a"]
    theirs = getattr(np.random, make.__name__)(2)
    assert scipy.stats.expon.rvs(random_state=make(2)) == scipy.stats.expon.rvs(random_state=theirs)


@pytest.mark.parametrize(
    ("seed", "position", "block"),
    # The known answers of Random123's threefry2x32 with 20 rounds.
    [
        (0, 0, 0x6B200159_99BA4EFE),
        (2**64 - 1, 2**64 - 1, 0x1CB996FC_BB002BE7),
        (0x13198A2E_03707344, 0x243F6A88_85A308D3, 0xC4923A9C_483DF7A0),
    ],
)
def test_the_published_answers(seed, position, block):
    assert Key(seed, position).bits().item() == block
    assert Key(seed, (position - 40) % 2**64).bits((7, 9)).tolist()[4][4] == block


def test_numbers_follow_from_the_bits():
    key, count = Key(5, 2**32 - 9), 100
    bits = np.asarray(key.bits(count, device="cpu"))
    assert_same(key.bits(count), bits)
    assert_same(key.bits(count, "uint8"), (bits >> 56).astype("uint8"))
    for dtype, digits in [("float64", 53), ("float32", 24), ("float16", 11)]:
        assert_same(key.uniform(count, dtype), ((bits >> 64 - digits) / 2**digits).astype(dtype))
    radius = np.sqrt(-2 * np.log(((bits >> 24) + 0.5) / 2**40))
    normal = radius * np.sin(np.pi * (((bits & 2**24 - 1) + 0.5) / 2**24 - 0.5))
    assert_close(key.normal(count), normal, 8)
    assert_close(key.normal(count, "float32"), normal.astype("float32"), 8, radius + 1 / radius)

    extra = Key(key.at(0).child(2**64 - 1).seed, key.position).bits(count).tolist()
    for low, high in [(-3, 4), (0, 2**32 - 1), (-5, 2**33), (1 - 2**63, 2**62), (-(2**63), 2**63)]:
        fine = [
            x << 64 | y * (high - low >= 2**32) for x, y in zip(bits.tolist(), extra, strict=True)
        ]
        want = [low + (x * (high - low) >> 128) for x in fine]
        assert key.integers(low, high, count).tolist() == want


def test_it_fuses_and_no_key_compiles_anything():
    x = computed(np.ones(1000, "float32"))

    def noisy(key):
        return x + key.normal(1000, "float32") * key.child(0).uniform(1000, "float32")

    fusile.eval(noisy(Key(123456789, 987)))
    with counting() as work:
        for key in [Key(0), Key(13, 13), Key(1, 2**40), Key(2**64 - 1)]:
            fusile.eval(noisy(key))
    assert (work.launches, work.compiles) == (4, 0)


@cpu
def test_the_distributions():
    key, count = Key(2024), 200_000
    assert scipy.stats.kstest(np.asarray(key.uniform(count)), "uniform").pvalue > 0.001
    assert scipy.stats.kstest(np.asarray(key.normal(count)), "norm").pvalue > 0.001
    assert scipy.stats.chisquare(np.bincount(np.asarray(key.integers(0, 7, count)))).pvalue > 0.001
    kin = [key, *key.split(), key.at(1).child(0), key.child(0).child(0)]
    correlations = np.corrcoef([np.asarray(x.uniform(count)) for x in kin]) - np.eye(len(kin))
    assert np.abs(correlations).max() < 4 / np.sqrt(count)


@cpu
def test_a_key_is_a_value():
    key = Key(1).at(5)
    assert {key: 1}[pickle.loads(pickle.dumps(key))] and repr(key) == "Key(1, position=5)"
    assert key.uniform((0, 3)).shape == (0, 3)
    with pytest.raises(ValueError, match="0..300 is empty, or does not fit uint8"):
        key.integers(0, 300, 4, "uint8")
    with pytest.raises(TypeError, match="normal: needs a real floating-point dtype, not int32"):
        key.normal(4, "int32")
    [example] = doctest.DocTestFinder(recurse=False).find(Key, module=False, globs={"Key": Key})
    assert doctest.DocTestRunner().run(example) == (0, 2)
