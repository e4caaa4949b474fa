use crate::{assert_same, cost, counted};
use fusile::{Array, DType, ErrorKind, array, descending, eval, key, s};

#[test]
fn keys_mix_arrays_with_what_views_take() {
    let a = counted([2, 3, 4]);
    let (rows, mask) = (array![1u8, 0], array![true, false, false, true]);
    assert_same(a.get(key![&rows, 1..;-1, &mask]), array![[20i64, 16], [11, 7]]);
    assert_eq!(a.get(key![NewAxis, Ellipsis, rows]).shape(), [1, 2, 3, 2]);
    assert_same(a.get(key![1, -1, ..2]), a.slice(s![1, -1, ..2]));
}

#[test]
fn writes_go_through_views_and_leave_clones_alone() {
    let mut a = counted([2, 3]);
    let before = a.clone();
    a.view_mut().t().set(key![array![0, 0, 2], 1], array![7, 8, 9]);
    a.view_mut().flip(0).add_at(key![array![1, 1]], 10);
    a.put_along_axis(&array![[1], [1]], -1, 1);
    assert_same(a, array![[20i64, -1, 22], [8, -1, 9]]);
    assert_same(before, counted([2, 3]));
}

#[test]
fn a_bad_index_is_an_error_that_writes_nothing() {
    let mut a = counted([3]);
    let error = a.try_set(key![array![0, 3]], 9).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Index);
    assert_eq!(error.to_string(), "index 3 is out of range for axis 0 of extent 3");
    assert!(a.try_set_selection(&counted([1]).select(&array![true])).is_err());
    assert_same(a, counted([3]));
}

#[test]
fn a_selection_is_reduced_or_written_by_one_kernel() {
    let mut x = counted([10_000]);
    let (launches, _) = cost(|| {
        assert_eq!(x.select(&x.less(100)).mean().item::<f64>(), 49.5);
    });
    assert_eq!(launches, 1);
    let work = cost(|| {
        x.set_selection(&(&x * 2).select(&x.greater(2)));
        eval(&[&x]);
    });
    assert_eq!(work, (1, 0));
    assert_same(x.select(&x.less(9)).to_array(), array![0i64, 1, 2, 6, 8]);
}

#[test]
fn sorts_take_any_axis_and_either_direction() {
    let a = array![[3.0, f64::NAN], [1.0, 2.0], [3.0, 5.0]];
    assert_same(a.argsort(descending(0)), array![[0i64, 2], [2, 1], [1, 0]]);
    assert_same(a.t().sort(-1).slice(s![.., ..2]), array![[1.0, 3.0], [2.0, 5.0]]);
    assert_same(a.bottom_k(1, 0).1, array![[1i64, 1]]);
    assert_eq!(Array::zeros((), DType::Int8).try_sort(0).unwrap_err().kind(), ErrorKind::Axis);
}
