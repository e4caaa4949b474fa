//! Vulkan 1.3, through a loader that is found at run time.
//!
//! A device has one queue, with a barrier between each command and the next, so a buffer can be
//! reused as soon as it is dropped. Only the host has to know what has finished: commands go in
//! numbered [batches](queue), and a block of [memory] remembers the last that used it.

mod adapter;
mod failure;
mod instance;
mod matrices;
mod memory;
mod pipeline;
mod probe;
mod process;
mod queue;
mod recording;
mod transfer;

use super::backend::{Arguments, Backend, Recorder, Resource, Slot, no_such_device};
use crate::{Error, lock};
use adapter::Adapter;
use ash::vk;
use failure::Health;
use fusile_compiler::Gpu;
use fusile_ir::kernel::Kernel;
use instance::Instance;
use memory::{Block, Pool, Purpose};
use process::CLAIM;
use queue::{Queue, Retired};
use std::sync::{Arc, Mutex, MutexGuard};

/// The seconds after which Windows, and Linux on AMD's cards, take a submission for a hang.
const PATIENCE: f64 = 2.0;

/// How many devices there are. An error says why there is none.
pub fn count() -> Result<usize, Error> {
    Ok(Adapter::all(Instance::get()?)?.len())
}

/// Opens a device. Discrete cards come first, and software last.
pub fn open(index: usize) -> Result<Box<dyn Backend>, Error> {
    let stages = std::env::var_os("FUSILE_VULKAN_STAGING").is_some_and(|value| value == "1");
    open_with(index, Limits { stages, ..Limits::default() })
}

/// Makes a device more modest than it is, so that tests reach the paths that others take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Treats its memory as out of the host's reach, like that of a discrete card.
    pub stages: bool,
    /// Refuses to hold more bytes than this.
    pub memory: Option<u64>,
    /// Takes its quotients and roots for estimates, as those of real GPUs are.
    pub misrounds: bool,
    /// Behaves as if a watchdog had only so many seconds of patience.
    pub watchdog: Option<f64>,
}

/// [`open`], under `limits`.
pub fn open_with(index: usize, limits: Limits) -> Result<Box<dyn Backend>, Error> {
    Ok(Box::new(Vulkan::open(index, limits)?))
}

struct Vulkan {
    device: Arc<Device>,
    gpu: Gpu,
    watchdog: Option<f64>,
}

/// What a backend shares with its buffers and code, which may outlive it.
struct Device {
    adapter: Adapter,
    health: Health,
    layout: vk::PipelineLayout,
    /// Counts the batches that have finished.
    progress: vk::Semaphore,
    state: Mutex<State>,
    /// Last, because fields are dropped in order.
    raw: adapter::LogicalDevice,
}

struct State {
    queue: Queue,
    pool: Pool,
}

struct Buffer {
    device: Arc<Device>,
    /// Absent only while it is dropped.
    block: Option<Block>,
}

struct Code {
    device: Arc<Device>,
    pipeline: vk::Pipeline,
}

impl Vulkan {
    fn open(index: usize, limits: Limits) -> Result<Vulkan, Error> {
        let instance = Instance::get()?;
        let adapters = Adapter::all(instance)?;
        let count = adapters.len();
        let Some(adapter) = adapters.into_iter().nth(index) else {
            return Err(no_such_device("vulkan", index, "Vulkan", count));
        };
        let health = Health::new(format!("vulkan:{index} ({})", adapter.name));
        let mut gpu = adapter.gpu().map_err(|lack| health.unsuitable(&lack))?;
        gpu.abilities.rounds_quotients &= !limits.misrounds;
        // A device is opened once, and its kernels name these for the life of the process.
        gpu.matrix_cores = matrices::offered(instance, adapter.raw, gpu.subgroup).leak();
        let raw = health.check(adapter.create_device(instance, &gpu))?;
        let progress = health.check(queue::timeline(&raw))?;
        let layout = health.check(pipeline::layout(&raw, &gpu))?;
        let queue = health.check(Queue::new(&raw, adapter.queue_family))?;
        let pool = Pool::new(instance, &adapter, &raw, limits);
        let state = Mutex::new(State { queue, pool });
        let watchdog = limits.watchdog.or((!adapter.is_software()).then_some(PATIENCE));
        let device = Arc::new(Device { adapter, health, layout, progress, state, raw });

        let mut vulkan = Vulkan { device, gpu, watchdog };
        vulkan.gpu.abilities.fuses = probe::fuses(&vulkan)?;
        CLAIM.settle_at_exit(Arc::<Device>::downgrade(&vulkan.device));
        Ok(vulkan)
    }
}

