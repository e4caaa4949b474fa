"""Creation functions give NumPy's bits, and dtypes behave as NumPy's."""

import copy
import itertools
import pickle

import fusile
import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, FLUSHES, INTEGERS, NUMPY_DTYPES, assert_same, computed, counting


def agree(name, *arguments, **keywords):
    assert_same(
        getattr(fusile, name)(*arguments, **keywords), getattr(np, name)(*arguments, **keywords)
    )


@pytest.mark.parametrize("dtype", [None, *DTYPES])
def test_constants(dtype, both_paths):
    for shape in [(), 3, (2, 0), [4, 9]]:
        agree("zeros", shape, dtype=dtype)
        agree("ones", shape, dtype=dtype)
        agree("full", shape, 2, dtype=dtype)
        assert fusile.empty(shape, dtype).shape == np.empty(shape).shape
    prototype = np.ones((2, 3), "int8")
    agree("zeros_like", prototype, dtype=dtype)
    agree("ones_like", prototype, dtype=dtype)
    agree("full_like", prototype, 2.5, dtype=dtype)


@pytest.mark.parametrize("value", [True, -3, 2**63, -0.0, np.nan, 1j, np.float32(0.1), [1, 2, 3]])
def test_full_takes_the_dtype_of_its_value(value):
    agree("full", (2, 3), value)


def test_formulas_take_no_memory_until_they_are_stored():
    with counting() as work:
        arrays = [fusile.zeros(10**12), fusile.arange(10**12), fusile.eye(10**6)]
        assert [float(x.reshape(-1)[-1]) for x in arrays] == [0, 10**12 - 1, 1]
    assert work.allocated_bytes < 1000


@pytest.mark.parametrize("dtype", [None, "float16", "float32", "float64", "int16", "complex64"])
def test_arange(dtype, both_paths):
    whole = [(5,), (0,), (-3,), (2, 40), (40, 2, -3), (2, 40, -1), (1, 2, 100), (-7, 7, 7)]
    real = [(0.1, 5.0, 0.1), (1, 1.3, 0.1), (-0.0, 3), (5.5,), (-1, 3, 1 + 1e-9), (9.7, -4, -1.3)]
    for arguments in whole + real:
        agree("arange", *arguments, dtype=dtype)


def test_arange_at_the_limits():
    agree("arange", 2**63 - 3, 2**63 - 1)
    agree("arange", 250, 260, dtype="uint8")
    agree("arange", 0, 1e-300, 1e300)
    agree("arange", np.int8(3))
    assert fusile.arange(computed([1, 2]).sum()).tolist() == [0, 1, 2]


@pytest.mark.parametrize("dtype", [None, "float32", "int64"])
def test_linspace(dtype, both_paths):
    ends = [(0, 1), (-3.3, 1e5), (2, 2), (7, -0.1), (0, 1e-30 if FLUSHES else 5e-324)]
    for (start, stop), num, endpoint in itertools.product(ends, [0, 1, 2, 50], [True, False]):
        agree("linspace", start, stop, num, endpoint=endpoint, dtype=dtype)


def test_linspace_follows_its_ends():
    agree("linspace", 1j, 2 - 3j, 5)
    agree("linspace", np.float32(0), 1, 5)


def test_eye(both_paths):
    for shape, k in itertools.product([(0,), (3,), (2, 5), (20, 3)], [0, 1, -2, 99]):
        agree("eye", *shape, k=k)
    agree("eye", 2, dtype=bool)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric", "wrap"])
def test_pad(mode):
    for extent, width in itertools.product(
        [1, 2, 5], [0, 1, (4, 5), [(0, 12), (11, 1)], [[2], [3]]]
    ):
        agree("pad", np.arange(3 * extent).reshape(3, extent), width, mode)


def test_pad_with_a_constant_for_each_side():
    for values in [7, (1, 2), [(1, 2), (3, 4)]]:
        agree("pad", np.zeros((2, 0)), 2, constant_values=values)


def test_joins_promote_and_flatten():
    parts = [np.ones((2, 1), "int8"), np.zeros((2, 3), "uint8"), np.ones((2, 0), "float16")]
    agree("concat", parts, axis=-1)
    agree("concat", parts, axis=None)
    agree("stack", [1, 2.5])
    agree("roll", np.arange(12).reshape(3, 4), (1, 2, -7), (0, 1, 0))
    agree("roll", np.arange(12).reshape(3, 4).T, 5)


@pytest.mark.parametrize("name", DTYPES)
def test_dtypes_are_numpys(name):
    ours, theirs = getattr(fusile, name), np.dtype(name)
    assert ours is theirs.type
    for spelling in [ours, theirs, name]:
        assert fusile.zeros(1, spelling).dtype is theirs
    assert pickle.loads(pickle.dumps(ours)) is ours is copy.deepcopy(ours)


def test_other_spellings_of_dtypes():
    spellings = [bool, int, float, complex, "f4", ">i2", "double"]
    assert [fusile.ones(1, x).dtype for x in spellings] == [np.dtype(x) for x in spellings]


def test_calling_a_dtype_converts():
    assert type(fusile.float32(0.1)) is np.float32
    assert_same(fusile.int8([1, 2]), np.int8([1, 2]))
    assert_same(fusile.complex64(1, 2), np.complex64(1, 2))


def test_result_type_and_can_cast():
    for a, b in itertools.product(NUMPY_DTYPES, repeat=2):
        assert fusile.can_cast(a, b) == np.can_cast(a, b)
        for rest in [(), (1,), (1.0,), (1j,), ("float16",), (np.float32(1),)]:
            assert fusile.result_type(fusile.ones(1, a), b, *rest) == np.result_type(a, b, *rest)


@pytest.mark.parametrize("name", DTYPES)
def test_limits_and_kinds(name):
    if name in INTEGERS:
        ours, theirs, fields = fusile.iinfo(name), np.iinfo(name), ["bits", "min", "max"]
    elif name != "bool":
        ours, theirs = fusile.finfo(name), ml_dtypes.finfo(name)
        fields = ["bits", "min", "max", "eps", "smallest_normal", "smallest_subnormal"]
    if name != "bool":
        assert [getattr(ours, x) for x in fields] == [
            type(getattr(ours, x))(getattr(theirs, x)) for x in fields
        ]
    for kind in ["bool", "integral", "real floating", "numeric", ("signed integer", np.complex64)]:
        like = np.dtype("float16" if name == "bfloat16" else name)
        assert fusile.isdtype(getattr(fusile, name), kind) == np.isdtype(like, kind)
