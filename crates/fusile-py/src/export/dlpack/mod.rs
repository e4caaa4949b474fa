//! Export through DLPack.
//!
//! An array on the CPU, CUDA or ROCm is shared, as NumPy's would be. A read-only one is shared only with a consumer
//! of version 1, which can be told so.

pub mod abi;

use super::Exported;
use crate::array::Array;
use crate::error::Result;
use crate::region::{Region, pointer};
use abi::*;
use fusile::Device;
use fusile::internal::Streams;
use pyo3::{ffi, prelude::*};
use std::ffi::{CStr, c_void};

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
    _elements: Exported,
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
    elements: Exported,
    flags: u64,
) -> PyResult<Bound<'_, PyAny>> {
    let Region { address, dtype, shape, strides, device, .. } = &elements.region;
    let steps = strides.iter().map(|stride| (stride / dtype.size() as isize) as i64);
    let shape_and_strides: Vec<i64> = shape.iter().map(|&n| n as i64).chain(steps).collect();
    let tensor = Tensor {
        data: pointer(*address),
        device: device_code(*device).into(),
        ndim: shape.len() as i32,
        code: type_code(*dtype),
        bits: dtype.bits() as u8,
        lanes: 1,
        shape: shape_and_strides.as_ptr(),
        strides: shape_and_strides[shape.len()..].as_ptr(),
        byte_offset: 0,
    };
    let header = H::new(tensor, flags, delete::<H>);
    let export = Box::into_raw(Box::new(Export { header, shape_and_strides, _elements: elements }));
    // SAFETY: the name is static, and the capsule owns the export unless it could not be made.
    unsafe {
        let capsule =
            ffi::PyCapsule_New(export.cast(), H::NAME.as_ptr(), Some(delete_if_untaken::<H>));
        Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete::<H>(export.cast()))
    }
}

/// The consumer's `stream` on `device`, if it must be told to wait for Fusile's. The default one always does.
fn follower(device: Device, stream: Option<isize>) -> Result<Option<usize>> {
    match (device, stream) {
        (Device::Cpu, Some(_)) => {
            raise!(PyValueError, "__dlpack__: the CPU has no streams to choose among")
        }
        (_, None | Some(-1)) | (Device::Cuda(_), Some(1)) | (Device::Rocm(_), Some(0)) => Ok(None),
        (Device::Cuda(_), Some(stream @ 2..)) | (Device::Rocm(_), Some(stream @ 3..)) => {
            Ok(Some(stream as usize))
        }
        (_, Some(stream)) => {
            raise!(PyValueError, "__dlpack__: {stream} is not a stream of '{device}'")
        }
    }
}

#[pymethods]
impl Array {
    fn __dlpack_device__(&self) -> (i32, i32) {
        device_code(self.home())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<isize>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> Result<Bound<'py, PyAny>> {
        let (home, wanted) = (self.home(), dl_device.unwrap_or(self.__dlpack_device__()));
        let reachable = [Device::Cpu, home].into_iter().find(|&x| device_code(x) == wanted);
        let Some(device) = reachable.filter(|&x| sharing_device(wanted) == Some(x)) else {
            raise!(
                PyBufferError,
                "__dlpack__: an array on '{home}' cannot be exported to the device {wanted:?}. Any array can be copied to the CPU: move it there first, with to_device('cpu')."
            );
        };
        if device != home && copy == Some(false) {
            raise!(PyBufferError, "__dlpack__: an array on '{home}' can only be copied to the CPU");
        }
        let follower = follower(device, stream)?;
        let is_versioned = matches!(max_version, Some((1.., _)));
        let can_share =
            self.can_be_lent_on(device)? && (is_versioned || self.check_writable().is_ok());
        if copy == Some(false) && !can_share && self.count() > 0 {
            raise!(
                PyBufferError,
                "__dlpack__: this array cannot be shared, or is read-only, which needs version 1 of DLPack. Allow a copy."
            );
        }
        let elements = match device {
            _ if can_share && copy != Some(true) => self.lend(device, false)?,
            Device::Cpu => self.export_copy()?,
            _ => self.export_remote_copy(device)?,
        };
        if let Some(stream) = follower {
            // SAFETY: the consumer vouches for its stream.
            let led = Streams::of(device).and_then(|streams| unsafe { streams.lead(stream) });
            led.map_err(fusile::Error::from)?;
        }
        let flags = match &elements {
            copied if copied.is_copy() && self.count() > 0 => IS_COPIED,
            shared if !shared.region.is_writable => READ_ONLY,
            _ => 0,
        };
        let make = if is_versioned { capsule::<Versioned> } else { capsule::<Legacy> };
        Ok(make(py, elements, flags)?)
    }
}
