//! Bytes on a GPU.

use super::Accelerator;
use super::backend::{Native, Resource};
use crate::memory::{Elsewhere, Lease, Owner};
use crate::stats::{self, Counter};
use crate::{Error, Memory};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub struct Buffer {
    pub owner: &'static Accelerator,
    pub resource: Box<Resource>,
    len: usize,
    /// Whether it holds an array, and so shows in the statistics.
    is_counted: bool,
    lease: Option<Arc<Lease>>,
}

impl Accelerator {
    fn buffer(&'static self, resource: Box<Resource>, len: usize) -> Buffer {
        Buffer { owner: self, resource, len, is_counted: false, lease: None }
    }

    /// Working memory for a kernel, of undefined bytes.
    pub fn scratch(&'static self, len: usize) -> Result<Buffer, Error> {
        Ok(self.buffer(self.backend.allocate(len.max(1))?, len))
    }

    /// A buffer of undefined bytes, for an array.
    pub fn allocate(&'static self, len: usize) -> Result<Buffer, Error> {
        Ok(self.scratch(len)?.counted())
    }

    /// A buffer for an array, that holds `bytes`.
    pub fn upload(&'static self, bytes: &[u8]) -> Result<Buffer, Error> {
        let buffer = self.buffer(self.backend.upload(bytes)?, bytes.len());
        stats::count(Counter::UploadedBytes, bytes.len() as u64);
        Ok(buffer.counted())
    }

    /// What lets other libraries reach its memory.
    pub fn sharing(&self) -> Result<&dyn Native, Error> {
        self.backend.native().ok_or_else(|| {
            Error::Device(format!(
                "only 'cuda' and 'rocm' can share memory, and not '{}'",
                self.device
            ))
        })
    }

    /// The buffer that `lease` lends, whose bytes are on this GPU. It is asked for once.
    pub fn leased(&'static self, lease: &Arc<Lease>) -> Buffer {
        let resource = self.sharing().expect("its memory is lent").leased(lease.clone());
        let mut buffer = self.buffer(resource, lease.span().len());
        buffer.lease = Some(lease.clone());
        buffer
    }
}

impl Elsewhere for Accelerator {
    unsafe fn duplicate(&'static self, bytes: Range<usize>) -> Result<(usize, Owner), Error> {
        let (sharing, copy) = (self.sharing()?, self.allocate(bytes.len())?);
        // SAFETY: the caller keeps the bytes, and their owner waits for the device before it frees them.
        unsafe { sharing.copy(bytes, &*copy.resource) }?;
        Ok((sharing.address(&*copy.resource), Arc::new(copy)))
    }
}

impl Buffer {
    fn counted(mut self) -> Buffer {
        stats::count_allocation(self.len);
        self.is_counted = true;
        self
    }

    /// A copy in the host's memory, once the GPU has written it.
    pub fn download(&self) -> Result<Memory, Error> {
        let mut memory = Memory::new(self.len)?;
        self.owner.backend.read(&*self.resource, memory.bytes_mut())?;
        stats::count(Counter::DownloadedBytes, self.len as u64);
        Ok(memory)
    }

    /// Fills it with `bytes`, after all earlier commands.
    pub fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        stats::count(Counter::UploadedBytes, bytes.len() as u64);
        self.owner.backend.write(&*self.resource, bytes)
    }

    /// The terms on which it is in memory that another library can see, if it is.
    pub fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref().filter(|lease| !lease.is_evicted())
    }

    /// Whether its bytes came from another library, whose bools need not be 0 or 1.
    pub fn is_foreign(&self) -> bool {
        self.lease.is_some()
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if self.is_counted {
            stats::count_release(self.len);
        }
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes on {}", self.len, self.owner.device)
    }
}
