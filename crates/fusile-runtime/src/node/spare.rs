//! Small results, kept whole. A loop of small steps drops one and makes its like at every step, and reusing the
//! node along with its buffer takes a few stores.

use super::{Data, Dense, Header, Node, next_version};
use crate::memory::{Memory, SMALL_CLASSES};
use fusile_ir::{AxisOrder, copied, element_count};
use std::cell::RefCell;
use std::sync::Arc;

/// How many of each class of size a thread keeps.
const KEPT: usize = 4;

thread_local! {
    /// Nothing else refers to these nodes or their buffers, and neither is counted anywhere.
    static SPARE: RefCell<[Vec<Arc<Node>>; SMALL_CLASSES]> = const { RefCell::new([const { Vec::new() }; _]) };
}

/// Keeps `node` for a later result, or else gives it back.
///
/// # Safety
/// Nothing else refers to it.
#[inline(always)]
pub unsafe fn keep(node: Arc<Node>) -> Option<Arc<Node>> {
    // SAFETY: as the caller promises.
    let contents = unsafe { &mut *Arc::as_ptr(&node).cast_mut() };
    let Some(Data::Dense(Dense { memory, .. })) = contents.data.get_mut() else {
        return Some(node);
    };
    let Some((memory, class)) = Memory::reusable(memory) else { return Some(node) };
    let mut node = Some(node);
    let _ = SPARE.try_with(|spare| {
        let alike = &mut spare.borrow_mut()[class];
        if alike.len() < KEPT {
            memory.set_aside();
            alike.extend(node.take());
        }
    });
    node
}

/// A spare node that has become the row-major array of `header`, and its elements, which are yet to be written.
#[inline(always)]
pub fn take(header: Header) -> Option<(Arc<Node>, *mut u8)> {
    let len = element_count(header.shape) * header.dtype.size();
    let class = Memory::class_to_reuse(len)?;
    let spare = SPARE.try_with(|spare| spare.borrow_mut()[class].pop()).ok()??;
    // SAFETY: nothing else refers to it.
    let node = unsafe { &mut *Arc::as_ptr(&spare).cast_mut() };
    (node.version, node.dtype, node.home) = (next_version(0), header.dtype, header.home);
    (node.account.ledger, *node.is_cut_by_sharing.get_mut()) = (header.ledger, false);
    match (&mut node.shape[..], header.shape) {
        ([extent], &[new]) => *extent = new,
        _ => node.shape = copied(header.shape),
    }
    node.links.get_mut().into_iter().for_each(|links| links.bounds = None);
    let Some(Data::Dense(Dense { memory, order })) = node.data.get_mut() else {
        unreachable!("it has a buffer")
    };
    *order = AxisOrder::row_major(header.shape.len());
    // SAFETY: nor does anything refer to the buffer, which has that class.
    let start = unsafe { (*Arc::as_ptr(memory).cast_mut()).take_up(len) };
    Some((spare, start))
}
