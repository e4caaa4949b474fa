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

use super::Lazy;
use super::node::{Data, Dense, Op};
use crate::evaluate::{LAUNCH_ELEMENTS, evaluate};
use crate::memory::Lease;
use crate::{Error, Memory, lock};
use fusile_ir::{AxisOrder, Routine, Strides, element_count};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;

/// One read of shared memory.
enum Read {
    /// All of this computed node.
    Whole(Lazy),
    /// The pending `view`, which is smaller than its `source`. Its elements lie at these byte
    /// strides from this byte offset.
    Part { view: Lazy, source: Lazy, offset: isize, strides: Strides },
}

impl Read {
    /// What `node` reads, if it is shared memory or a smaller view of that.
    fn by(node: &Lazy) -> Option<Read> {
        if node.is_computed() {
            return Some(Read::Whole(node.clone()));
        }
        let links = lock(&node.0.links);
        let pending = links.pending.as_ref()?;
        let (Op::View(view), [source]) = (&pending.op, &pending.operands[..]) else { return None };
        let dense = source.host_buffer().filter(|_| node.size() < source.size())?;
        let (offset, steps) = view.strides_over(&dense.order.strides(source.shape()))?;
        let size = node.dtype().size() as isize;
        let strides = steps.iter().map(|step| step * size).collect();
        Some(Read::Part {
            view: node.clone(),
            source: source.clone(),
            offset: offset * size,
            strides,
        })
    }

    /// The node that a copy would stand for.
    fn copied(&self) -> &Lazy {
        let (Read::Whole(node) | Read::Part { view: node, .. }) = self;
        node
    }

    fn lease(&self) -> Option<&Lease> {
        let (Read::Whole(source) | Read::Part { source, .. }) = self;
        source.lease()
    }

    fn copy(&self) -> Result<(), Error> {
        let Read::Part { view, source, offset, strides } = self else {
            return self.lease().map_or(Ok(()), Lease::evict);
        };
        let bytes = source.host_buffer().expect("it is computed").memory.bytes();
        let (first, size) = (bytes.as_ptr().wrapping_offset(*offset), view.dtype().size());
        let order = AxisOrder::by_strides(strides);
        // SAFETY: a view's elements lie within its source.
        let memory = unsafe { Memory::gather(first, size, (view.shape(), strides), &order) }?;
        view.0.complete(Data::of(
            view.dtype(),
            memory.with_bools_mended(view.dtype()).into(),
            order,
        ));
        Ok(())
    }
}

/// The reads of shared memory behind a value, and the pending nodes that lead to them.
#[derive(Default)]
struct Reads {
    reads: SmallVec<[Read; 2]>,
    readers: SmallVec<[Lazy; 4]>,
}

impl Reads {
    fn behind(root: &Lazy) -> Reads {
        let (mut found, mut stack) = (Reads::default(), SmallVec::<[Lazy; 4]>::new());
        let mut seen = rustc_hash::FxHashSet::default();
        stack.push(root.clone());
        while let Some(node) = stack.pop() {
            if !node.reads_shared() || !seen.insert(node.version()) {
                continue;
            }
            if let Some(read) = Read::by(&node) {
                found.reads.push(read);
                continue;
            }
            let links = lock(&node.0.links);
            stack.extend(links.pending.iter().flat_map(|pending| &pending.operands).cloned());
            drop(links);
            found.readers.push(node);
        }
        found
    }

    fn total(&self, measure: fn(&Lazy) -> usize) -> usize {
        self.reads.iter().map(|read| measure(read.copied())).sum()
    }

    fn copy(self) -> Result<(), Error> {
        self.reads.iter().try_for_each(Read::copy)?;
        self.readers.iter().for_each(|node| node.0.backlog.reads_shared.store(false, Relaxed));
        Ok(())
    }
}

impl Lazy {
    /// Whether it would change if another library wrote to the memory that it shares.
    #[inline]
    pub fn reads_shared(&self) -> bool {
        match self.0.data.get() {
            Some(Data::Dense(dense)) => dense.memory.is_volatile(),
            Some(_) => false,
            None => self.0.backlog.reads_shared.load(Relaxed),
        }
    }

    /// Makes it keep the value that it has now, whatever other libraries write later.
    #[inline]
    pub fn isolate(&self) -> Result<(), Error> {
        if self.reads_shared() { self.copy_or_evaluate() } else { Ok(()) }
    }

    fn copy_or_evaluate(&self) -> Result<(), Error> {
        let reads = Reads::behind(self);
        if self.is_computed()
            || reads.total(Lazy::size) <= LAUNCH_ELEMENTS
            || reads.total(Lazy::bytes) < self.written_bytes()
        {
            return reads.copy();
        }
        // Nodes that are held would be stored.
        drop(reads);
        self.0.backlog.is_cut_by_sharing.store(true, Relaxed);
        evaluate(&[self]).or_else(|error| Reads::behind(self).copy().and(Err(error)))
    }

    /// Copies what it reads of the shared memory in which `target` is about to be written. The
    /// planner could not tell that the two overlap.
    #[inline]
    pub fn isolate_from(&self, target: &Lazy) -> Result<(), Error> {
        let Some(written) = target.lease().filter(|_| self.reads_shared()).map(Lease::span) else {
            return Ok(());
        };
        let overlaps = |read: &&Read| {
            read.lease()
                .map(Lease::span)
                .is_some_and(|x| x.start < written.end && written.start < x.end)
        };
        Reads::behind(self).reads.iter().filter(overlaps).try_for_each(Read::copy)
    }

    /// Whether it was computed at its line, or is read there, because of shared memory.
    pub(crate) fn is_cut_by_sharing(&self) -> bool {
        self.reads_shared() || self.0.backlog.is_cut_by_sharing.load(Relaxed)
    }

    /// The bytes that evaluating it would store. A write in place stores only its part.
    fn written_bytes(&self) -> usize {
        match lock(&self.0.links).pending.as_ref().map(|x| (&x.op, &x.operands)) {
            Some((Op::Update(view), _)) => element_count(view.shape()) * self.dtype().size(),
            Some((Op::Call(Routine::Scatter { .. }), operands)) => operands[1].bytes(),
            _ => self.bytes(),
        }
    }

    #[inline]
    fn host_buffer(&self) -> Option<&Dense> {
        let Data::Dense(dense) = self.0.data.get()? else { return None };
        Some(dense)
    }

    #[inline]
    fn lease(&self) -> Option<&Lease> {
        Some(self.host_buffer()?.memory.lease()?)
    }
}
