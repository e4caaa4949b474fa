//! Commands, gathered in batches. Batches are numbered from 1, and each signals its number.

use super::memory::Block;
use super::{Device, State};
use crate::Error;
use crate::gpu::backend::grid;
use crate::gpu::batch::{MOST_IN_FLIGHT, Weight, Work};
use crate::gpu::process;
use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stage};
use std::collections::VecDeque;

pub struct Queue {
    raw: vk::Queue,
    commands: vk::CommandPool,
    recording: Option<vk::CommandBuffer>,
    weight: Weight,
    /// The batches after `finished`, in order.
    in_flight: VecDeque<vk::CommandBuffer>,
    idle: Vec<vk::CommandBuffer>,
    /// Each with the last batch that may use it.
    retired: VecDeque<(u64, Retired)>,
    /// The last batch that is known to have finished.
    pub finished: u64,
}

/// Code that nobody holds.
pub enum Retired {
    Pipeline(vk::Pipeline),
    Commands(vk::CommandBuffer),
}

pub fn timeline(device: &ash::Device) -> Result<vk::Semaphore, vk::Result> {
    let mut kind =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    // SAFETY: the feature is enabled.
    unsafe {
        device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut kind), None)
    }
}

impl Queue {
    pub fn new(device: &ash::Device, family: u32) -> Result<Queue, vk::Result> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(family);
        // SAFETY: the device was created with one queue of this family.
        let (raw, commands) = unsafe {
            (device.get_device_queue(family, 0), device.create_command_pool(&info, None)?)
        };
        let (in_flight, idle, retired) = Default::default();
        Ok(Queue {
            raw,
            commands,
            recording: None,
            weight: Weight::default(),
            in_flight,
            idle,
            retired,
            finished: 0,
        })
    }

    /// The last batch that has been handed over.
    pub fn submitted(&self) -> u64 {
        self.finished + self.in_flight.len() as u64
    }

    /// The batch that the next command will be in.
    pub fn open_batch(&self) -> u64 {
        self.submitted() + 1
    }

    pub fn retire(&mut self, code: Retired) {
        self.retired.push_back((self.submitted() + u64::from(self.recording.is_some()), code));
    }

    /// Destroys the code that no batch after `finished` uses.
    ///
    /// # Safety
    /// That batch has finished.
    unsafe fn release(&mut self, device: &ash::Device, finished: u64) {
        let unused = self.retired.partition_point(|retired| retired.0 <= finished);
        for (_, code) in self.retired.drain(..unused) {
            // SAFETY: nobody holds it, and `&mut self` has the pool to itself.
            unsafe {
                match code {
                    Retired::Pipeline(pipeline) => device.destroy_pipeline(pipeline, None),
                    Retired::Commands(commands) => {
                        device.free_command_buffers(self.commands, &[commands])
                    }
                }
            }
        }
    }

    /// A new command buffer, for batches to call.
    pub fn secondary(&mut self, device: &ash::Device) -> Result<vk::CommandBuffer, vk::Result> {
        let one = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.commands)
            .level(vk::CommandBufferLevel::SECONDARY)
            .command_buffer_count(1);
        // SAFETY: `&mut self` has the pool to itself.
        Ok(unsafe { device.allocate_command_buffers(&one) }?[0])
    }

    fn begin(&mut self, device: &ash::Device) -> Result<vk::CommandBuffer, vk::Result> {
        let one = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.commands)
            .command_buffer_count(1);
        let once = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: `&mut self` has the pool to itself, and an idle buffer has finished.
        unsafe {
            let commands = match self.idle.pop() {
                Some(commands) => commands,
                None => device.allocate_command_buffers(&one)?[0],
            };
            device.begin_command_buffer(commands, &once)?;
            Ok(*self.recording.insert(commands))
        }
    }

    /// # Safety
    /// The device is idle, and the queue is not used again.
    pub unsafe fn destroy(&mut self, device: &ash::Device) {
        // SAFETY: by the contract above.
        unsafe {
            self.release(device, u64::MAX);
            device.destroy_command_pool(self.commands, None);
        }
    }
}

/// Makes all earlier commands finish before `stage` makes these accesses.
///
/// # Safety
/// `commands` is being recorded, by this thread alone.
unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer, stage: Stage, access: Access) {
    let writes = Access::SHADER_WRITE | Access::TRANSFER_WRITE;
    let memory = [vk::MemoryBarrier::default().src_access_mask(writes).dst_access_mask(access)];
    let (earlier, flags) = (Stage::COMPUTE_SHADER | Stage::TRANSFER, vk::DependencyFlags::empty());
    // SAFETY: by the contract above.
    unsafe { device.cmd_pipeline_barrier(commands, earlier, stage, flags, &memory, &[], &[]) };
}

impl Device {
    /// Adds what `write` records to the open batch.
    pub(super) fn record(
        &self,
        state: &mut State,
        work: Work,
        write: impl FnOnce(vk::CommandBuffer),
    ) -> Result<(), Error> {
        let queue = &mut state.queue;
        let commands =
            self.health.check(queue.recording.map_or_else(|| queue.begin(&self.raw), Ok))?;
        // SAFETY: it is being recorded, under the lock.
        unsafe { self.separate(commands) };
        write(commands);
        if queue.weight.fills_with(work) { self.hand_over(state) } else { Ok(()) }
    }

