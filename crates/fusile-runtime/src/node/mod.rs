//! The versions of arrays: each has its data, or else the operation that will give it.
//!
//! Nodes are plain data and decide nothing. Each knows who holds it: the program, through
//! [handles](Handle), and the pending nodes that read it. Any other reference is only a look at it.

mod data;
mod handle;
mod home;
mod ledger;
mod op;
mod outcome;
mod spare;

pub use data::{Data, Dense, Storage};
pub use handle::Handle;
pub use home::Home;
pub use ledger::Ledger;
pub use op::{Call, Deferral, Edge, Op};

use crate::embedding::Line;
use crate::{Memory, lock};
use fusile_ir::{AxisOrder, DType, Scalar, Shape, copied, element_count};
use ledger::{Account, Guarantees};
use outcome::Outcome;
use smallvec::SmallVec;
use std::cell::Cell;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// What one handle and one reader add to [`Node::holders`].
const HANDLE: u64 = 1;
const READER: u64 = 1 << 32;

pub struct Node {
    /// Unique, and greater than that of any node it reads.
    pub version: u64,
    pub dtype: DType,
    pub shape: Shape,
    pub home: Home,
    pub data: Outcome,
    pub summary: Summary,
    /// Whether it is pending on memory that another library may write.
    pub reads_shared: AtomicBool,
    /// Whether it was evaluated early for that reason.
    pub is_cut_by_sharing: AtomicBool,
    pub links: Mutex<Links>,
    pub mark: Mark,
    /// The counts of its handles and of its readers, in one word so that they are read together.
    holders: AtomicU64,
    /// Whether there may be weak references to it, as there are to what is pending or has had readers.
    is_linked: AtomicBool,
    account: Account,
}

/// What the recorder noted of the pending work behind a node. It is stale once the node has data.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// The number of pending nodes on the longest path to it, itself included.
    pub depth: u32,
    /// Whether it changes part of its first operand.
    pub is_write: bool,
    /// Whether it depends on a value inside a user's kernel or a trace, and so can never be computed.
    pub is_symbolic: bool,
    /// Whether it is symbolic because it depends on a traced function's arguments.
    pub is_traced: bool,
    /// Whether it is traced, and stands for one of the language's own numbers.
    pub is_weak: bool,
    /// A rolling hash of its operation and those of the three levels behind it.
    pub signature: u64,
    /// How poor a place it is to cut its chain, and the least such rank that the chain has seen.
    pub rank: u32,
    pub least_rank: u32,
    /// The size of the largest array behind it that no broadcast has inflated.
    pub footprint: usize,
    /// The size of the largest array behind it, itself included.
    pub largest: usize,
    /// Whether it is a product or a routine's result, which its readers mostly need in a buffer.
    pub is_temporary: bool,
    /// The bytes of the temporaries that its kernel would need all at once.
    pub temporaries: usize,
    /// The version of the newest of those.
    pub newest_temporary: u64,
}

#[derive(Default)]
pub struct Links {
    /// `None` once the node has its data: it then lets go of its history.
    pub pending: Option<Pending>,
    /// The nodes that were recorded with this one as an operand, oldest first.
    readers: SmallVec<[Weak<Node>; 2]>,
    /// A least and a greatest integer that no element passes, if those are known.
    pub bounds: Option<[i64; 2]>,
}

pub type Edges = SmallVec<[Edge; 2]>;

pub struct Pending {
    pub op: Op,
    pub operands: Edges,
    /// Where the program asked for it.
    pub line: Option<&'static Line>,
    /// Roughly how many of its elements evaluations have computed without storing them.
    pub recomputed: usize,
    guarantees: Option<Box<Guarantees>>,
}

impl Pending {
    /// The operands that are nodes.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        self.operands.iter().filter_map(Edge::node)
    }

    /// Stops counting as a reader of its operands.
    fn release(self) -> (Edges, Option<Box<Guarantees>>) {
        self.nodes().for_each(|operand| _ = operand.holders.fetch_sub(READER, AcqRel));
        (self.operands, self.guarantees)
    }
}

/// The last walk that reached a node, and where that walk put it. Walks take turns, so the two
/// are never seen apart.
#[derive(Default)]
pub struct Mark {
    pub walk: AtomicU64,
    pub at: AtomicUsize,
}

