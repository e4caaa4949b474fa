//! Calculus on sampled functions, interpolation, convolution, sequences and polynomials.

use super::{elementwise, reduced, result};
use crate::array::{Array, Value};
use crate::error::{Result, refused};
use crate::import::{ArrayLike, Input};
use crate::layout::{self, Order};
use fusile::{Overlap, Taper, internal};
use pyo3::prelude::*;

#[pyfunction]
fn _diff(x: ArrayLike, order: usize, axis: isize) -> Result<Value> {
    elementwise(x.value().try_diff(order, axis)?, &[&x])
}

#[pyfunction]
fn _gradient<'py>(
    f: ArrayLike<'py>,
    spacing: Input,
    axis: isize,
    edge_order: isize,
) -> Result<Value<'py>> {
    let edge_order = edge_order.try_into().unwrap_or(0);
    let slopes = refused(f.value().try_gradient(spacing.operand(), axis, edge_order))?;
    Array::new(slopes, Order::Either.of(f.ndim(), Some(&f))).wrap(f.0.py())
}

#[pyfunction]
fn _trapezoid<'py>(
    y: ArrayLike<'py>,
    points: Option<ArrayLike>,
    widths: Input,
    axis: isize,
) -> Result<Value<'py>> {
    let integral = match points {
        Some(points) => y.value().try_trapezoid_over(&points.value(), axis),
        None => y.value().try_trapezoid(widths.operand(), axis),
    };
    reduced(refused(integral)?, &y, &[axis])
}

#[pyfunction]
fn _unwrap<'py>(
    phases: ArrayLike<'py>,
    period: Input,
    threshold: Input,
    axis: isize,
) -> Result<Value<'py>> {
    let unwrapped = phases.value().try_unwrap_phase(period.operand(), threshold.operand(), axis)?;
    Array::new(unwrapped, layout::like(&phases)).wrap(phases.0.py())
}

#[pyfunction]
fn _interp<'py>(
    x: ArrayLike<'py>,
    knots: ArrayLike,
    values: ArrayLike,
    beyond: Option<[Input; 2]>,
    period: Option<f64>,
) -> Result<Value<'py>> {
    let (points, knots, values) = (x.value(), knots.value(), values.value());
    let found = match (period, beyond) {
        (Some(period), _) => points.try_interp_periodic(&knots, &values, period),
        (None, Some([left, right])) => {
            points.try_interp_or(&knots, &values, left.operand(), right.operand())
        }
        (None, None) => points.try_interp(&knots, &values),
    };
    result(&x, refused(found)?)
}

fn overlap(mode: &str) -> Result<Overlap> {
    Ok(match mode {
        "full" => Overlap::Full,
        "same" => Overlap::Same,
        "valid" => Overlap::Valid,
        _ => leave_to_numpy!("mode must be 'full', 'same' or 'valid', not '{mode}'"),
    })
}

#[pyfunction]
fn _convolve<'py>(a: ArrayLike<'py>, b: ArrayLike, mode: &str) -> Result<Value<'py>> {
    result(&a, refused(a.value().try_convolve(&b.value(), overlap(mode)?))?)
}

#[pyfunction]
fn _correlate<'py>(a: ArrayLike<'py>, b: ArrayLike, mode: &str) -> Result<Value<'py>> {
    result(&a, refused(a.value().try_correlate(&b.value(), overlap(mode)?))?)
}

#[pyfunction]
fn _taper<'py>(py: Python<'py>, name: &str, len: usize) -> Result<Value<'py>> {
    let shape = match name {
        "hanning" => Taper::Hann,
        "hamming" => Taper::Hamming,
        "blackman" => Taper::Blackman,
        "bartlett" => Taper::Bartlett,
        _ => raise!(PyValueError, "there is no window '{name}'"),
    };
    Array::row_major(fusile::Array::try_taper(shape, len)?).wrap(py)
}

#[pyfunction]
fn _progression<'py>(
    first: ArrayLike<'py>,
    last: ArrayLike,
    count: usize,
    endpoint: bool,
    is_geometric: bool,
) -> Result<Value<'py>> {
    let progression = match is_geometric {
        true => internal::geometric_progression,
        false => internal::arithmetic_progression,
    };
    result(&first, refused(progression(&first.value(), &last.value(), count, endpoint))?)
}

#[pyfunction]
fn _polyval<'py>(x: ArrayLike<'py>, coefficients: ArrayLike) -> Result<Value<'py>> {
    elementwise(refused(x.value().try_polyval(&coefficients.value()))?, &[&x])
}

/// The coefficients, and the rank of the problem.
#[pyfunction]
fn _polyfit<'py>(
    x: ArrayLike<'py>,
    y: ArrayLike,
    degree: usize,
    weights: Option<ArrayLike>,
    tolerance: Option<f64>,
) -> Result<(Value<'py>, usize)> {
    let weights = weights.map(|weights| weights.value());
    let fit = internal::fit_polynomial(&x.value(), &y.value(), degree, weights.as_ref(), tolerance);
    let (coefficients, rank) = refused(fit)?;
    Ok((result(&x, coefficients)?, rank))
}

#[pyfunction]
fn _vander(x: ArrayLike, columns: usize, is_increasing: bool) -> Result<Value> {
    let powers = refused(x.value().try_vander(columns))?;
    result(&x, if is_increasing { powers.try_flip(1)? } else { powers })
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _diff, _gradient, _trapezoid, _unwrap, _interp, _convolve, _correlate);
    add_functions!(module, _taper, _progression, _polyval, _polyfit, _vander);
    Ok(())
}
