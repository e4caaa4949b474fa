//! Runs a plan, a step at a time.
//!
//! A step gets all its memory before it writes any, and its results are given to their nodes as
//! soon as they are whole. So wherever a failure comes, every node is either computed or still
//! computable.

use super::launch::Launch;
use super::plans::ReadyPlan;
use super::snapshot::{Binding, Snapshot};
use crate::lazy::node::{Data, Dense};
use crate::stats::{self, Counter};
use crate::{Error, Memory, num_threads};
use fusile_compiler::{Allocation, Buffer};
use fusile_ir::Scalar;
use fusile_ir::graph::{Node, Symbols};
use smallvec::SmallVec;
use std::sync::Arc;

pub fn run(plan: &ReadyPlan, symbols: &Symbols, mut snapshot: Snapshot) -> Result<(), Error> {
    let threads = num_threads()?;
    let input = |binding: &mut Binding| match std::mem::take(binding) {
        Binding::Input(memory) => Some(memory),
        other => {
            *binding = other;
            None
        }
    };
    let mut buffers: SmallVec<[Option<Arc<Memory>>; 32]> =
        snapshot.bindings.iter_mut().map(input).collect();
    let mut begun: SmallVec<[&Allocation; 4]> = SmallVec::new();

    for step in &plan.steps {
        for allocation in &step.allocates {
            buffers[allocation.node.index()] = match allocation.reuses {
                Some(donor) => buffers[donor.index()].clone(),
                None => Some(Arc::new(output(bytes(&snapshot.graph[allocation.node], symbols))?)),
            };
            begun.push(allocation);
        }
        let partials =
            step.partials.iter().map(|bytes| Memory::scratch(bytes.evaluate(&symbols.0) as usize));
        let partials = partials.collect::<Result<Vec<Memory>, Error>>()?;
        let memory = |buffer| match buffer {
            Buffer::Node(node) => {
                buffers[node.index()].as_deref().expect("the plan has given it a buffer")
            }
            Buffer::Partial(number) => &partials[number],
        };
        let mut launches: SmallVec<[Launch; 2]> = SmallVec::new();
        for pass in &step.passes {
            launches.push(Launch::new(pass, symbols, &snapshot.scalars, &memory, threads)?);
        }
        // SAFETY: the plan's guards hold, so its kernels stay within buffers of these sizes. They
        // write only buffers that are new, or that the snapshot found nothing else can read.
        launches.into_iter().try_for_each(|launch| unsafe { launch.run() })?;
        stats::count(Counter::Launches, 1);

        for &id in &step.completes {
            let order = begun
                .swap_remove(begun.iter().position(|x| x.node == id).expect("it was allocated"))
                .order
                .clone();
            if let Binding::Pending(node) = &snapshot.bindings[id.index()]
                && let Some(node) = node.upgrade()
            {
                let memory = buffers[id.index()].clone().expect("it was just written");
                node.complete(match node.shape[..] {
                    [] => Data::Scalar(Scalar::read(node.dtype, memory.bytes())),
                    _ => Data::Dense(Dense { memory, order }),
                });
            }
        }
        step.releases.iter().for_each(|node| buffers[node.index()] = None);
    }
    Ok(())
}

fn output(bytes: usize) -> Result<Memory, Error> {
    // SAFETY: a plan writes all of a buffer before it reads any of it, or completes its node.
    unsafe { Memory::uninitialised(bytes) }
}

fn bytes(node: &Node, symbols: &Symbols) -> usize {
    node.shape.iter().fold(node.dtype.size(), |bytes, &extent| {
        bytes.saturating_mul(symbols.value(extent) as usize)
    })
}