/// A new version, greater than `least` and than this thread's others. Threads reserve them a block at a time.
#[inline]
fn next_version(least: u64) -> u64 {
    const BLOCK: u64 = 1 << 16;
    static RESERVED: AtomicU64 = AtomicU64::new(0);
    thread_local!(static NEXT: Cell<u64> = const { Cell::new(0) });
    NEXT.with(|next| {
        let is_usable = next.get() > least && !next.get().is_multiple_of(BLOCK);
        let version = if is_usable { next.get() } else { RESERVED.fetch_add(BLOCK, Relaxed) };
        next.set(version + 1);
        version
    })
}

/// What is fixed about a node when it is made.
#[derive(Clone, Copy)]
pub struct Header<'a> {
    pub dtype: DType,
    pub shape: &'a [usize],
    pub home: Home,
    /// Where its buffer is counted, if only pending work comes to hold it.
    pub ledger: &'static Ledger,
}

impl Header<'_> {
    #[inline(always)]
    pub fn computed(self, data: Data) -> Handle {
        // SAFETY: no other thread has the node yet.
        self.build(0, |node| unsafe { node.data.set(data) })
    }

    /// A row-major array that has axes, and its first element, unless there is no memory.
    ///
    /// # Safety
    /// Every element is written before the array is read.
    #[inline(always)]
    pub unsafe fn blank(self) -> Option<(Handle, *mut u8)> {
        match spare::take(self) {
            Some((node, start)) => Some((Handle::first(node), start)),
            // SAFETY: as the caller promises.
            None => unsafe { self.new_blank() },
        }
    }

    #[inline(never)]
    unsafe fn new_blank(self) -> Option<(Handle, *mut u8)> {
        // SAFETY: as the caller of `blank` promises.
        let memory =
            unsafe { Memory::for_result(element_count(self.shape) * self.dtype.size()) }.ok()?;
        let (start, order) = (memory.raw().as_ptr().cast(), AxisOrder::row_major(self.shape.len()));
        Some((self.computed(Data::Dense(Dense { memory, order })), start))
    }

    /// A value that is never computed: see [`Summary::is_symbolic`].
    pub fn symbolic(self, is_traced: bool) -> Handle {
        self.build(0, |node| (node.summary.is_symbolic, node.summary.is_traced) = (true, is_traced))
    }

    /// The caller holds a handle to each of the `operands`. Evaluations of other values can find
    /// the node only once it is [listed](Handle::listed).
    #[inline]
    pub fn pending(self, op: Op, operands: Edges, summary: Summary) -> Handle {
        let (mut reads_shared, mut newest) = (false, 0);
        for operand in operands.iter().filter_map(Edge::node) {
            newest = newest.max(operand.version);
            operand.is_linked.store(true, Relaxed);
            operand.holders.fetch_add(READER, AcqRel);
            reads_shared |= operand.reads_shared();
        }
        self.build(newest, |node| {
            (node.summary, node.reads_shared, node.is_linked) =
                (summary, reads_shared.into(), true.into());
            let pending =
                Pending { op, operands, line: Line::current(), recomputed: 0, guarantees: None };
            node.links.get_mut().expect("it is new").pending = Some(pending);
        })
    }

    /// A node that is newer than the version `least`, which `finish` is given where it will stay. Made elsewhere and moved, its small
    /// fields would be read back in wide words, and that stalls the processor.
    #[inline(always)]
    fn build(self, least: u64, finish: impl FnOnce(&mut Node)) -> Handle {
        let (version, room) = (next_version(least), handle::room());
        // SAFETY: nothing else refers to the room.
        let node = unsafe { &mut *Arc::as_ptr(&room).cast_mut() }.write(Node {
            version,
            dtype: self.dtype,
            shape: copied(self.shape),
            home: self.home,
            data: Outcome::default(),
            summary: Summary::default(),
            reads_shared: false.into(),
            is_cut_by_sharing: false.into(),
            links: Mutex::default(),
            mark: Mark::default(),
            holders: HANDLE.into(),
            is_linked: false.into(),
            account: Account::with(self.ledger),
        });
        finish(node);
        // SAFETY: it has just been written.
        Handle::first(unsafe { room.assume_init() })
    }
}

impl Node {
    /// How many elements it has.
    #[inline]
    pub fn size(&self) -> usize {
        element_count(&self.shape)
    }