impl Device {
    /// The state of a device that is still in working order.
    fn state(&self) -> Result<MutexGuard<'_, State>, Error> {
        self.health.status()?;
        Ok(lock(&self.state))
    }

    fn block<'a>(&self, buffer: &'a Resource) -> &'a Block {
        let buffer: &Buffer = buffer.downcast_ref().expect("a Vulkan buffer");
        assert!(std::ptr::eq(&*buffer.device, self), "the buffer is another device's");
        buffer.block.as_ref().expect("it has not been dropped")
    }
}

impl Backend for Vulkan {
    fn gpu(&self) -> Gpu {
        self.gpu
    }

    fn describe(&self) -> String {
        let adapter = &self.device.adapter;
        let kind = if adapter.is_software() { ", a software driver" } else { "" };
        format!("{}, {}{kind}", adapter.name, adapter.driver)
    }

    fn allocate(&self, bytes: usize) -> Result<Box<Resource>, Error> {
        let block = self.device.take(&mut *self.device.state()?, Purpose::Array, bytes)?;
        Ok(Box::new(Buffer { device: self.device.clone(), block: Some(block) }))
    }

    fn write(&self, buffer: &Resource, bytes: &[u8]) -> Result<(), Error> {
        self.device.write(self.device.block(buffer), bytes)
    }

    fn read(&self, buffer: &Resource, bytes: &mut [u8]) -> Result<(), Error> {
        self.device.read(self.device.block(buffer), bytes)
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Resource>, Error> {
        let pipeline = self.device.compile(kernel, &self.gpu)?;
        let code = Code { device: self.device.clone(), pipeline };
        self.device.health.status()?;
        Ok(Box::new(code))
    }

    unsafe fn launch(&self, code: &Resource, groups: u64, slots: &[Slot]) -> Result<(), Error> {
        let code: &Code = code.downcast_ref().expect("Vulkan code");
        let device = &*self.device;
        let state = &mut *device.state()?;
        let mut arguments = Arguments::pack(&self.gpu, slots, |x| device.block(x).address);
        let spill = arguments.spilled_bytes().map(|x| device.upload(state, x)).transpose()?;
        arguments.by_value.extend(spill.as_ref().map(|block| block.address));
        // Only now is the batch known, since making room for the spill may have ended one.
        let buffers = slots.iter().filter_map(Slot::buffer).map(|buffer| device.block(buffer));
        buffers.chain(&spill).for_each(|block| block.use_in(state.queue.open_batch()));
        // SAFETY: the caller vouches for the slots, and their blocks are kept until the batch ends.
        let outcome = unsafe { device.dispatch(state, code.pipeline, groups, &arguments.by_value) };
        spill.into_iter().for_each(|block| state.pool.give_back(block));
        outcome
    }

    fn finish(&self) -> Result<(), Error> {
        self.device.finish()
    }

    fn watchdog(&self) -> Option<f64> {
        self.watchdog
    }

    fn recorder(&self) -> Option<&dyn Recorder> {
        Some(self)
    }

    fn submit(&self) -> Result<(), Error> {
        self.device.hand_over(&mut *self.device.state()?)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        match self.block.take() {
            Some(block) if process::owns_devices() => {
                lock(&self.device.state).pool.give_back(block)
            }
            _ => {}
        }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if process::owns_devices() {
            lock(&self.device.state).queue.retire(Retired::Pipeline(self.pipeline));
        }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if !process::owns_devices() {
            return;
        }
        let state = &mut *lock(&self.state);
        // SAFETY: nothing else refers to the device, and once it is idle nothing is in use.
        unsafe {
            let _ = self.raw.device_wait_idle();
            state.queue.destroy(&self.raw);
            state.pool.destroy(&self.raw);
            self.raw.destroy_pipeline_layout(self.layout, None);
            self.raw.destroy_semaphore(self.progress, None);
        }
    }
}
