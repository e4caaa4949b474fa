//! Queues one step of a plan on a GPU.

use super::step::{Environment, Ready};
use crate::Error;
use crate::gpu::backend::Slot;
use crate::gpu::{self, Accelerator};
use fusile_compiler::{Argument, Buffer, Step};

/// # Safety
/// The step's kernels stay within their buffers.
pub unsafe fn run(
    step: &Step<Ready>,
    environment: Environment,
    gpu: &'static Accelerator,
) -> Result<(), Error> {
    let symbols = &environment.symbols.0;
    let partials = step.partials.iter().map(|bytes| gpu.scratch(bytes.evaluate(symbols) as usize));
    let partials = partials.collect::<Result<Vec<gpu::Buffer>, Error>>()?;
    let buffer = |buffer| match buffer {
        Buffer::Node(node) => environment.storage(node).gpu(),
        Buffer::Partial(number) => &partials[number],
    };
    let slot = |argument: &Argument| match *argument {
        Argument::Buffer { buffer: which, ref offset } => {
            Slot::Buffer(&*buffer(which).resource, offset.evaluate(symbols))
        }
        Argument::Scalar { number, part } => {
            Slot::Scalar(environment.scalars[number].parts()[part])
        }
        Argument::Size(ref size) => Slot::Scalar(size.evaluate(symbols) as u64),
    };
    environment.announce(step);
    step.passes.iter().try_for_each(|pass| {
        let Ready::Gpu(code) = &pass.kernel else { unreachable!("it is a GPU's plan") };
        let slots: Vec<Slot> = pass.arguments.iter().map(slot).collect();
        // SAFETY: the slots are the pass's own, and the caller vouches for the buffers.
        unsafe { gpu.launch(&**code, pass.units.evaluate(symbols) as u64, &slots) }
    })
}
