//! Recordings, as secondary command buffers.

use super::queue::Retired;
use super::{Code, Device, Vulkan, process};
use crate::gpu::backend::{Arguments, Launch, Recorder, Resource, grid};
use crate::gpu::batch::Work;
use crate::{Error, lock};
use ash::vk;
use std::sync::Arc;

struct Recording {
    device: Arc<Device>,
    commands: vk::CommandBuffer,
}

impl Recorder for Vulkan {
    fn start(&self, buffer: &Resource) -> u64 {
        self.device.block(buffer).address
    }

    fn record(&self, launches: &[Launch]) -> Result<Box<Resource>, Error> {
        let grids = launches.iter().map(|x| grid(x.groups)).collect::<Result<Vec<_>, _>>()?;
        let (device, inherited) = (&*self.device, vk::CommandBufferInheritanceInfo::default());
        let commands = device.health.check(device.state()?.queue.secondary(&device.raw))?;
        // It is dropped after the lock.
        let recording = Recording { device: self.device.clone(), commands };
        let _state = device.state()?;
        let often = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE)
            .inheritance_info(&inherited);
        // SAFETY: the lock guards the commands and their pool, and nothing runs yet.
        device.health.check(unsafe {
            device.raw.begin_command_buffer(commands, &often).and_then(|()| {
                for (Launch { code, slots, .. }, grid) in launches.iter().zip(grids) {
                    let code: &Code = code.downcast_ref().expect("Vulkan code");
                    let words = Arguments::pack(&self.gpu, slots, |x| self.start(x)).by_value;
                    device.separate(commands);
                    device.add_dispatch(commands, code.pipeline, grid, &words);
                }
                device.raw.end_command_buffer(commands)
            })
        })?;
        Ok(Box::new(recording))
    }

    unsafe fn play(
        &self,
        recording: &Resource,
        groups: u64,
        buffers: &[&Resource],
    ) -> Result<(), Error> {
        let Recording { device, commands } = recording.downcast_ref().expect("a Vulkan recording");
        let state = &mut *device.state()?;
        buffers.iter().for_each(|&buffer| device.block(buffer).use_in(state.queue.open_batch()));
        // SAFETY: the caller vouches for the launches, and their blocks are kept until the batch ends.
        device.record(state, Work::Workgroups(groups), |batch| unsafe {
            device.raw.cmd_execute_commands(batch, &[*commands]);
        })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        if process::owns_devices() {
            lock(&self.device.state).queue.retire(Retired::Commands(self.commands));
        }
    }
}
