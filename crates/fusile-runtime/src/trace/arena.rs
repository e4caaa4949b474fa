//! The buffers of one replay.
//!
//! Each is a numbered *place*, which serves one value after another. A small place keeps its buffer from one replay
//! to the next, and so do some larger ones on a GPU. Any other has a buffer from the pool only while it is in use.

use crate::gpu::{Accelerator, Recordings};
use crate::node::Storage;
use crate::{Error, Memory};
use rustc_hash::FxHashMap;

pub type Place = u32;

/// The place with no buffer, from whose address of 0 a number is an offset.
pub const NOWHERE: Place = 0;

/// A place of up to so many bytes is small.
pub const SMALL: usize = 16 << 10;

pub struct Arena {
    buffers: Vec<Option<Storage>>,
    /// Where each buffer of the host's starts.
    pub addresses: Vec<u64>,
    /// What has been recorded of each run of a GPU's steps.
    pub recordings: FxHashMap<usize, Recordings>,
    gpu: Option<&'static Accelerator>,
}

impl Arena {
    /// So many empty `places`, on `gpu` or else the host.
    pub fn new(places: usize, gpu: Option<&'static Accelerator>) -> Arena {
        Arena {
            buffers: vec![None; places],
            addresses: vec![0; places],
            recordings: FxHashMap::default(),
            gpu,
        }
    }

    #[inline]
    pub fn get(&self, place: Place) -> &Storage {
        self.buffers[place as usize].as_ref().expect("it has been filled")
    }

    #[inline]
    pub fn put(&mut self, place: Place, storage: Storage) {
        if let Storage::Host(memory) = &storage {
            self.addresses[place as usize] = memory.address() as u64;
        }
        self.buffers[place as usize] = Some(storage);
    }

    #[inline]
    pub fn clear(&mut self, place: Place) {
        self.buffers[place as usize] = None;
    }

    /// Gives `place` a buffer of so many `bytes`, unless it has one. Unless that `is_for_kernels` alone, which write
    /// before they read, it is initialised.
    #[inline]
    pub fn fill(&mut self, place: Place, bytes: usize, is_for_kernels: bool) -> Result<(), Error> {
        if self.buffers[place as usize].is_none() {
            let storage = match self.gpu.filter(|_| bytes > 0) {
                Some(gpu) => Storage::Gpu(gpu.allocate(bytes)?.into()),
                // SAFETY: a plan writes all of a buffer before it reads any of it.
                None if is_for_kernels => Storage::Host(unsafe { Memory::for_result(bytes) }?),
                None => Storage::Host(Memory::for_any_step(bytes)?.into()),
            };
            self.put(place, storage);
        }
        Ok(())
    }

    pub fn swap(&mut self, [one, other]: [Place; 2]) {
        self.buffers.swap(one as usize, other as usize);
        self.addresses.swap(one as usize, other as usize);
    }

    /// Moves the buffers of `places` to where their addresses now are.
    pub fn follow_addresses(&mut self, places: &[Place]) {
        for (done, &place) in places.iter().enumerate() {
            let address = self.addresses[place as usize];
            let is_there = |&&other: &&Place| self.get(other).host().address() as u64 == address;
            let other = places[done..].iter().find(is_there).expect("they were only exchanged");
            self.buffers.swap(place as usize, *other as usize);
        }
    }

    /// Copies out the bytes at `place`, after waiting for a GPU.
    #[inline]
    pub fn read(&self, place: Place, bytes: &mut [u8]) -> Result<(), Error> {
        match self.get(place) {
            Storage::Host(memory) => bytes.copy_from_slice(memory.bytes()),
            Storage::Gpu(buffer) => bytes.copy_from_slice(buffer.download()?.bytes()),
        }
        Ok(())
    }

    /// Overwrites the buffer at `place`, which is the arena's own and has as many bytes.
    #[inline]
    pub fn write(&mut self, place: Place, bytes: &[u8]) -> Result<(), Error> {
        match self.get(place) {
            // SAFETY: nothing else refers to the buffer, and no kernel is running.
            Storage::Host(memory) => unsafe { memory.raw().as_mut() }.copy_from_slice(bytes),
            Storage::Gpu(buffer) => buffer.write(bytes)?,
        }
        Ok(())
    }
}
