//! The `fusile` crate's composed functions. The package's Python gives them NumPy's signatures.

mod positions;
mod samples;
mod sets;
mod statistics;

use crate::arguments::Integers;
use crate::array::{Array, Value};
use crate::error::{Result, refused};
use crate::import::{ArrayLike, Input};
use crate::layout;
use pyo3::prelude::*;

fn result<'py>(beside: &ArrayLike<'py>, value: fusile::Array) -> Result<Value<'py>> {
    Array::plain_result(value).wrap(beside.0.py())
}

/// `value`, laid out as NumPy lays out an elementwise function of `operands`.
fn elementwise<'py>(value: fusile::Array, operands: &[&ArrayLike<'py>]) -> Result<Value<'py>> {
    let order = layout::elementwise(value.ndim(), operands.iter().map(|x| &***x));
    Array::result(value, order).wrap(operands[0].0.py())
}

/// `value`, laid out as NumPy lays out a reduction of `x` over `axes`, if it has the rank of one.
fn reduced<'py>(value: fusile::Array, x: &ArrayLike<'py>, axes: &[isize]) -> Result<Value<'py>> {
    let rank = x.ndim();
    if value.ndim() + axes.len() != rank {
        return result(x, value);
    }
    let is_kept = |axis| axes.iter().all(|named| named.rem_euclid(rank as isize) as usize != axis);
    Array::result(value, layout::reduced(x, is_kept)).wrap(x.0.py())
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
fn _diag(vector: ArrayLike, offset: isize) -> Result<Value> {
    result(&vector, refused(vector.value().try_diag(offset))?)
}

#[pyfunction]
fn _kron<'py>(a: ArrayLike<'py>, b: ArrayLike) -> Result<Value<'py>> {
    result(&a, refused(a.value().try_kron(&b.value()))?)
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

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _tril, _triu, _tile, _windows, _diag, _kron);
    add_functions!(module, _isclose, _around, _modf, _angle, _nan_to_num);
    positions::register(module)?;
    samples::register(module)?;
    sets::register(module)?;
    statistics::register(module)
}
