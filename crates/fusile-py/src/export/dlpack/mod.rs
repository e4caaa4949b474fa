//! Export through DLPack.
//!
//! An array that can be written to is shared, as NumPy's would be: not every consumer heeds the flag
//! that says "read-only". Any other is shared only with one that speaks version 1, which has that flag.

pub mod abi;

use super::first_element;
use crate::array::Array;
use crate::error::Result;
use abi::*;
use fusile::Device;
use fusile::internal::{self, Memory, Snapshot};

use pyo3::{ffi, prelude::*};
use std::ffi::{CStr, c_void};
use std::sync::Arc;

trait Header {
    /// What its capsule is called until a consumer takes it.
    const NAME: &CStr;

    fn new(tensor: Tensor, flags: u64, deleter: Deleter) -> Self;
}

impl Header for Legacy {
    const NAME: &CStr = c"dltensor";

    fn new(tensor: Tensor, _: u64, deleter: Deleter) -> Legacy {
        Legacy { tensor, context: 0, deleter: Some(deleter) }
    }
}

impl Header for Versioned {
    const NAME: &CStr = c"dltensor_versioned";

    fn new(tensor: Tensor, flags: u64, deleter: Deleter) -> Versioned {
        Versioned { version: [1, 0], context: 0, deleter: Some(deleter), flags, tensor }
    }
}

/// A header, followed by what its pointers point into.
#[repr(C)]
struct Export<H> {
    header: H,
    shape_and_strides: Vec<i64>,
    memory: Arc<Memory>,
}

unsafe extern "C" fn delete<H>(export: *mut c_void) {
    // SAFETY: the pointer came from `capsule`'s box, and its one owner calls this once.
    drop(unsafe { Box::from_raw(export.cast::<Export<H>>()) });
}

unsafe extern "C" fn delete_if_untaken<H: Header>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes a live capsule. While it has its first name, it still owns the export.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, H::NAME.as_ptr()) != 0 {
            delete::<H>(ffi::PyCapsule_GetPointer(capsule, H::NAME.as_ptr()));
        }
    }
}

fn capsule<H: Header>(
    py: Python<'_>,
    snapshot: Snapshot,
    flags: u64,
) -> PyResult<Bound<'_, PyAny>> {
    let Snapshot { dtype, shape, strides, .. } = &snapshot;
    let shape_and_strides: Vec<i64> =
        shape.iter().map(|&n| n as i64).chain(strides.iter().map(|&by| by as i64)).collect();
    let tensor = Tensor {
        data: first_element(&snapshot),
        device: CPU.into(),
        ndim: shape.len() as i32,
        code: type_code(*dtype),
        bits: dtype.bits() as u8,
        lanes: 1,
        shape: shape_and_strides.as_ptr(),
        strides: shape_and_strides[shape.len()..].as_ptr(),
        byte_offset: 0,
    };
    let header = H::new(tensor, flags, delete::<H>);
    let export =
        Box::into_raw(Box::new(Export { header, shape_and_strides, memory: snapshot.memory }));
    // SAFETY: the name is static, and the capsule owns the export unless it could not be made.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(export.cast(), H::NAME.as_ptr(), Some(delete_if_untaken::<H>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete::<H>(export.cast()))
    }
}

/// The elements in a buffer that nothing else refers to.
fn private_copy(value: &fusile::Array) -> fusile::Result<Snapshot> {
    let shared = internal::row_major(value)?;
    let memory = Memory::copy_of(shared.bytes())?;
    Ok(Snapshot { memory: Arc::new(memory), offset: 0, ..shared })
}

#[pymethods]
impl Array {
    fn __dlpack_device__(&self) -> (i32, i32) {
        // DLPack's numbers for kinds of device. The last is for those that it has no name for.
        match self.home() {
            Device::Cpu => CPU,
            Device::Cuda(number) => (2, number.into()),
            Device::Vulkan(number) => (7, number.into()),
            Device::Metal(number) => (8, number.into()),
            Device::Rocm(number) => (10, number.into()),
            _ => (12, 0),
        }
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<&Bound<PyAny>>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        if stream.is_some() {
            raise!(PyValueError, "__dlpack__: Fusile has no streams to choose among");
        }
        if let Some(device) = dl_device.filter(|&device| device != CPU) {
            raise!(
                PyBufferError,
                "__dlpack__: cannot export to the device {device:?}, only to the CPU"
            );
        }
        if self.home() != Device::Cpu && (dl_device.is_none() || copy == Some(false)) {
            raise!(
                PyBufferError,
                "__dlpack__: an array on '{}' can only be copied to the CPU. Ask for device='cpu', or move it with to_device.",
                self.home()
            );
        }
        if copy != Some(true)
            && let Some(shared) = self.writable_snapshot()?
        {
            return Ok(match max_version {
                Some((1.., _)) => capsule::<Versioned>(py, shared, 0),
                _ => capsule::<Legacy>(py, shared, 0),
            }?);
        }
        let value = self.exportable()?;
        let copied = || py.detach(|| private_copy(&value));
        Ok(match (max_version, copy) {
            (Some((1.., _)), Some(true)) => capsule::<Versioned>(py, copied()?, IS_COPIED),
            (Some((1.., _)), _) => capsule::<Versioned>(py, self.snapshot()?, READ_ONLY),
            (_, Some(false)) if self.count() > 0 => raise!(
                PyBufferError,
                "__dlpack__: the memory is read-only, which needs version 1 of DLPack. Allow a copy."
            ),
            _ => capsule::<Legacy>(py, copied()?, IS_COPIED),
        }?)
    }
}
