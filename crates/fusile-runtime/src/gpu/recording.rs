//! Queues a run of launches that recurs as one command.
//!
//! A recording has its buffers' addresses built in. Those of a replay's arguments and results change, but come from
//! a pool, and so recur. A run is therefore recorded when it meets the same addresses for the second time.

use super::accelerator::{Accelerator, Code};
use super::backend::{Launch, Recorder, Resource, Slot};
use crate::Error;
use crate::stats::{self, Counter};

/// How many sets of addresses a run remembers.
const REMEMBERED: usize = 16;

/// A kernel with all its arguments, none of which is spilled.
pub struct Dispatch<'a> {
    pub code: &'a Code,
    pub groups: u64,
    pub slots: Vec<Slot<'a>>,
}

struct Recording {
    commands: Box<Resource>,
    launches: u64,
    groups: u64,
    /// What a watchdog must allow for.
    seconds: f64,
}

/// The addresses that one run has met, the latest first.
#[derive(Default)]
pub struct Recordings(Vec<(Vec<u64>, Option<Recording>)>);

impl Accelerator {
    /// Queues the `dispatches` of the run that has `known` recordings. Only its `buffers` differ between calls.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch), for each. The code outlives the recordings.
    pub unsafe fn launch_all<'a>(
        &self,
        known: &mut Recordings,
        buffers: &[&Resource],
        mut dispatches: impl Iterator<Item = Dispatch<'a>> + Clone,
    ) -> Result<(), Error> {
        let recorded = match self.backend.recorder() {
            Some(recorder) => {
                self.find(recorder, known, buffers, dispatches.clone())?.map(|x| (recorder, x))
            }
            None => None,
        };
        let Some((recorder, Recording { commands, launches, groups, seconds })) = recorded else {
            // SAFETY: as the caller promises.
            return dispatches.try_for_each(|x| unsafe { self.launch(x.code, x.groups, &x.slots) });
        };
        stats::count(Counter::GpuLaunches, *launches);
        stats::count(Counter::GpuRecordings, 1);
        // SAFETY: it was recorded from the same dispatches, with buffers at the same addresses.
        let play = || unsafe { recorder.play(&**commands, *groups, buffers) };
        match &self.pacer {
            Some(pacer) => pacer.admit(&*self.backend, *seconds, play),
            None => play(),
        }
    }

    /// The recording for these `buffers`, if they have been met before.
    fn find<'a, 'k>(
        &self,
        recorder: &dyn Recorder,
        Recordings(known): &'k mut Recordings,
        buffers: &[&Resource],
        dispatches: impl Iterator<Item = Dispatch<'a>>,
    ) -> Result<Option<&'k Recording>, Error> {
        let addresses: Vec<u64> = buffers.iter().map(|&buffer| recorder.start(buffer)).collect();
        let Some(at) = known.iter().position(|entry| entry.0 == addresses) else {
            known.truncate(REMEMBERED - 1);
            known.insert(0, (addresses, None));
            return Ok(None);
        };
        known[..=at].rotate_right(1);
        if known[0].1.is_none() {
            known[0].1 = self.record(recorder, dispatches)?;
        }
        Ok(known[0].1.as_ref())
    }

    /// There is none if a watchdog would not wait for it.
    fn record<'a>(
        &self,
        recorder: &dyn Recorder,
        dispatches: impl Iterator<Item = Dispatch<'a>>,
    ) -> Result<Option<Recording>, Error> {
        let (mut launches, mut seconds) = (Vec::new(), 0.0);
        for Dispatch { code, groups, slots } in dispatches {
            let [each, least] = code.pace.as_ref().map_or([0.0; 2], |pace| pace.seconds(&slots));
            seconds += least.max(groups as f64 * each);
            launches.push(Launch { code: &*code.whole, groups, slots });
        }
        if self.pacer.as_ref().is_some_and(|pacer| seconds > pacer.allowed()) {
            return Ok(None);
        }
        let (commands, groups) =
            (recorder.record(&launches)?, launches.iter().map(|x| x.groups).sum());
        Ok(Some(Recording { commands, launches: launches.len() as u64, groups, seconds }))
    }
}
