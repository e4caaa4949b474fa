//! Small buffers. A loop of small steps frees one and asks for its like at every step, so each thread keeps
//! a few of each size, whole with their reference counts.

use super::{ALIGNMENT, Memory, POOLED_FROM, fence};
use crate::{Error, stats};
use std::alloc::Layout;
use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering::Acquire};

/// How many buffers of each class a thread keeps. All together take under 2 MiB.
const KEPT: usize = 4;
pub const CLASSES: usize = class(POOLED_FROM).0 + 1;

thread_local! {
    static SPARE: RefCell<[Vec<Arc<Memory>>; CLASSES]> = const { RefCell::new([const { Vec::new() }; CLASSES]) };
}

/// The number and the size of the class that `len` bytes belong to. There are four to each doubling.
#[inline]
const fn class(len: usize) -> (usize, usize) {
    let last = if len < ALIGNMENT { ALIGNMENT } else { len } - 1;
    let shift = last.ilog2() as usize - 2;
    (4 * shift + (last >> shift) - 19, ((last >> shift) + 1) << shift)
}

#[inline]
pub fn layout(len: usize) -> Layout {
    // Asking the allocator for a cache line's alignment is slow, and buys nothing within one line.
    let alignment = if len <= ALIGNMENT { 16 } else { ALIGNMENT };
    Layout::from_size_align(class(len).1, alignment).expect("a small size")
}

impl Memory {
    /// A buffer of `len` bytes, for a node.
    ///
    /// # Safety
    /// Every byte must be written before it is read.
    #[inline]
    pub(crate) unsafe fn for_result(len: usize) -> Result<Arc<Memory>, Error> {
        let take = |class: usize| SPARE.try_with(|spare| spare.borrow_mut()[class].pop()).ok()?;
        let Some(mut shared) = Memory::class_to_reuse(len).and_then(take) else {
            // SAFETY: as the caller promises.
            return unsafe { Memory::uninitialised(len) }.map(Arc::new);
        };
        // SAFETY: it has that class.
        unsafe { Memory::unshared(&mut shared).expect("it is spare").take_up(len) };
        Ok(shared)
    }

    /// The class of the spare buffers that can serve for `len` bytes, if any can.
    #[inline(always)]
    pub(crate) fn class_to_reuse(len: usize) -> Option<usize> {
        (len < POOLED_FROM && fence::in_force().is_none()).then(|| class(len).0)
    }

    /// The buffer and its class, if this is its last reference and it could be kept as a spare.
    #[inline(always)]
    pub(crate) fn reusable(shared: &mut Arc<Memory>) -> Option<(&mut Memory, usize)> {
        let memory = Memory::unshared(shared)?;
        let (len, is_plain) = (memory.len, memory.is_counted && memory.fenced.is_none());
        (len < POOLED_FROM && is_plain).then(|| (memory, class(len).0))
    }

    /// Makes a [reusable](Self::reusable) buffer a spare.
    #[inline(always)]
    pub(crate) fn set_aside(&mut self) {
        self.is_counted = false;
        stats::count_release(self.len);
    }

    /// Makes a spare a buffer of `len` bytes, and returns the first.
    ///
    /// # Safety
    /// That length has its class, and every byte is written before it is read.
    #[inline(always)]
    pub(crate) unsafe fn take_up(&mut self, len: usize) -> *mut u8 {
        (self.len, self.is_counted) = (len, true);
        stats::count_reuse(len);
        self.start.as_ptr()
    }

    /// A buffer for a node, that holds these bytes.
    pub(crate) fn small_copy(bytes: &[u8]) -> Result<Arc<Memory>, Error> {
        // SAFETY: the new buffer has that length, and all of it is written here.
        unsafe {
            let memory = Memory::for_result(bytes.len())?;
            memory.start.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(memory)
        }
    }

    /// Drops a reference, but keeps its buffer for a later result if that is small and this was the last.
    #[inline]
    pub(crate) fn retire(mut shared: Arc<Memory>) {
        let Some((memory, class)) = Memory::reusable(&mut shared) else { return };
        memory.set_aside();
        let _ = SPARE.try_with(|spare| {
            let alike = &mut spare.borrow_mut()[class];
            if alike.len() < KEPT {
                alike.push(shared);
            }
        });
    }

    /// [`Arc::get_mut`], without the atomic instruction that guards against weak references.
    #[inline]
    pub(crate) fn unshared(shared: &mut Arc<Memory>) -> Option<&mut Memory> {
        crate::is_unique(shared).then(|| {
            atomic::fence(Acquire);
            // SAFETY: this is its only strong reference, and no weak one to a buffer is ever made.
            unsafe { &mut *Arc::as_ptr(shared).cast_mut() }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_has_one_layout_with_room_for_all_its_lengths() {
        for len in 1..=POOLED_FROM {
            let ((number, size), (before, _)) = (class(len), class(len - 1));
            assert!(len <= size && size <= ALIGNMENT.max(len + len / 4));
            assert_eq!(number - before, usize::from(layout(len) != layout(len - 1)));
        }
        assert_eq!(class(0).0, 0);
    }
}
