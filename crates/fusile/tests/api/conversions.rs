use crate::{assert_same, cost, counted};
use fusile::{Array, Complex, DType, Element, array, bf16, f16, s};
use std::fmt::Debug;

#[test]
fn every_element_type_makes_the_round_trip() {
    fn check<T: Element + PartialEq + Debug>(values: [T; 2], dtype: DType) {
        let a = Array::from(values.to_vec());
        assert_eq!((a.dtype(), a.to_vec::<T>()), (dtype, values.to_vec()));
        assert_eq!(a.slice(s![1]).item::<T>(), values[1]);
        assert_eq!(Array::full([2, 20], values[0]).to_vec::<T>(), [values[0]; 40]);
        assert_eq!(Array::scalar(values[0]).to_vec::<T>(), [values[0]]);
    }
    check([true, false], DType::Bool);
    check([i8::MIN, 1], DType::Int8);
    check([i16::MIN, 1], DType::Int16);
    check([i32::MIN, 1], DType::Int32);
    check([i64::MIN, 1], DType::Int64);
    check([u8::MAX, 1], DType::UInt8);
    check([u16::MAX, 1], DType::UInt16);
    check([u32::MAX, 1], DType::UInt32);
    check([u64::MAX, 1], DType::UInt64);
    check([f16::MAX, f16::ONE], DType::Float16);
    check([bf16::MAX, bf16::ONE], DType::BFloat16);
    check([f32::MIN_POSITIVE, 0.1], DType::Float32);
    check([f64::MAX, 0.1], DType::Float64);
    check([Complex::new(1f32, -2.0), Complex::I], DType::Complex64);
    check([Complex::new(1f64, -2.0), Complex::I], DType::Complex128);
}

#[test]
fn nested_arrays_and_iterators() {
    assert_same(array![[[0i64, 1]], [[2, 3]]], counted([2, 1, 2]));
    assert_same((0..3i64).map(|row| [2 * row, 2 * row + 1]).collect(), counted([3, 2]));
    assert_eq!(Array::from(Vec::<[f32; 3]>::new()).shape(), [0, 3]);
    assert_eq!(Array::from_slice((), &[7u8]).ndim(), 0);
    assert_eq!(Vec::<i64>::try_from(&counted([2, 0])), Ok(vec![]));
}

#[test]
fn to_vec_is_row_major_whatever_the_layout() {
    let a = counted([5, 7]);
    let want: Vec<i64> = (0..35).map(|k| k % 5 * 7 + k / 5).collect();
    assert_eq!(a.t().to_vec::<i64>(), want);
    let stored = a.t() + 0;
    fusile::eval(&[&stored]);
    assert_eq!(stored.to_vec::<i64>(), want);
}

#[test]
fn dense_elements_are_read_with_no_kernel() {
    let a = counted([50, 70]);
    let read = || assert_eq!(a.slice(s![2..4]).to_vec::<i64>(), Vec::from_iter(140..280));
    assert_eq!(cost(read), (0, 0));
}

#[test]
fn a_small_read_computes_only_what_it_needs() {
    let huge = Array::arange(0, 1i64 << 40, 1) * 3;
    let (_, bytes) = cost(|| {
        assert_eq!(huge.slice(s![-1]).item::<i64>(), (3 << 40) - 3);
        assert_eq!(huge.slice(s![1..4]).to_vec::<i64>(), [3, 6, 9]);
    });
    assert!(bytes < 100, "{bytes}");
}

#[cfg(feature = "ndarray")]
#[test]
fn ndarray_in_any_layout() {
    use ndarray::{Array2, Array3};
    let source = Array3::from_shape_fn((3, 4, 5), |(i, j, k)| (20 * i + 5 * j + k) as i64);
    assert_same(Array::from(&source), counted([3, 4, 5]));
    for view in [
        source.t(),
        source.slice(ndarray::s![..;-1, 1.., ..;2]),
        source.slice(ndarray::s![..0, .., ..]),
    ] {
        assert_eq!(Array::from(view).to_ndarray::<i64>(), view.into_dyn());
    }
    assert_eq!(Array::from(ndarray::arr0(2.5)).item::<f64>(), 2.5);
    assert_eq!(
        Array2::<i64>::try_from(&counted([3])).unwrap_err().to_string(),
        "to_ndarray: the shape [3] does not have 2 axes"
    );
}

#[test]
fn threads_share_pending_arrays() {
    let shared = Array::arange(0, 1000, 1) * 2;
    std::thread::scope(|scope| {
        for k in 0..4i64 {
            let (borrowed, owned) = (&shared, shared.clone());
            scope.spawn(move || {
                assert_eq!((owned + borrowed * k).sum(..).item::<i64>(), 999_000 * (k + 1))
            });
        }
    });
}
