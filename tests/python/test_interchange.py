"""Arrays from and to Python's containers, and NumPy."""

import array
import ctypes
import enum

import fusile
import numpy as np
import pytest
from support import DTYPES, NUMPY_DTYPES, assert_same, computed, counting

LAYOUTS = {
    "plain": lambda x: x,
    "fortran": lambda x: np.asfortranarray(x),
    "permuted": lambda x: x.transpose(1, 2, 0),
    "strided": lambda x: x[::-1, 1:, ::2],
    "broadcast": lambda x: np.broadcast_to(x[:, :1], (2, 3, 4, 5)),
    "no axes": lambda x: x[1, 2, 3, ...],
    "scalar": lambda x: x[1, 2, 3],
    "empty": lambda x: x[:, :0],
}


def sample(dtype):
    values = np.arange(60).reshape(3, 4, 5) % 13
    return (values * (1 - 2j) if dtype[0] == "c" else values).astype(dtype)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_round_trip_through_numpy(dtype, layout):
    source = LAYOUTS[layout](sample(dtype))
    assert_same(fusile.asarray(source), source)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_another_byte_order_or_alignment_stays_numpys_and_can_be_an_operand(dtype):
    source = sample(dtype)
    packed = np.zeros(source.shape, [("pad", "u1"), ("value", dtype)])
    packed["value"] = source
    for odd in [source.astype(source.dtype.newbyteorder()), packed["value"]]:
        assert (fusile.asarray(odd) is odd) == (odd.itemsize > 1)
        assert_same(fusile.zeros(1, dtype) + odd, source)
        assert_same(fusile.array(odd, dtype), source)


def test_any_nonzero_byte_is_true():
    source = np.tile(np.uint8([0, 1, 2, 255]), 5000).view(bool)
    for flags in [fusile.asarray(source), fusile.array(source)]:
        assert flags.sum() == len(flags.nonzero()[0]) == fusile.sort(flags).sum() == 15_000


def test_other_buffers_and_array_likes():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return np.int16([1, 2])

    matrix = (ctypes.c_float * 2 * 3)((1, 2), (3, 4), (5, 6))
    for source in [
        array.array("d", [1, 2]),
        memoryview(b"abcd")[::2],
        bytearray(2),
        matrix,
        Wrapper(),
    ]:
        assert_same(fusile.asarray(source), np.asarray(source))


@pytest.mark.parametrize(
    "source",
    [
        *(True, 3, 2**63, 0.5, 1j, enum.IntEnum("Colour", "RED").RED, range(4)),
        *([], [[], []], [True, 2], [[1, 2.5], (3, 4)], [1, 1j], [2**63, -1]),
        *([np.float32(1), 2.0], [np.int8(1), np.uint8(2)], [np.eye(2), [[1, 2], [3, 4]]]),
    ],
    ids=str,
)
def test_numbers_and_nested_sequences(source):
    assert_same(fusile.asarray(source), np.asarray(source))
    assert_same(fusile.asarray(source, "complex64"), np.asarray(source, "complex64"))


def test_sequences_of_fusile_arrays():
    a = fusile.arange(20.0) * 2
    assert fusile.asarray([a[:2], [a[3], 1]]).tolist() == [[0, 2], [6, 1]]


def test_numpy_may_ask_for_a_copy_or_a_dtype():
    a = fusile.arange(3)
    np.array(a)[0] = 9
    assert_same(np.asarray(a, dtype="float32"), np.float32([0, 1, 2]))
    with pytest.raises(ValueError):
        np.asarray(a, dtype="float32", copy=False)


VIEWS = [
    "x",
    "x.T",
    "x[::-1, 1]",
    "x.imag",
    "x.mH",
    "x.mH.imag[1]",
    "x.T.reshape(-1)",
    "x[1, 2, 3, ...]",
]


@pytest.mark.parametrize(
    "view", [*VIEWS, "(x.T + x.T.copy()).reshape(-1)[::2]", "x.sum(keepdims=True)", "x[:0]"]
)
@pytest.mark.cpu
def test_exports_launch_nothing_after_eval(view):
    source = sample("complex64")
    want = eval(view.replace("mH", "conj().mT"), {"x": source * 2})
    a = eval(view, {"x": computed(source) * 2})
    fusile.eval(a)
    with counting() as work:
        exports = [np.from_dlpack(a, device="cpu"), np.asarray(a)]
    assert work.launches == 0
    for export in exports:
        assert_same(export, want)


def test_an_evaluated_view_still_follows_its_base():
    z = computed(sample("complex64"))
    adjoint = z.mH
    fusile.eval(adjoint)
    z[...] = 1j
    assert np.all(np.asarray(adjoint) == -1j)


def test_dlpack_brings_an_array_from_any_device_to_the_host():
    source = sample("float32")
    assert_same(np.from_dlpack(computed(source)[1:, ::-1], device="cpu"), source[1:, ::-1])


@pytest.mark.cpu
def test_an_operand_of_high_priority_that_declines_is_converted():
    class Tensor:
        __array_priority__ = 1000

        def __array__(self, dtype=None, copy=None):
            return np.array([2.0, 3.0])

        def __mul__(self, other):
            return NotImplemented

    assert (Tensor() * fusile.ones(2)).tolist() == (Tensor() * np.ones(2)).tolist() == [2, 3]


def test_operators_leave_a_masked_array_its_mask():
    total = fusile.ones(2, device="cpu") + np.ma.array([1, 2], mask=[False, True])
    assert total.tolist() == [2, None]
