//! The references that stand for the program's own arrays.
//!
//! Atomic instructions would be most of a small step's cost. So a node's handles share one strong reference,
//! and a temporary that nothing else ever referred to is unmade with none at all.

use super::{HANDLE, Header, Node, READER, next_version, spare};
use crate::is_unique;
use fusile_ir::AxisOrder;
use std::cell::RefCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::fence;

/// How many rooms a thread keeps.
const KEPT: usize = 16;

thread_local! {
    /// The allocations of nodes that have been dropped.
    static ROOMS: RefCell<Vec<Arc<MaybeUninit<Node>>>> = const { RefCell::new(Vec::new()) };
}

/// Room for a node, to which nothing else refers.
#[inline]
pub(super) fn room() -> Arc<MaybeUninit<Node>> {
    ROOMS.try_with(|rooms| rooms.borrow_mut().pop()).ok().flatten().unwrap_or_else(Arc::new_uninit)
}

/// Drops `node`, and keeps its room.
///
/// # Safety
/// Nothing else refers to it.
#[inline(never)]
unsafe fn vacate(node: Arc<Node>) {
    let node = Arc::into_raw(node);
    // SAFETY: as the caller promises.
    let room = unsafe {
        node.cast_mut().drop_in_place();
        Arc::from_raw(node.cast())
    };
    let keep = |rooms: &mut Vec<_>| (rooms.len() < KEPT).then(|| rooms.push(room));
    let _ = ROOMS.try_with(|rooms| keep(&mut rooms.borrow_mut()));
}

/// While one exists, the node's value may still be read, and so must not be overwritten.
pub struct Handle(ManuallyDrop<Arc<Node>>);

impl Handle {
    /// The handle that a new node starts out counting.
    #[inline]
    pub(super) fn first(node: Arc<Node>) -> Handle {
        Handle(ManuallyDrop::new(node))
    }

    /// Another handle to `node`, which the caller holds through a handle or a pending reader.
    #[inline]
    pub fn to(node: &Arc<Node>) -> Handle {
        if node.holders.fetch_add(HANDLE, Relaxed).is_multiple_of(READER) {
            return Handle::first(node.clone());
        }
        // SAFETY: its handles have a strong reference, which only the last of them drops.
        Handle(ManuallyDrop::new(unsafe { std::ptr::read(node) }))
    }

    /// Puts its new, pending node on its operands' lists of readers.
    #[inline]
    pub fn listed(self) -> Handle {
        // No evaluation may ever start from a symbolic reader.
        if !self.summary.is_symbolic {
            self.look(|pending| {
                pending.nodes().for_each(|x| x.add_reader(Arc::downgrade(&self.0)))
            });
        }
        self
    }

    /// Whether no other handle and no pending node holds its node.
    #[inline]
    pub fn is_sole_holder(&self) -> bool {
        self.holders.load(Acquire) == HANDLE
    }

    /// Whether loads alone show that nothing else refers to its node.
    #[inline(always)]
    fn is_alone(&self) -> bool {
        let is_alone = self.is_sole_holder() && !self.is_linked.load(Relaxed) && is_unique(&self.0);
        fence(Acquire);
        is_alone
    }

    /// Its node, if nothing else refers to that in any way.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut Node> {
        if self.is_alone() {
            // SAFETY: there is no other strong reference, and there has been no weak one.
            return Some(unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() });
        }
        let node = self.is_sole_holder().then(|| Arc::get_mut(&mut self.0))??;
        node.is_linked = (!node.is_computed()).into();
        Some(node)
    }

    /// Its buffer on the host, as a new version, if nothing else can see the buffer.
    #[inline(always)]
    pub fn overwrite(&mut self) -> Option<(&mut [u8], &AxisOrder)> {
        let node = match self.is_alone() {
            // SAFETY: there is no other strong reference, and there has been no weak one.
            true => unsafe { &mut *Arc::as_ptr(&self.0).cast_mut() },
            false => self.detach()?,
        };
        let buffer = node.data.get_mut()?.writable()?;
        node.version = next_version(0);
        node.links.get_mut().into_iter().for_each(|links| links.bounds = None);
        Some(buffer)
    }

    /// Its node, which is a new one if all that refers to this one is its former operands' lists of readers.
    #[cold]
    fn detach(&mut self) -> Option<&mut Node> {
        let Node { dtype, ref shape, home, ref data, ref account, .. } = **self.0;
        let data = data.get().filter(|data| self.is_sole_holder() && !data.is_shared())?;
        if Arc::weak_count(&self.0) > 0 && is_unique(&self.0) {
            *self = Header { dtype, shape, home, ledger: account.ledger }.computed(data.clone());
        }
        self.get_mut()
    }
}

impl Deref for Handle {
    type Target = Arc<Node>;

    #[inline]
    fn deref(&self) -> &Arc<Node> {
        &self.0
    }
}

impl Clone for Handle {
    #[inline]
    fn clone(&self) -> Handle {
        Handle::to(&self.0)
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if self.is_alone() {
            // SAFETY: nothing else refers to the node.
            return unsafe {
                spare::keep(ManuallyDrop::take(&mut self.0))
                    .into_iter()
                    .for_each(|node| vacate(node))
            };
        }
        let left = self.holders.fetch_sub(HANDLE, AcqRel) - HANDLE;
        if left.is_multiple_of(READER) {
            // SAFETY: this was the last handle, which has their reference.
            let node = unsafe { ManuallyDrop::take(&mut self.0) };
            if left > 0 {
                node.note_orphaned();
            }
        }
    }
}
