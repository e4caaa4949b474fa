//! Where a node's data is published.

use super::Data;
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A `OnceLock` whose writers already have a lock. That one takes two atomic instructions even to be made full.
#[derive(Default)]
pub struct Outcome {
    is_set: AtomicBool,
    data: UnsafeCell<Option<Data>>,
}

// SAFETY: the data is written once, before the flag that lets it be read.
unsafe impl Sync for Outcome {}
impl std::panic::RefUnwindSafe for Outcome {}

impl Outcome {
    #[inline]
    pub fn get(&self) -> Option<&Data> {
        // SAFETY: once it is set, only an exclusive borrow changes it.
        self.is_set.load(Acquire).then(|| unsafe { (*self.data.get()).as_ref() })?
    }

    #[inline]
    pub(super) fn get_mut(&mut self) -> Option<&mut Data> {
        self.data.get_mut().as_mut()
    }

    #[inline]
    pub(super) fn take(&mut self) -> Option<Data> {
        *self.is_set.get_mut() = false;
        self.data.get_mut().take()
    }

    /// Sets it, unless it is set.
    ///
    /// # Safety
    /// No other thread is doing so.
    #[inline]
    pub(super) unsafe fn set(&self, data: Data) {
        if !self.is_set.load(Acquire) {
            // SAFETY: nothing reads it before it is set, and it holds nothing to drop.
            unsafe { self.data.get().write(Some(data)) };
            self.is_set.store(true, Release);
        }
    }
}
