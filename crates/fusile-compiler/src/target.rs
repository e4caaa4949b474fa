//! What the planner knows of the machine, as plain data.

use crate::maths::Abilities;
use crate::{Gpu, cost};

/// What a plan is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Processor {
    /// A CPU's cores.
    Cpu(Cpu),
    /// A GPU.
    Gpu(Gpu),
}

/// An instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Architecture {
    /// x86-64.
    X86,
    /// 64-bit Arm.
    Arm,
}

/// A class of processors that share schedules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cpu {
    /// Its name, such as `x86-64-v3`.
    pub name: &'static str,
    /// Its instruction set.
    pub architecture: Architecture,
    /// The width of a vector register.
    pub vector_bytes: usize,
    /// How many vector registers there are.
    pub vector_registers: usize,
    /// Whether one instruction multiplies and adds, with one rounding.
    pub fuses_multiply_add: bool,
    /// Whether a masked load or store costs about as much as a plain one, for every dtype.
    pub cheap_masks: bool,
    /// Whether one instruction converts between `Float16` and `Float32`.
    pub converts_float16: bool,
}

impl Cpu {
    /// SSE2 alone.
    pub const X86_64: Cpu = Cpu {
        name: "x86-64",
        architecture: Architecture::X86,
        vector_bytes: 16,
        vector_registers: 16,
        fuses_multiply_add: false,
        cheap_masks: false,
        converts_float16: false,
    };

    /// AVX2, FMA and F16C.
    pub const X86_64_V3: Cpu = Cpu {
        name: "x86-64-v3",
        vector_bytes: 32,
        fuses_multiply_add: true,
        converts_float16: true,
        ..Cpu::X86_64
    };

    /// AVX-512.
    pub const X86_64_V4: Cpu = Cpu {
        name: "x86-64-v4",
        vector_bytes: 64,
        vector_registers: 32,
        cheap_masks: true,
        ..Cpu::X86_64_V3
    };

    /// NEON.
    pub const AARCH64: Cpu = Cpu {
        name: "aarch64",
        architecture: Architecture::Arm,
        vector_registers: 32,
        fuses_multiply_add: true,
        converts_float16: true,
        ..Cpu::X86_64
    };

    /// Every class.
    pub const ALL: [Cpu; 4] = [Cpu::X86_64, Cpu::X86_64_V3, Cpu::X86_64_V4, Cpu::AARCH64];

    /// The fewest bytes in an element that an instruction can load under a mask.
    pub(crate) fn narrowest_masked(&self) -> usize {
        match self.vector_bytes {
            64 => 1,
            32 => 4,
            _ => usize::MAX,
        }
    }

    /// LLVM calls the C library where a multiply-add is not an instruction.
    pub(crate) fn abilities(&self) -> Abilities {
        Abilities { converts_float16: self.converts_float16, ..Abilities::EXACT }
    }
}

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
