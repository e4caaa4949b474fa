//! Shows how values would be computed, without computing them.

mod emit;
mod explain;

pub use emit::{EmittedKernel, emit};
pub use explain::{Explanation, assembly, explain};

use crate::Error;
use crate::evaluate::Snapshot;
use crate::record::{Lazy, Occasion, walk_for};
use crate::session::Session;
use fusile_compiler::{Gpu, Plan};
use fusile_ir::graph::Symbols;
use std::fmt::Display;

/// The graph of `roots` and its plan for `gpu` or else the CPU, which errors call `name`, with the
/// values of the plan's symbols.
fn plan(
    roots: &[&Lazy],
    gpu: Option<Gpu>,
    name: impl Display,
) -> Result<(Snapshot, Plan, Symbols), Error> {
    let mut snapshot = Snapshot::take(walk_for(Occasion::Explain, roots)?);
    if let Some(gpu) = &gpu {
        snapshot.decompose(Some(gpu), Session::current().config().tuning());
    }
    let (plan, symbols) =
        Session::current().evaluator.plan((&snapshot.graph, &snapshot.symbols), gpu, name)?;
    Ok((snapshot, plan, symbols))
}