    #[inline]
    pub fn bytes(&self) -> usize {
        self.size().saturating_mul(self.dtype.size())
    }

    #[inline]
    pub fn is_computed(&self) -> bool {
        self.data.get().is_some()
    }

    /// Its element, if it has no axes and is already computed.
    #[inline]
    pub fn known_scalar(&self) -> Option<Scalar> {
        let Data::Scalar(value) = self.data.get()? else { return None };
        Some(*value)
    }

    /// Its buffer, if it has one on the host.
    #[inline]
    pub fn host_buffer(&self) -> Option<&Dense> {
        let Data::Dense(dense) = self.data.get()? else { return None };
        Some(dense)
    }

    /// Whether it would change if another library wrote to the memory that it shares.
    #[inline]
    pub fn reads_shared(&self) -> bool {
        match self.data.get() {
            Some(data) => data.is_volatile(),
            None => self.reads_shared.load(Relaxed),
        }
    }

    /// Whether it is shared memory, or was computed at its line because it read some.
    #[inline]
    pub fn is_cut_by_sharing(&self) -> bool {
        self.reads_shared() || self.is_cut_by_sharing.load(Relaxed)
    }

    /// What `look` makes of its operation and operands, if it is pending.
    #[inline]
    pub fn look<T>(&self, look: impl FnOnce(&mut Pending) -> T) -> Option<T> {
        lock(&self.links).pending.as_mut().map(look)
    }

    /// Whether the program holds it.
    #[inline]
    pub fn has_handles(&self) -> bool {
        !self.holders.load(Acquire).is_multiple_of(READER)
    }

    /// Whether anything holds it besides so many operands of pending nodes.
    #[inline]
    pub fn is_held_beyond(&self, readers: usize) -> bool {
        self.holders.load(Acquire) != readers as u64 * READER
    }

    /// The pending nodes that read it, oldest first, and each as often as it does.
    pub fn readers(&self) -> Vec<Arc<Node>> {
        // An upgraded reader could be the last reference, and must not be dropped under the lock.
        let readers = lock(&self.links).readers.clone();
        readers.iter().filter_map(Weak::upgrade).filter(|reader| !reader.is_computed()).collect()
    }

    fn add_reader(&self, reader: Weak<Node>) {
        let readers = &mut lock(&self.links).readers;
        if readers.len() == readers.capacity() {
            readers.retain(|reader| reader.upgrade().is_some_and(|node| !node.is_computed()));
            // Leave room for as many again, or the next push would sweep once more.
            readers.reserve(readers.len());
        }
        readers.push(reader);
    }

    /// Gives the node its data.
    pub fn complete(&self, data: Data) {
        let history = {
            let mut links = lock(&self.links);
            // SAFETY: whoever completes it has this lock.
            unsafe { self.data.set(data) };
            links.pending.take()
        };
        if let Some((operands, guarantees)) = history.map(Pending::release) {
            drop(operands);
            guarantees.into_iter().for_each(|all| all.withdraw(Weak::new()));
        }
    }

    fn take_pending(&mut self) -> Option<Pending> {
        self.links.get_mut().unwrap_or_else(PoisonError::into_inner).pending.take()
    }
}

/// A chain of up to this depth is freed by recursion, which moves no node.
const RECURSIVE_DROP: u32 = 16;

/// Frees a deep chain in a loop, so that no depth can overflow the stack.
impl Drop for Node {
    #[inline]
    fn drop(&mut self) {
        if let Some(data) = self.data.take() {
            if let Data::Dense(Dense { memory, .. }) = data {
                Memory::retire(memory);
            }
            return self.discharge();
        }
        // Only a node that has a handle guarantees anything, so those behind it do not.
        let Some((mut operands, guarantees)) = self.take_pending().map(Pending::release) else {
            return;
        };
        while let Some(edge) = operands.pop() {
            let Edge::Node(operand) = edge else { continue };
            if operand.summary.depth > RECURSIVE_DROP
                && let Some(pending) = Arc::into_inner(operand).and_then(|mut x| x.take_pending())
            {
                pending.release().0.into_iter().for_each(|behind| operands.push(behind));
            }
        }
        guarantees.into_iter().for_each(|all| all.withdraw(Weak::new()));
    }
}
