//! Printing. The expected texts are what NumPy 2.4 prints.

use fusile::{Array, Complex, DType, array, s};

#[test]
fn repr_chooses_one_notation_for_all_elements() {
    let z = Complex::new;
    for (array, want) in [
        (array![true, false], "array([ True, False])"),
        (array![-1i8, 100], "array([ -1, 100], dtype=int8)"),
        (array![1.0 / 3.0, -0.0, 20.5], "array([ 0.33333333, -0.        , 20.5       ])"),
        (array![0.1f32, f32::NAN, f32::NEG_INFINITY], "array([ 0.1,  nan, -inf], dtype=float32)"),
        (array![1.5, 1e100], "array([1.5e+000, 1.0e+100])"),
        (array![1.0, 1001.0], "array([1.000e+00, 1.001e+03])"),
        (array![2644556.25].astype(DType::Float32), "array([2.6445562e+06], dtype=float32)"),
        (array![1e6f32], "array([1.e+06], dtype=float32)"),
        (array![0.1, 3.15].astype(DType::Float16), "array([0.1 , 3.15], dtype=float16)"),
        (array![z(1.0, 2.5), z(-3.0, -10.0)], "array([ 1. +2.5j, -3.-10.j ])"),
        (Array::scalar(true), "array(True)"),
        (Array::scalar(2f32), "array(2., dtype=float32)"),
        (Array::zeros(0, DType::Int64), "array([], dtype=int64)"),
        (Array::zeros([2, 0], DType::Float64), "array([], shape=(2, 0), dtype=float64)"),
    ] {
        assert_eq!(format!("{array:?}"), want);
    }
}

#[test]
fn str_of_no_axes_is_a_python_scalar() {
    for (array, want) in [
        (Array::scalar(1.0 / 3.0), "0.3333333333333333"),
        (Array::scalar(2f32), "2.0"),
        (Array::scalar(1e16), "1e+16"),
        (Array::scalar(-1.5e-5), "-1.5e-05"),
        (Array::scalar(Complex::new(0.0, 2.0)), "2j"),
        (Array::scalar(Complex::new(1.5, -2.0)), "(1.5-2j)"),
    ] {
        assert_eq!(array.to_string(), want);
    }
}

#[test]
fn blocks_nest_and_lines_wrap() {
    let mut a = Array::arange(0, 8, 1).reshape([2, 2, 2]);
    assert_eq!(a.to_string(), "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
    assert_eq!(format!("{:?}", a.slice_mut(s![1]).t()), "array([[4, 6],\n       [5, 7]])");
    assert_eq!(
        format!("{:?}", Array::arange(0, 34, 1).astype(DType::UInt8)),
        "\
array([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15, 16,
       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33],
      dtype=uint8)"
    );
}

#[test]
fn a_summary_shows_the_edges_of_stored_and_pending_arrays() {
    let want = "\
array([[1199,  599],
       [1198,  598],
       [1197,  597],
       ...,
       [ 602,    2],
       [ 601,    1],
       [ 600,    0]], shape=(600, 2))";
    for a in [Array::arange(0, 1200, 1), (0..1200i64).collect()] {
        assert_eq!(format!("{:?}", a.reshape([2, 600]).t().flip(..)), want);
    }
    let too_large_to_store = array![7].broadcast_to(1i64 << 50);
    assert_eq!(too_large_to_store.to_string(), "[7 7 7 ... 7 7 7]");
}
