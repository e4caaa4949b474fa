//! Decides what an evaluation computes and stores besides its roots.
//!
//! An intermediate that the program still holds is normally left pending: it may never be read, and
//! storing it would undo the fusion. [`worth_storing`] finds those that would cost more later. Values
//! outside the walk are added too, where computing them frees a buffer.

mod rules;

use super::budget;
use crate::evaluate::{Visit, Walk};
use crate::node::{Data, Home, Node, Op, Pending};
use crate::{Error, Memory};
use fusile_compiler::SHORT;
use fusile_ir::{AxisOrder, element_count};
use rules::{Facts, INFLATION, Role, worth_storing};
use smallvec::SmallVec;
use std::sync::Arc;

/// An evaluation costs about as much as computing this many elements.
pub const LAUNCH_ELEMENTS: usize = 8192;

/// The most pending nodes that are looked at to free one buffer.
const MOST_READERS: usize = 64;

/// A result with this many times fewer elements than a buffer is worth computing to free that.
const MUCH_SMALLER: usize = 4;

/// A fold with fewer results than this is a pass of its own, since its rows could not keep threads busy.
const FEW_RESULTS: usize = 64;

/// From this size the C library gives NumPy untouched pages too. Below it, filling a spare buffer is
/// faster than taking page faults.
const FRESH_ZEROS_BYTES: usize = 32 << 20;

/// An [inflated](INFLATION) value of more than so many bytes is stored only if it is asked for.
const INFLATED_BYTES: usize = 16 << 20;

/// Why values are being evaluated.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// Someone needs them.
    Read,
    /// Someone needs them, and there is no memory to keep anything else.
    Scarcity,
    /// As if for a read, but nothing will be computed.
    Explain,
    /// Their chain is being cut, so as little of it as possible should stay pending.
    Backlog,
}

/// The walk from `roots`, and from the other values that are best computed along with them.
#[inline]
pub fn walk(occasion: Occasion, roots: &[&Arc<Node>]) -> Result<Walk, Error> {
    if let Some(root) = roots.iter().find(|root| root.summary.is_symbolic && !root.is_computed()) {
        return Err(super::unknown::unknown(root));
    }
    let mut walk = Walk::from(roots);
    if occasion != Occasion::Explain {
        map_zeros(&walk)?;
        fill_small(&walk);
    }
    if occasion == Occasion::Scarcity {
        return Ok(walk);
    }
    for at in 0..walk.visits.len() {
        // Running an old version's readers first lets a write have its buffer.
        if write_role(&walk.visits[at]).is_some() {
            let target = walk.visits[at].operands[0];
            finish_readers(&mut walk, target, |result, old| result.size() <= old.size());
        }
    }
    for at in 0..walk.visits.len() {
        finish_readers(&mut walk, at, |result, orphan| {
            occasion == Occasion::Backlog && result.size() <= orphan.size() / MUCH_SMALLER
                || orphan.is_computed() && gathers_orphans(result, orphan)
        });
    }
    let is_choice = |x: &Visit| !x.is_root && !x.node.is_computed() && x.is_held();
    if walk.visits.iter().any(is_choice) {
        store_intermediates(&mut walk, occasion);
    }
    Ok(walk)
}

/// Whether storing the pending `node` would take far more memory than what it is made from.
pub fn is_inflated(node: &Node) -> bool {
    node.size() / INFLATION > node.summary.footprint && node.bytes() > INFLATED_BYTES
}

fn store_intermediates(walk: &mut Walk, occasion: Occasion) {
    let order = walk.pending_in_order();
    let facts: Vec<Facts> = walk.visits.iter().map(facts_of).collect();
    let needs = rules::needs(&facts, &order);
    for at in worth_storing(&facts, &order, &needs, occasion == Occasion::Backlog, budget()) {
        walk.visits[at].is_root = true;
    }
    for &at in order.iter().filter(|_| occasion != Occasion::Explain) {
        let cost = needs[at] + LAUNCH_ELEMENTS;
        walk.visits[at].node.look(|x| x.recomputed = x.recomputed.saturating_add(cost));
    }
}

fn facts_of(visit: &Visit) -> Facts<'_> {
    let node = &visit.node;
    let (role, recomputed) = node.look(|x| (role(node, x), x.recomputed)).unwrap_or((Role::Map, 0));
    Facts {
        role,
        size: node.size(),
        operands: &visit.operands,
        is_root: visit.is_root,
        is_held: visit.is_held(),
        is_computed: node.is_computed(),
        is_inflated: is_inflated(node),
        recomputed,
    }
}

fn role(node: &Node, pending: &Pending) -> Role {
    let write = |written: usize| Role::Write { leaves_most: 2 * written < node.size() };
    match &pending.op {
        Op::Reduce(_, axes) => {
            let shape = pending.nodes().next().map_or(&[][..], |operand| &operand.shape);
            let is_across = shape
                .iter()
                .rposition(|&extent| extent > 1)
                .is_some_and(|last| !axes.contains(last));
            let is_long = element_count(shape) > SHORT as usize * node.size();
            Role::Fold { is_outer: is_long && (is_across || node.size() < FEW_RESULTS) }
        }
        Op::Product(_) => Role::Product,
        Op::Scan(..) => Role::Scan,
        Op::Update(view) => write(element_count(view.shape())),
        Op::Call(_) if node.summary.is_write && !node.shape.is_empty() => {
            write(pending.operands[1].node().map_or(1, |indices| indices.size()))
        }
        _ => Role::Map,
    }
}

