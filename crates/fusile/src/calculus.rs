//! Derivatives and integrals of sampled functions, with NumPy's formulas and so its bits.

use crate::arguments::resolve_axis;
use crate::elementwise::{Function, apply};
use crate::indexing::key::with_trailing_axes;
use crate::operand::{Operand, common_dtype};
use crate::reduce::inexact;
use crate::{Array, DType, IntoOperand, Number, Result, try_concat, try_where};
use fusile_ir::Elementwise::{Divide, Multiply};

impl Array {
    fallible! {
        /// The derivative along `axis`: central differences, and at the ends one-sided ones of
        /// `edge_order` 1 or 2. `spacing` is the distance between the points, or the vector of their
        /// coordinates. For those, this computes whether they are evenly spaced.
        ///
        /// ```
        /// # use fusile::array;
        /// let squares = array![0, 1, 4, 9];
        /// assert_eq!(squares.gradient(1, 0, 1), array![1.0, 2.0, 4.0, 5.0]);
        /// assert_eq!(squares.gradient(array![0, 2, 4, 6], 0, 2), array![0.0, 1.0, 2.0, 3.0]);
        /// ```
        fn gradient / try_gradient(&self, spacing: impl IntoOperand, axis: isize, edge_order: usize)
            -> Array = gradient(self, spacing.operand(), axis, edge_order);
        /// The integral along `axis` by the trapezoidal rule. `widths` are the distances between
        /// the points, and broadcast against the trapezoids.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![1, 3, 5].trapezoid(0.5, 0).item::<f64>(), 3.0);
        /// assert_eq!(array![1, 3, 5].trapezoid_over(&array![0, 1, 3], 0).item::<f64>(), 10.0);
        /// ```
        fn trapezoid / try_trapezoid(&self, widths: impl IntoOperand, axis: isize) -> Array =
            trapezoid(self, widths.operand(), axis);
        /// [`trapezoid`](Self::trapezoid) over these `points`: a vector, or one for each element.
        fn trapezoid_over / try_trapezoid_over(&self, points: &Array, axis: isize) -> Array =
            trapezoid_over(self, points, axis);
        /// The phases with multiples of `period` added, so that no step along `axis` exceeds half of
        /// it. Steps below `threshold` stay as they are. This is NumPy's `unwrap`, for floats.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![350, 10, 30].unwrap_phase(360.0, 0, 0), array![350.0, 370.0, 390.0]);
        /// ```
        fn unwrap_phase / try_unwrap_phase(
            &self, period: impl IntoOperand, threshold: impl IntoOperand, axis: isize
        ) -> Array = unwrap_phase(self, period.operand(), threshold.operand(), axis);
    }
}

/// `factor * x`, which is weak if `x` is.
fn times(factor: f64, x: &Operand) -> Result<Operand<'static>> {
    match x.weak().and_then(real) {
        Some(x) => Ok(Operand::Weak((factor * x).into())),
        None => Ok(apply(Function::Core(Multiply), &[factor.operand(), x.operand()])?.into()),
    }
}

/// `dividend / x`, which is weak if `x` is.
fn over(dividend: f64, x: &Operand) -> Result<Operand<'static>> {
    match x.weak().and_then(real) {
        Some(x) => Ok(Operand::Weak((dividend / x).into())),
        None => Ok(apply(Function::Core(Divide), &[dividend.operand(), x.operand()])?.into()),
    }
}

fn real(number: Number) -> Option<f64> {
    (!matches!(number, Number::Complex(_))).then(|| number.rounded().re)
}

/// The distances between neighbouring points.
enum Steps<'a> {
    Even(Operand<'a>),
    /// They lie along the axis of the derivative.
    Uneven(Array),
}

