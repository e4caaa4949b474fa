//! Doubles of cuBLASLt, cuFFT and cuSOLVER, and of their ROCm twins, which Fusile finds through
//! `FUSILE_LIBRARIES`.
//!
//! Their constants are written out again here. A call checks that every buffer lies in the device's memory,
//! spoils its workspace and whatever else the real one may, and waits in its stream like a kernel.

mod blas;
mod fft;
mod lapack;
mod solver;

use crate::calls::card;
use crate::card::{Handle, Memory, fresh_handle};
use crate::streams::Command;
use crate::{Failure, INVALID_HANDLE};
use fusile_compiler::Vendor;
use fusile_ir::{DType, Scalar};
use num_complex::Complex64;
use std::collections::BTreeMap;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Mutex;

/// NVIDIA's value or AMD's.
fn by<T>(vendor: Vendor, nvidia: T, amd: T) -> T {
    if vendor == Vendor::Nvidia { nvidia } else { amd }
}

/// A library's objects of one kind.
struct Objects<T>(Mutex<BTreeMap<Handle, T>>);

impl<T: Clone> Objects<T> {
    const fn new() -> Objects<T> {
        Objects(Mutex::new(BTreeMap::new()))
    }

    fn create(&self, object: T) -> Handle {
        let handle = fresh_handle();
        self.0.lock().unwrap().insert(handle, object);
        handle
    }

    fn edit<R>(&self, handle: Handle, change: impl FnOnce(&mut T) -> R) -> Result<R, Failure> {
        self.0.lock().unwrap().get_mut(&handle).map(change).ok_or(INVALID_HANDLE)
    }

    fn get(&self, handle: Handle) -> Result<T, Failure> {
        self.edit(handle, |object| object.clone())
    }

    fn destroy(&self, handle: Handle) -> Result<(), Failure> {
        self.0.lock().unwrap().remove(&handle).map(drop).ok_or(INVALID_HANDLE)
    }
}

/// Elements on the device. They may be touched only by work that was [queued](queue) with them.
#[derive(Clone, Copy)]
struct Elements {
    start: usize,
    dtype: DType,
    len: usize,
}

impl Elements {
    fn bytes(start: usize, len: usize) -> Elements {
        Elements { start, dtype: DType::UInt8, len }
    }

    fn place(self, at: usize) -> &'static mut [u8] {
        assert!(at < self.len);
        let size = self.dtype.size();
        // SAFETY: it was found to lie in a block, which cannot be freed while the work is queued.
        unsafe {
            std::slice::from_raw_parts_mut(
                with_exposed_provenance_mut(self.start + at * size),
                size,
            )
        }
    }

    fn get(self, at: usize) -> Complex64 {
        let element = Scalar::read(self.dtype, self.place(at));
        Complex64::new(element.re(), if self.dtype.is_complex() { element.im() } else { 0.0 })
    }

    fn set(self, at: usize, value: Complex64) {
        let real = self.dtype.real();
        for (place, part) in self.place(at).chunks_mut(real.size()).zip([value.re, value.im]) {
            let part = if real.is_float() {
                Scalar::from_f64(real, part)
            } else {
                Scalar::from_i64(real, part as i64)
            };
            part.write(place);
        }
    }

    /// Overwrites the start, at least.
    fn spoil(self) {
        (0..self.len.min(1 << 12)).for_each(|at| self.place(at).fill(0x7b));
    }
}

/// Puts `work` in `stream`, if all its `buffers` are aligned and in the device's memory.
fn queue(
    vendor: Vendor,
    stream: Handle,
    buffers: &[Elements],
    work: impl FnOnce() + Send + 'static,
) -> Result<(), Failure> {
    let mut card = card(vendor)?;
    let used = buffers.iter().filter(|buffer| buffer.len > 0);
    for &Elements { start, dtype, len } in used.clone() {
        crate::require(start.is_multiple_of(dtype.size()), crate::INVALID_VALUE)?;
        card.has(Memory::Device, start, len * dtype.size())?;
    }
    let addresses = used.map(|buffer| buffer.start).collect();
    card.streams.queue(stream, Command::Call { addresses, work: Box::new(work) })
}
