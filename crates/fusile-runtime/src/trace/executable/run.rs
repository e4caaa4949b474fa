//! Steps that follow one another on a GPU, and that only launch kernels. They are queued as one.

use super::Executable;
use crate::Error;
use crate::gpu::backend::{Resource, Slot};
use crate::gpu::{self, Accelerator, Code};
use crate::trace::arena::{Arena, NOWHERE, Place};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// A GPU's kernel with all its arguments.
pub struct Dispatch {
    pub code: Arc<Code>,
    pub groups: u64,
    pub slots: Range<u32>,
}

pub struct Run {
    pub commands: Range<usize>,
    pub dispatches: Vec<Dispatch>,
    /// All that those use.
    pub places: BTreeSet<Place>,
}

impl Executable {
    /// The number of the run that starts at this `command`, if it has several launches.
    pub(super) fn run_from(&self, command: usize) -> Option<usize> {
        let found = self.runs.binary_search_by_key(&command, |run| run.commands.start).ok();
        found.filter(|&number| self.runs[number].dispatches.len() > 1)
    }

    /// Queues the run with this `number`.
    ///
    /// # Safety
    /// As for [`Executable::run`].
    pub(super) unsafe fn queue(
        &self,
        number: usize,
        arena: &mut Arena,
        gpu: &Accelerator,
    ) -> Result<(), Error> {
        let (run, mut known) =
            (&self.runs[number], arena.recordings.remove(&number).unwrap_or_default());
        let buffer = |place: Place| -> &Resource { &*arena.get(place).gpu().resource };
        let slot = |&(place, word): &(Place, u64)| match place {
            NOWHERE => Slot::Scalar(word),
            _ => Slot::Buffer(buffer(place), word as i64),
        };
        let dispatches = run.dispatches.iter().map(|Dispatch { code, groups, slots }| {
            let slots =
                self.slots[slots.start as usize..slots.end as usize].iter().map(slot).collect();
            gpu::Dispatch { code, groups: *groups, slots }
        });
        let buffers: Vec<&Resource> = run.places.iter().copied().map(buffer).collect();
        // SAFETY: they are the steps' own launches, and an arena is dropped before its executable.
        unsafe { gpu.launch_all(&mut known, &buffers, dispatches) }?;
        arena.recordings.insert(number, known);
        Ok(())
    }
}
