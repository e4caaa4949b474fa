//! Buffers whose bytes belong to another library.

use super::Memory;
use crate::{Error, is_unique, lock};
use std::any::Any;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, OnceLock};

/// Whatever keeps lent memory alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// What kernels may assume of leased bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Terms {
    /// The other library may change them after the present operation.
    Volatile,
    /// Nobody changes them.
    ReadOnly,
    /// Only Fusile changes them, so kernels may overwrite them like any buffer's.
    Exclusive,
}

/// The terms on which one [`Memory`] stands for another library's bytes.
#[derive(Debug)]
pub struct Lease {
    bytes: NonNull<[u8]>,
    owner: Mutex<Option<Owner>>,
    terms: Terms,
    /// The copy to which the buffer was evicted.
    refuge: OnceLock<Memory>,
}

// SAFETY: the owner keeps the bytes alive for any thread.
unsafe impl Send for Lease {}
// SAFETY: the bytes are reached only through a `Memory`, under its rules.
unsafe impl Sync for Lease {}

impl Lease {
    /// # Safety
    /// `bytes` can be read while `owner` lives, and written too if the terms are exclusive.
    pub unsafe fn new(bytes: NonNull<[u8]>, owner: Owner, terms: Terms) -> Arc<Lease> {
        Arc::new(Lease { bytes, owner: Some(owner).into(), terms, refuge: OnceLock::new() })
    }

    /// The buffer that it lends. It is asked for once.
    pub fn memory(self: &Arc<Lease>) -> Memory {
        let (start, len) = (self.bytes.cast(), self.bytes.len());
        Memory { start, len, is_counted: false, lease: Some(self.clone()), fenced: None }
    }

    /// Whether its buffer still exists, and is still in the lender's bytes.
    pub fn is_occupied(self: &Arc<Lease>) -> bool {
        !is_unique(self) && self.refuge.get().is_none()
    }

    /// Moves its buffer to a copy, so that whoever holds that no longer depends on the lender.
    pub fn evict(&self) -> Result<(), Error> {
        if self.refuge.get().is_none() {
            // SAFETY: the owner keeps the bytes alive.
            let copy = Memory::copy_of(unsafe { self.bytes.as_ref() })?;
            self.refuge.get_or_init(|| copy);
        }
        // Only one operation sees a volatile buffer, but another thread's kernel may be in any other.
        if self.terms == Terms::Volatile {
            let owner = lock(&self.owner).take();
            drop(owner);
        }
        Ok(())
    }

    /// The addresses of the lender's bytes.
    pub fn span(&self) -> Range<usize> {
        let start = self.bytes.addr().get();
        start..start + self.bytes.len()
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

    /// Whether its bytes came from another library, whose bools need not be 0 or 1.
    pub fn is_foreign(&self) -> bool {
        self.lease.is_some()
    }

    /// Whether it is another library's, and must not be overwritten.
    #[inline]
    pub(crate) fn is_protected(&self) -> bool {
        self.lease().is_some_and(|lease| lease.terms != Terms::Exclusive)
    }

    /// Whether another library may change it after the present operation.
    #[inline]
    pub(crate) fn is_volatile(&self) -> bool {
        self.lease().is_some_and(|lease| lease.terms == Terms::Volatile)
    }
}
