//! Runs a plan, a step at a time.
//!
//! A step gets all its memory before it writes any, and its results are given to their nodes as
//! soon as they are whole. So wherever a failure comes, every node is either computed or still
//! computable.

use super::plans::ReadyPlan;
use super::snapshot::Snapshot;
use crate::launch::{Launch, Loop, Slot};
use crate::lazy::node::Data;
use crate::routines::{self, Operand, Output};
use crate::stats::{self, Counter};
use crate::{Error, Lazy, Memory, profile};
use fusile_compiler::{Allocation, Argument, Buffer, Call, Pass};
use fusile_ir::graph::{Graph, Node, NodeId, Symbols};
use fusile_ir::{DType, Shape};
use smallvec::SmallVec;
use std::sync::Arc;

pub fn run(plan: &ReadyPlan, symbols: &Symbols, snapshot: &mut Snapshot) -> Result<(), Error> {
    let Snapshot { graph, scalars, bindings, .. } = snapshot;
    let mut begun: SmallVec<[&Allocation; 4]> = SmallVec::new();
    // Letting go of the other nodes frees each intermediate as soon as its readers are done.
    let mut unfinished: SmallVec<[Option<Lazy>; 4]> = SmallVec::new();
    for id in plan.steps.iter().flat_map(|step| &step.completes).rev() {
        // The row-major copy of a routine's operand stands for no value.
        unfinished.push(bindings[id.index()].pending.take());
    }
    bindings.iter_mut().for_each(|binding| binding.pending = None);

    for step in &plan.steps {
        for allocation in &step.allocates {
            bindings[allocation.node.index()].memory = match allocation.reuses {
                Some(donor) => bindings[donor.index()].memory.clone(),
                None if step.call.is_some() => {
                    Some(Arc::new(Memory::new(bytes(&graph[allocation.node], symbols))?))
                }
                None => Some(Arc::new(output(bytes(&graph[allocation.node], symbols))?)),
            };
            begun.push(allocation);
        }
        let partials =
            step.partials.iter().map(|bytes| Memory::scratch(bytes.evaluate(&symbols.0) as usize));
        let partials = partials.collect::<Result<Vec<Memory>, Error>>()?;
        let memory = |buffer| match buffer {
            Buffer::Node(node) => {
                bindings[node.index()].memory.as_deref().expect("the plan has given it a buffer")
            }
            Buffer::Partial(number) => &partials[number],
        };
        let mut launches: SmallVec<[Launch; 2]> = SmallVec::new();
        for pass in &step.passes {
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
            launches.push(Launch::new(&pass.kernel, slots, loop_of(pass, symbols))?);
        }
        profile::name(|| step.account.title(graph, symbols));
        // SAFETY: the plan's guards hold, so its kernels stay within buffers of these sizes. They
        // write only buffers that are new, or that the snapshot found nothing else can read.
        launches.into_iter().try_for_each(|launch| unsafe { launch.run() })?;
        if let Some(call) = &step.call {
            // SAFETY: as above.
            unsafe { run_routine(call, graph, symbols, |node| memory(Buffer::Node(node))) }?;
        }
        stats::count(Counter::Launches, 1);

        for &id in &step.completes {
            let at = begun.iter().position(|allocation| allocation.node == id);
            let order = begun.swap_remove(at.expect("it was allocated")).order.clone();
            let memory = bindings[id.index()].memory.clone().expect("it was just written");
            if let Some(Lazy(node)) = unfinished.pop().expect("there is one for each") {
                node.complete(Data::of(node.dtype, memory, order));
            }
        }
        step.releases.iter().for_each(|node| bindings[node.index()].memory = None);
    }
    Ok(())
}

/// # Safety
/// Nothing else is using the result's buffer.
unsafe fn run_routine<'a>(
    call: &Call,
    graph: &Graph,
    symbols: &Symbols,
    memory: impl Fn(NodeId) -> &'a Memory,
) -> Result<(), Error> {
    let shape = |node: NodeId| -> Shape {
        graph[node].shape.iter().map(|&extent| symbols.value(extent) as usize).collect()
    };
    let is_result = |node| std::ptr::eq(memory(node), memory(call.result));
    let operand = |&node: &NodeId| {
        let bytes = if is_result(node) { &[] } else { memory(node).bytes() };
        Operand { dtype: graph[node].dtype, shape: shape(node), bytes }
    };
    let output = Output {
        dtype: graph[call.result].dtype,
        shape: shape(call.result),
        // SAFETY: the buffer is initialised, and no operand borrows it.
        bytes: unsafe { memory(call.result).raw().as_mut() },
        holds_first: is_result(call.operands[0]),
    };
    routines::run(&call.routine, &call.operands.iter().map(operand).collect::<Vec<_>>(), output)
}

fn output(bytes: usize) -> Result<Memory, Error> {
    // SAFETY: a plan writes all of a buffer before it reads any of it, or completes its node.
    unsafe { Memory::uninitialised(bytes) }
}

pub fn loop_of<K>(pass: &Pass<K>, Symbols(symbols): &Symbols) -> Loop {
    let scratch_bytes = pass.scratch_bytes.evaluate(symbols) as usize;
    Loop { units: pass.units.evaluate(symbols), grain: pass.grain, scratch_bytes }
}

pub fn bytes(node: &Node, symbols: &Symbols) -> usize {
    node.shape.iter().fold(node.dtype.size(), |bytes, &extent| {
        bytes.saturating_mul(symbols.value(extent) as usize)
    })
}