    /// Makes the next of `commands` wait for all earlier ones.
    ///
    /// # Safety
    /// They are being recorded, by this thread alone.
    pub(super) unsafe fn separate(&self, commands: vk::CommandBuffer) {
        let access = Access::SHADER_READ
            | Access::SHADER_WRITE
            | Access::TRANSFER_READ
            | Access::TRANSFER_WRITE;
        // SAFETY: by the contract above.
        unsafe { barrier(&self.raw, commands, Stage::COMPUTE_SHADER | Stage::TRANSFER, access) };
    }

    /// # Safety
    /// The `commands` are being recorded, by this thread alone, and the layout has room for the `arguments`.
    pub(super) unsafe fn add_dispatch(
        &self,
        commands: vk::CommandBuffer,
        pipeline: vk::Pipeline,
        [columns, rows]: [u32; 2],
        arguments: &[u64],
    ) {
        let (layout, stage) = (self.layout, vk::ShaderStageFlags::COMPUTE);
        let bytes = bytemuck::cast_slice(if arguments.is_empty() { &[0] } else { arguments });
        // SAFETY: by the contract above.
        unsafe {
            self.raw.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            self.raw.cmd_push_constants(commands, layout, stage, 0, bytes);
            self.raw.cmd_dispatch(commands, columns, rows, 1);
        }
    }

    /// Submits the open batch, and waits if the host is then too far ahead.
    pub(super) fn hand_over(&self, state: &mut State) -> Result<(), Error> {
        self.wait(self.submit(state)?.saturating_sub(MOST_IN_FLIGHT))?;
        self.catch_up(state)
    }

    /// # Safety
    /// `pipeline` is this device's, and stays within blocks that are marked as used in the open batch.
    pub(super) unsafe fn dispatch(
        &self,
        state: &mut State,
        pipeline: vk::Pipeline,
        groups: u64,
        arguments: &[u64],
    ) -> Result<(), Error> {
        let grid = grid(groups)?;
        // SAFETY: the commands are being recorded, and the layout has room for the arguments.
        self.record(state, Work::Workgroups(groups), |commands| unsafe {
            self.add_dispatch(commands, pipeline, grid, arguments)
        })
    }

    /// Copies between two blocks.
    pub(super) fn copy(
        &self,
        state: &mut State,
        [from, to]: [&Block; 2],
        region: vk::BufferCopy,
    ) -> Result<(), Error> {
        let fits = |start, size| start + region.size <= size;
        assert!(fits(region.src_offset, from.size) && fits(region.dst_offset, to.size));
        [from, to].iter().for_each(|block| block.use_in(state.queue.open_batch()));
        // SAFETY: the region lies in both blocks, which are kept until the batch ends.
        self.record(state, Work::CopiedBytes(region.size), |commands| unsafe {
            self.raw.cmd_copy_buffer(commands, from.raw, to.raw, &[region]);
        })
    }

    /// Hands over the open batch, if it has commands, and gives the number of the last one.
    pub(super) fn submit(&self, state: &mut State) -> Result<u64, Error> {
        let queue = &mut state.queue;
        if let Some(commands) = queue.recording.take() {
            let (batch, number, progress) = ([commands], [queue.open_batch()], [self.progress]);
            let mut signal =
                vk::TimelineSemaphoreSubmitInfo::default().signal_semaphore_values(&number);
            let info =
                vk::SubmitInfo::default().command_buffers(&batch).signal_semaphores(&progress);
            // SAFETY: the commands are being recorded, and the lock guards them and the queue.
            self.health.insist(unsafe {
                barrier(&self.raw, commands, Stage::HOST, Access::HOST_READ | Access::HOST_WRITE);
                self.raw.end_command_buffer(commands).and_then(|()| {
                    self.raw.queue_submit(
                        queue.raw,
                        &[info.push_next(&mut signal)],
                        vk::Fence::null(),
                    )
                })
            })?;
            queue.in_flight.push_back(commands);
            queue.weight = Weight::default();
            if queue.submitted().is_power_of_two() {
                process::settle_first();
            }
        }
        Ok(queue.submitted())
    }

    /// Waits for a batch that has been submitted. It needs no lock.
    pub(super) fn wait(&self, batch: u64) -> Result<(), Error> {
        let (progress, number) = ([self.progress], [batch]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&progress).values(&number);
        // SAFETY: the semaphore is this device's.
        self.health.check(unsafe { self.raw.wait_semaphores(&info, u64::MAX) })
    }

    /// Learns which batches have finished, and lets go of what they held.
    pub(super) fn catch_up(&self, state: &mut State) -> Result<(), Error> {
        // SAFETY: the semaphore is this device's.
        let reached =
            self.health.check(unsafe { self.raw.get_semaphore_counter_value(self.progress) })?;
        let queue = &mut state.queue;
        let newly = reached.min(queue.submitted()).saturating_sub(queue.finished);
        queue.idle.extend(queue.in_flight.drain(..newly as usize));
        queue.finished += newly;
        // SAFETY: the semaphore has reached it.
        unsafe { queue.release(&self.raw, queue.finished) };
        state.pool.trim(&self.raw, queue.finished);
        Ok(())
    }

    /// Waits for all commands, while other threads are kept from giving more.
    pub(super) fn drain(&self, state: &mut State) -> Result<(), Error> {
        self.wait(self.submit(state)?)?;
        self.catch_up(state)
    }

    /// Waits for the commands given so far.
    pub(super) fn finish(&self) -> Result<(), Error> {
        let last = self.submit(&mut *self.state()?)?;
        self.wait(last)?;
        self.catch_up(&mut *self.state()?)
    }
}
