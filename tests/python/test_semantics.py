"""NumPy's rules for views, copies, scalars and writes. The random programs combine them."""

import copy
import operator

import fusile
import numpy as np
import pytest
from differential import replay
from support import assert_same, computed, counting

SOURCES = ["a", "a.T", "(a.T * 2)", "a[::-1]", "a[:, ::2]", "(a.mT + a.mT[0])", "a.T.copy()"]
DERIVED = [
    "x.reshape(-1)",
    "x.reshape(2, -1)",
    "x.T.reshape(-1)",
    "x.ravel()",
    "x.flatten()",
    "x.real",
    "x.imag",
    "x.real.ravel()",
    "x.conj()",
    "x[1]",
    "x[1, 1, 1, ...]",
    "x[xp.asarray(1)]",
    "x[xp.int64(1)]",
    "x.diagonal()",
    "x.astype(x.dtype, copy=False)",
    "x.astype(x.dtype)",
    "xp.asarray(x)",
    "xp.asarray(x, order='C')",
    "xp.array(x)",
    "xp.broadcast_to(x, x.shape)",
    "xp.broadcast_to(x, (2, *x.shape))[0]",
    "xp.broadcast_to(x, (2, *x.shape))[0].copy()",
    "xp.broadcast_arrays(x, 1)[0]",
    "xp.roll(x, 0, 0)",
    "xp.concat([x])",
    "xp.pad(x, 0)",
    "x.sum(axis=())",
    "(+x)",
    "x ** 1",
    "xp.zeros_like(x).reshape(-1)",
]


@pytest.mark.parametrize("derived", DERIVED)
def test_a_write_reaches_the_source_exactly_when_numpys_does(derived):
    for source in SOURCES:
        for dtype in ["float32", "complex64"]:
            replay(
                f"a = xp.arange(1, 49).reshape(2, 4, 6).astype('{dtype}')\n"
                f"x = {source}\nv0 = {derived}\nv0[...] = 99\ncheck(a)\ncheck(x)\ncheck(v0)\n"
                "x[...] = 5\ncheck(v0)"
            )


def test_scalars_are_immutable_values():
    a = fusile.arange(3.0)
    for scalar in [a[1], a.mean(), next(iter(a[1:])), fusile.asarray(0.0) + 1]:
        assert type(scalar) is (np.float64 if a.device == "cpu" else fusile.Array)
        alias = scalar
        alias += 1
        scalar[...].fill(7)
        scalar.reshape(1).fill(7)
        assert (scalar, alias, hash(scalar)) == (1, 2, hash(1.0))
        with pytest.raises(TypeError):
            scalar[...] = 0
    assert a.tolist() == [0, 1, 2]


def test_an_ellipsis_keeps_a_view():
    a = fusile.zeros(3)
    cell = a[1, ...]
    cell += 5
    assert a.tolist() == [0, 5, 0]


def test_rows_from_iteration_are_views():
    a = fusile.zeros((2, 2))
    for number, row in enumerate(a):
        row += number
    assert a.tolist() == [[0, 0], [1, 1]] and len(a) == 2 and 1 in a and 2 not in a


def test_in_place_operators_cast_within_a_kind():
    narrow = fusile.ones(2, "float32")
    alias = narrow
    narrow += fusile.asarray([0.1, 2.0])
    assert narrow is alias
    assert_same(narrow, np.float32([1.1, 3]))
    integers = fusile.arange(3)
    for apply in [operator.iadd, operator.itruediv]:
        with pytest.raises(TypeError, match="cannot store a float64 result in place"):
            apply(integers, 0.5)
    assert integers.tolist() == [0, 1, 2]


def test_assignment_casts_anything():
    a = fusile.zeros(4, "int8")
    a[0], a[1], a[2:] = 2.9, True, fusile.asarray([[-1.5, 3.5]])
    assert a.tolist() == [2, 1, -1, 3]
    with pytest.warns(np.exceptions.ComplexWarning):
        a[:] = fusile.full(4, 2 + 1j)
    assert a.tolist() == [2] * 4


def test_parts_of_complex_numbers_can_be_set(both_paths):
    z = fusile.zeros(3, "complex64")
    z.real = [1, 2, 3]
    z.imag = z.real[::-1]
    z[1:].imag *= -2
    assert z.tolist() == [1 + 3j, 2 - 4j, 3 - 2j]


def test_the_adjoint_is_a_view_that_conjugates(both_paths):
    source = np.arange(6).reshape(2, 3) * (1 + 2j)
    z = computed(source)
    assert_same(fusile.adjoint(z), source.conj().T)
    z.mH[0] = 1 + 1j
    z.mH[1:].imag[:, 1] = 7
    z.mH.mH[0, 2] += 1j
    assert z.tolist() == [[1 - 1j, 1 + 2j, 2 + 5j], [1 - 1j, 4 - 7j, 5 - 7j]]


def test_copies_cost_nothing_until_written():
    a = computed(np.ones(1000))
    with counting() as work:
        copies = [a.copy(), copy.copy(a), copy.deepcopy(a), fusile.array(a)]
        fusile.eval(*copies)
    assert work.allocations == 0
    for duplicate in copies:
        duplicate[0] = 5
    assert a[0] == 1


def test_conversions_to_python():
    assert (float(fusile.int8(3)), int(fusile.float32(-2.7)), complex(fusile.asarray(1j))) == (
        3,
        -2,
        1j,
    )
    assert fusile.asarray([2**64 - 1]).item() == 2**64 - 1
    assert [10, 20, 30][fusile.arange(3).argmax()] == 30
    assert (
        bool(fusile.ones((1, 1)))
        and not fusile.zeros(())
        and round(fusile.float64(2.567), 1) == 2.6
    )
    assert f"{fusile.float32(1.5):.2f} {fusile.arange(2)}" == "1.50 [0 1]"
    assert fusile.zeros((2, 0, 3)).tolist() == [[], []] and fusile.asarray(True).tolist() is True


def test_printing_is_numpys():
    a = np.arange(2000.0).reshape(40, 50) / 7
    for view in [lambda x: x, lambda x: x.T[::-3, :2], lambda x: x[:0], lambda x: x[1, 2, ...]]:
        assert (str(view(computed(a))), repr(view(computed(a)))) == (str(view(a)), repr(view(a)))
    assert str(computed(a)[0, 7]) == "1.0" and repr(computed(a)[0, 7]).endswith(".float64(1.0)")


def test_thirty_two_axes(both_paths):
    source = np.arange(64).reshape((1, 2) * 6 + (1,) * 20)
    a = computed(source)
    assert_same((a.T + 1).sum(axis=(22, 30)), (source.T + 1).sum(axis=(22, 30)))
    with pytest.raises(ValueError, match="at most 32 axes"):
        a[None]
