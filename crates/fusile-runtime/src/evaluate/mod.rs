//! Computes pending values: [walks](walk) them, decides which to [keep](keep), finds a [plan](plans)
//! for their [graph](snapshot), and [runs](execute) it.

mod execute;
mod explain;
mod keep;

mod plans;
mod snapshot;
mod walk;

pub use explain::{Explanation, assembly, explain};
pub use keep::{Occasion, leads_only_to_small};

use crate::{Error, Lazy};
use snapshot::Snapshot;
use walk::Walk;

/// Computes `roots` together. After a failure, what was not computed is still pending.
pub fn evaluate(roots: &[&Lazy]) -> Result<(), Error> {
    match evaluate_for(Occasion::Read, roots) {
        Err(Error::OutOfMemory { .. }) => evaluate_for(Occasion::Scarcity, roots),
        result => result,
    }
}

pub(crate) fn evaluate_for(occasion: Occasion, roots: &[&Lazy]) -> Result<(), Error> {
    if roots.iter().all(|root| root.is_computed()) {
        return Ok(());
    }
    let mut snapshot = Snapshot::take(occasion, roots)?;
    if snapshot.graph.nodes.is_empty() {
        // Another thread has just computed them.
        return Ok(());
    }
    let (plan, symbols) = plans::find(&snapshot.graph, &snapshot.symbols)?;
    execute::run(&plan, &symbols, &mut snapshot)
}

/// The bytes of the buffers behind `root` that only pending work holds.
pub(crate) fn orphaned_bytes(root: &Lazy) -> usize {
    let walk = Walk::from(&[root]);
    let orphans =
        walk.visits.iter().filter(|visit| visit.node.is_computed() && keep::is_orphan(&visit.node));
    orphans.map(|visit| visit.node.bytes()).sum()
}
