//! The portions in which the interpreter takes its work.

use std::ops::Range;

/// The most elements that are computed at once. A few tiles of any dtype fit in the first-level cache.
pub const TILE: usize = 512;

/// `range`, in parts of `len`.
#[inline(always)]
pub fn chunks(mut range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let part = range.start..range.start + len.min(range.len());
        range.start = part.end;
        (!part.is_empty()).then_some(part)
    })
}
