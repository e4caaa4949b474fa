//! The sizes at which plans change shape.

use crate::{Processor, cost};

/// The sizes, in elements, at which plans change shape. They are fixed, not measured, so that a
/// program's bits do not depend on the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Thresholds {
    /// From here work repays specialised code, tiling and threads.
    pub(crate) large: f64,
    /// A tile of this size stays in the second-level cache, beside a few others.
    pub(crate) tile: f64,
    /// A result of this many four-byte elements will have left the cache before it is read.
    pub(crate) streamed: f64,
    /// Moving an element to or from memory costs this many instructions.
    pub(crate) traffic: f64,
    /// This many threads keep a large GPU busy.
    pub(crate) crowd: f64,
    /// Below this, a GPU's indices are `Int32`, with room to overshoot.
    pub(crate) narrow: i64,
    /// The most bytes that a GPU's threads take for their copies of an array that they combine into.
    pub(crate) copied: usize,
}

impl Thresholds {
    /// For real machines.
    pub const USUAL: Thresholds = Thresholds {
        large: 32768.0,
        tile: 32768.0,
        streamed: 4194304.0,
        traffic: cost::TRAFFIC,
        crowd: 131072.0,
        narrow: 1 << 30,
        copied: 256 << 20,
    };

    /// For tests, so that small arrays take every path.
    pub const MINIATURE: Thresholds = Thresholds {
        large: 32.0,
        tile: 256.0,
        streamed: 128.0,
        crowd: 4096.0,
        narrow: 256,
        copied: 1024,
        ..Thresholds::USUAL
    };

    /// A tile of this size stays in a core's share of the last-level cache.
    pub(crate) fn outer_tile(&self) -> f64 {
        8.0 * self.tile
    }

    /// A GPU's threads have no cache of their own to keep tiles in, and far more arithmetic for each
    /// byte, so they compute again what a CPU would keep.
    pub(crate) fn on(&self, processor: &Processor) -> Thresholds {
        match processor {
            Processor::Cpu(_) => *self,
            Processor::Gpu(_) => Thresholds { tile: 0.0, traffic: 3.0 * self.traffic, ..*self },
        }
    }
}
