//! Functions of sampled signals: differences, interpolation and convolution.

use crate::arguments::resolve_axis;
use crate::elementwise::{Function, apply};
use crate::indexing::take::along_axis;
use crate::operand::{Operand, common_dtype, result_type};
use crate::reduce::accumulator;
use crate::{Array, DType, IntoOperand, Kind, Padding, Result, Side};
use crate::{try_concat, try_sort_by_key, try_where};
use fusile_ir::{Elementwise, Scalar};
use std::ops::Range;

/// The shifts at which a [convolution](Array::convolve) has an element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// Wherever the two vectors meet.
    Full,
    /// The middle of those, as many as the longer has elements.
    Same,
    /// Wherever the shorter lies within the longer.
    Valid,
}

/// So many taps of a filter are written out as a sum of shifted reads, which vectorises along the
/// signal. A longer filter is a reduction over such sums, so its length adds no operations.
const UNROLLED_TAPS: usize = 16;

impl Array {
    fallible! {
        /// The differences between neighbours along `axis`, taken `order` times. For bools, whether
        /// neighbours differ.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![1, 4, 9, 16].diff(2, 0), array![2, 2]);
        /// ```
        fn diff / try_diff(&self, order: usize, axis: isize) -> Array = diff(self, order, axis);
        /// At each element, the piecewise linear function that has `values` at the increasing
        /// `knots`, and is constant beyond them.
        ///
        /// ```
        /// # use fusile::array;
        /// let (knots, values) = (array![0.0, 2.0], array![10.0, 20.0]);
        /// assert_eq!(array![-1.0, 0.5].interp(&knots, &values), array![10.0, 12.5]);
        /// ```
        fn interp / try_interp(&self, knots: &Array, values: &Array) -> Array =
            interp(self, knots, values);
        /// [`interp`](Self::interp), but `left` below the first knot and `right` above the last.
        fn interp_or / try_interp_or(
            &self, knots: &Array, values: &Array, left: impl IntoOperand, right: impl IntoOperand
        ) -> Array = interp_or(self, knots, values, [left.operand(), right.operand()]);
        /// [`interp`](Self::interp) of a function that repeats with `period`. The knots may be in any
        /// order.
        ///
        /// ```
        /// # use fusile::array;
        /// let (hours, tide) = (array![18, 6], array![3.0, 1.0]);
        /// assert_eq!(array![0, 30].interp_periodic(&hours, &tide, 24.0), array![2.0, 1.0]);
        /// ```
        fn interp_periodic / try_interp_periodic(&self, knots: &Array, values: &Array, period: f64)
            -> Array = interp_periodic(self, knots, values, period.abs());
        /// The discrete convolution of two vectors. If it has margins, this computes whether the
        /// shorter is finite.
        ///
        /// ```
        /// # use fusile::{Overlap, array};
        /// assert_eq!(array![1, 2, 3].convolve(&array![1, -1], Overlap::Full), array![1, 1, 1, -3]);
        /// ```
        fn convolve / try_convolve(&self, other: &Array, overlap: Overlap) -> Array =
            convolve(self, other, overlap);
        /// The sums of this vector times the conjugate of `other`, at each shift that `overlap` has.
        ///
        /// ```
        /// # use fusile::{Overlap, array};
        /// assert_eq!(array![1, 2, 4].correlate(&array![-1, 1], Overlap::Valid), array![1, 2]);
        /// ```
        fn correlate / try_correlate(&self, other: &Array, overlap: Overlap) -> Array =
            correlate(self, other, overlap);
    }
}

fn diff(x: &Array, order: usize, axis: isize) -> Result<Array> {
    let axis = resolve_axis("diff", axis, x.ndim())?;
    (0..order.min(x.shape()[axis])).try_fold(x.clone(), |x, _| {
        let (this, next) = x.neighbours(axis);
        if x.dtype() == DType::Bool { next.try_not_equal(this) } else { next.try_sub(this) }
    })
}

