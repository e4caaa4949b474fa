//! Import through DLPack.

use super::share;
use crate::arguments;
use crate::array::{Array, Object};
use crate::error::Result;
use crate::export::dlpack::abi::*;
use crate::region::Region;
use fusile::internal::{Shape, Streams, Strides};
use fusile::{DType, Device};
use numpy::PyUntypedArray;
use pyo3::exceptions::PyTypeError;
use pyo3::types::PyDict;
use pyo3::{ffi, prelude::*};
use std::ffi::{CStr, c_void};

/// A tensor that has been taken from its capsule, and must be deleted once.
#[pyclass(frozen, name = "_Tensor", module = "fusile._core")]
struct Taken {
    header: usize,
    deleter: Option<Deleter>,
}

impl Drop for Taken {
    fn drop(&mut self) {
        // SAFETY: the producer's deleter takes its header, and nothing else will call it.
        self.deleter.inspect(|delete| unsafe {
            delete(std::ptr::with_exposed_provenance_mut(self.header))
        });
    }
}

/// The header in `capsule`, if that is called `name`. It is renamed to `used`, and the caller owns the header.
fn take(capsule: &Bound<PyAny>, name: &CStr, used: &'static CStr) -> Option<*mut c_void> {
    // SAFETY: the object is alive, and is found to be a capsule before it is used as one.
    unsafe {
        (ffi::PyCapsule_IsValid(capsule.as_ptr(), name.as_ptr()) != 0).then(|| {
            let header = ffi::PyCapsule_GetPointer(capsule.as_ptr(), name.as_ptr());
            ffi::PyCapsule_SetName(capsule.as_ptr(), used.as_ptr());
            header
        })
    }
}

/// The GPU that `source` is on, if Fusile can share that kind's memory.
pub fn gpu_of(source: &Bound<PyAny>) -> Option<Device> {
    let code = source.call_method0("__dlpack_device__").ok()?.extract().ok()?;
    sharing_device(code).filter(|&device| device != Device::Cpu)
}

/// Asks `source` for a capsule, in the memory of `device` if one is given.
fn request<'py>(
    source: &Bound<'py, PyAny>,
    device: Option<Device>,
    copy: Option<bool>,
) -> Result<Bound<'py, PyAny>> {
    let (py, export) = (source.py(), source.getattr("__dlpack__")?);
    let ordering = PyDict::new(py);
    if let Some(gpu) = device.filter(|&device| device != Device::Cpu) {
        let stream = Streams::of(gpu).and_then(|streams| streams.own());
        ordering.set_item("stream", stream.map_err(fusile::Error::from)?)?;
    }
    let wishes = ordering.copy()?;
    wishes.set_item("max_version", (1, 0))?;
    wishes
        .set_item("dl_device", device.filter(|&device| device == Device::Cpu).map(device_code))?;
    wishes.set_item("copy", copy.filter(|copy| !copy))?;
    Ok(match export.call((), Some(&wishes)) {
        // A producer from before version 1 knows only of streams.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => export.call((), Some(&ordering)),
        capsule => capsule,
    }?)
}

/// Where the elements of `source` are, and what keeps them there.
fn hold(
    source: &Bound<PyAny>,
    device: Option<Device>,
    copy: Option<bool>,
) -> Result<(Region, Py<PyAny>)> {
    let capsule = request(source, device, copy)?;
    // SAFETY: a capsule's name says which header it has, and that lasts until it is deleted.
    let (header, deleter, tensor, flags, major) = unsafe {
        if let Some(header) = take(&capsule, c"dltensor_versioned", c"used_dltensor_versioned") {
            let Versioned { deleter, tensor, flags, version, .. } = &*header.cast();
            (header, *deleter, tensor, *flags, version[0])
        } else if let Some(header) = take(&capsule, c"dltensor", c"used_dltensor") {
            // It cannot say whether it may be written to, and JAX's may not.
            let Legacy { deleter, tensor, .. } = &*header.cast();
            (header, *deleter, tensor, READ_ONLY, 1)
        } else {
            raise!(PyBufferError, "from_dlpack: __dlpack__ gave no unused DLPack capsule");
        }
    };
    let owner = Py::new(source.py(), Taken { header: header.expose_provenance(), deleter })?;
    if major != 1 {
        raise!(PyBufferError, "from_dlpack: version {major} of DLPack is not supported");
    }
    // SAFETY: the producer vouches for the tensor, which the owner keeps.
    let region = unsafe { describe(tensor) }?;
    Ok((Region { is_writable: flags & READ_ONLY == 0, ..region }, owner.into_any()))
}

