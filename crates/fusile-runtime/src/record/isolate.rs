//! Makes a result independent of memory that another library may write after this operation.
//!
//! There are two ways, and the one that moves fewer bytes is taken. With `n` shared:
//!
//! ```text
//! n.sum(), n @ v, x + n     evaluate now: the result is no larger than what it reads
//! n[:, None] - x, n[:3] * 2 copy what it reads, and stay pending
//! ```
//!
//! Either way it costs no more than NumPy, which always stores the result.

use super::keep::LAUNCH_ELEMENTS;
use super::{Lazy, evaluate};
use crate::memory::Lease;
use crate::node::{Data, Node, Op};
use crate::{Error, Memory};
use fusile_ir::{AxisOrder, Routine, Strides, element_count, in_bytes};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// One read of shared memory.
enum Read {
    /// All of this computed node.
    Whole(Arc<Node>),
    /// The pending `view`, which is smaller than its `source`. Its elements lie at these byte
    /// strides from this byte offset.
    Part { view: Arc<Node>, source: Arc<Node>, offset: isize, strides: Strides },
}

impl Read {
    /// What `node` reads, if it is shared memory or a smaller view of that.
    fn by(node: &Arc<Node>) -> Option<Read> {
        if node.is_computed() {
            return Some(Read::Whole(node.clone()));
        }
        node.look(|pending| {
            let (Op::View(view), Some(source)) = (&pending.op, pending.nodes().next()) else {
                return None;
            };
            let dense = source.host_buffer().filter(|_| node.size() < source.size())?;
            let (offset, steps) = view.strides_over(&dense.order.strides(&source.shape))?;
            let size = node.dtype.size();
            let (offset, strides) = (offset * size as isize, in_bytes(&steps, size));
            Some(Read::Part { view: node.clone(), source: source.clone(), offset, strides })
        })?
    }

    /// The node that a copy would stand for.
    fn copied(&self) -> &Node {
        let (Read::Whole(node) | Read::Part { view: node, .. }) = self;
        node
    }

    fn lease(&self) -> Option<&Lease> {
        let (Read::Whole(source) | Read::Part { source, .. }) = self;
        lease_of(source)
    }

    fn copy(&self) -> Result<(), Error> {
        let Read::Part { view, source, offset, strides } = self else {
            return self.lease().map_or(Ok(()), Lease::evict);
        };
        let bytes = source.host_buffer().expect("it is computed").memory.bytes();
        let (first, size) = (bytes.as_ptr().wrapping_offset(*offset), view.dtype.size());
        let order = AxisOrder::by_strides(strides);
        // SAFETY: a view's elements lie within its source.
        let memory = unsafe { Memory::gather(first, size, (&view.shape, strides), &order) }?;
        view.complete(Data::of(view.dtype, memory.with_bools_mended(view.dtype).into(), order));
        Ok(())
    }
}

/// The reads of shared memory behind a value, and the pending nodes that lead to them.
#[derive(Default)]
struct Reads {
    reads: SmallVec<[Read; 2]>,
    readers: SmallVec<[Arc<Node>; 4]>,
}

impl Reads {
    fn behind(root: &Arc<Node>) -> Reads {
        let (mut found, mut stack) = (Reads::default(), SmallVec::<[Arc<Node>; 4]>::new());
        let mut seen = rustc_hash::FxHashSet::default();
        stack.push(root.clone());
        while let Some(node) = stack.pop() {
            if !node.reads_shared() || !seen.insert(node.version) {
                continue;
            }
            if let Some(read) = Read::by(&node) {
                found.reads.push(read);
                continue;
            }
            node.look(|pending| stack.extend(pending.nodes().cloned()));
            found.readers.push(node);
        }
        found
    }

    fn total(&self, measure: fn(&Node) -> usize) -> usize {
        self.reads.iter().map(|read| measure(read.copied())).sum()
    }

    fn copy(self) -> Result<(), Error> {
        self.reads.iter().try_for_each(Read::copy)?;
        self.readers.iter().for_each(|node| node.reads_shared.store(false, Relaxed));
        Ok(())
    }
}

impl Lazy {
    /// Whether it would change if another library wrote to the memory that it shares.
    #[inline]
    pub fn reads_shared(&self) -> bool {
        self.0.reads_shared()
    }

    /// Makes it keep the value that it has now, whatever other libraries write later.
    #[inline]
    pub fn isolate(&self) -> Result<(), Error> {
        if self.reads_shared() { self.copy_or_evaluate() } else { Ok(()) }
    }

    fn copy_or_evaluate(&self) -> Result<(), Error> {
        let reads = Reads::behind(&self.0);
        if self.is_computed()
            || self.is_symbolic()
            || reads.total(Node::size) <= LAUNCH_ELEMENTS
            || reads.total(Node::bytes) < self.written_bytes()
        {
            return reads.copy();
        }
        drop(reads);
        self.0.is_cut_by_sharing.store(true, Relaxed);
        evaluate(&[self]).or_else(|error| Reads::behind(&self.0).copy().and(Err(error)))
    }

    /// Copies what it reads of the shared memory in which `target` is about to be written. The
    /// planner could not tell that the two overlap.
    #[inline]
    pub fn isolate_from(&self, target: &Lazy) -> Result<(), Error> {
        let Some(written) = lease_of(&target.0).filter(|_| self.reads_shared()).map(Lease::span)
        else {
            return Ok(());
        };
        let overlaps = |read: &&Read| {
            read.lease()
                .map(Lease::span)
                .is_some_and(|x| x.start < written.end && written.start < x.end)
        };
        Reads::behind(&self.0).reads.iter().filter(overlaps).try_for_each(Read::copy)
    }

    /// The bytes that evaluating it would store. A write in place stores only its part.
    fn written_bytes(&self) -> usize {
        let part = self.0.look(|pending| match &pending.op {
            Op::Update(view) => Some(element_count(view.shape()) * self.dtype().size()),
            Op::Call(call) if matches!(call.routine, Routine::Scatter { .. }) => {
                pending.operands[1].node().map(|indices| indices.bytes())
            }
            _ => None,
        });
        part.flatten().unwrap_or_else(|| self.0.bytes())
    }
}

#[inline]
fn lease_of(node: &Node) -> Option<&Lease> {
    Some(node.data.get()?.lease()?)
}
