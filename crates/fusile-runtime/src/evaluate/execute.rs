//! Runs a plan, a step at a time.
//!
//! A step gets all its memory before it writes any, and its results are given to their nodes as
//! soon as they are whole. So wherever a failure comes, every node is either computed or still
//! computable.

use super::plans::ReadyPlan;
use super::snapshot::{Binding, Snapshot};
use super::{host, queue};
use crate::embedding::Watch;
use crate::gpu::Accelerator;
use crate::stats::{self, Counter};
use crate::storage::Storage;
use crate::{Error, Lazy, Memory};
use fusile_compiler::Allocation;
use fusile_ir::Scalar;
use fusile_ir::graph::{Graph, Node, NodeId, Symbols};
use smallvec::SmallVec;

/// What a step's arguments stand for.
#[derive(Clone, Copy)]
pub struct Operands<'a> {
    pub graph: &'a Graph,
    pub symbols: &'a Symbols,
    pub scalars: &'a [Scalar],
    bindings: &'a [Binding],
}

impl<'a> Operands<'a> {
    #[inline]
    pub fn storage(&self, node: NodeId) -> &'a Storage {
        self.bindings[node.index()].memory.as_ref().expect("the plan has given it a buffer")
    }
}

pub fn run(
    plan: &ReadyPlan,
    symbols: &Symbols,
    snapshot: &mut Snapshot,
    gpu: Option<&'static Accelerator>,
) -> Result<(), Error> {
    let Snapshot { graph, scalars, bindings, .. } = snapshot;
    let mut begun: SmallVec<[&Allocation; 4]> = SmallVec::new();
    // Letting go of the other nodes frees each intermediate as soon as its readers are done.
    let mut unfinished: SmallVec<[Option<Lazy>; 4]> = SmallVec::new();
    for id in plan.steps.iter().flat_map(|step| &step.completes).rev() {
        // The row-major copy of a routine's operand stands for no value.
        unfinished.push(bindings[id.index()].pending.take());
    }
    for binding in bindings.iter_mut() {
        binding.pending = None;
        // Only a value that has no device of its own can be elsewhere.
        binding.memory.iter_mut().try_for_each(|input| input.bring_to(gpu))?;
    }

    let mut watch = Watch::default();
    for (number, step) in plan.steps.iter().enumerate() {
        if number > 0 {
            watch.check()?;
        }
        for allocation in &step.allocates {
            let len = bytes(&graph[allocation.node], symbols);
            bindings[allocation.node.index()].memory = match (allocation.reuses, gpu) {
                (Some(donor), _) => bindings[donor.index()].memory.clone(),
                (_, Some(gpu)) => Some(Storage::Gpu(gpu.allocate(len)?.into())),
                _ if step.call.is_some() => Some(Storage::Host(Memory::new(len)?.into())),
                // SAFETY: a plan writes all of a buffer before it reads any of it, or completes its node.
                _ => Some(Storage::Host(unsafe { Memory::uninitialised(len) }?.into())),
            };
            begun.push(allocation);
        }
        // Half a write in place could be neither finished nor undone.
        let can_stop = begun.iter().all(|allocation| allocation.reuses.is_none());
        let operands = Operands { graph, symbols, scalars, bindings };
        // SAFETY: the plan's guards hold, so its kernels stay within buffers of these sizes. They
        // write only buffers that are new, or that the snapshot found nothing else can read.
        unsafe {
            match gpu {
                Some(gpu) => queue::run(step, operands, gpu),
                None => host::run(step, operands, can_stop.then_some(&mut watch)),
            }
        }?;
        stats::count(Counter::Launches, 1);

        for &id in &step.completes {
            let at = begun.iter().position(|allocation| allocation.node == id);
            let order = begun.swap_remove(at.expect("it was allocated")).order.clone();
            let memory = bindings[id.index()].memory.clone().expect("it was just written");
            if let Some(Lazy(node)) = unfinished.pop().expect("there is one for each") {
                node.complete(memory.into_data(node.dtype, order));
            }
        }
        step.releases.iter().for_each(|node| bindings[node.index()].memory = None);
    }
    Ok(())
}

pub fn bytes(node: &Node, symbols: &Symbols) -> usize {
    node.shape.iter().fold(node.dtype.size(), |bytes, &extent| {
        bytes.saturating_mul(symbols.value(extent) as usize)
    })
}
