//! Keeps pending work from growing without bound.
//!
//! A program that never reads a result would otherwise build an endless graph, and keep alive every
//! buffer that the graph reads. So work is evaluated when it gets deep, or when it alone keeps much
//! memory alive. A deep chain is cut at the same kind of place each time, so that a time loop
//! settles on a few cached plans.

use super::Lazy;
use super::node::{Node, Op};

use crate::evaluate::{self, Occasion};
use crate::immediate::SHORT_ROW;
use fusile_ir::{Routine, element_count};
use rustc_hash::FxBuildHasher;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// From this depth, a chain is cut at a write, or at a place like an earlier cut.
const DEEP: u32 = 96;

/// From this depth it is cut anywhere, unless the value there is inflated by a broadcast.
const TOO_DEEP: u32 = 192;

/// From this depth it is cut even then.
const FAR_TOO_DEEP: u32 = 2048;

/// Pending work may keep this much alive, and twice its own size besides.
const PINNED_BYTES: usize = 16 << 20;

/// A small result of this much data is watched, in case it outlives the data's other holders.
const WATCHED_BYTES: usize = 256 << 10;

/// Below this, copying an array or keeping it costs less than tracking what reads it.
const WEIGHTY_BYTES: usize = 16 << 10;

/// How many of the newest are left alone, since an expression may still be using them.
const WATCHED_UNCHECKED: usize = 4;

thread_local! {
    /// The signatures of the latest cuts.
    static CUTS: Cell<[u64; 4]> = const { Cell::new([0; 4]) };
    static WATCHED: RefCell<VecDeque<Weak<Node>>> = const { RefCell::new(VecDeque::new()) };
}

/// A summary of the pending work behind a node, as it was when the node was made.
#[derive(Default)]
pub struct Backlog {
    pub depth: u32,
    /// Sixteen bits for the node's operation, and as many for each of three levels behind it.
    signature: u64,
    pub is_write: bool,
    /// How many short slices have been written on the way to it, with no larger work between. This
    /// outlasts the pending work.
    pub short_writes: u32,
    /// Whether a loop of such writes has read this computed value.
    pub feeds_a_loop: AtomicBool,
    /// Whether a [symbol](super::symbol) is behind it, so that it can never be computed.
    pub is_symbolic: bool,
    /// Whether memory is behind it that another library may write.
    pub reads_shared: AtomicBool,
    /// Whether it was evaluated for that reason.
    pub is_cut_by_sharing: AtomicBool,
    /// The size of the largest array behind it that no broadcast has inflated.
    footprint: usize,
    /// The version of the newest buffer behind it.
    newest: u64,
    /// At most this many bytes of buffers are behind it, not counting those found to have other holders.
    pinned: AtomicUsize,
    /// The version of the newest that was found so. Slices of it and of older buffers are not counted
    /// again, or a loop that reads one at each step would walk its whole history each time.
    newest_held: AtomicU64,
}

impl Backlog {
    /// That of a value that was computed at once, after so many `short_writes`.
    pub fn after(short_writes: u32) -> Backlog {
        Backlog { short_writes, ..Backlog::default() }
    }

    #[inline]
    pub fn of(op: &Op, size: usize, operands: &[&Lazy]) -> Backlog {
        let mut sum = Backlog {
            is_write: matches!(op, Op::Update(_) | Op::Call(Routine::Scatter { .. })),
            ..Backlog::default()
        };
        let newest_held = operands.iter().map(|x| x.newest_held()).max().unwrap_or(0);
        let mut pinned = 0usize;
        for operand in operands.iter().filter(|operand| operand.known_scalar().is_none()) {
            let theirs = &operand.0.backlog;
            sum.is_symbolic |= theirs.is_symbolic;
            *sum.reads_shared.get_mut() |= operand.reads_shared();
            sum.short_writes = sum.short_writes.max(theirs.short_writes);
            let (footprint, newest, bytes) = if operand.is_computed() {
                (operand.size(), operand.version(), operand.bytes())
            } else {
                sum.depth = sum.depth.max(theirs.depth);
                sum.signature = sum.signature.wrapping_mul(31).wrapping_add(theirs.signature);
                (theirs.footprint, theirs.newest, theirs.pinned.load(Relaxed))
            };
            let is_known = newest <= newest_held && operand.newest_held() < newest_held;
            let bytes = if is_known && operand.bytes() <= bytes / 16 { 0 } else { bytes };
            // Operands that end in the same buffer mostly share the others too.
            pinned =
                if newest == sum.newest { pinned.max(bytes) } else { pinned.saturating_add(bytes) };
            sum.footprint = sum.footprint.max(footprint);
            sum.newest = sum.newest.max(newest);
        }
        let short_writes = match op {
            Op::Update(view) if element_count(view.shape()) <= SHORT_ROW => {
                sum.short_writes.saturating_add(1)
            }
            _ if size <= SHORT_ROW => sum.short_writes,
            _ => 0,
        };
        let (kind, inherits_footprint) = match op {
            Op::Elementwise(op) => (FxBuildHasher.hash_one(op), true),
            // A broadcast scalar is an array of the user's, as `zeros` makes.
            Op::View(_) => (1, sum.footprint > 0),
            _ => (FxBuildHasher.hash_one(std::mem::discriminant(op)), false),
        };
        Backlog {
            depth: sum.depth + 1,
            short_writes,
            signature: sum.signature << 16 | kind & 0xffff,
            footprint: if inherits_footprint { sum.footprint.min(size) } else { size },
            pinned: pinned.into(),
            newest_held: newest_held.into(),
            ..sum
        }
    }
}

