//! Asks for memory ahead of code that would end the process for the lack of it: LLVM, other crates,
//! and Rust's own collections.

use super::pool;
use crate::Error;

/// What large allocations leave free, so that there is still room to compile and to report errors.
pub(super) const HEADROOM: usize = 64 << 20;

/// Less than this comes out of the headroom.
const NEGLIGIBLE: usize = 1 << 20;

/// Whether the system would grant `len` more bytes now. None is touched or kept.
pub(super) fn is_free(len: usize) -> bool {
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: a new anonymous mapping disturbs nothing, and only it is unmapped.
    unsafe {
        let mapped = libc::mmap(std::ptr::null_mut(), len, access, flags, -1, 0);
        mapped != libc::MAP_FAILED && libc::munmap(mapped, len) == 0
    }
}

/// Checks that `count` things of `size` bytes could be allocated now, if need be by giving back the
/// idle buffers. Another thread may yet take that memory first.
#[inline]
pub fn require_room(count: usize, size: usize) -> Result<(), Error> {
    let bytes = count.saturating_mul(size);
    let fits = || is_free(bytes.saturating_add(NEGLIGIBLE));
    if bytes < NEGLIGIBLE || fits() {
        return Ok(());
    }
    pool::empty();
    fits().then_some(()).ok_or(Error::OutOfMemory { bytes })
}
