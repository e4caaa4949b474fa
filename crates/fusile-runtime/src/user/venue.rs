//! The device that a launch runs on, and its buffers there.

use crate::gpu::Accelerator;
use crate::lazy::home::Home;
use crate::lazy::node::{Node, Op};
use crate::storage::Storage;
use crate::threads::Split;
use crate::{Device, Error, Lazy, Memory, evaluate};
use fusile_ir::{AxisOrder, DType, Elementwise, Shape};
use std::sync::Arc;

/// Where a launch runs, and its results belong.
#[derive(Clone, Copy)]
pub struct Venue {
    pub device: Device,
    pub gpu: Option<&'static Accelerator>,
    home: Home,
}

impl Venue {
    /// The device of these arrays.
    pub fn of(arrays: &[&Lazy]) -> Result<Venue, Error> {
        let device = evaluate::device_for(arrays)?;
        Ok(Venue { device, gpu: device.open()?, home: Home::of(arrays) })
    }

    /// The elements of `array` in a buffer here, and how they lie in it.
    pub fn fetch(self, array: &Lazy) -> Result<(Storage, AxisOrder), Error> {
        evaluate(&[array])?;
        let (mut storage, order) = match array.0.data.get().and_then(Storage::of) {
            Some((storage, order)) => (storage, order.clone()),
            None => (Storage::Host(array.dense()?.memory), AxisOrder::row_major(0)),
        };
        storage.bring_to(self.gpu)?;
        Ok((storage, order))
    }

    /// The array that fills `storage` in `order`.
    pub fn publish(
        self,
        dtype: DType,
        shape: &[usize],
        storage: Storage,
        order: AxisOrder,
    ) -> Lazy {
        Node::computed(dtype, shape.into(), self.home, storage.into_data(dtype, order))
    }

    /// The vector that fills `storage`.
    pub fn vector(self, dtype: DType, len: usize, storage: &Storage) -> Lazy {
        self.publish(dtype, &[len], storage.clone(), AxisOrder::row_major(1))
    }

    /// # Safety
    /// No element is read before it is written.
    pub unsafe fn allocate(self, dtype: DType, len: usize) -> Result<Storage, Error> {
        let bytes = len.saturating_mul(dtype.size());
        Ok(match self.gpu {
            Some(gpu) => Storage::Gpu(gpu.allocate(bytes)?.into()),
            // SAFETY: the caller's promise.
            None => Storage::Host(unsafe { Memory::uninitialised(bytes) }?.into()),
        })
    }

    pub fn duplicate(self, dtype: DType, len: usize, storage: &Storage) -> Result<Storage, Error> {
        if let Storage::Host(memory) = storage {
            return Ok(Storage::Host(Arc::new(copy(memory)?)));
        }
        let (source, same) =
            (self.vector(dtype, len, storage), Op::Elementwise(Elementwise::Cast(dtype)));
        Ok(self
            .fetch(&Node::pending(dtype, Shape::from_elem(len, 1), self.home, same, &[&source]))?
            .0)
    }
}

fn copy(from: &Memory) -> Result<Memory, Error> {
    const PIECE: usize = 16 << 10;
    let source = from.bytes();
    let split = Split::of(source.len().div_ceil(PIECE), 0.0, 2.0 * source.len() as f64)?;
    // SAFETY: every byte is written below.
    let to = unsafe { Memory::uninitialised(source.len()) }?;
    split.run(|_, pieces| {
        let bytes = pieces.start as usize * PIECE..source.len().min(pieces.end as usize * PIECE);
        // SAFETY: the buffers are distinct and equally long, and each piece is copied by one thread.
        unsafe {
            let start = to.raw().cast::<u8>().add(bytes.start).as_ptr();
            start.copy_from_nonoverlapping(source[bytes.clone()].as_ptr(), bytes.len());
        }
    });
    Ok(to)
}
