//! Deals out numbered tasks.
//!
//! Each thread starts on a run of its own, so that successive kernels find their data in the same
//! core's cache, and then helps with the others' runs.

use smallvec::SmallVec;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[repr(align(64))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

pub struct Shares(SmallVec<[Share; 8]>);

impl Shares {
    pub fn new(tasks: usize, threads: usize) -> Shares {
        let edge = |thread| tasks * thread / threads;
        Shares(
            (0..threads)
                .map(|thread| Share { next: edge(thread).into(), end: edge(thread + 1) })
                .collect(),
        )
    }

    /// Claims tasks for `thread` until there are none left.
    pub fn claims(&self, thread: usize) -> impl Iterator<Item = usize> {
        let (earlier, own_and_later) = self.0.split_at(thread);
        own_and_later.iter().chain(earlier).flat_map(|share| {
            std::iter::from_fn(|| {
                Some(share.next.fetch_add(1, Relaxed)).filter(|&task| task < share.end)
            })
        })
    }
}
