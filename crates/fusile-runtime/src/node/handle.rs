//! The references that stand for the program's own arrays.

use super::{HANDLE, Header, Node, READER, next_version};
use crate::is_unique;
use fusile_ir::AxisOrder;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// While one exists, the node's value may still be read, and so must not be overwritten.
pub struct Handle(Arc<Node>);

impl Handle {
    /// The handle that a new node starts out counting.
    #[inline]
    pub(super) fn first(node: Arc<Node>) -> Handle {
        Handle(node)
    }

    /// Another handle to `node`, which the caller holds through a handle or a pending reader.
    #[inline]
    pub fn to(node: &Arc<Node>) -> Handle {
        node.holders.fetch_add(HANDLE, Relaxed);
        Handle(node.clone())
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

    /// Its node, if nothing else refers to that in any way.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut Node> {
        Arc::get_mut(&mut self.0)
    }

    /// Its buffer on the host, as a new version, if nothing else can see the buffer.
    #[inline]
    pub fn overwrite(&mut self) -> Option<(&mut [u8], &AxisOrder)> {
        if !self.is_sole_holder() || self.data.get()?.is_shared() {
            return None;
        }
        if Arc::weak_count(&self.0) > 0 && is_unique(&self.0) {
            // Its former operands still list it among their readers.
            let Node { dtype, ref shape, home, ref data, ref account, .. } = *self.0;
            let header = Header { dtype, shape, home, ledger: account.ledger };
            *self = header.computed(data.get()?.clone());
        }
        let node = Arc::get_mut(&mut self.0)?;
        let buffer = node.data.get_mut()?.writable()?;
        node.version = next_version();
        node.links.get_mut().into_iter().for_each(|links| links.bounds = None);
        Some(buffer)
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
    #[inline]
    fn drop(&mut self) {
        let left = self.holders.fetch_sub(HANDLE, AcqRel) - HANDLE;
        if left > 0 && left.is_multiple_of(READER) {
            self.0.note_orphaned();
        }
    }
}
