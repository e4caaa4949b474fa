"""Corners of NumPy's functions: odd values, mistakes to report, and unusual calls."""

import decimal
import struct
from math import nan

import fusile as np
import numpy
import pytest
from support import assert_same

# Many of these are left to NumPy, which runs only on the host.
pytestmark = [pytest.mark.cpu, pytest.mark.filterwarnings("ignore::fusile.FallbackWarning")]

BIG_ENDIAN = struct.pack(">3i", 1, 2, 3)


# Values, dtypes and layouts.


def test_bytes_follow_a_cast_to_big_endian():
    assert np.arange(1, 4).astype(">i4").tobytes() == BIG_ENDIAN


def test_byte_orders_differ():
    assert np.dtype("<i4") != np.dtype(">i4")


def test_a_huge_integer_beside_a_small_one_is_exact():
    assert np.array([1, 2**70 + 1]).tolist()[1] == 2**70 + 1


def test_a_bytes_object_is_one_element():
    assert np.array(b"ab").shape == ()


def test_geomspace_crosses_zero_in_a_complex_dtype():
    assert np.allclose(np.geomspace(-4, 4, 3, dtype=complex), [-4, 4j, 4])


def test_interp_beside_a_nan_knot_is_nan():
    assert np.isnan(np.interp(1.0, [np.nan, 2], [3, 5]))


def test_histogram_leaves_out_a_value_outside_a_finer_range():
    counts, _ = np.histogram(np.ones(1, np.float32), 1, np.array([1 + 1e-12, 2]))
    assert counts.tolist() == [0]


def test_a_python_number_is_weak_in_choose():
    assert np.choose([0, 1], (1.5, np.ones(2, np.float32))).dtype == np.float32


def test_a_whole_quantile_of_bools_is_a_bool():
    assert np.quantile(np.array([True, False]), 1).dtype == bool


def test_a_dtype_class_means_its_dtype():
    assert np.array([1, 2], type(np.dtype("int32"))).dtype == np.int32


def test_negative_zeros_sum_to_one_from_a_negative_zero():
    assert np.signbit(np.sum(np.array([-0.0, -0.0]), initial=-0.0))


def test_ix_keeps_the_dtype_of_an_empty_array():
    assert np.ix_(np.zeros(0, np.float32))[0].dtype == np.float32


def test_delete_keeps_column_order():
    assert np.delete(np.ones((4, 5), order="F"), slice(2), 1).flags.f_contiguous


def test_zeros_like_keeps_the_order_with_another_shape():
    assert np.zeros_like(np.ones((2, 3), order="F"), shape=(4, 5)).flags.f_contiguous


def test_what_falls_back_is_an_ndarray():
    assert isinstance(np.array(["a"]), np.ndarray)


def test_a_scan_accumulates_before_it_is_cast_to_out():
    assert np.cumsum(np.array([0.5, 0.5, 0.5]), out=np.zeros(3, int)).tolist() == [0, 1, 1]


def test_gradient_on_even_coordinates_passes_over_a_nan():
    slopes = np.gradient(np.array([1, 2, nan, 4, 5]), np.arange(5.0))
    assert_same(slopes, numpy.array([1, nan, 1, nan, 1]))


def test_an_einsum_diagonal_is_a_view():
    x = np.zeros((2, 2))
    np.einsum("ii->i", x)[:] = 7
    assert x.tolist() == [[7, 0], [0, 7]]


def test_a_nan_tap_spares_the_margins_of_a_convolution():
    assert_same(np.convolve([1, nan, 3], np.ones(5)), numpy.array([1, *[nan] * 5, 3]))


def test_a_whole_quantile_of_integers_is_exact():
    assert int(np.quantile(np.array([2**60 + 1, 2**60 + 3]), 1)) == 2**60 + 3


def test_an_empty_array_of_numpys_becomes_fusiles():
    assert type(np.asarray(numpy.zeros((0, 3)))) is np.ndarray


# Mistakes that NumPy reports.


def test_delete_refuses_a_bool():
    with pytest.raises(ValueError):
        np.delete(np.arange(3), False)


def test_ediff1d_refuses_to_truncate_its_ends():
    with pytest.raises(TypeError):
        np.ediff1d(np.arange(3), to_begin=0.5)


