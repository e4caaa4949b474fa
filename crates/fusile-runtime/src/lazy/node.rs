//! One version of one array: its data, or the operation that will give it.

use super::Lazy;
use super::backlog::Backlog;
use super::home::Home;
use crate::{Memory, gpu, lock};
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Format, Picks, Reduction, Routine, Scalar, Shape, View,
    element_count,
};
use smallvec::SmallVec;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};

/// Computed elements, with no gaps between them.
#[derive(Clone, Debug)]
pub struct Dense {
    /// The elements. Nothing writes to them while this reference exists.
    pub memory: Arc<Memory>,
    /// How the axes lie in it.
    pub order: AxisOrder,
}

#[derive(Clone, Debug)]
pub enum Data {
    /// The element of an array with no axes. Kernels take it as an argument.
    Scalar(Scalar),
    Dense(Dense),
    /// On a GPU, where even an array with no axes has a buffer.
    Remote(Arc<gpu::Buffer>, AxisOrder),
}

impl Data {
    /// The elements that fill `memory` in `order`.
    pub fn of(dtype: DType, memory: Arc<Memory>, order: AxisOrder) -> Data {
        let rank = order.iter().len();
        match rank {
            0 => Data::Scalar(Scalar::read(dtype, memory.bytes())),
            _ => Data::Dense(Dense { memory, order }),
        }
    }

    /// Its bytes and how they lie, if they are on the host and nothing else can see them.
    #[inline]
    pub fn writable(&mut self) -> Option<(&mut [u8], &AxisOrder)> {
        let Data::Dense(Dense { memory, order }) = self else { return None };
        let memory = Arc::get_mut(memory).filter(|memory| !memory.is_protected())?;
        Some((memory.bytes_mut(), order))
    }
}

#[derive(Debug)]
pub enum Op {
    Iota,
    Elementwise(Elementwise),
    View(Box<View>),
    Reduce(Reduction, AxisSet),
    Scan(Reduction, usize),
    Product(Format),
    Concat(usize),
    /// The first operand, with the second written through the view.
    Update(Box<View>),
    Gather(Picks),
    Call(Routine),
}

pub type Operands = SmallVec<[Lazy; 2]>;

pub struct Pending {
    pub op: Op,
    pub operands: Operands,
    /// Roughly what evaluations have spent on it without keeping it, counted in its elements.
    pub spent: usize,
    /// Whether its operands count it among their [`pending_readers`](Node::pending_readers).
    is_counted: bool,
}

impl Pending {
    fn into_operands(self) -> Operands {
        if self.is_counted {
            self.operands.iter().for_each(|x| _ = x.0.pending_readers.fetch_sub(1, Relaxed));
        }
        self.operands
    }
}

#[derive(Default)]
pub struct Links {
    /// `None` once the node has its data: it then lets go of its history.
    pub pending: Option<Pending>,
    /// Nodes that were recorded with this one as an operand, if much data is at stake.
    pub readers: SmallVec<[Weak<Node>; 2]>,
}

pub struct Node {
    /// Unique, and greater than that of any node it reads.
    pub version: u64,
    pub dtype: DType,
    pub shape: Shape,
    pub home: Home,
    pub data: OnceLock<Data>,
    /// Most of it is meaningful only while there is no data.
    pub backlog: Backlog,
    pub links: Mutex<Links>,
    /// How many operands of pending nodes it is. Those with little data at stake are left out.
    pub pending_readers: AtomicUsize,
    pub mark: Mark,
}

/// The last walk that reached a node, and where that walk put it. Walks take turns, so the two
/// are never seen apart.
#[derive(Default)]
pub struct Mark {
    pub walk: AtomicU64,
    pub at: AtomicUsize,
}

pub fn next_version() -> u64 {
    static VERSIONS: AtomicU64 = AtomicU64::new(0);
    VERSIONS.fetch_add(1, Relaxed)
}

impl Node {
    #[inline]
    pub fn computed(dtype: DType, shape: Shape, home: Home, data: Data) -> Lazy {
        Node::without_operands(dtype, shape, home, data.into(), Backlog::default())
    }

    #[inline]
    pub fn without_operands(
        dtype: DType,
        shape: Shape,
        home: Home,
        data: OnceLock<Data>,
        backlog: Backlog,
    ) -> Lazy {
        Node::build(dtype, &shape, home, |node| (node.data, node.backlog) = (data, backlog))
    }

    /// A new node, which `finish` is given where it will stay. Made elsewhere and moved, its small
    /// fields would be read back in wide words, and that stalls the processor.
    #[inline(always)]
    fn build(dtype: DType, shape: &[usize], home: Home, finish: impl FnOnce(&mut Node)) -> Lazy {
        let (version, mut room) = (next_version(), Arc::new_uninit());
        let node = Arc::get_mut(&mut room).expect("it is new").write(Node {
            version,
            dtype,
            shape: Shape::new(),
            home,
            data: OnceLock::new(),
            backlog: Backlog::default(),
            links: Mutex::default(),
            pending_readers: AtomicUsize::new(0),
            mark: Mark::default(),
        });
        shape.iter().for_each(|&extent| node.shape.push(extent));
        finish(node);
        // SAFETY: it has just been written.
        Lazy(unsafe { room.assume_init() })
    }

    #[inline]
    pub fn pending(dtype: DType, shape: Shape, home: Home, op: Op, operands: &[&Lazy]) -> Lazy {
        let is_counted = operands.iter().any(|operand| operand.is_weighty())
            && !operands.iter().any(|operand| operand.is_symbolic());
        let Lazy(node) = Node::build(dtype, &shape, home, |node| {
            node.backlog = Backlog::of(&op, element_count(&shape), operands);
            let links = node.links.get_mut().expect("it is new");
            let pending = links.pending.insert(Pending {
                op,
                operands: Operands::new(),
                spent: 0,
                is_counted,
            });
            operands.iter().for_each(|&operand| pending.operands.push(operand.clone()));
        });
        for operand in operands.iter().filter(|_| is_counted) {
            operand.0.pending_readers.fetch_add(1, Relaxed);
            if operand.is_weighty() {
                operand.0.add_reader(Arc::downgrade(&node));
            }
        }
        Lazy(node)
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
        drop(history.map(Pending::into_operands));
    }

    fn take_operands(&mut self) -> Operands {
        let links = self.links.get_mut().unwrap_or_else(std::sync::PoisonError::into_inner);
        links.pending.take().map(Pending::into_operands).unwrap_or_default()
    }
}

/// Frees a chain in a loop, so that no depth can overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        if self.data.get().is_some() {
            return;
        }
        let mut orphans = self.take_operands();
        while let Some(Lazy(mut operand)) = orphans.pop() {
            if operand.data.get().is_some() {
                continue;
            }
            // Weak references stop the first way, and the second has to move the node.
            let behind = match Arc::get_mut(&mut operand) {
                Some(node) => node.take_operands(),
                None => Arc::into_inner(operand)
                    .map(|mut node| node.take_operands())
                    .unwrap_or_default(),
            };
            behind.into_iter().for_each(|operand| orphans.push(operand));
        }
    }
}
