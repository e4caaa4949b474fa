//! One version of one array: its data, or the operation that will give it.

use super::Lazy;
use super::backlog::Backlog;
use crate::{Memory, lock};
use fusile_ir::{AxisOrder, AxisSet, DType, Elementwise, Reduction, Scalar, Shape, View};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// Computed elements, with no gaps between them.
#[derive(Clone, Debug)]
pub struct Dense {
    /// The elements. Nothing writes to them while this reference exists.
    pub memory: Arc<Memory>,
    /// How the axes lie in it.
    pub order: AxisOrder,
}

#[derive(Debug)]
pub enum Data {
    /// The element of an array with no axes. Kernels take it as an argument.
    Scalar(Scalar),
    Dense(Dense),
}

#[derive(Debug)]
pub enum Op {
    Iota,
    Elementwise(Elementwise),
    View(View),
    Reduce(Reduction, AxisSet),
    Concat(usize),
    /// The first operand, with the second written through the view.
    Update(View),
}

pub type Operands = SmallVec<[Lazy; 2]>;

pub struct Pending {
    pub op: Op,
    pub operands: Operands,
    /// Roughly what evaluations have spent on it without keeping it, counted in its elements.
    pub spent: usize,
}

#[derive(Default)]
pub struct Links {
    /// `None` once the node has its data: it then lets go of its history.
    pub pending: Option<Pending>,
    /// Nodes that were recorded with this one as an operand.
    pub readers: SmallVec<[Weak<Node>; 2]>,
    /// The last walk that reached the node, and where that walk put it.
    pub visit: (u64, usize),
}

pub struct Node {
    /// Unique, and greater than that of any node it reads.
    pub version: u64,
    pub dtype: DType,
    pub shape: Shape,
    pub data: OnceLock<Data>,
    /// Meaningful only while there is no data.
    pub backlog: Backlog,
    pub links: Mutex<Links>,
}

pub fn next_version() -> u64 {
    static VERSIONS: AtomicU64 = AtomicU64::new(0);
    VERSIONS.fetch_add(1, Relaxed)
}

impl Node {
    pub fn computed(dtype: DType, shape: Shape, data: Data) -> Lazy {
        let (data, backlog, links) = (data.into(), Backlog::default(), Mutex::default());
        Lazy(Arc::new(Node { version: next_version(), dtype, shape, data, backlog, links }))
    }

    pub fn pending(dtype: DType, shape: Shape, backlog: Backlog, pending: Pending) -> Lazy {
        Lazy(Arc::new_cyclic(|node| {
            for operand in
                pending.operands.iter().filter(|operand| operand.known_scalar().is_none())
            {
                operand.0.add_reader(node.clone());
            }
            let links = Mutex::new(Links { pending: Some(pending), ..Links::default() });
            Node { version: next_version(), dtype, shape, data: OnceLock::new(), backlog, links }
        }))
    }

    fn add_reader(&self, reader: Weak<Node>) {
        let readers = &mut lock(&self.links).readers;
        if readers.len() == readers.capacity() {
            readers.retain(|reader| reader.upgrade().is_some_and(|node| node.data.get().is_none()));
            // Leave room for as many again, or the next push would sweep once more.
            readers.reserve(readers.len());
        }
        readers.push(reader);
    }

    /// Gives the node its data.
    pub fn complete(&self, data: Data) {
        let history = {
            let mut links = lock(&self.links);
            self.data.get_or_init(|| data);
            links.pending.take()
        };
        drop(history);
    }

    fn take_operands(&mut self) -> Operands {
        let links = self.links.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        links.pending.take().map(|pending| pending.operands).unwrap_or_default()
    }
}

/// Frees a chain in a loop, so that no depth can overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = self.take_operands();
        while let Some(Lazy(operand)) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(operand) {
                orphans.extend(node.take_operands());
            }
        }
    }
}
