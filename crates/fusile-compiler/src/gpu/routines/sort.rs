//! Stable sorts of rows. A short row is sorted by a [`network`] in one pass, and a long one by [`radix`].

mod network;
mod radix;

use super::order::Order;
use super::passes::Passes;
use crate::Buffer;
use crate::size::Size;

/// What to sort, and what is wanted of it.
#[derive(Clone, Copy)]
pub struct Sort {
    pub order: Order,
    /// How many of the ranks' low bits can differ.
    pub bits: u32,
    pub rows: Size,
    pub len: Size,
    pub source: Buffer,
    /// Where the sorted elements go.
    pub sorted: Option<Buffer>,
    /// Whether that may be the source's memory.
    pub is_in_place: bool,
    /// Where their `Int64` positions go, and how many of each row's.
    pub positions: Option<(Buffer, Size)>,
}

impl Sort {
    pub fn schedule(self, passes: &mut Passes) {
        if passes.sizes.less(self.len, network::capacity(self.order) + 1) {
            network::sort(passes, self);
        } else {
            radix::sort(passes, self);
        }
    }
}