fn check_knots(x: &Array, knots: &Array, values: &Array) -> Result<()> {
    if knots.ndim() != 1 || knots.shape() != values.shape() || knots.is_empty() {
        let (knots, values) = (knots.shape(), values.shape());
        fail!(
            Shape,
            "interp: the knots {knots:?} and values {values:?} must be vectors of one length, not 0"
        );
    }
    if x.dtype().is_complex() || knots.dtype().is_complex() {
        fail!(Type, "interp: only the values can be complex");
    }
    crate::device::common("interp", [&x.base, &knots.base, &values.base]).map(drop)
}

fn interp(x: &Array, knots: &Array, values: &Array) -> Result<Array> {
    check_knots(x, knots, values)?;
    let (points, knots) = (x.astype(DType::Float64).try_reshape(-1)?, knots.astype(DType::Float64));
    let values = values.astype(values.dtype().promote(DType::Float64));
    let last = knots.len() as i64 - 1;
    if last == 0 {
        return Ok(values.try_squeeze(0)?.try_broadcast_to(x.shape())?.copy());
    }
    let left = knots.try_searchsorted(&points, Side::Right)?.try_sub(1)?.try_maximum(0)?;
    let right = left.try_add(1)?.try_minimum(last)?;
    let [x0, x1] = [&left, &right].map(|at| along_axis(&knots, at, 0));
    let is_on_a_knot = left.try_equal(last)?.try_logical_or(points.try_less_equal(&x0)?)?;

    let part = |values: &Array, for_nan: f64| {
        let [y0, y1] = [&left, &right].map(|at| along_axis(values, at, 0));
        let slope = y1.try_sub(&y0)?.try_div(x1.try_sub(&x0)?)?;
        let from = |x0: &Array, y0: &Array| slope.try_mul(points.try_sub(x0)?)?.try_add(y0);
        // Beside an infinite value, the line can only be followed from its other end.
        let forward = from(&x0, &y0)?;
        let line = try_where(forward.isnan(), from(&x1, &y1)?, &forward)?;
        let is_flat = is_on_a_knot.try_logical_or(y0.try_equal(&y1)?)?;
        try_where(points.isnan(), for_nan, try_where(is_flat, &y0, line)?)
    };
    let mut result = part(&values.real(), f64::NAN)?;
    if values.dtype().is_complex() {
        // Part by part, so that an infinity in one leaves the other alone.
        let parts = [result.into(), part(&values.imag(), 0.0)?.into()];
        result = apply(Function::Core(Elementwise::Complex), &parts)?;
    }
    result.try_reshape(x.shape())
}

fn interp_or(x: &Array, knots: &Array, values: &Array, beyond: [Operand; 2]) -> Result<Array> {
    let inside = interp(x, knots, values)?;
    let is_lost =
        |end: &Operand| common_dtype(&[inside.operand(), end.operand()]) != inside.dtype();
    if beyond.iter().any(|end| !end.shape().is_empty() || is_lost(end)) {
        fail!(
            Value,
            "interp: beyond each end it needs one number, which is real if the values are"
        );
    }
    let (x, [left, right]) = (x.astype(DType::Float64), beyond);
    let knot = |at| knots.stretch(0, at, 1).try_squeeze(0);
    let found = try_where(x.try_less(knot(0)?)?, left, inside)?;
    try_where(x.try_greater(knot(knots.len() - 1)?)?, right, found)
}

fn interp_periodic(x: &Array, knots: &Array, values: &Array, period: f64) -> Result<Array> {
    check_knots(x, knots, values)?;
    if period == 0.0 {
        fail!(Value, "interp: the period cannot be zero");
    }
    let reduced = |x: &Array| x.astype(DType::Float64).try_rem(period);
    let (knots, values) = try_sort_by_key(&reduced(knots)?, values, 0)?;
    // One more knot at each end, from the neighbouring period.
    let ends = |x: &Array| (x.stretch(0, 0, 1), x.stretch(0, x.len() - 1, 1));
    let (first, last) = ends(&knots);
    let knots = try_concat(&[last.try_sub(period)?, knots, first.try_add(period)?], 0)?;
    let (first, last) = ends(&values);
    interp(&reduced(x)?, &knots, &try_concat(&[last, values, first], 0)?)
}

