//! Copies from the buffer protocol, with any strides and either byte order.

use crate::array::Array;
use crate::error::Result;
use crate::layout;
use fusile::internal::{self, AxisOrder, Shape, Strides};
use fusile::{DType, Kind};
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

/// A copy of `object`'s buffer, if it has one of numbers. Its bits are read as `dtype` if that is
/// given, and of the same size.
pub fn read(object: &Bound<PyAny>, dtype: Option<DType>) -> Result<Option<Array>> {
    // NumPy's scalars of other dtypes, such as dates, export their bytes as an array.
    let Some(borrow) = Borrow::of(object) else { return Ok(None) };
    if borrow.buffer.ndim > 0
        && object.getattr_opt("ndim")?.is_some_and(|ndim| ndim.eq(0).unwrap_or(false))
    {
        return Ok(None);
    }
    let size = borrow.buffer.itemsize as usize;
    let Some((parsed, swapped)) = parse(borrow.format(), size) else { return Ok(None) };
    let dtype = dtype.filter(|dtype| dtype.size() == size).unwrap_or(parsed);
    let shape: Shape = borrow
        .per_axis(borrow.buffer.shape)
        .unwrap_or_default()
        .iter()
        .map(|&n| n as usize)
        .collect();
    let strides: Strides = match borrow.per_axis(borrow.buffer.strides) {
        Some(strides) => strides.into(),
        None => AxisOrder::row_major(shape.len())
            .strides(&shape)
            .iter()
            .map(|by| by * size as isize)
            .collect(),
    };
    let order = layout::by_size(&strides);
    let axes: Vec<_> = order.iter().map(|axis| (shape[axis], strides[axis])).collect();
    let value = internal::from_bytes("asarray", dtype, &shape, order.clone(), |bytes| {
        if !bytes.is_empty() {
            // SAFETY: the exporter vouches for an element at every index of its shape.
            unsafe { gather(borrow.buffer.buf.cast(), &axes, size, bytes) };
        }
        if swapped {
            bytes.chunks_exact_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    })?;
    Ok(Some(Array::new(value, order)))
}

/// Fills `target` with elements of `size` bytes, along `axes`: pairs of an extent and a stride.
///
/// # Safety
/// Each element that `axes` reach from `source` must be readable.
unsafe fn gather(source: *const u8, axes: &[(usize, isize)], size: usize, target: &mut [u8]) {
    let dense = |run: usize, &(extent, stride): &(usize, isize)| {
        (extent == 1 || stride == run as isize).then_some(run * extent)
    };
    // SAFETY: every read is of elements that `axes` reach.
    unsafe {
        match axes {
            _ if axes.iter().try_rfold(size, dense).is_some() => {
                source.copy_to_nonoverlapping(target.as_mut_ptr(), target.len());
            }
            [(_, stride)] if size == 4 => gather_row::<4>(source, *stride, target),
            [(_, stride)] if size == 8 => gather_row::<8>(source, *stride, target),
            [(extent, stride), inner @ ..] => {
                for (at, part) in target.chunks_exact_mut(target.len() / extent).enumerate() {
                    gather(source.offset(at as isize * stride), inner, size, part);
                }
            }
            [] => unreachable!("one element is dense"),
        }
    }
}

/// [`gather`] along one axis, with no call for each element.
unsafe fn gather_row<const SIZE: usize>(source: *const u8, stride: isize, target: &mut [u8]) {
    for (at, element) in target.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        // SAFETY: the caller vouches for this element, and bytes need no alignment.
        *element = unsafe { source.offset(at as isize * stride).cast::<[u8; SIZE]>().read() };
    }
}
