//! An open GPU: its buffers, and the kernels that have been compiled for it.

use super::backend::{Backend, Resource, Slot};
use crate::cache::Cache;
use crate::stats::{self, Counter};
use crate::{Device, Error, Memory, kernels, lock, profile};
use fusile_compiler::Gpu;
use fusile_ir::kernel::{Kernel, verify};
use std::fmt;
use std::sync::{Arc, Mutex};

/// Once open, it stays so for the life of the process.
pub struct Accelerator {
    pub device: Device,
    pub backend: Box<dyn Backend>,
    compiled: Mutex<Cache<Kernel, Option<Arc<Resource>>>>,
}

/// Bytes on a GPU.
pub struct Buffer {
    pub owner: &'static Accelerator,
    pub resource: Box<Resource>,
    len: usize,
    /// Whether it holds an array, and so shows in the statistics.
    is_counted: bool,
}

impl Accelerator {
    pub fn new(device: Device, backend: Box<dyn Backend>) -> &'static Accelerator {
        Box::leak(Box::new(Accelerator {
            device,
            backend,
            compiled: Cache::new(kernels::CAPACITY).into(),
        }))
    }

    /// What it is and what it supports, for people.
    pub fn describe(&self) -> String {
        let Gpu { subgroup, argument_bytes, abilities, keeps_subnormals, .. } = self.backend.gpu();
        let dtypes = if abilities.has_float64 { "every dtype" } else { "no float64 or complex128" };
        let subnormals =
            if keeps_subnormals == [true; 2] { "" } else { "; may flush subnormals to zero" };
        format!(
            "{}; subgroups of {subgroup}, {argument_bytes} argument bytes by value, {dtypes}{subnormals}",
            self.backend.describe()
        )
    }

    /// Verifies `kernel`, and compiles it unless that is done already.
    pub fn prepare(&self, kernel: Kernel) -> Result<Arc<Resource>, Error> {
        let weight = kernels::weight(&kernel);
        if let Some(known) = lock(&self.compiled).read(&kernel, |_| weight, |known| known.clone()) {
            return Ok(known);
        }
        verify(&kernel).map_err(Error::Compiler)?;
        let code: Arc<Resource> = kernels::compiling(|| self.backend.compile(&kernel))??.into();
        stats::count(Counter::Compiles, 1);
        *lock(&self.compiled).grow(kernel, weight) = Some(code.clone());
        Ok(code)
    }

    /// Queues a kernel, which is timed if a profile is being made.
    ///
    /// # Safety
    /// As for [`Backend::launch`].
    pub unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        if !profile::is_on() {
            // SAFETY: the contract is the same.
            return unsafe { self.backend.launch(code, groups, slots) };
        }
        // SAFETY: likewise.
        if let Some(timing) = unsafe { self.backend.launch_timed(code, groups, slots) }? {
            profile::note_launch(self.device, groups, timing);
        }
        Ok(())
    }

    /// Working memory for a kernel, of undefined bytes.
    pub fn scratch(&'static self, len: usize) -> Result<Buffer, Error> {
        Ok(Buffer {
            owner: self,
            resource: self.backend.allocate(len.max(1))?,
            len,
            is_counted: false,
        })
    }

    /// A buffer of undefined bytes, for an array.
    pub fn allocate(&'static self, len: usize) -> Result<Buffer, Error> {
        Ok(self.scratch(len)?.counted())
    }

    /// A buffer for an array, that holds `bytes`.
    pub fn upload(&'static self, bytes: &[u8]) -> Result<Buffer, Error> {
        let (resource, len) = (self.backend.upload(bytes)?, bytes.len());
        stats::count(Counter::UploadedBytes, len as u64);
        Ok(Buffer { owner: self, resource, len, is_counted: false }.counted())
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
