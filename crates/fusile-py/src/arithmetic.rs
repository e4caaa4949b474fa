//! The short way to the recorder, for operands that need no promotion, broadcasting or layout.

use crate::array::{Array, NdArray};
use crate::layout;
use crate::number::{element, scalar};
use fusile::DType;
use fusile::internal::{Elementwise, Function, Lazy, RecordedInput, Scalar};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

/// `function` of `operands`, if it is `+ - * /` of float arrays that have one dtype, shape and device
/// and that NumPy would take in row-major order, or of one such array and a real number that is known.
#[inline(always)]
pub fn apply(function: Function, operands: [&Bound<PyAny>; 2]) -> Option<Lazy> {
    use Elementwise::{Add, Divide, Multiply, Subtract};
    let Function::Core(op @ (Add | Subtract | Multiply | Divide)) = function else { return None };
    let arrays = operands.map(row_major_array);
    let first = arrays[0].or(arrays[1])?;
    let (dtype, shape) = (first.lens.dtype(), first.extents());
    let is_alike = |x: &Array| x.lens.dtype() == dtype && x.extents().iter().eq(shape);
    if !dtype.is_float() || shape.is_empty() || !arrays[1].is_none_or(is_alike) {
        return None;
    }
    // A kernel may have a cheaper form for dividing by a number.
    if op == Divide && arrays[1].is_none() && !Lazy::is_small(first.count()) {
        return None;
    }
    let bases = arrays.map(|array| array.map(Array::base));
    let input = |side: usize| match arrays[side].zip(bases[side].as_ref()) {
        Some((array, base)) => Some(RecordedInput::View(base, array.lens.plain_view()?)),
        None => number(operands[side], dtype).map(RecordedInput::Scalar),
    };
    let (left, right) = (bases[0].as_ref().or(bases[1].as_ref())?, bases[1].as_ref());
    Lazy::common_device(&[left, right.unwrap_or(left)]).ok()??;
    Some(Lazy::apply(op, &[input(0)?, input(1)?]))
}

#[inline(always)]
fn row_major_array<'a>(object: &'a Bound<PyAny>) -> Option<&'a Array> {
    let array = object.cast_exact::<NdArray>().ok()?.as_super().get();
    let is_row_major = || array.is_plain() || layout::like(array).iter().is_sorted();
    (array.as_selected().is_none() && is_row_major()).then_some(array)
}

/// `object`, if it is NumPy's scalar of the float `dtype`, or a real number of Python's.
#[inline]
fn number(object: &Bound<PyAny>, dtype: DType) -> Option<Scalar> {
    if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
        return Some(Scalar::from_f64(dtype, element::real(object)?));
    }
    scalar::from_numpy(object).filter(|scalar| scalar.dtype() == dtype)
}
