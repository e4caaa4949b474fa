use crate::counted;
use fusile::ErrorKind::{self, *};
use fusile::{Across, Array, DType, Padding, Result, array, s, try_concat, try_stack};

#[track_caller]
fn assert_fails<T>(result: Result<T>, kind: ErrorKind, message: &str) {
    let error = result.err().expect("an error");
    assert_eq!((error.kind(), error.to_string().as_str()), (kind, message));
}

#[test]
fn a_shape_error_names_the_operation_the_shapes_and_the_remedy() {
    let zeros = |shape: &[usize]| Array::zeros(shape, DType::Float32);
    assert_fails(
        zeros(&[480, 640]).try_add(zeros(&[480])),
        Shape,
        "add: cannot broadcast [480, 640] with [480]: the last axes are 640 and 480. \
         To add one value per row, reshape the right operand to [480, 1].",
    );
    assert_fails(
        zeros(&[2, 5]).try_greater(zeros(&[3, 5])),
        Shape,
        "greater: cannot broadcast [2, 5] with [3, 5]: the axes at -2 are 2 and 3. \
         Counting from the last axis, extents must be equal or 1.",
    );
}

#[test]
fn each_mistake_has_its_kind_and_its_words() {
    let mut a = counted([2, 3]);
    assert_fails(a.try_sum(2), Axis, "sum: axis 2 is out of range for an array of rank 2");
    assert_fails(a.try_slice(s![.., 3]), Index, "index 3 is out of range for axis 1 of extent 3");
    assert_fails(a.try_slice(s![..;0]), Value, "slice: a step cannot be zero");
    assert_fails(
        a.try_to_vec::<f32>(),
        Type,
        "to_vec: the elements are int64, not float32. Cast them with astype.",
    );
    assert_fails(a.try_item::<i64>(), Shape, "item: the shape [2, 3] has 6 elements, not one");
    assert_fails(
        array![1u8].try_sub(-1),
        Overflow,
        "subtract: -1 is out of range for uint8. Use a wider dtype.",
    );
    assert_fails(
        Array::try_from_slice([2, 2], &[1, 2, 3]),
        Shape,
        "from_slice: the shape [2, 2] needs 4 elements, not 3",
    );
    assert_eq!(a.try_div_assign(2).unwrap_err().kind(), Type);
    assert_eq!(a, counted([2, 3]));
}

#[test]
fn sizes_that_overflow_are_errors() {
    let (one, long) = (array![1], Array::zeros(1usize << 58, DType::Bool));
    let results = [
        Array::try_zeros([usize::MAX, 2], DType::Bool),
        Array::try_ones([0, 1usize << 40, 1 << 40], DType::Bool),
        Array::try_zeros([1; 33], DType::Bool),
        Array::try_eye(usize::MAX, DType::Bool),
        Array::try_arange(i128::MIN, i128::MAX, 1),
        Array::try_linspace(0, 1, usize::MAX),
        Array::try_from_slice([1usize << 50], &[1]),
        one.try_reshape([isize::MAX, isize::MAX, -1]),
        one.try_broadcast_to([u64::MAX]),
        one.try_expand_dims(Vec::from_iter(0..32)),
        one.try_slice([fusile::Index::NewAxis; 32]),
        one.try_pad(&[(usize::MAX, usize::MAX)], Padding::Wrap),
        long.try_add(long.expand_dims(1)),
        try_concat(&[&long; 100], 0),
        try_stack(&[&long; 2], 0),
    ];
    for (case, result) in results.into_iter().enumerate() {
        assert_eq!(result.err().map(|error| error.kind()), Some(Shape), "case {case}");
    }
}

#[test]
fn running_out_of_memory_leaves_the_array_usable() {
    let huge = Array::arange(0, 1i64 << 55, 1) + 1;
    for _ in 0..2 {
        assert_eq!(huge.try_to_vec::<i64>().unwrap_err().kind(), Memory);
    }
    assert_eq!(huge.slice(s![5]).item::<i64>(), 6);
}

#[test]
#[should_panic(expected = "multiply: cannot broadcast [2] with [3]")]
fn an_operator_panics_with_the_error() {
    let _ = array![1, 2] * array![1, 2, 3];
}

#[test]
fn a_reduction_refuses_options_that_make_no_sense() {
    let (a, all) = (counted([2, 3]), || Across::axes(..));
    let odd = (&a % 2).equal(1);
    assert_fails(
        a.try_max(all().mask(&odd)),
        Value,
        "max: a mask needs an initial value, for when it selects nothing",
    );
    assert_fails(a.try_argmin(all().mask(&odd)), Value, "argmin: has no option 'where'");
    assert_fails(a.try_sum(all().mask(&a)), Type, "sum: a mask must hold bools, not int64");
    assert_fails(
        a.try_mean(all().mask(&odd.t())),
        Shape,
        "mean: cannot broadcast the mask [3, 2] to [2, 3]",
    );
    assert_fails(
        array![[f64::NAN], [1.0]].try_nanargmax(1),
        Value,
        "nanargmax: a line holds nothing but NaN, so it has no extreme",
    );
    assert_fails(a.try_average(&array![1, -1], 0), Value, "average: the weights sum to zero");
}
