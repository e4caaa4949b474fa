//! For tests: buffers between pages that cannot be touched, so that a stray access is a crash.

use crate::config::Fence;
use crate::os::pages::Pages;
use std::cell::Cell;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Fills the pages at first. It is not zero, so that reading what was never written shows.
const PATTERN: u8 = 0xa5;

/// Whether any thread has asked for a fence. Each allocation reads it, which is quicker than a thread's own.
static HAS_FENCED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static FENCE: Cell<Option<Fence>> = const { Cell::new(None) };
}

/// Has the calling thread's new buffers lie against `fence`.
pub fn set_fence(fence: Option<Fence>) {
    HAS_FENCED.fetch_or(fence.is_some(), Relaxed);
    FENCE.set(fence);
}

#[inline]
pub fn in_force() -> Option<Fence> {
    if HAS_FENCED.load(Relaxed) { FENCE.get() } else { None }
}

/// One buffer's own mapping. On drop, the bytes around the buffer must be as they were.
#[derive(Debug)]
pub struct Fenced {
    pages: Pages,
    buffer: Range<usize>,
}

impl Fenced {
    /// A buffer of `len` bytes, as near to the `fence` as its `alignment` allows.
    pub fn map(len: usize, alignment: usize, fence: Fence) -> Option<Fenced> {
        let pages = Pages::guarded(len)?;
        // SAFETY: the pages are writable, and nothing else has them.
        unsafe { pages.start.write_bytes(PATTERN, pages.len) };
        let lead = match fence {
            Fence::Before => 0,
            Fence::After => pages.len - len.next_multiple_of(alignment),
        };
        Some(Fenced { pages, buffer: lead..lead + len })
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the buffer lies within the pages.
        unsafe { self.pages.start.add(self.buffer.start) }
    }
}

impl Drop for Fenced {
    #[cold]
    fn drop(&mut self) {
        // SAFETY: nothing uses the buffer any more.
        let all =
            unsafe { NonNull::slice_from_raw_parts(self.pages.start, self.pages.len).as_ref() };
        let margins = [&all[..self.buffer.start], &all[self.buffer.end..]];
        let is_intact = margins.iter().all(|margin| margin.iter().all(|&x| x == PATTERN));
        assert!(is_intact, "something wrote beside a buffer of {} bytes", self.buffer.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::pages::is_readable;

    #[test]
    fn the_next_byte_is_forbidden() {
        for (fence, inside, outside) in [(Fence::Before, 0, -1), (Fence::After, 12, 13)] {
            let fenced = Fenced::map(13, 1, fence).unwrap();
            let at = |offset| fenced.start().as_ptr().wrapping_offset(offset);
            assert!(is_readable(at(inside)) && !is_readable(at(outside)), "{fence:?}");
        }
    }

    #[test]
    #[should_panic = "something wrote beside a buffer of 13 bytes"]
    fn a_write_short_of_the_fence_is_noticed() {
        let fenced = Fenced::map(13, 64, Fence::After).unwrap();
        // SAFETY: the byte is in the buffer's last cache line.
        unsafe { fenced.start().add(13).write(0) };
    }
}
