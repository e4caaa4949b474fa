//! Host memory for arrays.

mod fence;
mod lease;
mod pool;
mod room;
mod small;

pub(crate) use fence::set_fence;
pub use lease::Owner;
pub(crate) use lease::{Elsewhere, Lease, Terms};
pub use room::require_room;
pub(crate) use small::CLASSES as SMALL_CLASSES;

use crate::config::Fence;
use crate::{Error, stats};
use fence::Fenced;
use fusile_ir::DType;
use std::ptr::NonNull;
use std::sync::Arc;

/// Every new buffer starts on a cache line, which streaming stores rely on.
const ALIGNMENT: usize = 64;

/// From this size, buffers are mapped and pooled; below it the global allocator does as well.
const POOLED_FROM: usize = 64 << 10;

/// A buffer of bytes, aligned for any dtype unless it is lent, and then for its own.
#[derive(Debug)]
pub struct Memory {
    start: NonNull<u8>,
    len: usize,
    /// Whether it holds an array, and so shows in the statistics.
    is_counted: bool,
    lease: Option<Arc<Lease>>,
    fenced: Option<Box<Fenced>>,
}

// SAFETY: a `Memory` owns its bytes, as a `Box<[u8]>` does.
unsafe impl Send for Memory {}
// SAFETY: shared references only read, except in a launch that has been given the buffer to write.
unsafe impl Sync for Memory {}

impl Memory {
    /// A buffer of `len` bytes, for the caller to fill. Until then their values are arbitrary.
    pub fn new(len: usize) -> Result<Memory, Error> {
        Memory::initialised(len, 1)
    }

    /// The same for a plan's result, which a kernel or a routine may fill.
    pub(crate) fn for_any_step(len: usize) -> Result<Memory, Error> {
        Memory::initialised(len, ALIGNMENT)
    }

    fn initialised(len: usize, least_alignment: usize) -> Result<Memory, Error> {
        // SAFETY: a pooled buffer is always initialised, and any other is cleared here.
        unsafe {
            let memory = Memory::allocate(len, least_alignment)?.counted();
            if len < POOLED_FROM {
                memory.start.write_bytes(0, len);
            }
            Ok(memory)
        }
    }

    /// A buffer that holds these bytes.
    pub fn copy_of(bytes: &[u8]) -> Result<Memory, Error> {
        // SAFETY: the new buffer has that length, and all of it is written here.
        unsafe {
            let memory = Memory::for_import(bytes.len())?;
            memory.start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(memory)
        }
    }

    /// A buffer of zeros in new pages, which take no memory until they are written.
    pub(crate) fn fresh_zeros(len: usize) -> Result<Memory, Error> {
        assert!(len >= POOLED_FROM);
        let start = pool::take_fresh(len).ok_or(Error::OutOfMemory { bytes: len })?;
        Ok(Memory { start, len, is_counted: false, lease: None, fenced: None }.counted())
    }

    /// The same elements of `dtype`. If they are bools from another library, each is now 0 or 1.
    pub fn with_bools_mended(mut self, dtype: DType) -> Memory {
        if dtype == DType::Bool {
            self.bytes_mut().iter_mut().for_each(|byte| *byte = (*byte).min(1));
        }
        self
    }

    /// # Safety
    /// Every byte must be written before it is read.
    pub(crate) unsafe fn uninitialised(len: usize) -> Result<Memory, Error> {
        Ok(Memory::scratch(len)?.counted())
    }

    /// The same for a copy of another owner's elements, which a test's fence follows to the byte.
    ///
    /// # Safety
    /// Every byte must be written before it is read.
    pub(crate) unsafe fn for_import(len: usize) -> Result<Memory, Error> {
        Ok(Memory::allocate(len, 1)?.counted())
    }

    fn counted(mut self) -> Memory {
        stats::count_allocation(self.len);
        self.is_counted = true;
        self
    }

    /// Working memory for a kernel, to be reached only through [`raw`](Self::raw).
    pub(crate) fn scratch(len: usize) -> Result<Memory, Error> {
        Memory::allocate(len, ALIGNMENT)
    }

    /// Only behind a test's fence is it aligned as little as `least_alignment` and its length allow.
    #[inline]
    fn allocate(len: usize, least_alignment: usize) -> Result<Memory, Error> {
        if let Some(fence) = fence::in_force() {
            return Memory::against(fence, len, least_alignment);
        }
        let start = if len < POOLED_FROM {
            // SAFETY: the layout's size is not zero.
            NonNull::new(unsafe { std::alloc::alloc(small::layout(len)) })
        } else {
            pool::take(len)
        };
        let start = start.ok_or(Error::OutOfMemory { bytes: len })?;
        Ok(Memory { start, len, is_counted: false, lease: None, fenced: None })
    }

    #[cold]
    fn against(fence: Fence, len: usize, alignment: usize) -> Result<Memory, Error> {
        let fenced = Fenced::map(len, alignment, fence).ok_or(Error::OutOfMemory { bytes: len })?;
        let (start, fenced) = (fenced.start(), Some(Box::new(fenced)));
        Ok(Memory { start, len, is_counted: false, lease: None, fenced })
    }

    /// Its bytes.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: it owns `len` initialised bytes.
        unsafe { self.raw().as_ref() }
    }

    /// Its bytes, to write.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: it owns `len` initialised bytes, and the borrow is exclusive.
        unsafe { self.raw().as_mut() }
    }

    /// The address of its first byte, for another library to read and write.
    pub fn address(&self) -> usize {
        self.raw().as_ptr().expose_provenance()
    }

    /// The address of its first byte, and how many there are.
    #[inline]
    pub(crate) fn raw(&self) -> NonNull<[u8]> {
        let start = self.lease.as_ref().map_or(self.start, |lease| lease.start());
        NonNull::slice_from_raw_parts(start, self.len)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if self.lease.is_some() {
            return;
        }
        if self.is_counted {
            stats::count_release(self.len);
        }
        if self.fenced.is_some() {
            return;
        }
        // SAFETY: the buffer goes back where it came from, with the size that was asked for.
        unsafe {
            if self.len < POOLED_FROM {
                std::alloc::dealloc(self.start.as_ptr(), small::layout(self.len));
            } else {
                pool::give_back(self.start, self.len);
            }
        }
    }
}
