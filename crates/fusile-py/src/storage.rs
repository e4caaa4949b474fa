//! An array as NumPy would have stored it: its bytes, its flags, and what it shares.

use crate::arguments::Integers;
use crate::array::{Access, Array, Object};
use crate::dtype::Spec;
use crate::error::Result;
use crate::import::ArrayLike;
use crate::layout;
use fusile::internal::{self, AxisOrder, Lazy, Lens};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

/// Its elements in row-major order.
#[pyfunction]
fn _to_bytes(x: ArrayLike<'_>) -> Result<Bound<'_, PyBytes>> {
    let dense = internal::row_major(&x.exportable()?)?;
    let fill = |bytes: &mut [u8]| {
        bytes.copy_from_slice(dense.bytes());
        Ok(())
    };
    Ok(PyBytes::new_with(x.0.py(), dense.bytes().len(), fill)?)
}

/// The inverse of `_to_bytes`.
#[pyfunction]
fn _from_bytes<'py>(
    py: Python<'py>,
    bytes: &[u8],
    dtype: Spec,
    shape: Integers,
) -> Result<Object<'py>> {
    let like = internal::filled("unpickle", &shape[..], internal::Scalar::from_i64(dtype.0, 0))?;
    let (dtype, shape) = (dtype.0, like.shape());
    if like.len().checked_mul(dtype.size()) != Some(bytes.len()) {
        raise!(
            PyValueError,
            "{} bytes are not an array of {dtype} and shape {shape:?}",
            bytes.len()
        );
    }
    let order = AxisOrder::row_major(shape.len());
    let value = internal::from_bytes("unpickle", dtype, shape, order, |memory| {
        memory.copy_from_slice(bytes);
        Ok(())
    })?;
    Array::row_major(value).wrap(py)
}

/// Whether it is row-major, column-major, writable, and all of what it views.
#[pyfunction]
fn _flags(x: ArrayLike) -> (bool, bool, bool, bool) {
    let is_dense = |order: fn(usize) -> AxisOrder| layout::is_dense(&x, &order(x.ndim()));
    let is_writable = x.access == Access::Writable;
    (
        is_dense(AxisOrder::row_major),
        is_dense(AxisOrder::column_major),
        is_writable,
        x.lens.is_whole(),
    )
}

/// All of what it views.
#[pyfunction]
fn _base(x: ArrayLike) -> Result<Object> {
    x.view(Lens::whole(&x.base())).wrap(x.0.py())
}

/// Whether they are views of one base.
#[pyfunction]
fn _share_base(a: ArrayLike, b: ArrayLike) -> bool {
    std::ptr::eq(a.contents(), b.contents())
}

/// Where each of its elements lies in its base, in row-major order.
#[pyfunction]
fn _positions(x: ArrayLike) -> Result<Object> {
    let view = x.lens.view();
    let all = Lazy::iota(view.base_shape().iter().product());
    let positions = all.view(Lens::whole(&all).reshape(view.base_shape())?.view()).view(view);
    let lens = Lens::whole(&positions);
    Array::row_major(internal::assemble(positions, lens)).wrap_operand(x.0.py())
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, _to_bytes, _from_bytes, _flags, _base, _share_base, _positions);
    Ok(())
}
