//! The numbers behind the planner's choices: one table for CPUs and one for GPUs, and a miniature
//! of both for tests.
//!
//! They are fixed, not measured at run time, because the order of a sum follows from them and a
//! program's bits must not depend on the run. Each field gives its unit, and the program that it is
//! for; a name such as `softmax` is a workload in `bench/`. An *instruction* is a plain one on a whole
//! vector, which is the unit of [`cost`](crate::cost).

/// Defines a table, and as `USUAL` the values that stand beside its fields.
macro_rules! table {
    ($(#[$about:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $ty:ty = $value:expr,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub struct $name {
            $($(#[$doc])* pub $field: $ty,)*
        }

        impl $name {
            pub const USUAL: $name = $name { $($field: $value,)* };
        }
    };
}

mod cpu;
mod fusion;
mod gpu;

pub use cpu::CpuTuning;
pub use fusion::{FusionTuning, TileTuning};
pub use gpu::GpuTuning;

use crate::Processor;

/// The instructions in a kernel that is still quick to compile (about 10 ms), and whose loop stays in
/// a core's cache of decoded instructions. Every other limit on the size of code is a share of it.
const CODE_BUDGET: f64 = 1200.0;

/// The tables for each class of target.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tuning {
    pub(crate) cpu: CpuTuning,
    pub(crate) gpu: GpuTuning,
}

impl Tuning {
    /// For real machines.
    pub const USUAL: Tuning = Tuning { cpu: CpuTuning::USUAL, gpu: GpuTuning::USUAL };

    /// For tests: the caches and the GPU are shrunk, so that small arrays take every path.
    pub const MINIATURE: Tuning = Tuning { cpu: CpuTuning::MINIATURE, gpu: GpuTuning::MINIATURE };

    pub(crate) fn fusion(&self, processor: &Processor) -> FusionTuning {
        match processor {
            Processor::Cpu(_) => self.cpu.fusion,
            Processor::Gpu(gpu) => {
                FusionTuning { workgroup_bytes: gpu.shared_bytes, ..self.gpu.fusion }
            }
        }
    }
}
