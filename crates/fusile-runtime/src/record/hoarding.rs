//! Keeps pending work, taken together, from holding much memory that NumPy would have freed.
//!
//! ```text
//! for batch in batches:
//!     masks.append(batch > 0.5)
//! ```
//!
//! No one chain is long here, yet each mask keeps its batch alive. The session's
//! [ledger](crate::node::Ledger) counts such orphans. When it passes the allowance, the oldest is
//! guaranteed by a pending value that is large enough, or else all that needs it is computed.
//!
//! Going by age means that a function's own work is disturbed only if that alone passes the allowance.

use super::keep::Occasion;
use super::settle;
use crate::evaluate::is_being_computed;
use crate::node::{Node, Op};
use crate::session::Session;
use rustc_hash::FxHashSet;
use std::cell::Cell;
use std::sync::Arc;

/// The bytes of orphans that may be charged. Freed buffers are reused, so this is also about how much
/// of the cache a loop cycles through.
const ALLOWANCE: usize = 4 << 20;
const MINIATURE_ALLOWANCE: usize = 1 << 10;

/// How many results are computed by one plan.
const MOST_TOGETHER: usize = 8;

/// The newest orphan is spared whatever its size, since an expression is often still at work on it.
#[inline]
fn is_overdrawn(session: &Session) -> bool {
    let (orphans, bytes) = session.ledger.balance();
    orphans > 1 && bytes > if session.config().miniature { MINIATURE_ALLOWANCE } else { ALLOWANCE }
}

/// Brings the ledger within its allowance.
#[inline]
pub fn relieve() {
    let session = Session::current();
    if is_overdrawn(session) {
        pay_down(session);
    }
}

thread_local! {
    /// A deferral records, and recording would start this anew.
    static IS_PAYING: Cell<bool> = const { Cell::new(false) };
}

#[cold]
fn pay_down(session: &Session) {
    struct Paying;
    impl Drop for Paying {
        fn drop(&mut self) {
            IS_PAYING.set(false);
        }
    }
    if IS_PAYING.replace(true) {
        return;
    }
    let _paying = Paying;
    while is_overdrawn(session)
        && let Some((orphan, former_guarantor)) = session.ledger.take_oldest()
    {
        let results =
            (!orphan.has_handles()).then(|| dependants(&orphan, former_guarantor)).flatten();
        drop(orphan);
        compute(results.unwrap_or_default());
    }
}

/// The pending values that the program holds and that need `orphan`, unless one of them guarantees it.
fn dependants(orphan: &Arc<Node>, former_guarantor: Option<Arc<Node>>) -> Option<Vec<Arc<Node>>> {
    let (mut results, mut seen) = (Vec::new(), FxHashSet::default());
    let mut stack: Vec<Arc<Node>> = [orphan.clone()].into_iter().chain(former_guarantor).collect();
    while let Some(node) = stack.pop() {
        for reader in node.readers().into_iter().filter(|reader| seen.insert(reader.version)) {
            if !reader.has_handles() {
                stack.push(reader);
            } else if reader.guarantee(orphan) {
                return None;
            } else {
                results.push(reader);
            }
        }
    }
    Some(results)
}

fn compute(mut results: Vec<Arc<Node>>) {
    results.retain(|result| {
        let deferral = result.look(|pending| match &pending.op {
            Op::Deferred(owner) => Some(owner.clone()),
            _ => None,
        });
        let Some(owner) = deferral.flatten() else { return !is_being_computed(result) };
        owner.upgrade().into_iter().for_each(|owner| owner.record());
        false
    });
    results.sort_unstable_by_key(|result| result.version);
    for together in results.chunks(MOST_TOGETHER) {
        settle::unasked(Occasion::Read, &together.iter().collect::<Vec<_>>());
    }
}
