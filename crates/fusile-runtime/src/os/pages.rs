//! Whole pages of memory.

use std::ptr::{NonNull, null_mut};

pub const HUGE_PAGE: usize = 2 << 20;

/// The coarsest ordinary page of any supported system.
pub const PAGE: usize = 64 << 10;

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// A range of readable, writable, initialised pages, which are unmapped on drop.
#[derive(Debug)]
pub struct Pages {
    pub start: NonNull<u8>,
    pub len: usize,
    /// The bytes on either side that are mapped but cannot be touched.
    pub guard: usize,
}

// SAFETY: the pages belong to this value alone.
unsafe impl Send for Pages {}

fn map(len: usize, access: libc::c_int) -> Option<NonNull<u8>> {
    // SAFETY: a new anonymous mapping disturbs nothing.
    let start = unsafe {
        libc::mmap(null_mut(), len, access, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0)
    };
    NonNull::new(start.cast()).filter(|_| start != libc::MAP_FAILED)
}

/// # Safety
/// The range came from [`map`], and is not used again.
unsafe fn unmap(start: NonNull<u8>, len: usize) {
    if len > 0 {
        // SAFETY: as the caller promises.
        unsafe { libc::munmap(start.as_ptr().cast(), len) };
    }
}

impl Pages {
    /// `len` bytes, a multiple of [`PAGE`], in huge pages if they fill one.
    pub fn map(len: usize) -> Option<Pages> {
        let slack = if len >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let mapped = map(len + slack, READ_WRITE)?;
        let lead = mapped.addr().get().next_multiple_of(slack.max(1)) - mapped.addr().get();
        // SAFETY: only the new mapping's own ends are unmapped.
        unsafe {
            let start = mapped.add(lead);
            unmap(mapped, lead);
            unmap(start.add(len), slack - lead);
            #[cfg(target_os = "linux")]
            if slack > 0 {
                libc::madvise(start.as_ptr().cast(), len, libc::MADV_HUGEPAGE);
            }
            Some(Pages { start, len, guard: 0 })
        }
    }

    /// Has the system provide the first `len` bytes now, which takes about half as long as a fault for each page.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn populate(&self, len: usize) {
        #[cfg(target_os = "linux")]
        // SAFETY: it changes no byte. If the system is too old to know the advice, faults do the same later.
        unsafe {
            libc::madvise(self.start.as_ptr().cast(), len.min(self.len), libc::MADV_POPULATE_WRITE)
        };
    }

    /// Has them hold code from now on, which cannot be written. Returns whether the system allows that.
    pub fn make_executable(&self) -> bool {
        // SAFETY: the pages are this value's own.
        unsafe {
            libc::mprotect(self.start.as_ptr().cast(), self.len, libc::PROT_READ | libc::PROT_EXEC)
                == 0
        }
    }

    /// At least `len` bytes, between two guard pages.
    pub fn guarded(len: usize) -> Option<Pages> {
        // SAFETY: only the new mapping's own middle is opened.
        unsafe {
            let guard = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let len = len.max(1).checked_next_multiple_of(guard)?;
            let start = map(len.checked_add(2 * guard)?, libc::PROT_NONE)?.add(guard);
            let pages = Pages { start, len, guard };
            (libc::mprotect(start.as_ptr().cast(), len, READ_WRITE) == 0).then_some(pages)
        }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the range that was mapped and kept.
        unsafe { unmap(self.start.sub(self.guard), self.len + 2 * self.guard) };
    }
}

/// Whether the system would grant `len` more bytes now. None is touched or kept.
pub fn is_free(len: usize) -> bool {
    map(len, READ_WRITE).map(|start| Pages { start, len, guard: 0 }).is_some()
}

/// Whether `byte` can be read. The system refuses to copy from a guard page, where a read would crash.
#[cfg(test)]
pub fn is_readable(byte: *const u8) -> bool {
    use std::os::fd::AsRawFd;
    let (_reader, writer) = std::io::pipe().unwrap();
    // SAFETY: the system checks the address.
    unsafe { libc::write(writer.as_raw_fd(), byte.cast(), 1) == 1 }
}
