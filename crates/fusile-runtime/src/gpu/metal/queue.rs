//! Launches, gathered in batches that are numbered from 1. Each is one command buffer with one
//! serial encoder, in which a launch sees all that earlier ones wrote.

use super::Object;
use crate::Error;
use crate::gpu::backend::lost;
use crate::gpu::batch::{MOST_IN_FLIGHT, Weight, Work};
use objc2::runtime::ProtocolObject;
use objc2_metal::{
    MTLCommandBuffer, MTLCommandBufferStatus, MTLCommandEncoder, MTLCommandQueue,
    MTLComputeCommandEncoder, MTLDevice,
};
use std::collections::VecDeque;

pub struct Queue {
    name: String,
    raw: Object<dyn MTLCommandQueue>,
    recording: Option<(Object<dyn MTLCommandBuffer>, Object<dyn MTLComputeCommandEncoder>)>,
    weight: Weight,
    /// The batches after `finished`, in order.
    in_flight: VecDeque<Object<dyn MTLCommandBuffer>>,
    finished: u64,
    /// After this, the contents of the device's buffers cannot be trusted.
    fatal: Option<Error>,
}

// SAFETY: command buffers and encoders may be used from any one thread at a time.
unsafe impl Send for Queue {}

impl Queue {
    pub fn new(device: &ProtocolObject<dyn MTLDevice>, name: String) -> Result<Queue, Error> {
        let raw = device
            .newCommandQueue()
            .ok_or_else(|| Error::Device(format!("{name} has no queue")))?;
        let (weight, in_flight) = Default::default();
        Ok(Queue { name, raw, recording: None, weight, in_flight, finished: 0, fatal: None })
    }

    pub fn status(&self) -> Result<(), Error> {
        self.fatal.clone().map_or(Ok(()), Err)
    }

    /// The last batch that is known to have finished.
    pub fn finished(&self) -> u64 {
        self.finished
    }

    fn committed(&self) -> u64 {
        self.finished + self.in_flight.len() as u64
    }

    /// Adds a launch to the open batch, whose number `encode` is told.
    pub fn record(
        &mut self,
        groups: u64,
        encode: impl FnOnce(&ProtocolObject<dyn MTLComputeCommandEncoder>, u64),
    ) -> Result<(), Error> {
        let begin = || {
            let commands = self.raw.commandBuffer()?;
            commands.computeCommandEncoder().map(|encoder| (commands, encoder))
        };
        let Some(recording) = self.recording.take().or_else(begin) else {
            return Err(Error::Device(format!("{} accepts no more commands", self.name)));
        };
        encode(&recording.1, self.committed() + 1);
        self.recording = Some(recording);
        if self.weight.fills_with(Work::Workgroups(groups)) { self.hand_over() } else { Ok(()) }
    }

    /// Commits the open batch, and waits if the host is then too far ahead.
    pub fn hand_over(&mut self) -> Result<(), Error> {
        self.commit();
        self.wait(self.committed().saturating_sub(MOST_IN_FLIGHT))
    }

    fn commit(&mut self) {
        if let Some((commands, encoder)) = self.recording.take() {
            encoder.endEncoding();
            commands.commit();
            self.in_flight.push_back(commands);
            self.weight = Weight::default();
        }
    }

    /// Waits for the batches up to `last`.
    pub fn wait(&mut self, last: u64) -> Result<(), Error> {
        if last > self.committed() {
            self.commit();
        }
        let awaited = last.saturating_sub(self.finished) as usize;
        self.in_flight.iter().take(awaited).for_each(|commands| commands.waitUntilCompleted());
        self.catch_up().map(drop)
    }

    /// Learns which batches have finished, and gives the last.
    pub fn catch_up(&mut self) -> Result<u64, Error> {
        while let Some(commands) = self.in_flight.front() {
            match commands.status() {
                MTLCommandBufferStatus::Completed => {}
                MTLCommandBufferStatus::Error => {
                    let why =
                        commands.error().map(|error| error.localizedDescription().to_string());
                    let why = why.as_deref().unwrap_or("Metal gives no reason");
                    self.fatal = Some(lost(&self.name, why));
                }
                _ => break,
            }
            self.in_flight.pop_front();
            self.finished += 1;
        }
        self.status().map(|()| self.finished)
    }
}

/// Metal ends the process if an encoder is released while it is open.
impl Drop for Queue {
    fn drop(&mut self) {
        let _ = self.wait(u64::MAX);
    }
}
