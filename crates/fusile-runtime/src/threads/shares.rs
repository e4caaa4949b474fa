//! Deals out numbered tasks.
//!
//! Each thread starts on a run of its own, so that successive kernels find their data in the same
//! core's cache. Then it helps with the others' runs, from their far ends.

use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Neighbouring cache lines are fetched in pairs.
#[repr(align(128))]
struct Share {
    /// How many were claimed from the front, and in the upper half how many from the back.
    claimed: AtomicU64,
    tasks: Range<u64>,
}

impl Share {
    fn claim(&self, is_own: bool) -> Option<u64> {
        let ends = |claimed: u64| {
            let [front, back] = [claimed & u64::from(u32::MAX), claimed >> 32];
            (self.tasks.start + front + back < self.tasks.end).then_some([front, back])
        };
        // Looking first leaves the line in its owner's cache when there is nothing to take.
        ends(self.claimed.load(Relaxed))?;
        let [front, back] =
            ends(self.claimed.fetch_add(if is_own { 1 } else { 1 << 32 }, Relaxed))?;
        Some(if is_own { self.tasks.start + front } else { self.tasks.end - 1 - back })
    }
}

pub struct Shares(SmallVec<[Share; 4]>);

impl Shares {
    pub fn new(tasks: u64, threads: usize) -> Shares {
        let edge = |thread| (tasks * thread as u64).div_ceil(threads as u64);
        let share = |thread| Share { claimed: 0.into(), tasks: edge(thread)..edge(thread + 1) };
        Shares((0..threads).map(share).collect())
    }

    /// Claims tasks for `thread` until there are none left.
    pub fn claims(&self, thread: usize) -> impl Iterator<Item = u64> {
        let (earlier, own_and_later) = self.0.split_at(thread);
        let shares = own_and_later.iter().chain(earlier).enumerate();
        shares.flat_map(|(nth, share)| std::iter::from_fn(move || share.claim(nth == 0)))
    }
}
