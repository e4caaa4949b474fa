//! Buffers, in memory that the host and the GPU share.

use super::Object;
use super::queue::Queue;
use crate::Error;
use crate::gpu::spare::{self, Spares, size_class};
use objc2::runtime::ProtocolObject;
use objc2_metal::{MTLBuffer, MTLDevice, MTLResource, MTLResourceOptions};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct State {
    pub queue: Queue,
    pub spares: Spares<(), Block>,
}

pub struct Block {
    raw: Object<dyn MTLBuffer>,
    last_batch: AtomicU64,
}

// SAFETY: a Metal buffer may be used from any thread, and the queue's lock guards its contents.
unsafe impl Send for Block {}
// SAFETY: as above.
unsafe impl Sync for Block {}

impl Block {
    pub fn address(&self) -> u64 {
        self.raw.gpuAddress()
    }

    /// The buffer, which is now kept until `batch` has finished.
    pub fn use_in(&self, batch: u64) -> &ProtocolObject<dyn MTLResource> {
        self.last_batch.store(batch, Relaxed);
        ProtocolObject::from_ref(&*self.raw)
    }

    /// Its first `len` bytes, once no command uses them.
    fn contents(&self, queue: &mut Queue, len: usize) -> Result<*mut u8, Error> {
        assert!(len <= self.raw.length(), "the bytes overrun the buffer");
        queue.wait(self.last_batch.load(Relaxed))?;
        Ok(self.raw.contents().as_ptr().cast())
    }

    pub fn write(&self, queue: &mut Queue, bytes: &[u8]) -> Result<(), Error> {
        let start = self.contents(queue, bytes.len())?;
        // SAFETY: the buffer is large enough and idle, and `queue` keeps it so.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    pub fn read(&self, queue: &mut Queue, bytes: &mut [u8]) -> Result<(), Error> {
        let start = self.contents(queue, bytes.len())?;
        // SAFETY: the buffer is large enough and idle, and `queue` keeps it so.
        unsafe { start.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }
}

/// A block of at least `bytes`, which `reuse` may find among the spares. Before it fails, it waits
/// for the device and frees those.
pub fn take(
    device: &ProtocolObject<dyn MTLDevice>,
    state: &mut State,
    bytes: usize,
    reuse: fn(&mut Spares<(), Block>, (), u64, u64) -> Option<Block>,
) -> Result<Block, Error> {
    let largest = device.maxBufferLength();
    if bytes > largest {
        return Err(Error::OutOfMemory { bytes });
    }
    let (size, finished) = (size_class(bytes as u64).min(largest as u64), state.queue.catch_up()?);
    if let Some(block) = reuse(&mut state.spares, (), size, finished) {
        return Ok(block);
    }
    // Metal grants more than it can keep resident, and then fails the commands that use it.
    let fits =
        || device.currentAllocatedSize() as u64 + size <= device.recommendedMaxWorkingSetSize();
    let options = MTLResourceOptions::StorageModeShared;
    let create = || fits().then(|| device.newBufferWithLength_options(size as usize, options))?;
    let raw = match create() {
        Some(raw) => raw,
        None => {
            state.queue.wait(u64::MAX)?;
            while state.spares.take_surplus(0, state.queue.finished()).is_some() {}
            create().ok_or(Error::OutOfMemory { bytes })?
        }
    };
    Ok(Block { raw, last_batch: 0.into() })
}

/// Commands may still be using `block`.
pub fn give_back(state: &mut State, block: Block) {
    state.spares.put((), block.raw.length() as u64, block.last_batch.load(Relaxed), block);
    while state.spares.take_surplus(spare::CAP, state.queue.finished()).is_some() {}
}
