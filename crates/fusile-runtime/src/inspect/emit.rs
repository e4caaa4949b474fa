//! Writes out the kernels that would compute some values on a GPU, which need not be there.

use super::plan;
use crate::record::Lazy;
use crate::{Error, jit, kernels};
use fusile_compiler::{Gpu, Target, msl, spirv};
use fusile_ir::kernel::{Kernel, verify};

/// One launch of a plan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EmittedKernel {
    /// What it helps to compute.
    pub name: String,
    /// PTX, a linked AMD code object, a SPIR-V module in the host's byte order, or MSL source.
    pub code: Vec<u8>,
    /// The size of its whole argument block.
    pub argument_bytes: usize,
    /// How much of that is too much to pass by value, and travels in a buffer.
    pub spilled_bytes: usize,
    /// What each 8-byte slot of the block holds.
    pub arguments: Vec<String>,
    /// The threads in each workgroup.
    pub threads: usize,
    /// How many workgroups are launched.
    pub workgroups: u64,
    /// The memory that the launch must ask for, for each of them. Only PTX that has over 48 KiB needs any.
    pub dynamic_shared_bytes: usize,
}

/// The launches that would compute `roots` together on `target`, in order.
pub fn emit(roots: &[&Lazy], target: Target) -> Result<Vec<EmittedKernel>, Error> {
    Lazy::common_device(roots)?;
    let gpu = Gpu::of(target);
    let (snapshot, plan, symbols) = plan(roots, Some(gpu), target)?;
    let mut emitted = Vec::new();
    for step in &plan.steps {
        for pass in &step.passes {
            let kernel = &pass.kernel;
            let workgroup = kernel.workgroup.as_ref().expect("it is for a GPU");
            verify(kernel).map_err(Error::Compiler)?;
            emitted.push(EmittedKernel {
                name: step.account.title(&snapshot.graph, &symbols),
                code: kernels::compiling(|| print(kernel, &gpu))??,
                argument_bytes: kernel.argument_bytes(),
                spilled_bytes: kernel.argument_bytes() - 8 * gpu.slots_by_value(kernel.slots.len()),
                arguments: pass.describe_arguments(&snapshot.graph, &symbols),
                threads: workgroup.threads,
                dynamic_shared_bytes: gpu.dynamic_bytes(workgroup),
                workgroups: pass.units.evaluate(&symbols.0) as u64,
            });
        }
    }
    Ok(emitted)
}

fn print(kernel: &Kernel, gpu: &Gpu) -> Result<Vec<u8>, Error> {
    Ok(match gpu.target {
        Target::Spirv => bytemuck::cast_slice(&spirv::module(kernel, gpu)).to_vec(),
        Target::Msl => msl::source(kernel, gpu).into(),
        target => jit::assemble(kernel, target)?,
    })
}
