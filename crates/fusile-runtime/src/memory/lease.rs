//! Memory that belongs to another library.

use super::Memory;
use crate::Error;
use std::any::Any;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// Whatever keeps lent memory alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// The terms on which one [`Memory`] stands for another library's bytes.
#[derive(Debug)]
pub struct Lease {
    bytes: NonNull<[u8]>,
    owner: Owner,
    /// Whether kernels may overwrite the bytes.
    is_open: AtomicBool,
    /// Where the buffer went when the bytes were needed for something else.
    refuge: OnceLock<Memory>,
}

// SAFETY: the owner keeps the bytes alive for any thread.
unsafe impl Send for Lease {}
// SAFETY: the bytes are reached only through a `Memory`, under its rules.
unsafe impl Sync for Lease {}

impl Lease {
    /// # Safety
    /// `bytes` can be read while `owner` lives, and written too if the lease is ever opened.
    pub unsafe fn new(bytes: NonNull<[u8]>, owner: Owner) -> Arc<Lease> {
        Arc::new(Lease { bytes, owner, is_open: false.into(), refuge: OnceLock::new() })
    }

    /// A closed lease of the same bytes, for another buffer.
    pub fn renew(&self) -> Arc<Lease> {
        // SAFETY: the bytes and their owner are the ones that `new` was given.
        unsafe { Lease::new(self.bytes, self.owner.clone()) }
    }

    /// The buffer that it lends. It is asked for once.
    pub fn memory(self: &Arc<Lease>) -> Memory {
        let (start, len) = (self.bytes.cast(), self.bytes.len());
        Memory { start, len, is_counted: false, lease: Some(self.clone()), fenced: None }
    }

    /// The buffer whose bytes it lends, if that is Fusile's own, and has no other lease.
    pub fn sole_owner(&self) -> Option<Arc<Memory>> {
        (Arc::strong_count(&self.owner) == 1).then(|| self.owner.clone().downcast().ok())?
    }

    pub fn set_open(&self, is_open: bool) {
        self.is_open.store(is_open, Relaxed);
    }

    /// Whether its buffer still exists, and is still in the lender's bytes.
    pub fn is_occupied(self: &Arc<Lease>) -> bool {
        Arc::strong_count(self) > 1 && self.refuge.get().is_none()
    }

    /// Moves its buffer to a copy, so that whoever holds that no longer depends on the lender.
    pub fn evict(self: &Arc<Lease>) -> Result<(), Error> {
        if self.is_occupied() {
            // SAFETY: the owner keeps the bytes alive.
            let copy = Memory::copy_of(unsafe { self.bytes.as_ref() })?;
            self.refuge.get_or_init(|| copy);
        }
        Ok(())
    }

    /// The first byte of its buffer, wherever that is now.
    pub(super) fn start(&self) -> NonNull<u8> {
        self.refuge.get().map_or(self.bytes.cast(), |refuge| refuge.start)
    }
}

impl Memory {
    /// The terms on which it is in another library's bytes, if it is.
    #[inline]
    pub(crate) fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref().filter(|lease| lease.refuge.get().is_none())
    }

    /// Whether it is another library's, and must not be overwritten.
    #[inline]
    pub(crate) fn is_protected(&self) -> bool {
        self.lease().is_some_and(|lease| !lease.is_open.load(Relaxed))
    }
}
