//! Runs one step of a plan on the CPU.

use super::environment::{Environment, Ready};
use crate::embedding::Watch;
use crate::launch::{Launch, Loop, Slot};
use crate::routines::{self, Operand, Output};
use crate::{Error, Memory};
use fusile_compiler::{Argument, Buffer, Call, Pass, Step};
use fusile_ir::graph::{Graph, NodeId, Symbols};
use fusile_ir::{DType, Shape};
use smallvec::SmallVec;

/// Given a `watch`, it may stop part of the way.
///
/// # Safety
/// The step's kernels stay within their buffers, and nothing else is using those that they write.
#[inline]
pub unsafe fn run(
    step: &Step<Ready>,
    environment: Environment,
    mut watch: Option<&mut Watch>,
) -> Result<(), Error> {
    let Environment { graph, symbols, scalars, .. } = environment;
    let partials =
        step.partials.iter().map(|bytes| Memory::scratch(bytes.evaluate(&symbols.0) as usize));
    let partials = partials.collect::<Result<Vec<Memory>, Error>>()?;
    let memory = |buffer| match buffer {
        Buffer::Node(node) => environment.storage(node).host(),
        Buffer::Partial(number) => &partials[number],
    };
    let mut launches: SmallVec<[Launch; 2]> = SmallVec::new();
    for pass in &step.passes {
        let Ready::Cpu(kernel) = &pass.kernel else { unreachable!("it is the CPU's plan") };
        let slot = |argument: &Argument| match *argument {
            Argument::Buffer { buffer, ref offset } => {
                Slot::Buffer(memory(buffer), offset.evaluate(&symbols.0))
            }
            Argument::Scalar { number, part } => {
                Slot::Scalar(scalars[number].dtype().real(), scalars[number].parts()[part])
            }
            Argument::Size(ref size) => {
                Slot::Scalar(DType::Int64, size.evaluate(&symbols.0) as u64)
            }
        };
        let slots = pass.arguments.iter().map(slot).collect();
        launches.push(Launch::new(kernel, slots, loop_of(pass, symbols))?);
    }
    environment.announce(step);
    // SAFETY: as the caller promises.
    launches.into_iter().try_for_each(|launch| unsafe { launch.run(watch.as_deref_mut()) })?;
    // SAFETY: likewise.
    step.call.iter().try_for_each(|call| unsafe {
        run_routine(call, graph, symbols, |node| memory(Buffer::Node(node)))
    })
}

/// # Safety
/// Nothing else is using the results' buffers.
pub unsafe fn run_routine<'a>(
    call: &Call,
    graph: &Graph,
    symbols: &Symbols,
    memory: impl Fn(NodeId) -> &'a Memory,
) -> Result<(), Error> {
    let shape = |node: NodeId| -> Shape {
        graph[node].shape.iter().map(|&extent| symbols.value(extent) as usize).collect()
    };
    let is_result = |node| std::ptr::eq(memory(node), memory(call.results[0]));
    let operand = |&node: &NodeId| {
        let bytes = if is_result(node) { &[] } else { memory(node).bytes() };
        Operand { dtype: graph[node].dtype, shape: shape(node), bytes }
    };
    let output = |&node: &NodeId| Output {
        dtype: graph[node].dtype,
        shape: shape(node),
        // SAFETY: the buffer is initialised, and neither an operand nor another result borrows it.
        bytes: unsafe { memory(node).raw().as_mut() },
        holds_first: is_result(call.operands[0]),
    };
    let operands: Vec<Operand> = call.operands.iter().map(operand).collect();
    routines::run(&call.routine, &operands, call.results.iter().map(output).collect())
}

pub fn loop_of<K>(pass: &Pass<K>, Symbols(symbols): &Symbols) -> Loop {
    let scratch_bytes = pass.scratch_bytes.evaluate(symbols) as usize;
    Loop { units: pass.units.evaluate(symbols), grain: pass.grain, scratch_bytes }
}
