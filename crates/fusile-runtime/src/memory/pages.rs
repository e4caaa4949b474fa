//! Whole pages, straight from the operating system.

use std::ptr::NonNull;

pub const HUGE_PAGE: usize = 2 << 20;

/// The coarsest ordinary page of any supported system.
pub const PAGE: usize = 64 << 10;

/// A range of readable, writable, initialised pages.
pub struct Pages {
    pub start: NonNull<u8>,
    /// A multiple of [`PAGE`].
    pub len: usize,
}

// SAFETY: the pages belong to this value alone.
unsafe impl Send for Pages {}

impl Pages {
    pub fn map(len: usize) -> Option<Pages> {
        let slack = if len >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping disturbs nothing, and only its own ends are unmapped.
        unsafe {
            let mapped = libc::mmap(std::ptr::null_mut(), len + slack, access, flags, -1, 0);
            if mapped == libc::MAP_FAILED {
                return None;
            }
            let lead = mapped.addr().next_multiple_of(slack.max(1)) - mapped.addr();
            let start = mapped.byte_add(lead);
            for (spare, spare_len) in [(mapped, lead), (start.byte_add(len), slack - lead)] {
                if spare_len > 0 {
                    libc::munmap(spare, spare_len);
                }
            }
            #[cfg(target_os = "linux")]
            if slack > 0 {
                libc::madvise(start, len, libc::MADV_HUGEPAGE);
            }
            Some(Pages { start: NonNull::new(start.cast())?, len })
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the range that `map` kept.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.len) };
    }
}
