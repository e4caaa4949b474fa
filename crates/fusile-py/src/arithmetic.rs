//! The short ways for `+ - * /` on floats, which need no promotion, broadcasting or layout.

use crate::array::{Array, NdArray};
use crate::layout;
use crate::number::{element, scalar};
use fusile::DType;
use fusile::internal::{Elementwise, Function, Lazy, Row, Scalar, compute_rows};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};
use std::cell::RefCell;

/// `function`, if it is one of the four.
#[inline]
pub fn operation(function: Function) -> Option<Elementwise> {
    use Elementwise::{Add, Divide, Multiply, Subtract};
    let Function::Core(op @ (Add | Subtract | Multiply | Divide)) = function else { return None };
    Some(op)
}

/// Records `op` of whole row-major arrays of one dtype and shape, and of real numbers that are known.
#[inline(always)]
pub fn record(op: Elementwise, operands: [&Bound<PyAny>; 2]) -> Option<Lazy> {
    let whole =
        |object: &Bound<PyAny>| object.cast_exact::<NdArray>().ok()?.as_super().get().as_plain();
    let number =
        |object: &Bound<PyAny>, beside: &Lazy| number(object, beside.dtype()).map(constant);
    let [a, b] = match [whole(operands[0]), whole(operands[1])] {
        [Some(a), Some(b)] if a.dtype() == b.dtype() && a.shape().iter().eq(b.shape()) => [a, b],
        [None, Some(b)] => [number(operands[0], &b)?, b],
        // Dividing by a number has cheaper forms.
        [Some(a), None] if op != Elementwise::Divide => {
            let b = number(operands[1], &a)?;
            [a, b]
        }
        _ => return None,
    };
    let is_placed = matches!(Lazy::common_device(&[&a, &b]), Ok(Some(_)));
    let is_looping = a.is_in_short_loop() || b.is_in_short_loop();
    (is_placed && !is_looping && a.dtype().is_float()).then(|| Lazy::elementwise(op, &[&a, &b]))
}

/// A node for `scalar`. A loop's constants come round again, so the latest are kept.
#[inline]
fn constant(scalar: Scalar) -> Lazy {
    thread_local! {
        static LATEST: RefCell<[Option<Lazy>; 31]> = const { RefCell::new([const { None }; 31]) };
    }
    LATEST.with_borrow_mut(|latest| {
        let place = &mut latest[scalar.parts()[0] as usize % latest.len()];
        place.take_if(|node| node.known_scalar() != Some(scalar));
        place.get_or_insert_with(|| Lazy::scalar(scalar)).clone()
    })
}

/// Computes `op` of [short rows](compute_rows), which NumPy would lay out in row-major order.
#[inline]
pub fn compute(op: Elementwise, operands: [&Bound<PyAny>; 2]) -> Option<Lazy> {
    let arrays = operands.map(|x| x.cast_exact::<NdArray>().ok().map(|x| x.as_super().get()));
    let arrays = arrays.map(|array| array.filter(|x| x.as_selected().is_none()));
    let is_looping = |array: &&Array| array.slot.enter().lazy().is_none_or(Lazy::is_in_short_loop);
    let dtype = arrays.into_iter().flatten().find(is_looping)?.element_type();
    let bases = arrays.map(|array| array.map(Array::base));
    let row = |side: usize| match arrays[side].zip(bases[side].as_ref()) {
        Some((array, base)) if (array.is_plain() || layout::like(array).iter().is_sorted()) => {
            Some(Row::Of(base, array.lens.plain_view()?))
        }
        Some(_) => None,
        None => number(operands[side], dtype).map(Row::Scalar),
    };
    compute_rows(op, [row(0)?, row(1)?])
}

/// `object`, if it is NumPy's scalar of the float `dtype`, or a real number of Python's.
#[inline]
fn number(object: &Bound<PyAny>, dtype: DType) -> Option<Scalar> {
    if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
        return Some(Scalar::from_f64(dtype, element::real(object)?));
    }
    scalar::from_numpy(object).filter(|scalar| scalar.dtype() == dtype)
}
