//! Gives each kernel's outputs a buffer, reusing one that the kernel is the last to read.
//!
//! An output takes over a dead buffer of its size if the kernel reads that only at the element being
//! written.

use crate::fuse::{Effect, Fused, Fusion};
use crate::nest::{Buffer, Expr, Index, Source};
use crate::plan::Allocation;
use fusile_ir::graph::{Graph, Interest, NodeId};
use rustc_hash::{FxHashMap, FxHashSet};

/// What happens to buffers around one kernel.
#[derive(Default)]
pub struct Lifetimes {
    pub allocates: Vec<Allocation>,
    pub completes: Vec<NodeId>,
    pub releases: Vec<NodeId>,
}

impl Lifetimes {
    /// Takes in those of the next kernel, which is part of the same step.
    pub fn extend(&mut self, next: Lifetimes) {
        self.allocates.extend(next.allocates);
        self.completes.extend(next.completes);
        self.releases.extend(next.releases);
    }
}

pub fn assign(graph: &Graph, fusion: &Fusion) -> Vec<Lifetimes> {
    let reads: Vec<Vec<(NodeId, Option<&Index>)>> = fusion.kernels.iter().map(loads).collect();
    let (mut last_touch, mut last_write) = (FxHashMap::default(), FxHashMap::default());
    for (at, kernel) in fusion.kernels.iter().enumerate() {
        let base = if let Effect::Overwrites(base) = kernel.effect { Some(base) } else { None };
        let outputs = || kernel.outputs.iter().map(|output| output.0);
        last_touch.extend(
            reads[at].iter().map(|read| read.0).chain(base).chain(outputs()).map(|x| (x, at)),
        );
        last_write.extend(outputs().map(|node| (node, at)));
    }

    let mut lifetimes: Vec<Lifetimes> =
        fusion.kernels.iter().map(|_| Lifetimes::default()).collect();
    let mut allocated = FxHashSet::default();
    for (at, kernel) in fusion.kernels.iter().enumerate() {
        let sizes = kernel.nest.sizes;
        let bytes = |node: NodeId| {
            sizes.mul(
                sizes.product(fusion.shapes[node.index()].iter().copied()),
                graph[node].dtype.size() as i64,
            )
        };
        for &(node, _) in kernel.outputs.iter().filter(|output| allocated.insert(output.0)) {
            let store = kernel.nest.stores.iter().find(|store| store.buffer == Buffer::Node(node));
            let written = store.map(|store| &store.address);
            // Each iteration reads the element that it overwrites, and no other does.
            let is_spare = |&donor: &NodeId| {
                last_touch[&donor] == at
                    && graph[donor].interest == Interest::None
                    && graph[donor].dtype.size() == graph[node].dtype.size()
                    && bytes(donor) == bytes(node)
                    && reads[at].iter().all(|&(source, read)| source != donor || read == written)
                    && lifetimes[at].allocates.iter().all(|other| other.reuses != Some(donor))
            };
            let is_consumed = |donor: &NodeId| {
                is_spare(donor) && reads[at].iter().filter(|read| read.0 == *donor).count() == 1
            };
            let reuses = match (&kernel.call, kernel.effect) {
                (Some(call), _) if call.routine.works_in_place() => {
                    Some(call.operands[0]).filter(is_consumed)
                }
                (Some(call), _) => {
                    let number = call.results.iter().position(|&result| result == node);
                    number.and_then(|number| call.routine.donor(number)).map(|x| call.operands[x])
                }
                (_, Effect::Overwrites(base)) => Some(base),
                (_, Effect::Fills) => reads[at].iter().map(|read| read.0).find(is_spare),
                (_, Effect::Contributes) => None,
            };
            let order = fusion.orders[node.index()].clone();
            lifetimes[at].allocates.push(Allocation { node, order, reuses });
        }
    }
    for node in graph.ids() {
        last_write.get(&node).into_iter().for_each(|&at| lifetimes[at].completes.push(node));
        last_touch.get(&node).into_iter().for_each(|&at| lifetimes[at].releases.push(node));
    }
    lifetimes
}

/// Every read of a node's buffer in `kernel`, with its address if that is known.
pub fn loads<'a>(kernel: &'a Fused) -> Vec<(NodeId, Option<&'a Index>)> {
    let nest = &kernel.nest;
    let load = |id| match &nest[id] {
        Expr::Load { source: Source::Buffer(Buffer::Node(node)), address, .. } => {
            Some((*node, Some(address)))
        }
        Expr::Gather { node, .. } => Some((*node, None)),
        _ => None,
    };
    let operands = kernel.call.iter().flat_map(|call| &call.operands).map(|&node| (node, None));
    nest.reachable(&nest.roots()).into_iter().filter_map(load).chain(operands).collect()
}