/// The role of `visit`, if it is a pending write.
#[inline]
fn write_role(Visit { node, .. }: &Visit) -> Option<Role> {
    let role = node.summary.is_write.then(|| node.look(|pending| role(node, pending)))??;
    matches!(role, Role::Write { .. }).then_some(role)
}

/// Gives untouched pages to each large array of zeros that would otherwise be filled only to be
/// stored, or to have a small part written. As with `calloc`, the rest then takes no memory.
fn map_zeros(walk: &Walk) -> Result<(), Error> {
    for (at, Visit { node, is_root, .. }) in walk.visits.iter().enumerate() {
        if node.bytes() < FRESH_ZEROS_BYTES || node.home != Home::CPU {
            continue;
        }
        let is_zeros = node.look(|pending| {
            matches!(pending.op, Op::View(_))
                && pending.operands[0].known_scalar().is_some_and(|x| x.parts() == [0, 0])
        });
        let hardly_writes_it = |writer: &Visit| {
            write_role(writer) == Some(Role::Write { leaves_most: true })
                && writer.operands[0] == at
        };
        if is_zeros == Some(true) && (*is_root || walk.visits.iter().any(hardly_writes_it)) {
            let (memory, rank) = (Memory::fresh_zeros(node.bytes())?, node.shape.len());
            node.complete(Data::of(node.dtype, memory.into(), AxisOrder::row_major(rank)));
        }
    }
    Ok(())
}

/// Computes a lone root that is a small fill, as `zeros` makes, which is far less work than a graph of it.
fn fill_small(walk: &Walk) {
    let [Visit { node, .. }] = &walk.visits[..] else { return };
    let value = node.look(|pending| {
        matches!(pending.op, Op::View(_)).then(|| pending.operands[0].known_scalar())?
    });
    let data = value
        .flatten()
        .filter(|_| node.home == Home::CPU)
        .and_then(|x| budget().filled(x, &node.shape));
    data.into_iter().for_each(|data| node.complete(data));
}

/// The pending values whose evaluation would let go of `node`, unless there are very many. They are
/// those that the program holds, or that are much smaller. Readers that are `skipped` are left out.
pub fn results_of(node: &Node, skipped: impl Fn(&Node) -> bool) -> Option<Vec<Arc<Node>>> {
    let (mut stack, mut seen, mut results) = (node.readers(), Vec::new(), Vec::new());
    while let Some(reader) = stack.pop() {
        if skipped(&reader) || seen.contains(&reader.version) {
            continue;
        }
        seen.push(reader.version);
        let is_deferral =
            reader.look(|pending| matches!(pending.op, Op::Deferred(_))) == Some(true);
        if seen.len() > MOST_READERS || is_deferral {
            return None;
        } else if reader.size() <= node.size() / MUCH_SMALLER || reader.has_handles() {
            results.push(reader);
        } else {
            stack.extend(reader.readers());
        }
    }
    Some(results)
}

/// Whether `result` has the shape of `orphan`, and keeps alive another such buffer that the program has dropped.
///
/// In `x += step * p; p = r + p / 2`, computing `x` along with `p` lets both be written in place. Left pending, it
/// would keep every old `p`, and the loop would cycle through all those buffers.
fn gathers_orphans(result: &Node, orphan: &Node) -> bool {
    /// How many operations behind the result another is looked for.
    const DEPTH: usize = 3;
    fn reaches_another(node: &Node, orphan: &Node, depth: usize) -> bool {
        let leads_to_one = |operand: &Arc<Node>| match operand.is_computed() {
            _ if operand.has_handles() || operand.shape != orphan.shape => false,
            true => operand.version != orphan.version,
            false => depth > 1 && reaches_another(operand, orphan, depth - 1),
        };
        let operands: Option<SmallVec<[Arc<Node>; 3]>> =
            node.look(|x| x.nodes().cloned().collect());
        operands.iter().flatten().any(leads_to_one)
    }
    result.shape == orphan.shape && reaches_another(result, orphan, DEPTH)
}

/// If only pending work outside the walk still holds the visit `at`, and each of that work's results `is_worth`
/// computing to free it, makes them roots.
#[inline]
fn finish_readers(walk: &mut Walk, at: usize, is_worth: impl Fn(&Node, &Node) -> bool) {
    let visit = &walk.visits[at];
    if !visit.is_held() || visit.node.has_handles() {
        return;
    }
    let Some(results) = results_of(&visit.node, |reader| walk.has_reached(reader)) else { return };
    // The readers of a value that goes anywhere may be on other devices.
    let home = walk.visits[0].node.home;
    if results.iter().all(|result| is_worth(result, &visit.node) && result.home == home) {
        results.iter().for_each(|result| _ = walk.add_root(result));
    }
}
