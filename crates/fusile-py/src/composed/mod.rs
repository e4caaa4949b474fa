//! The `fusile` crate's composed functions. The package's Python gives them NumPy's signatures.

use crate::arguments::{Integers, reduced_axes};
use crate::array::{Array, Value};
use crate::error::{Result, refused};
use crate::import::{ArrayLike, Input};
use crate::layout;
use fusile::Overlap;
use fusile::internal::{self, Between};
use pyo3::prelude::*;

fn result<'py>(beside: &ArrayLike<'py>, value: fusile::Array) -> Result<Value<'py>> {
    Array::plain_result(value).wrap(beside.0.py())
}

/// `value`, laid out as NumPy lays out an elementwise function of `operands`.
fn elementwise<'py>(value: fusile::Array, operands: &[&ArrayLike<'py>]) -> Result<Value<'py>> {
    let order = layout::elementwise(value.ndim(), operands.iter().map(|x| &***x));
    Array::result(value, order).wrap(operands[0].0.py())
}

#[pyfunction]
fn _tril(x: ArrayLike, offset: isize) -> Result<Value> {
    result(&x, x.value().try_tril(offset)?)
}

#[pyfunction]
fn _triu(x: ArrayLike, offset: isize) -> Result<Value> {
    result(&x, x.value().try_triu(offset)?)
}

#[pyfunction]
fn _tile(x: ArrayLike, repetitions: Integers) -> Result<Value> {
    Array::row_major(x.value().try_tile(&repetitions[..])?).wrap(x.0.py())
}

#[pyfunction]
fn _windows(x: ArrayLike, len: usize, axis: isize) -> Result<Value> {
    x.read_only_view(x.lens.clone().windows(len, axis)?).wrap(x.0.py())
}

#[pyfunction]
fn _diff(x: ArrayLike, order: usize, axis: isize) -> Result<Value> {
    elementwise(x.value().try_diff(order, axis)?, &[&x])
}

#[pyfunction]
fn _interp<'py>(x: ArrayLike<'py>, knots: ArrayLike, values: ArrayLike) -> Result<Value<'py>> {
    result(&x, x.value().try_interp(&knots.value(), &values.value())?)
}

#[pyfunction]
fn _convolve<'py>(a: ArrayLike<'py>, b: ArrayLike, mode: &str) -> Result<Value<'py>> {
    let overlap = match mode {
        "full" => Overlap::Full,
        "same" => Overlap::Same,
        "valid" => Overlap::Valid,
        _ => leave_to_numpy!("mode must be 'full', 'same' or 'valid', not '{mode}'"),
    };
    result(&a, a.value().try_convolve(&b.value(), overlap)?)
}

#[pyfunction]
fn _isclose<'py>(
    x: ArrayLike<'py>,
    reference: ArrayLike<'py>,
    relative: Input,
    absolute: Input,
) -> Result<Value<'py>> {
    let close =
        x.value().try_isclose(&reference.value(), relative.operand(), absolute.operand())?;
    elementwise(close, &[&x, &reference])
}

#[pyfunction]
fn _around(x: ArrayLike, decimals: i32) -> Result<Value> {
    elementwise(refused(x.value().try_around(decimals))?, &[&x])
}

#[pyfunction]
fn _modf<'py>(x: ArrayLike<'py>) -> Result<(Value<'py>, Value<'py>)> {
    let (fraction, whole) = refused(x.value().try_modf())?;
    Ok((elementwise(fraction, &[&x])?, elementwise(whole, &[&x])?))
}

#[pyfunction]
fn _angle(z: ArrayLike) -> Result<Value> {
    elementwise(z.value().try_angle()?, &[&z])
}

#[pyfunction]
fn _nan_to_num<'py>(
    x: ArrayLike<'py>,
    nan: Input,
    high: Option<Input>,
    low: Option<Input>,
) -> Result<Value<'py>> {
    let [high, low] = [high, low].map(|bound| bound.as_ref().map(Input::operand));
    elementwise(refused(x.value().try_nan_to_num(nan.operand(), high, low))?, &[&x])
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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _tril, _triu, _tile, _windows, _diff, _interp, _convolve, _isclose);
    add_functions!(module, _around, _modf, _angle, _nan_to_num, _quantiles);
    Ok(())
}
