//! A graph pass that gives each call the form that a GPU can run.
//!
//! Recording knows nothing of how a device computes a routine. Where a GPU has no kernels for one,
//! this pass replaces the call by array operations, which then fuse like any others. An expansion
//! depends on the exact extents, so the pass runs before a plan is looked up.

mod builder;
mod fourier;

pub use builder::Origin;

use crate::Gpu;
use builder::Builder;
use fusile_ir::graph::{Graph, Node, NodeId, Op, Symbols};
use fusile_ir::{Routine, Scalar, Shape};

/// A rewritten graph.
pub struct Decomposed {
    /// The graph.
    pub graph: Graph,
    /// What each of its nodes stands for.
    pub origins: Vec<Origin>,
}

/// Rewrites `graph` for `gpu`, unless it needs no change. The new graph has more `symbols` and
/// `scalars`. It is an error if a call has no form there.
pub fn decompose(
    graph: &Graph,
    symbols: &mut Symbols,
    scalars: &mut Vec<Scalar>,
    gpu: &Gpu,
) -> Result<Option<Decomposed>, String> {
    let mut is_needed = false;
    for node in &graph.nodes {
        match &node.op {
            Op::Call(Routine::Decomposition(method), _) => {
                return Err(format!("{}: {} has no kernel for it", method.name(), gpu.target));
            }
            op => is_needed |= matches!(op, Op::Call(Routine::Fourier(..), _)),
        }
    }
    if !is_needed {
        return Ok(None);
    }

    let (builder, mut renamed) = (Builder::new(symbols, scalars), Vec::<NodeId>::new());
    for (id, node) in graph.ids().zip(&graph.nodes) {
        let operands = node.operands.iter().map(|operand| renamed[operand.index()]).collect();
        let mut node = Node { operands, ..node.clone() };
        if let Op::Call(Routine::Fourier(kind, axis), _) = node.op {
            let shape: Shape = builder.extents(&node.shape);
            let signal = builder.array(node.operands[0]);
            let result = fourier::transform(kind, signal, axis.into(), &shape);
            node = Node { interest: node.interest, ..result.as_node() };
        }
        renamed.push(builder.push(node, Origin::Node(id)));
    }
    let (graph, origins) = builder.finish();
    Ok(Some(Decomposed { graph, origins }))
}
