//! Runs a plan, a step at a time.
//!
//! A step gets all its memory before it writes any, and its results are given to their nodes as
//! soon as they are whole. So wherever a failure comes, every node is either computed or still
//! computable.

use super::environment::{Environment, Ready, bytes};
use super::snapshot::Snapshot;
use super::step::run_step;
use crate::embedding::Watch;
use crate::gpu::Accelerator;
use crate::node::Storage;
use crate::profile::Phase;
use crate::{Error, Memory};
use fusile_compiler::{Allocation, Plan};
use fusile_ir::graph::Symbols;
use smallvec::SmallVec;

pub fn run(
    plan: &Plan<Ready>,
    symbols: &Symbols,
    snapshot: &mut Snapshot,
    gpu: Option<&'static Accelerator>,
) -> Result<(), Error> {
    let _phase = Phase::Running.enter();
    let Snapshot { graph, scalars, bindings, .. } = snapshot;
    let mut begun: SmallVec<[&Allocation; 4]> = SmallVec::new();
    // Letting go of the other nodes frees each intermediate as soon as its readers are done.
    let completed = || plan.steps.iter().flat_map(|step| &step.completes);
    let unfinished: SmallVec<[_; 4]> =
        completed().map(|id| bindings[id.index()].pending.take()).collect();
    for binding in bindings.iter_mut() {
        binding.pending = None;
        // Only a value that has no device of its own can be elsewhere.
        binding.memory.iter_mut().try_for_each(|input| input.bring_to(gpu))?;
    }
    completed().zip(unfinished).for_each(|(id, node)| bindings[id.index()].pending = node);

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
                _ => Some(Storage::Host(unsafe { Memory::for_result(len) }?)),
            };
            begun.push(allocation);
        }
        // Half a write in place could be neither finished nor undone.
        let can_stop = begun.iter().all(|allocation| allocation.reuses.is_none());
        let environment = Environment { graph, symbols, scalars, buffers: bindings };
        // SAFETY: the plan's guards hold, so its kernels stay within buffers of these sizes. They
        // write only buffers that are new, or that the snapshot found nothing else can read.
        unsafe { run_step(step, environment, gpu, can_stop.then_some(&mut watch)) }?;

        for &id in &step.completes {
            let at = begun.iter().position(|allocation| allocation.node == id);
            let order = &begun.swap_remove(at.expect("it was allocated")).order;
            let binding = &mut bindings[id.index()];
            binding.complete(
                graph[id].interest,
                binding.memory.clone().expect("it was just written"),
                order,
            );
        }
        step.releases.iter().for_each(|node| bindings[node.index()].memory = None);
    }
    Ok(())
}
