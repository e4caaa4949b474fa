//! An array's buffer, on whichever device.

use crate::gpu::{Accelerator, Buffer};
use crate::lazy::node::Data;
use crate::{Error, Memory};
use fusile_ir::{AxisOrder, DType};
use std::sync::Arc;

#[derive(Clone)]
pub enum Storage {
    Host(Arc<Memory>),
    Gpu(Arc<Buffer>),
}

impl Storage {
    /// Where `data` is, and how it lies there, unless it is a scalar.
    #[inline]
    pub fn of(data: &Data) -> Option<(Storage, &AxisOrder)> {
        match data {
            Data::Scalar(_) => None,
            Data::Dense(dense) => Some((Storage::Host(dense.memory.clone()), &dense.order)),
            Data::Remote(buffer, order) => Some((Storage::Gpu(buffer.clone()), order)),
        }
    }

    /// The elements that fill it in `order`.
    #[inline]
    pub fn into_data(self, dtype: DType, order: AxisOrder) -> Data {
        match self {
            Storage::Host(memory) => Data::of(dtype, memory, order),
            Storage::Gpu(buffer) => Data::Remote(buffer, order),
        }
    }

    /// How many references to the buffer there are, this one among them. A lender that has not
    /// allowed writes counts as one.
    #[inline]
    pub fn holders(&self) -> usize {
        match self {
            Storage::Host(memory) => Arc::strong_count(memory) + usize::from(memory.is_protected()),
            Storage::Gpu(buffer) => Arc::strong_count(buffer),
        }
    }

    /// Becomes a copy on `gpu`, or on the host if there is none, unless it is there already.
    #[inline]
    pub fn bring_to(&mut self, gpu: Option<&'static Accelerator>) -> Result<(), Error> {
        if let Storage::Gpu(buffer) = self
            && gpu.is_none_or(|gpu| gpu.device != buffer.owner.device)
        {
            *self = Storage::Host(buffer.download()?.into());
        }
        if let (Storage::Host(memory), Some(gpu)) = (&self, gpu) {
            *self = Storage::Gpu(gpu.upload(memory.bytes())?.into());
        }
        Ok(())
    }

    #[inline]
    pub fn host(&self) -> &Memory {
        let Storage::Host(memory) = self else { unreachable!("it was brought to the host") };
        memory
    }

    pub fn gpu(&self) -> &Buffer {
        let Storage::Gpu(buffer) = self else { unreachable!("it was brought to the GPU") };
        buffer
    }
}
