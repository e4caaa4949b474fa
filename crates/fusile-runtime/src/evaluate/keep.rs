//! Decides what an evaluation computes and keeps besides its roots.
//!
//! An intermediate that someone still holds is normally left pending: it may never be read, and
//! storing it would undo the fusion. It is kept when that would otherwise cost more later.

use super::walk::Walk;
use crate::lazy::node::Op;
use crate::{Lazy, lock};
use fusile_ir::element_count;
use std::sync::Arc;

/// The most pending nodes that are looked at to free one buffer.
const MOST_READERS: usize = 64;

/// Why values are being evaluated.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Someone needs them.
    Read,
    /// As if for a read, but nothing will be computed.
    Explain,
    /// Too much was pending, so as little as possible should stay so.
    Backlog,
}

/// The pending nodes that have `node` as an operand, once for each time that they do.
fn readers(node: &Lazy) -> Vec<Lazy> {
    let weak = lock(&node.0.links).readers.clone();
    weak.iter()
        .filter_map(|reader| reader.upgrade())
        .map(Lazy)
        .filter(|reader| !reader.is_computed())
        .collect()
}

/// Whether only pending work holds `node`, apart from the caller's one reference.
pub fn is_orphan(node: &Lazy) -> bool {
    Arc::strong_count(&node.0) <= readers(node).len() + 1
}

/// The visit of the array that the visit `at` writes to, and whether most of it is left alone.
fn write_target(walk: &Walk, at: usize) -> Option<(usize, bool)> {
    let visit = &walk.visits[at];
    if !visit.node.0.backlog.is_write {
        return None;
    }
    match &lock(&visit.node.0.links).pending.as_ref()?.op {
        Op::Update(view) => {
            Some((visit.operands[0], 2 * element_count(view.shape()) < visit.node.size()))
        }
        _ => None,
    }
}

/// Adds roots to `walk`, for the sake of later evaluations or of writing in place.
pub fn add_roots(walk: &mut Walk, occasion: Occasion) {
    let targets: Vec<(usize, bool)> =
        (0..walk.visits.len()).filter_map(|at| write_target(walk, at)).collect();
    let has_writes = !targets.is_empty();
    // Running an old version's readers first lets a write have its buffer.
    for &(target, _) in &targets {
        finish_readers(walk, target, 1);
    }
    if occasion == Occasion::Backlog {
        (0..walk.visits.len()).for_each(|at| finish_readers(walk, at, 4));
    }

    // For each visit, the size of the largest array behind it that is about to be partly overwritten.
    let mut threatened = vec![0; if has_writes { walk.visits.len() } else { 0 }];
    let mut is_recomputed = vec![false; walk.visits.len()];
    for at in pending_in_order(walk) {
        let visit = &walk.visits[at];
        let mut links = lock(&visit.node.0.links);
        let Some(pending) = &mut links.pending else { continue };
        let was_computed = pending.computed_before;
        pending.computed_before |= occasion != Occasion::Explain;
        is_recomputed[at] =
            was_computed || visit.operands.iter().any(|&operand| is_recomputed[operand]);
        if has_writes && !matches!(pending.op, Op::Update(_)) {
            let behind = |&x: &usize| {
                if targets.contains(&(x, true)) {
                    walk.visits[x].node.size()
                } else {
                    threatened[x]
                }
            };
            threatened[at] = visit.operands.iter().map(behind).max().unwrap_or(0);
        }
        drop(links);

        // A fill or a range is as cheap to make as to load.
        let is_trivial = visit.node.0.backlog.depth == 1 && visit.operands.is_empty();
        let is_due = occasion == Occasion::Backlog
            || is_recomputed[at]
            || threatened.get(at).is_some_and(|&size| visit.node.size() <= size);
        if is_due && visit.is_held() && !is_trivial && !visit.node.is_inflated() {
            walk.visits[at].is_root = true;
        }
        is_recomputed[at] &= !walk.visits[at].is_root;
    }
}

/// The pending visits, in the order that the program made them.
pub fn pending_in_order(walk: &Walk) -> Vec<usize> {
    let mut order: Vec<usize> =
        (0..walk.visits.len()).filter(|&at| !walk.visits[at].node.is_computed()).collect();
    order.sort_unstable_by_key(|&at| walk.visits[at].node.version());
    order
}

/// If only pending work outside the walk still holds the visit `at`, and that work's results are
/// `ratio` times smaller, makes them roots.
fn finish_readers(walk: &mut Walk, at: usize, ratio: usize) {
    let visit = &walk.visits[at];
    if !visit.is_held() || !is_orphan(&visit.node) {
        return;
    }
    let (size, mut results) = (visit.node.size(), Vec::<Lazy>::new());
    let (mut stack, mut seen) = (readers(&visit.node), Vec::new());
    while let Some(reader) = stack.pop() {
        if walk.has_reached(&reader) || seen.contains(&reader.version()) {
            continue;
        }
        seen.push(reader.version());
        stack.retain(|other| other.version() != reader.version());
        if seen.len() > MOST_READERS {
            return;
        } else if reader.size() <= size / 4 || !is_orphan(&reader) {
            results.push(reader);
        } else {
            stack.extend(readers(&reader));
        }
    }
    if results.iter().all(|result| result.size() <= size / ratio) {
        results.iter().for_each(|result| _ = walk.add_root(result));
    }
}
