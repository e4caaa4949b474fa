//! Device memory, and a pool of the blocks that nobody holds.

use super::adapter::Adapter;
use super::failure::is_out_of_memory;
use super::instance::Instance;
use super::{Device, Limits, State};
use crate::Error;
use crate::gpu::spare::{self, Spares, size_class};
use ash::vk;
use gpu_allocator::vulkan::{
    Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc,
};
use gpu_allocator::{AllocationSizes, MemoryLocation};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Array,
    /// The host writes it, and the device reads it.
    Upload,
    /// The device writes it, and the host reads it.
    Download,
}

pub struct Block {
    pub raw: vk::Buffer,
    pub address: u64,
    pub size: u64,
    purpose: Purpose,
    /// Whether the host can read it at a fair speed, or write it.
    is_mapped: bool,
    allocation: Allocation,
    last_batch: AtomicU64,
}

impl Block {
    /// Where the host finds it. Its memory is coherent.
    pub fn mapping(&self) -> Option<*mut u8> {
        self.allocation.mapped_ptr().filter(|_| self.is_mapped).map(|start| start.as_ptr().cast())
    }

    pub fn use_in(&self, batch: u64) {
        self.last_batch.store(batch, Relaxed);
    }

    /// The last batch that uses it.
    pub fn last_batch(&self) -> u64 {
        self.last_batch.load(Relaxed)
    }
}

pub struct Pool {
    /// A forked child must not free its memory.
    allocator: ManuallyDrop<Allocator>,
    spares: Spares<Purpose, Block>,
    /// Spare blocks included.
    held_bytes: u64,
    most_bytes: u64,
    stages: bool,
}

impl Pool {
    pub fn new(
        instance: &Instance,
        adapter: &Adapter,
        device: &ash::Device,
        limits: Limits,
    ) -> Pool {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: instance.raw.clone(),
            device: device.clone(),
            physical_device: adapter.raw,
            debug_settings: Default::default(),
            buffer_device_address: true,
            allocation_sizes: AllocationSizes::new(64 << 20, 32 << 20),
        });
        Pool {
            allocator: ManuallyDrop::new(allocator.expect("the physical device is not null")),
            spares: Spares::new(),
            held_bytes: 0,
            most_bytes: limits.memory.unwrap_or(u64::MAX),
            stages: limits.stages || !adapter.is_unified(),
        }
    }

    /// Batches may still be using `block`.
    pub fn give_back(&mut self, block: Block) {
        self.spares.put(block.purpose, block.size, block.last_batch(), block);
    }

    fn reuse(&mut self, purpose: Purpose, size: u64, finished: u64) -> Option<Block> {
        match purpose {
            Purpose::Array => self.spares.take_latest(purpose, size),
            Purpose::Upload | Purpose::Download => self.spares.take_idle(purpose, size, finished),
        }
    }

    /// Frees idle blocks until no more than `bytes` are spare.
    fn shrink_to(&mut self, device: &ash::Device, bytes: u64, finished: u64) {
        while let Some(block) = self.spares.take_surplus(bytes, finished) {
            self.held_bytes -= block.size;
            // SAFETY: nobody holds it, and its last batch has finished.
            unsafe { device.destroy_buffer(block.raw, None) };
            self.allocator.free(block.allocation).expect("it came from this allocator");
        }
    }

    pub fn trim(&mut self, device: &ash::Device, finished: u64) {
        self.shrink_to(device, spare::CAP, finished);
    }

    fn create(
        &mut self,
        device: &ash::Device,
        (purpose, size): (Purpose, u64),
        (budget, used): (u64, Option<u64>),
    ) -> Result<Block, vk::Result> {
        use vk::BufferUsageFlags as Usage;
        const EXHAUSTED: vk::Result = vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
        // Some drivers grant any allocation, and then lose the device when it is used.
        let is_in_heap = purpose == Purpose::Array || !self.stages;
        let free = budget.saturating_sub(used.unwrap_or(0).max(self.held_bytes));
        if size > self.most_bytes - self.held_bytes || is_in_heap && size > free {
            return Err(EXHAUSTED);
        }
        let location = match purpose {
            Purpose::Array if self.stages => MemoryLocation::GpuOnly,
            Purpose::Array | Purpose::Download => MemoryLocation::GpuToCpu,
            Purpose::Upload => MemoryLocation::CpuToGpu,
        };
        let usage = Usage::STORAGE_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        // SAFETY: the size is within the device's limit, the memory is allocated to the buffer's
        // requirements, and a buffer that gets none is destroyed unused.
        unsafe {
            let raw = device
                .create_buffer(&vk::BufferCreateInfo::default().size(size).usage(usage), None)?;
            let mut requirements = device.get_buffer_memory_requirements(raw);
            requirements.alignment = requirements.alignment.max(64);
            let allocation_scheme = AllocationScheme::GpuAllocatorManaged;
            let request = AllocationCreateDesc {
                name: "",
                requirements,
                location,
                linear: true,
                allocation_scheme,
            };
            let bound =
                self.allocator.allocate(&request).map_err(|_| EXHAUSTED).and_then(|memory| {
                    match device.bind_buffer_memory(raw, memory.memory(), memory.offset()) {
                        Ok(()) => Ok(memory),
                        Err(code) => {
                            self.allocator.free(memory).expect("it came from this allocator");
                            Err(code)
                        }
                    }
                });
            let allocation = bound.inspect_err(|_| device.destroy_buffer(raw, None))?;
            let address = device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(raw));
            self.held_bytes += size;
            let is_mapped = location != MemoryLocation::GpuOnly;
            Ok(Block { raw, address, size, purpose, is_mapped, allocation, last_batch: 0.into() })
        }
    }

    /// # Safety
    /// The device is idle, every block has been given back, and the pool is not used again.
    pub unsafe fn destroy(&mut self, device: &ash::Device) {
        self.shrink_to(device, 0, u64::MAX);
        // SAFETY: by the contract above.
        unsafe { ManuallyDrop::drop(&mut self.allocator) };
    }
}

impl Device {
    /// A block of at least `bytes`. Before it fails, it waits for the device and frees what is spare.
    pub(super) fn take(
        &self,
        state: &mut State,
        purpose: Purpose,
        bytes: usize,
    ) -> Result<Block, Error> {
        let largest = self.adapter.largest_buffer();
        if bytes as u64 > largest.min(isize::MAX as u64) {
            return Err(Error::OutOfMemory { bytes });
        }
        let size = size_class(bytes as u64).min(largest);
        if let Some(block) = state.pool.reuse(purpose, size, state.queue.finished) {
            return Ok(block);
        }
        self.catch_up(state)?;
        if let Some(block) = state.pool.reuse(purpose, size, state.queue.finished) {
            return Ok(block);
        }
        let instance = Instance::get()?;
        match state.pool.create(&self.raw, (purpose, size), self.adapter.budget(instance)) {
            Err(code) if is_out_of_memory(code) => self.drain(state)?,
            outcome => return self.health.check(outcome),
        }
        state.pool.shrink_to(&self.raw, 0, state.queue.finished);
        match state.pool.create(&self.raw, (purpose, size), self.adapter.budget(instance)) {
            Err(code) if is_out_of_memory(code) => Err(Error::OutOfMemory { bytes }),
            outcome => self.health.check(outcome),
        }
    }
}
