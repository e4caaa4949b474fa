//! Buffers whose bytes belong to another library.

use super::Memory;
use crate::{Error, is_unique, lock};
use std::any::Any;
use std::fmt;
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

/// A device whose addresses the host cannot follow.
pub trait Elsewhere: Sync {
    /// The address of a copy of some of its `bytes`, and what keeps that.
    ///
    /// # Safety
    /// They can be read.
    unsafe fn duplicate(&'static self, bytes: Range<usize>) -> Result<(usize, Owner), Error>;
}

/// The terms on which one buffer stands for another library's bytes.
pub struct Lease {
    bytes: NonNull<[u8]>,
    /// Where they are, if not on the host.
    device: Option<&'static dyn Elsewhere>,
    owner: Mutex<Option<Owner>>,
    terms: Terms,
    /// The address of the copy to which the buffer was evicted, and what keeps that.
    refuge: OnceLock<(usize, Owner)>,
}

impl fmt::Debug for Lease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} lease of {:?}", self.terms, self.bytes)
    }
}

// SAFETY: the owner keeps the bytes alive for any thread.
unsafe impl Send for Lease {}
// SAFETY: the bytes are reached only through a `Memory`, under its rules.
unsafe impl Sync for Lease {}

impl Lease {
    /// # Safety
    /// `bytes` can be read while `owner` lives, and written too if the terms are exclusive.
    pub unsafe fn new(
        (bytes, device): (NonNull<[u8]>, Option<&'static dyn Elsewhere>),
        owner: Owner,
        terms: Terms,
    ) -> Arc<Lease> {
        Arc::new(Lease { bytes, device, owner: Some(owner).into(), terms, refuge: OnceLock::new() })
    }

    /// The buffer that it lends, if that is on the host. It is asked for once.
    pub fn memory(self: &Arc<Lease>) -> Memory {
        let (start, len) = (self.bytes.cast(), self.bytes.len());
        Memory { start, len, is_counted: false, lease: Some(self.clone()), fenced: None }
    }

    /// Whether its buffer still exists, and is still in the lender's bytes.
    pub fn is_occupied(self: &Arc<Lease>) -> bool {
        !is_unique(self) && !self.is_evicted()
    }

    /// Whether its buffer has moved to a copy.
    #[inline]
    pub fn is_evicted(&self) -> bool {
        self.refuge.get().is_some()
    }

    /// What kernels may assume of its bytes.
    #[inline]
    pub fn terms(&self) -> Terms {
        self.terms
    }

    /// Moves its buffer to a copy, so that whoever holds that no longer depends on the lender.
    pub fn evict(&self) -> Result<(), Error> {
        if !self.is_evicted() {
            // SAFETY: the owner keeps the bytes alive.
            let copy = unsafe {
                match self.device {
                    Some(device) => device.duplicate(self.span())?,
                    None => {
                        let copy = Memory::copy_of(self.bytes.as_ref())?;
                        (copy.start.as_ptr().expose_provenance(), Arc::new(copy) as Owner)
                    }
                }
            };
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
    pub fn start(&self) -> NonNull<u8> {
        let moved = self.refuge.get().map(|refuge| std::ptr::with_exposed_provenance_mut(refuge.0));
        moved.and_then(NonNull::new).unwrap_or(self.bytes.cast())
    }
}

impl Memory {
    /// The terms on which it is in another library's bytes, if it is.
    #[inline]
    pub(crate) fn lease(&self) -> Option<&Arc<Lease>> {
        self.lease.as_ref().filter(|lease| !lease.is_evicted())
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
}
