//! Queues one step of a plan on a GPU.

use super::cpu_step::run_routine;
use super::environment::{Environment, Ready, bytes};
use crate::gpu::backend::Slot;
use crate::gpu::{self, Accelerator};
use crate::stats::{self, Counter};
use crate::{Error, Memory};
use fusile_compiler::{Argument, Buffer, Call, Command, Step};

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
    let slots = |arguments: &[Argument]| arguments.iter().map(slot).collect::<Vec<Slot>>();
    step.commands().try_for_each(|command| match command {
        Command::Pass(pass) => {
            let Ready::Gpu(code) = &pass.kernel else { unreachable!("it is a GPU's plan") };
            // SAFETY: the slots are the pass's own, and the caller vouches for the buffers.
            unsafe {
                gpu.launch(code, pass.units.evaluate(symbols) as u64, &slots(&pass.arguments))
            }
        }
        // SAFETY: likewise.
        Command::Library(call) => unsafe { gpu.call(call.function, &slots(&call.arguments)) },
    })?;
    step.call.iter().try_for_each(|call| visit_host(call, environment))
}

/// Has the CPU run a routine, on copies.
fn visit_host(call: &Call, environment: Environment) -> Result<(), Error> {
    let Environment { graph, symbols, .. } = environment;
    let operands =
        call.operands.iter().map(|&node| Ok((node, environment.storage(node).gpu().download()?)));
    let results =
        call.results.iter().map(|&node| Ok((node, Memory::new(bytes(&graph[node], symbols))?)));
    let copies = operands.chain(results).collect::<Result<Vec<_>, Error>>()?;
    let copy = |node| &copies.iter().find(|copy| copy.0 == node).expect("it is the call's").1;
    // SAFETY: nothing else has the copies.
    unsafe { run_routine(call, graph, symbols, copy) }?;
    stats::count(Counter::HostVisits, 1);
    call.results
        .iter()
        .try_for_each(|&node| environment.storage(node).gpu().write(copy(node).bytes()))
}