/// Where the overlap is not symmetric, NumPy centres it on the longer vector.
fn correlate(a: &Array, b: &Array, overlap: Overlap) -> Result<Array> {
    match b.len() > a.len() {
        true => convolve(&b.conj(), &a.try_flip(..)?, overlap)?.try_flip(0),
        false => convolve(a, &b.try_flip(..)?.conj(), overlap),
    }
}

fn convolve(a: &Array, b: &Array, overlap: Overlap) -> Result<Array> {
    if a.ndim() != 1 || b.ndim() != 1 || a.is_empty() || b.is_empty() {
        let (a, b) = (a.shape(), b.shape());
        fail!(Shape, "convolve: needs two vectors that are not empty, not {a:?} and {b:?}");
    }
    let dtype = result_type([a.dtype(), b.dtype()].into_iter(), std::iter::empty());
    let (signal, filter) = if b.len() > a.len() { (b, a) } else { (a, b) };
    let [signal, filter] = [signal, &filter.try_flip(0)?].map(|x| x.astype(accumulator(dtype)));
    let taps = filter.len();
    let margins = match overlap {
        Overlap::Full => (taps - 1, taps - 1),
        Overlap::Same => (taps / 2, (taps - 1) / 2),
        Overlap::Valid => (0, 0),
    };
    let shifts = |x: &Array| {
        let padded = x.try_pad(&[margins], Padding::Constant(false.into()))?;
        padded.try_windows(padded.len() + 1 - taps, 0)
    };
    // A tap that is not finite would make NaN of the padding's zeros. Masking those for every filter
    // would double the time or worse, so the taps are looked at now.
    let is_masked = margins != (0, 0)
        && dtype.kind() >= Kind::Float
        && !filter.isfinite().try_all(..)?.try_item::<bool>()?;
    let everywhere = || Array::splat(Scalar::from_i64(DType::Bool, 1), signal.shape());
    let is_inside = is_masked.then(|| shifts(&everywhere())).transpose()?;
    Ok(filtered(&shifts(&signal)?, &filter, is_inside.as_ref())?.astype(dtype))
}

/// The sum of the rows of `shifted`, each times its tap of `filter`, where `is_inside` is true.
fn filtered(shifted: &Array, filter: &Array, is_inside: Option<&Array>) -> Result<Array> {
    let (taps, filter) = (filter.len(), filter.try_expand_dims(1)?);
    // The products for `count` taps from `first`, each a block after the one before.
    let products = |first: usize, count: usize| {
        let rows = |x: &Array| {
            x.through(
                x.lens.clone().map(|view| view.slice(0, first, UNROLLED_TAPS as isize, count)),
            )
        };
        let product = rows(shifted).try_mul(rows(&filter))?;
        match is_inside {
            Some(is_inside) => try_where(rows(is_inside), product, 0),
            None => Ok(product),
        }
    };
    let total = |taps: Range<usize>, count: usize| {
        let first = products(taps.start, count)?;
        taps.skip(1).try_fold(first, |sum, tap| sum.try_add(products(tap, count)?))
    };
    let blocks = if taps > 2 * UNROLLED_TAPS { (taps - 1) / UNROLLED_TAPS } else { 0 };
    let sum = total(blocks * UNROLLED_TAPS..taps, 1)?.try_squeeze(0)?;
    if blocks == 0 { Ok(sum) } else { sum.try_add(total(0..UNROLLED_TAPS, blocks)?.try_sum(0)?) }
}
