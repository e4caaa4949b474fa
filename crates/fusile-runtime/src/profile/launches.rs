//! Launches that GPUs are timing. They are read later, so that a profile does not make a GPU idle.

use super::{EVENTS, NAME, ProfileEvent, is_on};
use crate::{Device, Error, lock};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A device's own measure of one launch.
pub trait Timing: Send {
    /// Waits for the kernel, and says how long it ran.
    fn elapsed(&self) -> Result<Duration, Error>;
}

/// Each holds some of the driver's resources.
const MOST_UNREAD: usize = 1024;

static UNREAD: Mutex<Vec<(ProfileEvent, Box<dyn Timing>)>> = Mutex::new(Vec::new());

pub(crate) fn note_launch(device: Device, groups: u64, timing: Box<dyn Timing>) {
    let (name, lines) = NAME.with_borrow(Clone::clone);
    let event = ProfileEvent {
        name,
        lines,
        device,
        iterations: groups,
        workers: 0,
        tasks: groups,
        predicted: None,
        is_data_dependent: false,
        measured: Duration::ZERO,
        start: Instant::now(),
        spans: Vec::new(),
    };
    let mut unread = lock(&UNREAD);
    unread.push((event, timing));
    if unread.len() >= MOST_UNREAD {
        drop(unread);
        collect();
    }
}

/// Waits for the launches, and makes events of them. One that failed has no time, and its error
/// comes with its arrays.
pub fn collect() {
    let mut unread = lock(&UNREAD);
    let read = |(event, timing): (_, Box<dyn Timing>)| {
        Some(ProfileEvent { measured: timing.elapsed().ok()?, ..event })
    };
    let measured: Vec<ProfileEvent> = unread.drain(..).filter_map(read).collect();
    let mut events = lock(&EVENTS);
    if is_on() {
        events.extend(measured);
    }
}

/// Drops the launches, unless a profile has been started meanwhile.
pub fn forget() {
    lock(&UNREAD).retain(|_| is_on());
}
