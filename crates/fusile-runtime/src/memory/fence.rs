//! For tests: buffers between pages that cannot be touched, so that a stray access is a crash.

use crate::testing::Fence;
use std::ops::Range;
use std::ptr::NonNull;

/// Fills the pages at first. It is not zero, so that reading what was never written shows.
const PATTERN: u8 = 0xa5;

/// One buffer's own mapping. On drop, the bytes around the buffer must be as they were.
#[derive(Debug)]
pub struct Fenced {
    /// The pages that can be touched. One that cannot lies on either side.
    room: NonNull<[u8]>,
    buffer: Range<usize>,
    page: usize,
}

impl Fenced {
    /// A buffer of `len` bytes, as near to the `fence` as its `alignment` allows.
    pub fn map(len: usize, alignment: usize, fence: Fence) -> Option<Fenced> {
        // SAFETY: a new anonymous mapping disturbs nothing, and only its own middle is opened.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let whole = len.max(1).checked_next_multiple_of(page)?.checked_add(2 * page)?;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            let mapped = libc::mmap(std::ptr::null_mut(), whole, libc::PROT_NONE, flags, -1, 0);
            if mapped == libc::MAP_FAILED {
                return None;
            }
            let (start, room) = (mapped.byte_add(page), whole - 2 * page);
            if libc::mprotect(start, room, libc::PROT_READ | libc::PROT_WRITE) != 0 {
                libc::munmap(mapped, whole);
                return None;
            }
            start.cast::<u8>().write_bytes(PATTERN, room);
            let lead = match fence {
                Fence::Before => 0,
                Fence::After => room - len.next_multiple_of(alignment),
            };
            let room = NonNull::slice_from_raw_parts(NonNull::new(start.cast())?, room);
            Some(Fenced { room, buffer: lead..lead + len, page })
        }
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the buffer lies within the room.
        unsafe { self.room.cast().add(self.buffer.start) }
    }
}

impl Drop for Fenced {
    #[cold]
    fn drop(&mut self) {
        // SAFETY: nothing uses the buffer any more, and this is the range that `map` mapped.
        let is_intact = unsafe {
            let room = self.room.as_ref();
            let margins = [&room[..self.buffer.start], &room[self.buffer.end..]];
            let is_intact = margins.iter().all(|margin| margin.iter().all(|&x| x == PATTERN));
            let whole = room.len() + 2 * self.page;
            libc::munmap(self.room.as_ptr().byte_sub(self.page).cast(), whole);
            is_intact
        };
        assert!(is_intact, "something wrote beside a buffer of {} bytes", self.buffer.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The system refuses to copy from a forbidden page, where reading it here would crash.
    fn is_readable(byte: *const u8) -> bool {
        use std::os::fd::AsRawFd;
        let (_reader, writer) = std::io::pipe().unwrap();
        // SAFETY: the system checks the address.
        unsafe { libc::write(writer.as_raw_fd(), byte.cast(), 1) == 1 }
    }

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