def test_nanvar_refuses_both_ddof_and_correction():
    with pytest.raises(ValueError):
        np.nanvar(np.ones(4), ddof=1, correction=2)


def test_cov_refuses_fractional_frequencies():
    with pytest.raises(TypeError):
        np.cov(np.arange(3.0), fweights=[0.5, 1, 1])


def test_cov_refuses_a_matrix_of_weights():
    with pytest.raises(RuntimeError):
        np.cov(np.ones((2, 3)), aweights=np.ones((2, 3)))


def test_trim_zeros_refuses_a_word():
    with pytest.raises(ValueError):
        np.trim_zeros(np.array([0, 1, 0]), "back")


def test_place_refuses_no_values():
    with pytest.raises(ValueError):
        np.place(np.ones(2), [True, False], [])


def test_clip_refuses_one_positional_bound():
    with pytest.raises(TypeError):
        np.clip(np.ones(2), 0)


def test_ndindex_refuses_a_negative_extent():
    with pytest.raises(ValueError):
        np.ndindex(-1)


def test_digitize_refuses_complex_numbers():
    with pytest.raises(TypeError):
        np.digitize([1j], [0, 1])


def test_concatenate_refuses_both_out_and_dtype():
    with pytest.raises(TypeError):
        np.concatenate([np.ones(1)] * 2, out=np.ones(2), dtype=float)


# Unusual calls that are valid.


class Wrapper:
    """A user's container, written with the same `np`."""

    def __array__(self, dtype=None, copy=None):
        return np.arange(3)


def test_an_array_method_may_return_fusiles_array():
    assert np.asarray(Wrapper()).tolist() == [0, 1, 2]


def test_a_builtin_function_kept_in_a_class_does_not_bind():
    class Model:
        make, product = np.array, np.matmul

    assert Model().product(Model().make([1, 2]), [3, 4]) == 11


def test_an_array_can_be_viewed_as_a_masked_one():
    assert np.arange(2.0).view(numpy.ma.MaskedArray).tolist() == [0, 1]


def test_an_order_may_be_in_lower_case():
    assert np.zeros((2, 3), order="f").flags.f_contiguous


def test_choices_may_be_separate_arguments():
    assert np.array([1, 0]).choose([1, 2], [3, 4], [5, 6], [7, 8]).tolist() == [3, 2]


def test_an_order_may_be_none():
    assert np.ones(2).copy(None).tolist() == [1, 1]


def test_a_percentile_fills_one_element():
    assert np.percentile([1, 3], 50, out=np.zeros(1)).tolist() == [2]


def test_vecdot_broadcasts_to_its_out():
    assert np.vecdot(np.ones(3), np.ones(3), out=np.zeros(2)).tolist() == [3, 3]


def test_a_roll_may_be_huge():
    assert np.roll(np.arange(3), 2**64).tolist() == [2, 0, 1]


def test_a_matrix_power_may_be_huge():
    assert np.linalg.matrix_power(np.eye(2)[::-1], 2**64).tolist() == [[1, 0], [0, 1]]


def test_objects_have_matrix_powers():
    assert np.linalg.matrix_power(np.array([[2]], object), 70)[0, 0] == 2**70


def test_objects_that_are_numbers_can_be_assigned():
    x = np.zeros(2)
    x[:] = np.array([1, 2], object)
    assert x.tolist() == [1, 2]


def test_a_call_that_falls_back_gives_numpys_error():
    with pytest.raises(ValueError):
        np.pad(np.ones(3), 1, "mean", stat_length=-1)


def test_an_array_has_the_array_interface():
    assert np.ones(2).__array_interface__["shape"] == (2,)


def test_an_array_can_wrap_another():
    assert np.ones(2).__array_wrap__(np.zeros(2)).tolist() == [0, 0]


def test_a_ufunc_lists_its_types():
    assert "dd->d" in np.add.types


def test_flags_have_short_names():
    assert np.ones(2).flags["A"] and np.ones(2).flags.fortran


def test_a_decimal_multiplies_an_integer_scalar():
    assert decimal.Decimal(2) * np.prod([2, 3]) == 12


def test_none_as_a_dtype_is_float64():
    assert np.result_type(None) == np.ones(1, int).astype(None).dtype == np.float64
