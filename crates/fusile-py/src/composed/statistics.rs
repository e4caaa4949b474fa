//! Weighted means, quantiles, covariances and histograms.

use super::{reduced, result};
use crate::arguments::{Integers, reduced_axes};
use crate::array::{Array, Value};
use crate::error::{Result, refused};
use crate::import::ArrayLike;
use fusile::internal::{self, Between, Covariance, Operand};
use pyo3::prelude::*;
use pyo3::types::PyFloat;

/// The weighted mean, and the sum of the weights.
#[pyfunction]
fn _average<'py>(
    x: ArrayLike<'py>,
    weights: ArrayLike<'py>,
    axis: Option<Integers>,
    keepdims: bool,
) -> Result<(Value<'py>, Value<'py>)> {
    let over = reduced_axes(axis.as_ref(), keepdims);
    let (mean, total) = refused(internal::weighted_mean(&x.value(), &weights.value(), &over))?;
    Ok((reduced(mean, &x, axis.as_deref().unwrap_or_default())?, result(&x, total)?))
}

#[pyfunction]
fn _weighted_logsumexp<'py>(
    x: ArrayLike<'py>,
    weights: ArrayLike,
    axis: Option<Integers>,
    keepdims: bool,
) -> Result<(Value<'py>, Value<'py>)> {
    let over = reduced_axes(axis.as_ref(), keepdims);
    let (logarithm, sign) = internal::weighted_logsumexp(&x.value(), &weights.value(), &over)?;
    Ok((result(&x, logarithm)?, result(&x, sign)?))
}

#[pyfunction]
fn _softmax<'py>(x: ArrayLike<'py>, axis: Option<Integers>) -> Result<Value<'py>> {
    result(&x, x.value().try_softmax(reduced_axes(axis.as_ref(), false))?)
}

#[pyfunction]
fn _quantiles<'py>(
    x: ArrayLike<'py>,
    fractions: ArrayLike,
    axis: Option<Integers>,
    keepdims: bool,
    method: &str,
    skips_nan: bool,
) -> Result<Value<'py>> {
    let between = match method {
        "linear" => Between::Linear,
        "lower" => Between::Lower,
        "higher" => Between::Higher,
        "nearest" => Between::Nearest,
        "midpoint" => Between::Midpoint,
        "mean" => Between::Mean,
        _ => raise!(PyValueError, "there is no method '{method}'"),
    };
    let over = reduced_axes(axis.as_ref(), keepdims);
    result(&x, internal::quantiles(&x.value(), &fractions.value(), &over, between, skips_nan)?)
}

/// The covariances of the rows of `x`, and the degrees of freedom.
#[pyfunction]
fn _cov<'py>(
    x: ArrayLike<'py>,
    correction: f64,
    frequencies: Option<ArrayLike>,
    reliabilities: Option<ArrayLike>,
) -> Result<(Value<'py>, Value<'py>)> {
    let py = x.0.py();
    let weights = [frequencies, reliabilities].map(|weights| weights.map(|x| x.value()));
    let Covariance { matrix, freedom } = refused(internal::covariance(
        &x.value(),
        correction,
        weights.each_ref().map(Option::as_ref),
    ))?;
    let freedom = match freedom {
        Operand::Array(freedom) => result(&x, freedom.into_owned())?,
        Operand::Weak(freedom) => {
            PyFloat::new(py, internal::to_scalar("cov", freedom, None)?.re()).into_any()
        }
    };
    Ok((Array::row_major(matrix).wrap(py)?, freedom))
}

#[pyfunction]
fn _correlations(covariances: ArrayLike) -> Result<Value> {
    result(&covariances, internal::correlations(&covariances.value())?)
}

#[pyfunction]
fn _histogram2d<'py>(
    points: [ArrayLike<'py>; 2],
    edges: [ArrayLike; 2],
    weights: Option<ArrayLike>,
    density: bool,
) -> Result<Value<'py>> {
    let ([x, y], edges) = (points.each_ref().map(|x| x.value()), edges.map(|x| x.value()));
    let weights = weights.map(|weights| weights.value());
    let counts = fusile::try_histogram2d([&x, &y], edges.each_ref(), weights.as_ref(), density);
    result(&points[0], refused(counts)?)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(
        module,
        _average,
        _softmax,
        _weighted_logsumexp,
        _quantiles,
        _cov,
        _correlations,
        _histogram2d
    );
    Ok(())
}
