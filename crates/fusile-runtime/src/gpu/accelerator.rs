//! An open GPU: its buffers, and the kernels that have been compiled for it.

use super::backend::{Backend, Resource};
use crate::cache::Cache;
use crate::stats::{self, Counter};
use crate::{Device, Error, Memory, kernels, lock};
use fusile_compiler::Gpu;
use fusile_ir::DType;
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

/// Refuses a dtype that `gpu`, which is called `name`, does not have.
pub fn check_dtype(gpu: &Gpu, name: impl fmt::Display, dtype: DType) -> Result<(), Error> {
    if gpu.abilities.has_float64 || dtype.real() != DType::Float64 {
        return Ok(());
    }
    let narrow = if dtype.is_complex() { DType::Complex64 } else { DType::Float32 };
    Err(Error::Device(format!(
        "'{name}' has no {dtype}. Use {narrow}, or move the work with to_device('cpu')."
    )))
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

    pub fn check_dtype(&self, dtype: DType) -> Result<(), Error> {
        check_dtype(&self.backend.gpu(), self.device, dtype)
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
        let mut buffer = self.scratch(len)?;
        stats::count_allocation(len);
        buffer.is_counted = true;
        Ok(buffer)
    }

    /// A buffer for an array, that holds `bytes`.
    pub fn upload(&'static self, bytes: &[u8]) -> Result<Buffer, Error> {
        let buffer = self.allocate(bytes.len())?;
        self.backend.write(&*buffer.resource, bytes)?;
        stats::count(Counter::UploadedBytes, bytes.len() as u64);
        Ok(buffer)
    }
}

impl Buffer {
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