/// # Safety
/// The tensor's shape, and its strides if it has any, have `ndim` entries.
unsafe fn describe(tensor: &Tensor) -> Result<Region> {
    let Tensor { device, code, bits, lanes, .. } = *tensor;
    let Some(device) = sharing_device(device.into()) else {
        raise!(
            PyBufferError,
            "from_dlpack: only the memory of the CPU, CUDA and ROCm can be shared. Move the array to the CPU with \
             its own library, or pass a device if that has version 1 of DLPack, to have it copied."
        );
    };
    let is_meant =
        |dtype: &DType| (type_code(*dtype), dtype.bits() as u8, 1) == (code, bits, lanes);
    let Some(dtype) = DType::ALL.into_iter().find(is_meant) else {
        raise!(PyBufferError, "from_dlpack: Fusile has no dtype for code {code} with {bits} bits");
    };
    // SAFETY: as the caller promises.
    let per_axis =
        |values: *const i64| (0..tensor.ndim).map(move |k| unsafe { *values.offset(k as isize) });
    let shape: Shape = per_axis(tensor.shape).map(|extent| extent as usize).collect();
    fusile::internal::check_shape("from_dlpack", &shape)?;
    let in_bytes = |stride| stride as isize * dtype.size() as isize;
    let strides: Option<Strides> =
        (!tensor.strides.is_null()).then(|| per_axis(tensor.strides).map(in_bytes).collect());
    let address = tensor.data.expose_provenance() + tensor.byte_offset as usize;
    Ok(Region { device, ..Region::new(address, dtype, &shape, strides.as_deref()) })
}

/// An array that shares the memory of `x`, which is any library's. It is where `x` is, unless it is
/// given another `device` and so copied.
#[pyfunction]
#[pyo3(signature = (x, /, *, device = None, copy = None))]
pub fn from_dlpack<'py>(
    x: &Bound<'py, PyAny>,
    device: Option<&str>,
    copy: Option<bool>,
) -> Result<Object<'py>> {
    if x.is_instance_of::<Array>() {
        return crate::create::asarray(x, None, device, copy, None);
    }
    let device = arguments::device(device)?;
    let home = gpu_of(x).unwrap_or(Device::Cpu);
    let moves = device.is_some_and(|device| device != home);
    if moves && copy == Some(false) {
        raise!(PyBufferError, "from_dlpack: moving to another device needs a copy");
    }
    // An array of NumPy's is shared as `asarray` would, which can tell when it has let go.
    let found = x
        .cast::<PyUntypedArray>()
        .ok()
        .and_then(Region::of)
        .map(|region| (region, x.clone().unbind()));
    // A move goes through the host, so that Fusile need not have the device that the array leaves.
    let wanted =
        if moves { Some(Device::Cpu) } else { device.or((home != Device::Cpu).then_some(home)) };
    let (region, owner) = found.map_or_else(|| hold(x, wanted, copy), Ok)?;
    if region.device != Device::Cpu {
        // SAFETY: the owner keeps the region.
        let array = unsafe { share::remote(region, owner, copy) }?;
        return Array::on(array.wrap_operand(x.py())?, device);
    }
    // SAFETY: the owner keeps the region, and is alive until this returns.
    let array = unsafe {
        match copy {
            _ if moves || copy == Some(true) => region.copy()?,
            _ if region.can_be_shared() => share::alone(&region, owner)?,
            Some(_) => raise!(
                PyBufferError,
                "from_dlpack: only aligned elements that do not overlap can be shared. Allow a copy."
            ),
            None => region.copy()?.read_only(),
        }
    };
    array.settle(device.or(Some(Device::Cpu)))?;
    array.wrap_operand(x.py())
}
