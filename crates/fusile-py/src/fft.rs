//! The transforms behind `fusile.fft`.

use crate::arguments::{Integers, axes};
use crate::array::{Array, Value};
use crate::error::Result;
use crate::import::ArrayLike;
use crate::layout::Order;
use fusile::fft::{self, Norm, Transform};
use pyo3::prelude::*;

#[pyfunction(name = "_transform")]
#[pyo3(signature = (name, x, lengths, along, norm, kind = 2))]
fn transform<'py>(
    name: &str,
    x: ArrayLike<'py>,
    lengths: Option<Integers>,
    along: Option<Integers>,
    norm: Option<&str>,
    kind: u8,
) -> Result<Value<'py>> {
    let norm = match norm {
        None | Some("backward") => Norm::Backward,
        Some("ortho") => Norm::Ortho,
        Some("forward") => Norm::Forward,
        Some(other) => raise!(
            PyValueError,
            "{name}: norm must be 'backward', 'ortho' or 'forward', not '{other}'"
        ),
    };
    let how = Transform::along(axes(along.as_ref())).norm(norm);
    let how = match lengths {
        Some(lengths) => how.lengths(&lengths[..]),
        None => how,
    };
    let result = match name {
        "fft" => fft::try_fft(&x.value(), how),
        "ifft" => fft::try_ifft(&x.value(), how),
        "rfft" => fft::try_rfft(&x.value(), how),
        "irfft" => fft::try_irfft(&x.value(), how),
        "dct" => fft::try_dct(&x.value(), kind, how),
        "idct" => fft::try_idct(&x.value(), kind, how),
        _ => raise!(PyValueError, "there is no transform named '{name}'"),
    };
    // NumPy's transforms follow their operand's layout, and SciPy's do not.
    let order = if name.ends_with("dct") { Order::Rows } else { Order::Kept };
    Array::new(result?, order.of(x.ndim(), Some(&x))).wrap(x.0.py())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, transform);
    Ok(())
}
