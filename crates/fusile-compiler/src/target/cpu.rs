//! What the planner knows of a CPU, as plain data.

use fusile_maths::Abilities;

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
