//! Prints a GPU kernel as a SPIR-V module, for Vulkan 1.3.
//!
//! The module has no descriptors. Its argument block is the push constants, and a buffer is a device
//! address there, so no limit on the number or size of bindings applies.
//!
//! Vulkan's default is fast-math. The module asks for rounding to nearest, for NaN, infinities and
//! signed zeros, and for subnormals if the device offers them, and it marks every float operation
//! as not to be contracted.

mod function;
mod globals;
mod matrix;
mod memory;
mod pure;
mod writer;

use crate::Gpu;
use function::FunctionPrinter;
use fusile_ir::DType::{Float32, Float64};
use fusile_ir::kernel::Kernel;
use globals::Globals;
use rspirv::binary::Assemble;
use rspirv::spirv::{Capability, ExecutionMode, ExecutionModel, Word};
use writer::Writer;

/// A module whose entry point is `main`. Its pipeline must have full subgroups of `gpu`'s width, and
/// its grid may have two axes.
pub fn module(kernel: &Kernel, gpu: &Gpu) -> Vec<u32> {
    let workgroup = kernel.workgroup.as_ref().expect("it is a GPU kernel");
    let mut out = Writer::new();
    let mut globals = Globals::declare(&mut out, kernel, gpu);
    for subroutine in &kernel.subroutines {
        let id = FunctionPrinter::new(&mut out, &globals, subroutine).subroutine();
        globals.subroutines.push(id);
    }
    let main = FunctionPrinter::new(&mut out, &globals, &kernel.entry).entry(gpu);
    out.builder.entry_point(ExecutionModel::GLCompute, main, "main", &out.interface);
    out.builder.execution_mode(main, ExecutionMode::LocalSize, [workgroup.threads as u32, 1, 1]);
    forbid_fast_math(&mut out, main, gpu);
    out.builder.module().assemble()
}

fn forbid_fast_math(out: &mut Writer, main: Word, gpu: &Gpu) {
    let modes = [
        (Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve, [true; 2]),
        (Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE, [true; 2]),
        (Capability::DenormPreserve, ExecutionMode::DenormPreserve, gpu.keeps_subnormals),
    ];
    for (capability, mode, offered) in modes {
        for (dtype, is_offered) in [Float32, Float64].into_iter().zip(offered) {
            if is_offered && (dtype == Float32 || gpu.abilities.has_float64) {
                out.require(capability);
                out.builder.execution_mode(main, mode, [dtype.bits()]);
            }
        }
    }
}
