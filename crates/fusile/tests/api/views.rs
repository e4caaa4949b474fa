use crate::{assert_same, cost, counted};
use fusile::{Array, Complex, DType, Index, array, eval, s};

#[test]
fn slices_mean_what_they_do_in_ndarray() {
    let a = counted([6]);
    let cases: [(&[Index], &[i64]); 12] = [
        (&s![], &[0, 1, 2, 3, 4, 5]),
        (&s![1..-1;2], &[1, 3]),
        (&s![-2..], &[4, 5]),
        (&s![..=2usize], &[0, 1, 2]),
        (&s![3..=-1], &[3, 4, 5]),
        (&s![4..2], &[]),
        (&s![-99..99;4], &[0, 4]),
        (&s![1..5;-2], &[4, 2]),
        (&s![0..3;-1], &[2, 1, 0]),
        (&s![..0;-1], &[]),
        (&s![..;isize::MIN], &[5]),
        (&s![isize::MIN..=isize::MAX;isize::MAX], &[0]),
    ];
    for (indices, want) in cases {
        assert_eq!(a.slice(indices).to_vec::<i64>(), want, "{indices:?}");
    }
}

#[test]
fn views_rearrange() {
    let a = counted([2, 3, 4]);
    assert_eq!(a.permute_dims([2, 0, 1]), a.move_axes(-1, 0));
    assert_eq!(a.swap_axes(1, 2), a.matrix_transpose());
    assert_eq!(a.expand_dims([0, -1]).shape(), [1, 2, 3, 4, 1]);
    assert_eq!(a.expand_dims([0, -1]).squeeze(..), a);
    assert_eq!(a.diagonal(1, 1, 2), array![[1, 6, 11], [13, 18, 23]]);
    assert!(a.diagonal(isize::MIN, 0, 1).is_empty() && a.diagonal(isize::MAX, 0, 1).is_empty());
    assert_eq!(
        a.slice(s![1, NewAxis, Ellipsis, 0]).broadcast_to([2, 3]),
        array![[12, 16, 20], [12, 16, 20]]
    );
    assert_eq!(a.flip(..).reshape([-1, 12]).slice(s![.., 0]), array![23, 11]);
}

#[test]
fn arrays_are_values() {
    let mut a = counted([40]);
    let (clone, mut part) = (a.clone(), a.slice(s![..20]));
    assert_eq!(a.version(), clone.version());
    assert_ne!(a.version(), part.version());
    a.slice_mut(s![0]).fill(9);
    part += 100;
    assert_ne!(a.version(), clone.version());
    assert_eq!([&a, &clone, &part].map(|x| x.slice(s![0]).item::<i64>()), [9, 0, 100]);

    let before = a.version();
    a.slice_mut(s![1]).fill(9);
    assert_ne!(a.version(), before, "a write in place is a new version too");
}

#[test]
fn an_owned_broadcast_can_be_written_to_and_a_borrowed_one_cannot() {
    let mut row = array![1, 2];
    let mut rows = row.broadcast_to([2, 2]);
    rows.slice_mut(s![0, 0]).fill(7);
    assert_eq!(rows, array![[7, 2], [1, 2]]);
    let error = row.view_mut().broadcast_to([2, 2]).try_add_assign(1).unwrap_err();
    assert_eq!(
        error.to_string(),
        "assign: cannot write through a broadcast. Write to a copy of it."
    );
    assert_eq!(row, array![1, 2]);
}

#[test]
fn writes_through_the_parts_of_complex_numbers() {
    let z = Complex::new;
    let mut a = Array::zeros([2, 2], DType::Complex128);
    a.view_mut().adjoint().slice(s![0]).assign(array![z(1.0, 1.0), z(2.0, 2.0)]);
    a.view_mut().diagonal(0, 0, 1).real().fill(5);
    a.view_mut().conj().imag().slice(s![.., 1]).assign(array![3, 4]);
    let mut imaginary = a.view_mut().imag();
    imaginary *= 2;
    assert_same(a.clone(), array![[z(5.0, -2.0), z(0.0, -6.0)], [z(2.0, -4.0), z(5.0, -8.0)]]);
    assert_eq!(a.adjoint().imag(), array![[2, 4], [6, 8]]);
    assert_same(a.real().imag(), Array::zeros([2, 2], DType::Float64));
    assert!(a.view_mut().real().imag().try_fill(1).is_err());
}

#[test]
fn a_reshape_of_a_transpose_is_written_in_one_kernel() {
    let mut a = counted([90, 50]);
    let write = || {
        let mut flat = a.view_mut().t().reshape(-1);
        flat.view_mut().slice(s![..;2]).assign(Array::arange(0, -2250, -1));
        assert_eq!(flat.shape(), [4500]);
        eval(&[&a]);
    };
    assert_eq!(crate::compiled_cost(write), (1, 0));
    let element = |k: i64| if k / 50 % 2 == 0 { -(k % 50 * 90 + k / 50) / 2 } else { k };
    assert_eq!(a.to_vec::<i64>(), Vec::from_iter((0..4500).map(element)));
}

#[test]
fn a_recurrence_over_elements_launches_and_allocates_nothing() {
    let mut a = counted([100]);
    let run = || {
        for i in 1..100 {
            let previous = a.slice(s![i - 1]);
            let mut next = a.slice_mut(s![i]);
            next += previous;
        }
    };
    assert_eq!(cost(run), (0, 0));
    assert_eq!(a.slice(s![-1]).item::<i64>(), 4950);
}