impl<'a> Steps<'a> {
    fn of(spacing: Operand<'a>, f: &Array, axis: usize) -> Result<Steps<'a>> {
        let coordinates = match &spacing {
            Operand::Array(coordinates) if coordinates.ndim() > 0 => coordinates,
            _ => return Ok(Steps::Even(spacing)),
        };
        let len = f.shape()[axis];
        if coordinates.shape() != [len] || coordinates.dtype() == DType::Bool {
            fail!(Shape, "gradient: axis {axis} needs one spacing, or {len} coordinates");
        }
        let steps = coordinates.astype(inexact(coordinates.dtype())).try_diff(1, 0)?;
        let first = steps.stretch(0, 0, 1).try_squeeze(0)?;
        // Even steps give the middle point no weight, so a NaN there does not spread.
        if steps.try_equal(&first)?.try_all(..)?.try_item()? {
            return Ok(Steps::Even(first.into()));
        }
        let line = with_trailing_axes(&steps, f.ndim() - 1 - axis);
        Ok(Steps::Uneven(line.try_expand_dims(Vec::from_iter(0..axis))?))
    }
}

fn gradient(f: &Array, spacing: Operand, axis: isize, edge_order: usize) -> Result<Array> {
    let axis = resolve_axis("gradient", axis, f.ndim())?;
    let len = f.shape()[axis];
    if f.dtype() == DType::Bool {
        fail!(Type, "gradient: bools cannot be subtracted. Cast them to a float first.");
    }
    if !(1..=2).contains(&edge_order) || len <= edge_order {
        fail!(Value, "gradient: edge_order must be 1 or 2, and less than the extent {len}");
    }
    let f = f.astype(inexact(f.dtype()));
    let steps = Steps::of(spacing, &f, axis)?;

    let values = |start, count| f.stretch(axis, start, count);
    let step = |at| match &steps {
        Steps::Even(step) => step.operand(),
        Steps::Uneven(steps) => steps.stretch(axis, at, 1).into(),
    };
    let chord = |at| values(at + 1, 1).try_sub(values(at, 1))?.try_div(step(at));
    // The slopes of the parabolas through `count` runs of three points, the first at `start`.
    let parabola = |start, count, weights: [Operand; 3]| {
        let term = |at: usize| values(start + at, count).try_mul(weights[at].operand());
        term(0)?.try_add(term(1)?)?.try_add(term(2)?)
    };
    let inside = match &steps {
        Steps::Even(step) => {
            values(2, len - 2).try_sub(values(0, len - 2))?.try_div(times(2.0, step)?)?
        }
        Steps::Uneven(steps) => {
            let (before, after) = steps.neighbours(axis);
            parabola(0, len - 2, central_weights(&before, &after)?)?
        }
    };
    let (start, end) = match (edge_order, &steps) {
        (1, _) => (chord(0)?, chord(len - 2)?),
        (_, Steps::Even(h)) => (
            parabola(0, 1, [over(-1.5, h)?, over(2.0, h)?, over(-0.5, h)?])?,
            parabola(len - 3, 1, [over(0.5, h)?, over(-2.0, h)?, over(1.5, h)?])?,
        ),
        (_, Steps::Uneven(steps)) => {
            let [first, second, last, penultimate] =
                [0, 1, len - 2, len - 3].map(|at| steps.stretch(axis, at, 1));
            let [near, middle, far] = one_sided_weights(&last, &penultimate)?;
            (
                parabola(0, 1, one_sided_weights(&first, &second)?)?,
                parabola(len - 3, 1, [far, middle, near])?.try_neg()?,
            )
        }
    };
    Ok(try_concat(&[start, inside, end], axis as isize)?.astype(f.dtype()))
}

/// The weights of the slope at the second of three points that are `h` and then `k` apart.
fn central_weights(h: &Array, k: &Array) -> Result<[Operand<'static>; 3]> {
    let span = h.try_add(k)?;
    Ok([-k / (h * &span), (k - h) / (h * k), h / (k * span)].map(Operand::from))
}

/// The weights of the slope at the first of three points that are `h` and then `k` apart.
fn one_sided_weights(h: &Array, k: &Array) -> Result<[Operand<'static>; 3]> {
    let span = h.try_add(k)?;
    Ok([-(2.0 * h + k) / (h * &span), &span / (h * k), -h / (k * &span)].map(Operand::from))
}

fn trapezoid(y: &Array, widths: Operand, axis: isize) -> Result<Array> {
    let (left, right) = y.neighbours(resolve_axis("trapezoid", axis, y.ndim())?);
    right.try_add(left)?.try_mul(widths)?.try_div(2.0)?.try_sum(axis)
}

fn trapezoid_over(y: &Array, points: &Array, axis: isize) -> Result<Array> {
    let later_axes = y.ndim() - 1 - resolve_axis("trapezoid", axis, y.ndim())?;
    let points = with_trailing_axes(points, if points.ndim() == 1 { later_axes } else { 0 });
    trapezoid(y, points.try_diff(1, -1 - later_axes as isize)?.into(), axis)
}

fn unwrap_phase(phases: &Array, period: Operand, threshold: Operand, axis: isize) -> Result<Array> {
    let position = resolve_axis("unwrap_phase", axis, phases.ndim())?;
    let dtype = common_dtype(&[phases.operand(), period.operand()]);
    if !dtype.is_float() || !period.shape().is_empty() {
        fail!(Type, "unwrap_phase: needs real phases and one period, of which either is a float");
    }
    let (phases, half) = (phases.astype(dtype), times(0.5, &period)?);
    let steps = phases.try_diff(1, axis)?;
    let shortest = steps.try_add(half.operand())?.try_rem(period)?.try_sub(half.operand())?;
    // A step of half a period keeps its direction.
    let is_reversed = shortest.try_equal(times(-1.0, &half)?)? & steps.try_greater(0)?;
    let shortest = try_where(is_reversed, half, shortest)?;
    let jumps = try_where(steps.abs().try_less(threshold)?, 0, shortest.try_sub(&steps)?)?;
    let first = phases.stretch(position, 0, phases.shape()[position].min(1));
    let rest = phases.neighbours(position).1.try_add(jumps.try_cumulative_sum(axis)?)?;
    try_concat(&[first, rest], axis)
}
