//! Keeps one chain of pending work from growing without bound.
//!
//! A program that never reads a result would otherwise build an endless graph:
//!
//! ```text
//! for c in coefficients:
//!     y = y * x + c
//! ```
//!
//! The chain must be cut at the same point of the loop each time, or every piece would need a plan of
//! its own. So the cuts are chosen by content, as deduplicating file systems choose theirs. Each node has
//! a [rank], which is mostly a hash of the last few operations. A chain notes the least rank in a window
//! of depths, and is then cut at the next node that does as well. Nothing but the chain decides.

use super::keep::{Occasion, is_inflated};
use super::{Lazy, settle};
use crate::node::{Edge, Node, Op, Summary};
use fusile_ir::{Routine, element_count};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

/// The depths at which a chain looks for its least rank. Shallower nodes read computed values where
/// the rest of the loop's read pending ones, so their ranks never come again.
const WINDOW: Range<u32> = 32..96;

/// From this depth a chain is cut anywhere, unless the value there is inflated by a broadcast.
const TOO_DEEP: u32 = 192;

/// From this depth it is cut even then.
const FAR_TOO_DEEP: u32 = 2048;

/// The bytes that one kernel's temporaries may take, and twice its result's besides.
const SPARE_BYTES: usize = 16 << 20;

/// The summary of a new node.
#[inline]
pub fn summarise(op: &Op, shape: &[usize], operands: &[Edge]) -> Summary {
    let mut sum = Summary { least_rank: u32::MAX - 1, ..Summary::default() };
    for operand in operands.iter().filter_map(Edge::node) {
        if operand.is_computed() {
            sum.footprint = sum.footprint.max(operand.size());
            sum.largest = sum.largest.max(operand.size());
            continue;
        }
        let theirs = &operand.summary;
        sum.is_symbolic |= theirs.is_symbolic;
        sum.is_traced |= theirs.is_traced;
        sum.depth = sum.depth.max(theirs.depth);
        sum.signature = sum.signature.wrapping_mul(31).wrapping_add(theirs.signature);
        sum.least_rank = sum.least_rank.min(theirs.least_rank);
        sum.footprint = sum.footprint.max(theirs.footprint);
        sum.largest = sum.largest.max(theirs.largest);
        let (newest, bytes) = match theirs.is_temporary {
            true => (operand.version, operand.bytes()),
            false => (theirs.newest_temporary, theirs.temporaries),
        };
        // Operands that end in the same temporary mostly share the others too.
        sum.temporaries = match newest == sum.newest_temporary {
            true => sum.temporaries.max(bytes),
            false => sum.temporaries.saturating_add(bytes),
        };
        sum.newest_temporary = sum.newest_temporary.max(newest);
    }
    let (kind, inherits_footprint) = match op {
        Op::Elementwise(op) => (FxBuildHasher.hash_one(op), true),
        // A broadcast scalar is an array of the user's, as `zeros` makes.
        Op::View(_) => (1, sum.footprint > 0),
        _ => (FxBuildHasher.hash_one(std::mem::discriminant(op)), false),
    };
    let size = element_count(shape);
    sum.depth += 1;
    sum.largest = sum.largest.max(size);
    sum.signature = sum.signature << 16 | kind & 0xffff;
    sum.footprint = if inherits_footprint { sum.footprint.min(size) } else { size };
    sum.is_temporary = matches!(op, Op::Product(_) | Op::Call(_) | Op::Result);
    sum.is_write = match op {
        Op::Call(call) => matches!(call.routine, Routine::Scatter { .. }),
        _ => matches!(op, Op::Update(_)),
    };
    sum.rank = rank(op, size, &sum);
    if WINDOW.contains(&sum.depth) {
        sum.least_rank = sum.least_rank.min(sum.rank);
    }
    sum
}

/// How poor a place to cut a node is. A write is the best, since it has a buffer anyway, and a view
/// the worst, since it needs none. Otherwise the smaller is better, and the signature breaks ties.
#[inline]
fn rank(op: &Op, size: usize, summary: &Summary) -> u32 {
    match op {
        _ if summary.is_write => 0,
        Op::View(_) => u32::MAX,
        _ => {
            (size.max(1).ilog2() / 2) << 24
                | (FxBuildHasher.hash_one(summary.signature) >> 40) as u32
        }
    }
}

/// Whether too much is pending behind `node` for more to be built on it.
#[inline]
fn is_due(node: &Node) -> bool {
    let summary = &node.summary;
    let is_deep = summary.depth >= TOO_DEEP
        || summary.depth >= WINDOW.end && summary.rank <= summary.least_rank;
    // In `total += (a * k) @ a`, one kernel would add up all the products, once each had a buffer.
    let is_wide = summary.temporaries > SPARE_BYTES
        && !summary.is_temporary
        && summary.temporaries - SPARE_BYTES > node.bytes().saturating_mul(2);
    summary.depth >= FAR_TOO_DEEP || (is_deep || is_wide) && !is_inflated(node)
}

impl Lazy {
    /// Evaluates this value, which is about to be an operand, if too much is pending behind it.
    #[inline]
    pub fn settle_if_due(&self) {
        if !self.is_computed() && is_due(&self.0) && !self.is_symbolic() {
            settle::unasked(Occasion::Backlog, &[&self.0]);
        }
    }
}
