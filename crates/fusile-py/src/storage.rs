//! An array as NumPy would have stored it: its bytes, its flags, and what it shares.

use crate::arguments::Integers;
use crate::array::{Access, Array, Value};
use crate::dtype::Spec;
use crate::error::Result;
use crate::import::ArrayLike;
use crate::layout;
use fusile::internal::{self, AxisOrder, Lens};
use pyo3::types::PyBytes;
use pyo3::{ffi, prelude::*};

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
) -> Result<Value<'py>> {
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

/// Whether it is row-major, column-major, and writable.
#[pyfunction]
fn _flags(x: ArrayLike) -> (bool, bool, bool) {
    let is_dense = |order: fn(usize) -> AxisOrder| layout::is_dense(&x, &order(x.ndim()));
    (
        is_dense(AxisOrder::row_major),
        is_dense(AxisOrder::column_major),
        x.access == Access::Writable,
    )
}

/// The object that owns its memory, unless it does itself.
#[pyfunction]
fn _base(x: ArrayLike) -> Result<Option<Value>> {
    let py = x.0.py();
    if let Some(base) =
        x.source(py).map(|x| x.getattr("base")).transpose()?.filter(|x| !x.is_none())
    {
        return Ok(Some(base));
    }
    // SAFETY: an owner clears the pointer as it is freed, and until then it is an object.
    let owner = unsafe { Borrowed::from_ptr_or_opt(py, x.slot.owner.get()) };
    // SAFETY: likewise.
    Ok(match owner.filter(|owner| unsafe { ffi::Py_REFCNT(owner.as_ptr()) } > 0) {
        Some(owner) => (!owner.is(&x.0)).then(|| owner.to_owned()),
        None if x.lens.is_whole() => None,
        None => Some(x.view(Lens::whole(&x.base())).wrap(py)?),
    })
}

/// Whether they are views of one slot.
#[pyfunction]
fn _share_base(a: ArrayLike, b: ArrayLike) -> bool {
    a.slot == b.slot
}

/// How many bytes after the start of its base NumPy would have its first element.
#[pyfunction]
fn _byte_offset(x: ArrayLike) -> usize {
    // Of a lens and its conjugate, one leaves the elements as they are stored.
    let stored = [x.lens.clone(), x.lens.clone().conj()];
    let found = stored.iter().find_map(|lens| lens.strides_over(&x.slot.order));
    found.map_or(0, |(offset, _)| offset * x.element_type().size())
}

/// Whether its memory is the host's, and another library has that too.
#[pyfunction]
fn _is_shared(x: ArrayLike) -> bool {
    x.slot.enter().shared_on() == Some(fusile::Device::Cpu)
}

/// Moves it to the CPU, with all its views.
#[pyfunction]
fn _bring_to_host(x: ArrayLike) -> Result<()> {
    Ok(x.slot.bring_to_host()?)
}

/// The address of its base, if another library has that memory too.
#[pyfunction]
fn _shared_address(x: ArrayLike) -> Option<usize> {
    x.slot.enter().shared_span().map(|span| span.start)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(
        module,
        _to_bytes,
        _from_bytes,
        _flags,
        _base,
        _share_base,
        _is_shared,
        _shared_address,
        _bring_to_host,
        _byte_offset
    );
    Ok(())
}
