//! Blocks of a GPU's memory that nobody holds, although commands may still be using them.
//!
//! Commands go to a device in numbered batches, and a block remembers the last that uses it.

use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::hash::Hash;

/// The most that idle blocks should keep from other programs.
pub const CAP: u64 = 1 << 30;

/// Rounds up by at most an eighth, so that similar sizes share blocks.
pub fn size_class(bytes: u64) -> u64 {
    let grain = (bytes.next_power_of_two() / 16).clamp(256, 16 << 20);
    bytes.max(1).next_multiple_of(grain)
}

pub struct Spares<Kind, Block> {
    /// By kind and size, each with its last batch, oldest first.
    shelves: FxHashMap<(Kind, u64), VecDeque<(u64, Block)>>,
    bytes: u64,
}

impl<Kind: Copy + Eq + Hash, Block> Spares<Kind, Block> {
    pub fn new() -> Self {
        Spares { shelves: FxHashMap::default(), bytes: 0 }
    }

    pub fn put(&mut self, kind: Kind, size: u64, last_batch: u64, block: Block) {
        self.bytes += size;
        self.shelves.entry((kind, size)).or_default().push_back((last_batch, block));
    }

    /// A block that no batch after `finished` uses.
    pub fn take_idle(&mut self, kind: Kind, size: u64, finished: u64) -> Option<Block> {
        let shelf = self.shelves.get_mut(&(kind, size))?;
        shelf.front().filter(|oldest| oldest.0 <= finished)?;
        self.bytes -= size;
        shelf.pop_front().map(|oldest| oldest.1)
    }

    /// The block that was given back last, which will do for later commands since they run in order.
    /// A loop then meets the same few addresses, as its [recordings](super::recording) need.
    pub fn take_latest(&mut self, kind: Kind, size: u64) -> Option<Block> {
        let (_, block) = self.shelves.get_mut(&(kind, size))?.pop_back()?;
        self.bytes -= size;
        Some(block)
    }

    /// The idle block that has waited longest, if more than `allowed` bytes are spare.
    pub fn take_surplus(&mut self, allowed: u64, finished: u64) -> Option<Block> {
        if self.bytes <= allowed {
            return None;
        }
        let fronts = self.shelves.iter().filter_map(|(&key, shelf)| Some((shelf.front()?.0, key)));
        let (_, (kind, size)) = fronts.min_by_key(|front| front.0)?;
        self.take_idle(kind, size, finished)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_block_is_reused_but_never_freed() {
        let mut spares = Spares::new();
        spares.put((), 512, 2, "late");
        spares.put((), 256, 1, "early");
        assert_eq!(spares.take_idle((), 256, 0), None);
        assert_eq!(spares.take_surplus(768, 1), None);
        assert_eq!(spares.take_surplus(0, 1), Some("early"));
        assert_eq!(spares.take_surplus(0, 1), None);
        assert_eq!(spares.take_latest((), 512), Some("late"));
    }
}
