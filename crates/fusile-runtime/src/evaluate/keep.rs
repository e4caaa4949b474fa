//! Decides what an evaluation computes and keeps besides its roots.
//!
//! An intermediate that someone still holds is normally left pending: it may never be read, and
//! storing it would undo the fusion. It is kept when that would otherwise cost more later.

use super::walk::{Visit, Walk};
use crate::lazy::home::Home;
use crate::lazy::node::{Data, Op};
use crate::{Device, Error, Lazy, Memory, lock};
use fusile_ir::{AxisOrder, element_count};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// The most pending nodes that are looked at to free one buffer.
const MOST_READERS: usize = 64;

/// An evaluation costs about as much as computing this many elements.
pub const LAUNCH_ELEMENTS: usize = 8192;

/// From this size the C library gives NumPy untouched pages too. Below it, filling a spare buffer is
/// faster than taking page faults.
const FRESH_ZEROS_BYTES: usize = 32 << 20;

/// Why values are being evaluated.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Someone needs them.
    Read,
    /// Someone needs them, and there is no memory to keep anything else.
    Scarcity,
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

/// Whether only pending work holds `node`, apart from the caller's one reference. The readers of
/// a small node are not tracked, so one that has any is never found to be so.
pub fn is_orphan(node: &Lazy) -> bool {
    Arc::strong_count(&node.0) <= node.0.pending_readers.load(Relaxed) + 1
}

/// Whether the pending work that builds on `node` has at most `size` elements in any one array.
pub fn leads_only_to_small(node: &Lazy, size: usize) -> bool {
    let mut stack = readers(node);
    for _ in 0..MOST_READERS {
        match stack.pop() {
            Some(reader) if reader.size() > size => return false,
            Some(reader) => stack.extend(readers(&reader)),
            None => break,
        }
    }
    true
}

/// The visit of the array that the visit `at` writes to, and whether most of it is left alone.
#[inline]
fn write_target(walk: &Walk, at: usize) -> Option<(usize, bool)> {
    let visit = &walk.visits[at];
    if !visit.node.0.backlog.is_write {
        return None;
    }
    let links = lock(&visit.node.0.links);
    let pending = links.pending.as_ref()?;
    match &pending.op {
        Op::Update(view) => {
            Some((visit.operands[0], 2 * element_count(view.shape()) < visit.node.size()))
        }
        Op::Call(_) if !visit.node.shape().is_empty() => {
            Some((visit.operands[0], 2 * pending.operands[1].size() < visit.node.size()))
        }
        _ => None,
    }
}

/// Gives untouched pages to each large array of zeros that would otherwise be filled only to be
/// stored, or to have a small part written. As with `calloc`, the rest then takes no memory.
pub fn map_zeros(walk: &Walk) -> Result<(), Error> {
    for (at, visit) in walk.visits.iter().enumerate() {
        let node = &visit.node;
        if node.bytes() < FRESH_ZEROS_BYTES || node.0.home != Home::On(Device::Cpu) {
            continue;
        }
        let is_zeros = lock(&node.0.links).pending.as_ref().is_some_and(|pending| {
            matches!(pending.op, Op::View(_))
                && pending.operands[0].known_scalar().is_some_and(|x| x.parts() == [0, 0])
        });
        let is_hardly_written = |writer| write_target(walk, writer) == Some((at, true));
        if is_zeros && (visit.is_root || (0..walk.visits.len()).any(is_hardly_written)) {
            let (memory, rank) = (Memory::fresh_zeros(node.bytes())?, node.shape().len());
            node.0.complete(Data::of(node.dtype(), memory.into(), AxisOrder::row_major(rank)));
        }
    }
    Ok(())
}