impl Lazy {
    /// Whether storing this pending value would take far more memory than what it is made from.
    pub(crate) fn is_inflated(&self) -> bool {
        self.size() / 16 > self.0.backlog.footprint && self.bytes() > PINNED_BYTES
    }

    /// Whether it has, or keeps alive, enough data to be worth knowing its readers.
    #[inline]
    pub(super) fn is_weighty(&self) -> bool {
        self.bytes() >= WEIGHTY_BYTES
            || !self.is_computed() && self.0.backlog.pinned.load(Relaxed) >= WEIGHTY_BYTES
    }

    /// Evaluates this value, which is about to be an operand, if too much is pending behind it.
    #[inline]
    pub fn settle_if_due(&self) {
        if self.is_computed() || self.is_symbolic() {
            return;
        }
        let backlog = &self.0.backlog;
        let is_familiar = || backlog.is_write || CUTS.get().contains(&backlog.signature);
        let is_deep = backlog.depth >= TOO_DEEP || backlog.depth >= DEEP && is_familiar();
        if is_deep && !is_familiar() {
            let [a, b, c, _] = CUTS.get();
            CUTS.set([backlog.signature, a, b, c]);
        }
        let allowance = PINNED_BYTES.saturating_add(self.bytes().saturating_mul(2));
        if backlog.depth >= FAR_TOO_DEEP
            || !self.is_inflated() && (is_deep || self.pins_more_than(allowance))
        {
            self.settle();
        }
    }

    /// Notes a new pending value that is much smaller than what it reads, and evaluates an older
    /// such value if it has become the last holder of its data.
    pub(super) fn watch(&self) {
        let pinned = self.0.backlog.pinned.load(Relaxed);
        if pinned < WATCHED_BYTES || self.is_symbolic() || self.bytes() > pinned / 16 {
            return;
        }
        let older = WATCHED.with_borrow_mut(|watched| {
            watched.push_back(Arc::downgrade(&self.0));
            (watched.len() > WATCHED_UNCHECKED).then(|| watched.pop_front()?.upgrade())?
        });
        // One that is on its way into a large array is left to be fused there.
        let is_hoarding = |x: &Lazy| {
            !x.is_computed()
                && evaluate::leads_only_to_small(x, 4 * x.size().max(64))
                && x.pins_more_than(4 * x.bytes())
        };
        older.map(Lazy).filter(is_hoarding).iter().for_each(Lazy::settle);
    }

    fn pins_more_than(&self, bytes: usize) -> bool {
        let Backlog { pinned, newest_held, .. } = &self.0.backlog;
        if pinned.load(Relaxed) > bytes {
            let (mut orphaned, mut held) = (0, 0);
            evaluate::for_each_buffer(self, |buffer| match evaluate::is_orphan(buffer) {
                true => orphaned += buffer.bytes(),
                false => held = held.max(buffer.version()),
            });
            pinned.store(orphaned, Relaxed);
            newest_held.store(held, Relaxed);
        }
        pinned.load(Relaxed) > bytes
    }

    #[inline]
    fn newest_held(&self) -> u64 {
        if self.is_computed() { 0 } else { self.0.backlog.newest_held.load(Relaxed) }
    }

    fn settle(&self) {
        // After a failure the value is still pending, and fails again when someone reads it.
        let _ = evaluate::evaluate_for(Occasion::Backlog, &[self]);
    }
}
