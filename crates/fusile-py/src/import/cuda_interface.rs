//! Import through `__cuda_array_interface__`.

use super::share;
use crate::array::Object;
use crate::dtype;
use crate::error::Result;
use crate::region::Region;
use fusile::Device;
use fusile::internal::{self, Streams};
use pyo3::prelude::*;

/// An array in the memory that `source` describes, if it has the interface.
pub fn import<'py>(source: &Bound<'py, PyAny>) -> Result<Option<Object<'py>>> {
    let Some(interface) = source.getattr_opt("__cuda_array_interface__")? else { return Ok(None) };
    let optional = |key| interface.call_method1("get", (key,));
    if !optional("mask")?.is_none() {
        raise!(PyBufferError, "__cuda_array_interface__: an array with a mask cannot be shared");
    }
    let dtype::Spec(dtype) = interface.get_item("typestr")?.extract()?;
    let shape: Vec<usize> = interface.get_item("shape")?.extract()?;
    let strides: Option<Vec<isize>> = optional("strides")?.extract()?;
    let (address, is_read_only): (usize, bool) = interface.get_item("data")?.extract()?;
    internal::check_shape("__cuda_array_interface__", &shape)?;
    if strides.as_ref().is_some_and(|strides| strides.len() != shape.len()) {
        raise!(PyValueError, "__cuda_array_interface__: it needs one stride for each axis");
    }

    // An empty array has no address to tell its device by.
    let device = match shape.contains(&0) {
        true => Device::Cuda(0),
        false => Streams::cuda_device_of(address).map_err(fusile::Error::from)?,
    };
    match optional("stream")?.extract()? {
        None => {}
        Some(0) => raise!(PyValueError, "__cuda_array_interface__: the stream 0 is ambiguous"),
        Some(stream) => Streams::of(device)
            // SAFETY: the producer vouches for its stream.
            .and_then(|streams| unsafe { streams.follow(stream) })
            .map_err(fusile::Error::from)?,
    }
    let region = Region::new(address, dtype, &shape, strides.as_deref());
    let region = Region { is_writable: !is_read_only, device, ..region };
    // SAFETY: the interface describes memory that lives as long as its object does.
    let array = unsafe { share::remote(region, source.clone().unbind(), None) }?;
    array.wrap_operand(source.py()).map(Some)
}
