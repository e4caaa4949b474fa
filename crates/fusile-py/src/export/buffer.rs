//! Export through the buffer protocol: a snapshot, unless the consumer asks to write.

use super::first_element;
use crate::array::{Array, Object};
use crate::error::{Error, Result};
use fusile::internal::{self, AxisOrder, Snapshot};
use fusile::{DType, Device};
use pyo3::exceptions::{PyBufferError, PyKeyboardInterrupt};
use pyo3::{ffi, prelude::*};
use std::ffi::{CStr, c_int};

/// What a filled buffer points into.
struct Export {
    snapshot: Snapshot,
    shape_and_strides: Vec<isize>,
}

fn format(dtype: DType) -> Option<&'static CStr> {
    use DType::*;
    Some(match dtype {
        Bool => c"?",
        Int8 => c"b",
        Int16 => c"h",
        Int32 => c"i",
        Int64 => c"l",
        UInt8 => c"B",
        UInt16 => c"H",
        UInt32 => c"I",
        UInt64 => c"L",
        Float16 => c"e",
        Float32 => c"f",
        Float64 => c"d",
        Complex64 => c"Zf",
        Complex128 => c"Zd",
        BFloat16 => return None,
    })
}

impl Array {
    /// Its elements, laid out as a request with these `flags` needs them.
    fn buffer_for(&self, flags: c_int) -> Result<Snapshot> {
        let asks = |flag| flags & flag == flag;
        if self.home() != Device::Cpu {
            raise!(
                PyBufferError,
                "an array on '{}' has no buffer. Move it to the CPU.",
                self.home()
            );
        }
        let snapshot = match asks(ffi::PyBUF_WRITABLE) {
            true => self.writable_snapshot()?,
            false => Some(self.snapshot()?),
        };
        let Some(snapshot) = snapshot else { raise!(PyBufferError, "the array is read-only") };
        let [by_rows, by_columns] = [AxisOrder::row_major, AxisOrder::column_major]
            .map(|order| snapshot.is_dense(&order(self.ndim())));
        let needs_rows = asks(ffi::PyBUF_C_CONTIGUOUS) || !asks(ffi::PyBUF_STRIDES);
        let needs_any = asks(ffi::PyBUF_ANY_CONTIGUOUS) && !by_columns;
        if asks(ffi::PyBUF_F_CONTIGUOUS) && !by_columns {
            raise!(PyBufferError, "the array is not in column-major order");
        }
        if by_rows || !(needs_rows || needs_any) {
            return Ok(snapshot);
        }
        if asks(ffi::PyBUF_WRITABLE) {
            raise!(PyBufferError, "the array is not in row-major order");
        }
        Ok(internal::row_major(&self.value())?)
    }
}

/// NumPy discards an exporter's error and tries another way, so Ctrl-C is left pending instead.
fn keep_interrupt(py: Python, error: Error) -> Error {
    if !error.0.is_instance_of::<PyKeyboardInterrupt>(py) {
        return error;
    }
    // SAFETY: it can be called at any time.
    unsafe { ffi::PyErr_SetInterrupt() };
    PyBufferError::new_err("interrupted").into()
}

#[pymethods]
impl Array {
    unsafe fn __getbuffer__(slf: Object, view: *mut ffi::Py_buffer, flags: c_int) -> Result<()> {
        let (asks, dtype) = (|flag| flags & flag == flag, slf.get().element_type());
        let Some(format) = format(dtype) else {
            raise!(PyBufferError, "the buffer protocol has no format for {dtype}");
        };
        let snapshot =
            slf.get().buffer_for(flags).map_err(|error| keep_interrupt(slf.py(), error))?;
        let (rank, size) = (snapshot.shape.len(), dtype.size() as isize);
        // An axis that is never stepped has any stride, and consumers expect the row-major one.
        let usual = AxisOrder::row_major(rank).strides(&snapshot.shape);
        let stride = |k: usize| if snapshot.shape[k] > 1 { snapshot.strides[k] } else { usual[k] };
        let extents = snapshot.shape.iter().map(|&extent| extent as isize);
        let shape_and_strides = extents.chain((0..rank).map(|k| stride(k) * size)).collect();
        let mut export = Box::new(Export { snapshot, shape_and_strides });
        let [shape, strides] =
            [(ffi::PyBUF_ND, 0), (ffi::PyBUF_STRIDES, rank)].map(|(flag, at)| {
                let is_wanted = asks(flag) && rank > 0;
                if is_wanted {
                    export.shape_and_strides[at..].as_mut_ptr()
                } else {
                    std::ptr::null_mut()
                }
            });
        let filled = ffi::Py_buffer {
            buf: first_element(&export.snapshot).cast_mut().cast(),
            len: slf.get().count() as isize * size,
            itemsize: size,
            readonly: (!asks(ffi::PyBUF_WRITABLE)).into(),
            ndim: if asks(ffi::PyBUF_ND) { rank as c_int } else { 1 },
            format: if asks(ffi::PyBUF_FORMAT) {
                format.as_ptr().cast_mut()
            } else {
                std::ptr::null_mut()
            },
            shape,
            strides,
            suboffsets: std::ptr::null_mut(),
            internal: Box::into_raw(export).cast(),
            obj: slf.into_ptr(),
        };
        // SAFETY: Python passes a buffer for the exporter to fill.
        unsafe { view.write(filled) };
        Ok(())
    }

    unsafe fn __releasebuffer__(&self, view: *mut ffi::Py_buffer) {
        // SAFETY: `__getbuffer__` filled this buffer, and Python releases it once.
        drop(unsafe { Box::from_raw((*view).internal.cast::<Export>()) });
    }
}