/// Adds roots to `walk`, for the sake of later evaluations or of writing in place.
pub fn add_roots(walk: &mut Walk, occasion: Occasion) {
    if occasion == Occasion::Scarcity {
        return;
    }
    let writes = (0..walk.visits.len()).filter(|&at| walk.visits[at].node.0.backlog.is_write);
    let targets: Vec<(usize, bool)> = writes.filter_map(|at| write_target(walk, at)).collect();
    // Running an old version's readers first lets a write have its buffer.
    targets.iter().for_each(|&(target, _)| finish_readers(walk, target, 1));
    if occasion == Occasion::Backlog {
        (0..walk.visits.len()).for_each(|at| finish_readers(walk, at, 4));
    }
    let is_candidate =
        |visit: &Visit| !visit.is_root && !visit.node.is_computed() && visit.is_held();
    if !walk.visits.iter().any(is_candidate) {
        return;
    }

    let order = pending_in_order(walk);
    let needs = needs(walk, &order);
    // The size of the largest array behind each visit that is about to be partly overwritten.
    let mut threatened = vec![0; walk.visits.len()];
    // Whether it rests on work that was done before, and that the program has since let go of.
    let mut is_regrown = vec![false; walk.visits.len()];
    // Whether computing it again would repeat a matrix product.
    let mut is_dear = vec![false; walk.visits.len()];
    for at in order {
        let visit = &walk.visits[at];
        let (node, size) = (&visit.node, visit.node.size());
        let spent = lock(&node.0.links).pending.as_mut().map_or(0, |pending| {
            let cost = if occasion == Occasion::Explain { 0 } else { needs[at] + LAUNCH_ELEMENTS };
            let total = pending.spent.saturating_add(cost);
            std::mem::replace(&mut pending.spent, total)
        });
        if !node.0.backlog.is_write {
            let behind = |&x: &usize| {
                if targets.contains(&(x, true)) {
                    walk.visits[x].node.size()
                } else {
                    threatened[x]
                }
            };
            threatened[at] = visit.operands.iter().map(behind).max().unwrap_or(0);
        }
        is_regrown[at] = visit.operands.iter().any(|&operand| is_regrown[operand]);
        is_dear[at] = does(node, |op| matches!(op, Op::Product(_))) && 2 * needs[at] > size
            || visit.operands.iter().any(|&x| is_dear[x] && walk.visits[x].node.size() == size);
        let is_due = occasion == Occasion::Backlog
            || is_dear[at]
            || spent >= size
            || spent == 0 && is_regrown[at]
            || size <= threatened[at];
        // A fill or a range is as cheap to make as to load, but a stored element needs no kernel at all.
        let is_picked_at = needs[at] <= crate::immediate::TINY && spent >= size;
        let is_trivial = node.0.backlog.depth == 1 && visit.operands.is_empty() && !is_picked_at;
        is_regrown[at] = !visit.is_held() && (is_regrown[at] || spent > 0);
        if is_due && is_candidate(visit) && !is_trivial && !node.is_inflated() {
            walk.visits[at].is_root = true;
        }
        is_dear[at] &= !walk.visits[at].is_root;
    }
}

/// Whether `node` is pending, with an operation that `is_meant`.
fn does(node: &Lazy, is_meant: impl Fn(&Op) -> bool) -> bool {
    lock(&node.0.links).pending.as_ref().is_some_and(|pending| is_meant(&pending.op))
}

/// Roughly how many elements of each visit the roots need.
fn needs(walk: &Walk, order: &[usize]) -> Vec<usize> {
    let mut needs: Vec<usize> =
        walk.visits.iter().map(|x| if x.is_root { x.node.size() } else { 0 }).collect();
    for &at in order.iter().rev() {
        let node = &walk.visits[at].node;
        // Any element of a scan may take all the others.
        if needs[at] > 0 && does(node, |op| matches!(op, Op::Scan(..))) {
            needs[at] = node.size();
        }
        let need = needs[at];
        let folds = does(node, |op| matches!(op, Op::Reduce(..) | Op::Product(_)));
        for &operand in &walk.visits[at].operands {
            let size = walk.visits[operand].node.size();
            let each = if folds { size.div_ceil(node.size()) } else { 1 };
            needs[operand] = needs[operand].saturating_add(need * each).min(size);
        }
    }
    needs
}

/// The pending visits, in the order that the program made them.
pub fn pending_in_order(walk: &Walk) -> Vec<usize> {
    // A walk goes from the newest back, so in reverse little is left to sort.
    let mut order = Vec::with_capacity(walk.visits.len());
    order.extend((0..walk.visits.len()).rev().filter(|&at| !walk.visits[at].node.is_computed()));
    order.sort_unstable_by_key(|&at| walk.visits[at].node.version());
    order
}

/// The pending values whose evaluation would let go of `node`, unless there are very many. They are
/// those that the program holds, or that are much smaller. Readers that are `skipped` are left out.
pub fn results_of(node: &Lazy, skipped: impl Fn(&Lazy) -> bool) -> Option<Vec<Lazy>> {
    let (mut stack, mut seen, mut results) = (readers(node), Vec::new(), Vec::new());
    while let Some(reader) = stack.pop() {
        if skipped(&reader) || seen.contains(&reader.version()) {
            continue;
        }
        seen.push(reader.version());
        stack.retain(|other| other.version() != reader.version());
        if seen.len() > MOST_READERS {
            return None;
        } else if reader.size() <= node.size() / 4 || !is_orphan(&reader) {
            results.push(reader);
        } else {
            stack.extend(readers(&reader));
        }
    }
    Some(results)
}

/// If only pending work outside the walk still holds the visit `at`, and that work's results are
/// `ratio` times smaller, makes them roots.
fn finish_readers(walk: &mut Walk, at: usize, ratio: usize) {
    let visit = &walk.visits[at];
    if !visit.is_held() || !is_orphan(&visit.node) {
        return;
    }
    let size = visit.node.size();
    let Some(results) = results_of(&visit.node, |reader| walk.has_reached(reader)) else { return };
    // The readers of a value that goes anywhere may be on other devices.
    let home = walk.visits[0].node.0.home;
    if results.iter().all(|result| result.size() <= size / ratio && result.0.home == home) {
        results.iter().for_each(|result| _ = walk.add_root(result));
    }
}
