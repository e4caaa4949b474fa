//! Arrays made of pieces.

use crate::arguments::{Integers, axes, is_weak};
use crate::array::{Array, Value};
use crate::error::Result;
use crate::import::{ArrayLike, Input};
use crate::layout::{self, Order};
use crate::small;
use fusile::Padding;
use fusile::internal::{BYTES_A_PART, require_room};
use pyo3::prelude::*;

fn parts<'py>(arrays: &Bound<'py, PyAny>) -> Result<Vec<ArrayLike<'py>>> {
    let Ok(count) = arrays.len() else {
        raise!(PyTypeError, "the arrays must be in a list or a tuple");
    };
    require_room(count, BYTES_A_PART)?;
    Ok(arrays.try_iter()?.take(count).map(|item| item?.extract()).collect::<PyResult<_>>()?)
}

/// Joins arrays along `axis`, or else their flattened elements.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis = Some(0)))]
fn concat<'py>(arrays: &Bound<'py, PyAny>, axis: Option<isize>) -> Result<Value<'py>> {
    if let Some(joined) = axis.and_then(|axis| small::join(arrays, axis)) {
        return Array::wrap_plain(arrays.py(), joined);
    }
    let parts = parts(arrays)?;
    let values = parts.iter().map(|part| part.value());
    let Some(axis) = axis else {
        if arrays.try_iter()?.flatten().any(|item| is_weak(&item)) {
            raise!(PyTypeError, "concat: Python's numbers must be given the others' dtype first");
        }
        let flat: Vec<_> =
            values.map(|value| value.try_reshape(-1)).collect::<fusile::Result<_>>()?;
        return Array::row_major(fusile::try_concat(&flat, 0)?).wrap(arrays.py());
    };
    let joined = fusile::try_concat(&values.collect::<Vec<_>>(), axis)?;
    let order = layout::joined(joined.ndim(), parts.iter().map(|part| &**part));
    Array::new(joined, order).wrap(arrays.py())
}

/// Joins arrays of one shape along a new `axis`.
#[pyfunction]
#[pyo3(signature = (arrays, /, axis = 0))]
fn stack<'py>(arrays: &Bound<'py, PyAny>, axis: isize) -> Result<Value<'py>> {
    let parts = parts(arrays)?;
    let stacked =
        fusile::try_stack(&parts.iter().map(|part| part.value()).collect::<Vec<_>>(), axis)?;
    let raise = |part: &ArrayLike| Ok(part.view(part.lens.clone().expand_dims(axis)?));
    let raised: Vec<Array> = parts.iter().map(raise).collect::<Result<_>>()?;
    let order = layout::joined(stacked.ndim(), raised.iter());
    Array::new(stacked, order).wrap(arrays.py())
}

/// The elements of `x` moved `shift` places along `axis`, or else in row-major order, cyclically.
#[pyfunction]
#[pyo3(signature = (x, /, shift, axis = None))]
fn roll<'py>(x: ArrayLike<'py>, shift: Integers, axis: Option<Integers>) -> Result<Value<'py>> {
    let rolled = x.value().try_roll(&shift[..], axes(axis.as_ref()))?;
    if axis.is_some() { Array::new(rolled, layout::like(&x)) } else { Array::row_major(rolled) }
        .wrap(x.0.py())
}

/// `fusile.pad`, with a pair of widths for each axis and one constant.
#[pyfunction(name = "_pad")]
fn pad<'py>(
    x: ArrayLike<'py>,
    widths: Vec<(usize, usize)>,
    mode: &str,
    constant: Input,
) -> Result<Value<'py>> {
    let padding = match mode {
        "constant" => Padding::Constant(constant.number()?),
        "edge" => Padding::Edge,
        "reflect" => Padding::Reflect,
        "symmetric" => Padding::Symmetric,
        "wrap" => Padding::Wrap,
        _ => raise!(
            PyValueError,
            "pad: the modes are constant, edge, reflect, symmetric and wrap, not '{mode}'"
        ),
    };
    Array::new(x.value().try_pad(&widths, padding)?, Order::Either.of(x.ndim(), Some(&x)))
        .wrap(x.0.py())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, concat, stack, roll, pad);
    Ok(())
}
