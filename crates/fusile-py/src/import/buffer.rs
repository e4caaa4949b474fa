//! Reads the buffer protocol, with any strides and either byte order.

use super::region::Region;
use crate::array::Array;
use crate::error::Result;
use fusile::internal::{Shape, check_shape};
use fusile::{DType, Kind};
use pyo3::types::PyMemoryView;
use pyo3::{ffi, prelude::*};
use std::ffi::CStr;

/// An exporter's memory, borrowed until this is dropped. It is boxed as it may point into itself.
struct Borrow<'py> {
    buffer: Box<ffi::Py_buffer>,
    _attached: Python<'py>,
}

impl<'py> Borrow<'py> {
    fn of(object: &Bound<'py, PyAny>) -> Option<Borrow<'py>> {
        let mut buffer = Box::new(ffi::Py_buffer::new());
        // SAFETY: the object is alive, and the buffer is ours for the exporter to fill.
        if unsafe { ffi::PyObject_GetBuffer(object.as_ptr(), &mut *buffer, ffi::PyBUF_RECORDS_RO) }
            != 0
        {
            drop(PyErr::take(object.py()));
            return None;
        }
        Some(Borrow { buffer, _attached: object.py() })
    }

    /// Its shape or its strides, which may be absent when they go without saying.
    fn per_axis(&self, values: *const isize) -> Option<&[isize]> {
        // SAFETY: the protocol gives `ndim` values, which last as long as the borrow.
        (!values.is_null())
            .then(|| unsafe { std::slice::from_raw_parts(values, self.buffer.ndim as usize) })
    }

    fn format(&self) -> &[u8] {
        let format = self.buffer.format;
        // SAFETY: a format is a C string that lasts as long as the borrow.
        if format.is_null() { b"B" } else { unsafe { CStr::from_ptr(format) }.to_bytes() }
    }
}

impl Drop for Borrow<'_> {
    fn drop(&mut self) {
        // SAFETY: the exporter filled this buffer, and the thread is attached to the interpreter.
        unsafe { ffi::PyBuffer_Release(&mut *self.buffer) }
    }
}

/// The dtype that a `struct` format describes, and whether its bytes are in the other order.
fn parse(format: &[u8], size: usize) -> Option<(DType, bool)> {
    let (swapped, code) = match format {
        [b'<', code @ ..] => (cfg!(target_endian = "big"), code),
        [b'>' | b'!', code @ ..] => (cfg!(target_endian = "little"), code),
        [b'@' | b'=' | b'^', code @ ..] | code => (false, code),
    };
    let kind = match code {
        b"?" => Kind::Bool,
        b"b" | b"h" | b"i" | b"l" | b"q" | b"n" => Kind::Signed,
        b"B" | b"H" | b"I" | b"L" | b"Q" | b"N" => Kind::Unsigned,
        b"e" | b"f" | b"d" => Kind::Float,
        b"Zf" | b"Zd" | b"F" | b"D" => Kind::Complex,
        _ => return None,
    };
    Some((DType::of(kind, size)?, swapped))
}

/// Where `object`'s elements are while it is borrowed, if it has a buffer of numbers. Their bits
/// are read as `dtype` if that is given, and of the same size.
fn describe<'py>(
    object: &Bound<'py, PyAny>,
    dtype: Option<DType>,
) -> Result<Option<(Region, Borrow<'py>)>> {
    let Some(borrow) = Borrow::of(object) else { return Ok(None) };
    // NumPy's scalars of other dtypes, such as dates, export their bytes as an array.
    if borrow.buffer.ndim > 0
        && object.getattr_opt("ndim")?.is_some_and(|ndim| ndim.eq(0).unwrap_or(false))
    {
        return Ok(None);
    }
    let size = borrow.buffer.itemsize as usize;
    let Some((parsed, is_swapped)) = parse(borrow.format(), size) else { return Ok(None) };
    let dtype = dtype.filter(|dtype| dtype.size() == size).unwrap_or(parsed);
    let extents = borrow.per_axis(borrow.buffer.shape).unwrap_or_default();
    let shape: Shape = extents.iter().map(|&n| n as usize).collect();
    check_shape("asarray", &shape)?;
    let strides = borrow.per_axis(borrow.buffer.strides).map(Into::into);
    let region = Region {
        is_swapped,
        is_writable: borrow.buffer.readonly == 0,
        ..Region::new(borrow.buffer.buf.expose_provenance(), dtype, shape, strides)
    };
    Ok(Some((region, borrow)))
}

/// A copy of `object`'s buffer, as [`describe`] finds it.
pub fn read(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Option<Array>> {
    // SAFETY: the exporter vouches for the region while it is borrowed.
    describe(object, dtype)?.map(|(region, _borrow)| unsafe { region.copy() }).transpose()
}

/// `object`'s buffer, as [`describe`] finds it, and what keeps it there.
pub fn hold(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Option<(Region, Py<PyAny>)>> {
    let Some((region, _borrow)) = describe(object, dtype)? else { return Ok(None) };
    Ok(Some((region, PyMemoryView::from(object)?.into_any().unbind())))
}
