//! A graph pass that gives each operation the form that a GPU, or an exported library, can run.
//!
//! Recording knows nothing of how a device computes a routine. Where a GPU has no kernels for one, or
//! only a serial one, this pass replaces it by array operations, which then fuse like any others. An
//! expansion depends on the exact extents, so the pass runs before a plan is looked up.

mod builder;
mod fourier;
mod running_product;

pub use builder::Origin;

use crate::{Gpu, Tuning};
use builder::Builder;
use fusile_ir::graph::{Graph, Node, NodeId, Op, Symbols};
use fusile_ir::{Reduction, Routine, Scalar, Shape};

/// A rewritten graph.
pub struct Decomposed {
    /// The graph.
    pub graph: Graph,
    /// What each of its nodes stands for.
    pub origins: Vec<Origin>,
}

/// Rewrites `graph` for `gpu`, or else for a CPU that has no transforms, unless it needs no change. The new graph has
/// more `symbols` and `scalars`.
pub fn decompose(
    graph: &Graph,
    symbols: &mut Symbols,
    scalars: &mut Vec<Scalar>,
    gpu: Option<&Gpu>,
    Tuning { gpu: tuning, .. }: &Tuning,
) -> Option<Decomposed> {
    let is_expanded = |node: &Node| match node.op {
        Op::Call(Routine::Fourier(..), _) => true,
        Op::Scan(Reduction::Prod, axis) if node.dtype.is_float() && gpu.is_some() => {
            let shape: Shape = node.shape.iter().map(|&x| symbols.value(x) as usize).collect();
            running_product::needs_regrouping(&shape, axis, tuning.large)
        }
        _ => false,
    };
    let expanded: Vec<NodeId> = graph.ids().filter(|&id| is_expanded(&graph[id])).collect();
    if expanded.is_empty() {
        return None;
    }

    let (builder, mut renamed) = (Builder::new((symbols, scalars), gpu, tuning), Vec::new());
    for (id, node) in graph.ids().zip(&graph.nodes) {
        let operands = node.operands.iter().map(|operand| renamed[operand.index()]).collect();
        let node = Node { operands, ..node.clone() };
        renamed.push(if expanded.contains(&id) {
            let (operand, shape) = (builder.array(node.operands[0]), builder.extents(&node.shape));
            let result = match node.op {
                Op::Call(Routine::Fourier(kind, axis), _) => {
                    fourier::transform(kind, operand, axis.into(), &shape)
                }
                Op::Scan(_, axis) => running_product::running_product(operand, axis),
                _ => unreachable!("nothing else is expanded"),
            };
            result.stand_for(id, node.interest)
        } else {
            builder.push(node, Origin::Node(id))
        });
    }
    let (graph, origins) = builder.finish();
    Some(Decomposed { graph, origins })
}
