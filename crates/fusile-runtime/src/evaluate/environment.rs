//! What the arguments of a plan's step stand for, on either kind of processor.

use super::snapshot::{Binding, lines_of};
use crate::gpu::Code;
use crate::kernels::Runnable;
use crate::node::Storage;
use crate::profile;
use fusile_compiler::Step;
use fusile_ir::Scalar;
use fusile_ir::graph::{Graph, Node, NodeId, Symbols};
use std::sync::Arc;

/// A kernel that can be launched.
pub enum Ready {
    Cpu(Arc<Runnable>),
    Gpu(Arc<Code>),
}

/// The values of a graph's symbols, scalars and buffers in one evaluation.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub graph: &'a Graph,
    pub symbols: &'a Symbols,
    pub scalars: &'a [Scalar],
    pub buffers: &'a dyn Buffers,
}

/// Where a graph's nodes are, and where they came from.
pub trait Buffers {
    /// The buffer that the plan has given `node`.
    fn storage(&self, node: NodeId) -> &Storage;

    /// The user's lines that recorded these `nodes`, in words.
    fn lines(&self, nodes: Vec<NodeId>) -> String;
}

impl Buffers for Vec<Binding> {
    #[inline]
    fn storage(&self, node: NodeId) -> &Storage {
        self[node.index()].memory.as_ref().expect("the plan has given it a buffer")
    }

    fn lines(&self, nodes: Vec<NodeId>) -> String {
        lines_of(self, nodes)
    }
}

impl<'a> Environment<'a> {
    /// Tells the profiler that the loops of `step` come next.
    #[inline]
    pub fn announce(&self, Step { account, .. }: &Step<Ready>) {
        profile::name(|| {
            (
                account.title(self.graph, self.symbols),
                self.buffers.lines(account.nodes(self.graph).into_iter().collect()),
            )
        });
    }

    #[inline]
    pub fn storage(&self, node: NodeId) -> &'a Storage {
        self.buffers.storage(node)
    }
}

/// The size of the buffer of `node`.
pub fn bytes(node: &Node, symbols: &Symbols) -> usize {
    node.shape.iter().fold(node.dtype.size(), |bytes, &extent| {
        bytes.saturating_mul(symbols.value(extent) as usize)
    })
}
