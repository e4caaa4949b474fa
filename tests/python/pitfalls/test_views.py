"""Views: nesting, negative strides, and axes of extent 1 and 0."""

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import computed, counting

pytestmark = pytest.mark.usefixtures("both_paths")


def test_deep_nesting_is_one_kernel():
    a = computed(np.arange(6).reshape(2, 3))
    with options(immediate="never"), counting() as work:
        a.T[::-1][::2] += 10
        fusile.eval(a)
    assert (work.launches, a.tolist()) == (1, [[10, 1, 12], [13, 4, 15]])


def test_a_reshape_of_a_transpose_is_one_kernel():
    with options(immediate="never"), counting() as work:
        assert (-fusile.arange(6).reshape(2, 3).T.reshape(6)).tolist() == [0, -3, -1, -4, -2, -5]
    assert work.launches == 1


def test_negative_strides():
    v = computed(np.arange(6.0)).reshape(3, 2)[::-1, 0]
    assert (v * [1.0, 2, 3]).sum() == 8


def test_axes_of_extent_one():
    assert fusile.sum([[4, 5, 6]], axis=0).tolist() == [4, 5, 6]
    assert fusile.argmax([[4, 5, 6]], axis=0).tolist() == [0, 0, 0]


def test_empty_arrays():
    product = (fusile.ones((2, 0, 1)) * fusile.ones((0, 2))).sum(axis=1)
    assert product.tolist() == [[0, 0], [0, 0]]
    with pytest.raises(ValueError, match="empty"):
        fusile.max(fusile.zeros(0))


@pytest.mark.parametrize(
    "index", [3, -4, np.int64(5), fusile.asarray(5), fusile.asarray([5]), [0, -4]], ids=repr
)
def test_an_index_out_of_range_is_never_clamped(index):
    with pytest.raises(IndexError):
        fusile.arange(3)[index]


def test_products_of_reversed_and_empty_operands():
    assert fusile.arange(6.0).reshape(3, 2)[::-1, 0] @ [1.0, 2, 3] == 8
    assert (fusile.ones((2, 0)) @ fusile.ones((0, 2))).tolist() == [[0, 0], [0, 0]]


def test_more_products_than_a_grid_has_workgroups():
    assert (fusile.ones((70_000, 2, 2)) @ fusile.ones((70_000, 2, 2)) == 2).all()
