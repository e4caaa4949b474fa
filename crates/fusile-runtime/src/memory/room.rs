//! Asks for memory ahead of code that would end the process for the lack of it: LLVM, other crates,
//! and Rust's own collections.

use super::pool;
use crate::Error;
use crate::os::pages::is_free;

/// Less than this comes out of the headroom that the pool leaves.
const NEGLIGIBLE: usize = 1 << 20;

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
