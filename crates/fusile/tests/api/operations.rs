use crate::{assert_same, cost, counted};
use fusile::{
    Array, Complex, DType, Padding, array, concat, eval, explain, keepdims, stack, where_,
};

#[test]
fn operators_take_owned_borrowed_and_numbers_on_either_side() {
    let (a, b) = (array![7.0f32, -9.0], array![2.0f32, 4.0]);
    for sum in [&a + &b, a.clone() + &b, &a + b.clone(), a.clone() + b.clone()] {
        assert_same(sum, array![9f32, -5.0]);
    }
    assert_same((1 - &a).abs(), array![6f32, 10.0]);
    assert_same((8.0 / b.clone()).square(), array![16f32, 4.0]);
    assert_same(&a * 2u8 - 0.5f64, array![13.5f32, -18.5]);
    assert_same(-&a % &b, array![1f32, 1.0]);
    assert_same(Complex::I * &b, array![Complex::new(0f32, 2.0), Complex::new(0.0, 4.0)]);
    assert_same(((!array![5u8] & 15 | 1) ^ 2) << 2 >> 1, array![18u8]);
    assert_same(array![1, 2] / 2, array![0.5, 1.0]);
}

#[test]
fn assigning_operators_keep_the_dtype() {
    let mut a = array![1i8, 100];
    a += array![1i64, 100];
    a *= 2;
    a -= &array![1i8];
    a %= 5;
    a <<= 2;
    a |= 1;
    assert_same(a, array![13i8, 9]);
}

#[test]
fn numbers_are_weak_and_scalars_are_not() {
    let a = array![1f32];
    assert_eq!((&a * 2f64).dtype(), DType::Float32);
    assert_eq!((&a * Array::scalar(2f64)).dtype(), DType::Float64);
    assert_eq!((array![true] + 1).dtype(), DType::Int64);
    assert_eq!(array![1i8].sin().dtype(), DType::Float16);
    assert_same(array![255u8].less(256), array![true]);
    assert_same(array![-1i64, i64::MAX].less(array![u64::MAX, 1 << 63]), array![true, true]);
}

#[test]
fn equality_is_of_shapes_and_elements() {
    assert_eq!(array![1, 2], array![1.0, 2.0]);
    assert_ne!(array![1, 2], array![1, 3]);
    assert_ne!(array![1, 1], array![1]);
    assert_ne!(array![f64::NAN], array![f64::NAN]);
}

#[test]
fn reductions_take_any_spelling_of_axes() {
    let a = counted([2, 3, 4]);
    for sums in [a.sum([0, 2]), a.sum((-1, 0usize)), a.sum(vec![2, 0]), a.sum(2usize).sum(0)] {
        assert_same(sums, array![60i64, 92, 124]);
    }
    assert_eq!(a.max(keepdims(..)).shape(), [1, 1, 1]);
    assert_same(a.flip(1).argmax([1, 2]), array![3i64, 3]);
    assert_same(a.sum(()), a.clone());
    assert_same(array![1f32, 3.0].var(.., 1.0), Array::scalar(2f32));
    assert_same(
        array![Complex::new(0.0, 2.0), Complex::new(0.0, -2.0)].std(0, 0.0),
        Array::scalar(2.0),
    );
    assert_same(array![[0, 1], [2, 3]].all(1), array![false, true]);
    assert_same(Array::zeros([0, 2], DType::UInt8).prod(0), array![1u64, 1]);
}

#[test]
fn pieces() {
    let a = counted([2, 2]);
    assert_same(concat(&[&a, &array![[0.5], [1.5]]], -1), array![[0.0, 1.0, 0.5], [2.0, 3.0, 1.5]]);
    assert_same(stack(&[a.sum(..), a.max(..)], 0), array![6i64, 3]);
    assert_eq!(a.roll(1, ..), array![[3, 0], [1, 2]]);
    assert_eq!(a.roll([1, -1], [0, 1]), array![[3, 2], [1, 0]]);
    assert_eq!(a.roll(isize::MIN, 0), a);
    assert_eq!(
        a.pad(&[(0, 0), (3, 1)], Padding::Symmetric),
        array![[1, 1, 0, 0, 1, 1], [3, 3, 2, 2, 3, 3]]
    );
    assert_eq!(where_(Array::eye(2, DType::Bool), a.clip(1, 2), -1), array![[1, -1], [-1, 2]]);
}

#[test]
fn recording_costs_nothing_and_a_fused_expression_only_its_result() {
    let (a, mut result) = (counted([300, 300]), Array::scalar(0));
    assert_eq!(cost(|| result = (2 * &a + a.t()).sqrt() - a.roll(1, 0)), (0, 0));
    assert_eq!(explain(&[&result]).kernels(), 1);
    assert_eq!(crate::compiled_cost(|| eval(&[&result])), (1, 300 * 300 * 8));
}

#[test]
fn functions_of_integers_are_methods() {
    assert_same(array![12i8, i8::MIN].gcd(-18), array![6i8, 2]);
    assert_same(array![-7i64, i64::MIN].bitwise_count(), array![3u8, 1]);
    assert_same(array![1.5f32].ldexp(array![-149, 128]), array![f32::from_bits(2), f32::INFINITY]);
}
