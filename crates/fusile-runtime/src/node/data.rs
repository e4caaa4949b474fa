//! A computed array's elements, on whichever device.

use crate::gpu::{Accelerator, Buffer};
use crate::memory::{Lease, Terms};
use crate::{Error, Memory, is_unique};
use fusile_ir::{AxisOrder, DType, Scalar};
use std::sync::Arc;

/// Computed elements, with no gaps between them.
#[derive(Clone, Debug)]
pub struct Dense {
    /// The elements. Nothing writes to them while this reference exists.
    pub memory: Arc<Memory>,
    /// How the axes lie in it.
    pub order: AxisOrder,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// The element of an array with no axes. Kernels take it as an argument.
    Scalar(Scalar),
    Dense(Dense),
    /// On a GPU, where even an array with no axes has a buffer.
    Remote(Arc<Buffer>, AxisOrder),
}

impl Data {
    /// The elements that fill `memory` in `order`.
    #[inline]
    pub fn of(dtype: DType, memory: Arc<Memory>, order: AxisOrder) -> Data {
        let rank = order.iter().len();
        match rank {
            0 => Data::Scalar(Scalar::read(dtype, memory.bytes())),
            _ => Data::Dense(Dense { memory, order }),
        }
    }

    /// Whether anything else can see its buffer: another node, a reader outside Fusile, or a lender
    /// that has not allowed writes.
    #[inline]
    pub fn is_shared(&self) -> bool {
        match self {
            Data::Scalar(_) => false,
            Data::Dense(Dense { memory, .. }) => !is_unique(memory) || memory.is_protected(),
            Data::Remote(buffer, _) => {
                !is_unique(buffer) || buffer.lease().is_some_and(|x| x.terms() != Terms::Exclusive)
            }
        }
    }

    /// The terms on which it is in memory that another library can see, if it is.
    #[inline]
    pub fn lease(&self) -> Option<&Arc<Lease>> {
        match self {
            Data::Scalar(_) => None,
            Data::Dense(dense) => dense.memory.lease(),
            Data::Remote(buffer, _) => buffer.lease(),
        }
    }

    /// Whether another library may change it after the present operation.
    #[inline]
    pub fn is_volatile(&self) -> bool {
        self.lease().is_some_and(|lease| lease.terms() == Terms::Volatile)
    }

    /// Its bytes and how they lie, if they are on the host and not [shared](Self::is_shared).
    #[inline]
    pub fn writable(&mut self) -> Option<(&mut [u8], &AxisOrder)> {
        let Data::Dense(Dense { memory, order }) = self else { return None };
        let memory = Memory::unshared(memory).filter(|memory| !memory.is_protected())?;
        Some((memory.bytes_mut(), order))
    }
}

/// A buffer, with no word of what lies in it.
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

    /// Whether its bytes came from another library.
    pub fn is_foreign(&self) -> bool {
        match self {
            Storage::Host(memory) => memory.is_foreign(),
            Storage::Gpu(buffer) => buffer.is_foreign(),
        }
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
