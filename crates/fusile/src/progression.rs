//! Arithmetic and geometric progressions between two ends, which may be arrays.

use crate::elementwise::{Function, apply};
use crate::indexing::bounds::all_positions;
use crate::indexing::key::with_trailing_axes;
use crate::shape::check_shape;
use crate::{Array, IntoOperand, Result, try_where};
use fusile_ir::Elementwise::Pow;

impl Array {
    fallible! {
        /// `base` to the powers that [`linspace`](Self::linspace) gives.
        ///
        /// ```
        /// # use fusile::{Array, array};
        /// assert_eq!(Array::logspace(0.0, 3.0, 4, 2.0), array![1.0, 2.0, 4.0, 8.0]);
        /// assert_eq!(Array::geomspace(-1.0, -100.0, 3), array![-1.0, -10.0, -100.0]);
        /// ```
        fn logspace / try_logspace(start: f64, stop: f64, count: usize, base: f64) -> Array =
            Array::try_linspace(start, stop, count).and_then(|exponents| powers(base, &exponents));
        /// `count` values from `start` to `stop`, each a constant multiple of the one before.
        fn geomspace / try_geomspace(start: f64, stop: f64, count: usize) -> Array =
            geometric_progression(&Array::scalar(start), &Array::scalar(stop), count, true);
    }
}

fn powers(base: f64, exponents: &Array) -> Result<Array> {
    apply(Function::Core(Pow), &[base.operand(), exponents.operand()])
}

/// `numpy.linspace` along a new first axis, computed in the inexact dtype that the ends share.
pub fn arithmetic_progression(
    first: &Array,
    last: &Array,
    count: usize,
    endpoint: bool,
) -> Result<Array> {
    check_shape("linspace", &[count])?;
    let intervals = count.saturating_sub(endpoint.into()).max(1);
    let span = last.try_sub(first)?;
    let (step, numbers) =
        (span.try_div(intervals)?, numbering(count, span.ndim()).astype(span.dtype()));
    // A span so small that its step is zero must be divided last.
    let is_tiny = step.try_equal(0)?.try_any(..)?;
    let divided_last = numbers.try_div(intervals)?.try_mul(&span)?;
    let values = try_where(is_tiny, divided_last, numbers.try_mul(step)?)?.try_add(first)?;
    ending_at(values, last, endpoint)
}

/// `numpy.geomspace` along a new first axis, in the float dtype that the ends share. This computes
/// whether an end is zero.
pub fn geometric_progression(
    first: &Array,
    last: &Array,
    count: usize,
    endpoint: bool,
) -> Result<Array> {
    if !first.try_logical_and(last)?.try_all(..)?.try_item::<bool>()? {
        fail!(Value, "geomspace: a geometric sequence cannot include zero");
    }
    let sign = first.try_sign()?;
    let (first, last) = (first.try_mul(&sign)?, last.try_mul(&sign)?);
    let exponents = arithmetic_progression(&first.log10(), &last.log10(), count, endpoint)?;
    // The ends are exact, whatever their logarithms lost.
    let is_first = numbering(count, exponents.ndim() - 1).try_equal(0)?;
    let values = try_where(is_first, &first, powers(10.0, &exponents)?)?;
    ending_at(values, &last, endpoint)?.try_mul(sign)
}

/// The positions up to `count`, along a new axis before `rank` others.
fn numbering(count: usize, rank: usize) -> Array {
    with_trailing_axes(&all_positions(count), rank)
}

/// `values` with `last` at the end of their first axis, if that is an `endpoint` other than the start.
fn ending_at(values: Array, last: &Array, endpoint: bool) -> Result<Array> {
    let count = values.shape()[0];
    if !endpoint || count < 2 {
        return Ok(values);
    }
    try_where(numbering(count, values.ndim() - 1).try_equal(count - 1)?, last, values)
}
