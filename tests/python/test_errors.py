"""A mistake raises NumPy's exception from the call that makes it, and says what is wrong."""

import fusile
import numpy as np
import pytest
from numpy.exceptions import AxisError

AS_IN_NUMPY = [
    ("a + xp.ones(2)", ValueError, r"add: cannot broadcast \[2, 3\] with \[2\].*\[2, 1\]"),
    ("a[0] += a", ValueError, r"add: cannot store a result of shape \[2, 3\] in place in \[3\]"),
    ("a[0] = a", ValueError, r"cannot broadcast a value of shape \[2, 3\] into \[3\]"),
    ("a[2]", IndexError, "index 2 is out of range for axis 0 of extent 2"),
    ("a[None, ..., -4] = 1", IndexError, "index -4 is out of range for axis 1"),
    ("a[2**70]", IndexError, "out of range"),
    ("a[0, 0, 0]", IndexError, "too many indices"),
    ("a[..., ...]", IndexError, "one ellipsis"),
    ("a[0.5]", IndexError, "not a float"),
    ("a[::0]", ValueError, "zero"),
    ("a.sum(2)", AxisError, "sum: axis 2 is out of range"),
    ("a.sum((0, -2))", ValueError, "repeated"),
    ("xp.flip(a, -3)", AxisError, "flip"),
    ("xp.stack([a, a], 3)", AxisError, "stack"),
    ("a.reshape(4)", ValueError, r"the 6 elements of \[2, 3\] as \[4\]"),
    ("a.reshape(-1, -1)", ValueError, "only one"),
    ("a[:0].reshape(0, -1)", ValueError, "reshape"),
    ("xp.broadcast_to(a.astype('int8'), (2, 2, 3))[0] = 300", ValueError, "read-only"),
    ("a.T.reshape(6, copy=False)", ValueError, "needs a copy"),
    ("a.transpose(0)", ValueError, "each axis"),
    ("a.squeeze(0)", ValueError, "does not have extent 1"),
    ("a[0].mT", ValueError, "at least two axes"),
    ("xp.broadcast_to(a, (3,))", ValueError, "broadcast_to"),
    ("a.diagonal()[0] = 1", ValueError, "read-only"),
    ("a.imag[0] = 1", ValueError, "read-only"),
    ("a.imag = 1", TypeError, "no imaginary part"),
    ("xp.concat([])", ValueError, "at least one"),
    ("xp.concat([a, a.T])", ValueError, r"\[2, 3\] and \[3, 2\]"),
    ("xp.concat([a[0, 0], a[0, 0]])", ValueError, "Use stack"),
    ("xp.stack([a, a[0]])", ValueError, "must be equal"),
    ("xp.roll(a, (1, 2, 3), (0, 1))", ValueError, "cannot pair"),
    ("xp.pad(a, -1)", ValueError, "negative"),
    ("xp.pad(a[:0], 1, 'edge')", ValueError, "empty"),
    ("xp.pad(a, 1, 'mirror')", ValueError, "mode 'mirror'"),
    ("a + 300", OverflowError, "300 is out of range for int8"),
    ("a[0] = -129", OverflowError, "-129"),
    ("a[0] = [1, 2, 300]", OverflowError, "300"),
    ("a[0] = float('nan')", ValueError, "NaN"),
    ("a[0] = 1j", TypeError, "real part"),
    ("a ** -1", ValueError, "negative power"),
    ("-(a > 0)", TypeError, "logical_not"),
    ("(a * 0.5) & 1", TypeError, "bitwise_and: not defined on float64"),
    ("xp.sin(a, a, a)", TypeError, "operands"),
    ("bool(a)", ValueError, "ambiguous"),
    ("float(a)", TypeError, "scalar"),
    ("a.item()", ValueError, "6 elements"),
    ("len(a[0, 0, ...])", TypeError, "no length"),
    ("iter(a[0, 0, ...])", TypeError, "iterate"),
    ("hash(a)", TypeError, "unhashable"),
    ("xp.zeros(-1)", ValueError, "negative"),
    ("xp.zeros((2**40, 2**40))", ValueError, "too large"),
    ("xp.zeros(2, device='cuda:99')", ValueError, "cannot use device 'cuda:99'"),
    ("xp.zeros(2, order='Z')", ValueError, "order"),
    ("xp.zeros(2, 'float24')", TypeError, "float24"),
    ("xp.arange(0, float('inf'))", ValueError, "too large"),
    ("xp.arange(0, float('nan'))", ValueError, "cannot count"),
    ("xp.linspace(0, 1, -1)", ValueError, "-1"),
    ("xp.asarray([[1], [2, 3]])", ValueError, "ragged"),
    ("xp.asarray([1, [2]])", ValueError, "ragged"),
    ("xp.asarray([[], 1])", ValueError, "ragged"),
    ("loop = []; loop.append(loop); xp.asarray(loop)", ValueError, "at most 32"),
    ("xp.asarray([1], copy=False)", ValueError, "Unable to avoid copy"),
    ("xp.asarray(a, 'float32', copy=False)", ValueError, "Leave out copy=False"),
]

ONLY_IN_FUSILE = [
    ("xp.asarray(2**64, 'int64')", OverflowError, "out of range"),
    ("xp.zeros((1,) * 33)", ValueError, "at most 32"),
    ("xp.broadcast_to(a[0, 0], (2**40, 1)) + xp.broadcast_to(a[0, 0], 2**40)", ValueError, "large"),
    ("xp.eval(xp.arange(2**55) * 2)", MemoryError, "could not allocate"),
    ("xp.arange(0, 1, 0)", ZeroDivisionError, "zero"),
    ("xp.set_num_threads(-1)", ValueError, "at least one"),
    ("xp.set_num_threads(0)", ValueError, "thread"),
]


def attempt(xp, line, exception, match=None):
    a = xp.arange(6, dtype="int8").reshape(2, 3)
    with pytest.raises(exception, match=match):
        exec(line, {"xp": xp, "np": np, "a": a})
    return a


@pytest.mark.parametrize(("line", "exception", "words"), AS_IN_NUMPY + ONLY_IN_FUSILE)
def test_the_error_and_its_words(line, exception, words):
    assert attempt(fusile, line, exception, words).tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize(("line", "exception"), [case[:2] for case in AS_IN_NUMPY])
def test_numpy_raises_the_same(line, exception):
    attempt(np, line, exception)
