//! Decides which folds become **sweeps**.
//!
//! Inside a vector loop, a fold runs across the lanes, walking its data with a stride. That is right
//! only while the data is in cache. A sweep, as for `x.sum(axis=0)` of a large `x`, instead reads a
//! few whole rows at a time, and keeps its running results in scratch memory.

use super::Context;
use crate::nest::{Expr, ExprId, Index, Nest, Source, Var, VarSet};
use crate::order::BLOCK;
use crate::schedule::fast_var;

/// Whether `fold` walks across `var` through more memory than stays in cache, and can be taken a few
/// rows at a time.
pub(super) fn wants_sweep(nest: &Nest, fold: ExprId, var: Var, context: Context) -> bool {
    let (vars, exprs) = (nest[fold].loops(), nest.reachable(&nest[fold].operands()));
    let (own, rows) = (VarSet::of(vars), nest.volume(vars));
    // Each lane then has a stream of its own.
    let is_along = |id| fast_var(nest, id, var).is_some_and(|fast| vars.contains(&fast));
    // The window before has brought in all but a row of this one.
    let slides = |address: &Index| {
        let is_own = |atom| nest.vars_of(&Index::of(atom)).meets(own);
        let others = || address.terms.iter().filter(|term| !is_own(term.0));
        rows <= BLOCK as f64 && vars.iter().any(|&x| others().any(|term| term.1 == address.step(x)))
    };
    let streams = |&id: &ExprId| {
        let (Expr::Load { source: Source::Buffer(_), address, .. } | Expr::Gather { address, .. }) =
            &nest[id]
        else {
            return false;
        };
        !slides(address)
            && nest.free(id).contains(var)
            && nest.free(id).meets(own)
            && !is_along(id)
            && nest.reach(nest.free(id)) >= context.tuning.cached_elements
    };
    // A sweep would run these again for every few rows.
    let is_hoisted = |&id: &ExprId| {
        !nest[id].loops().is_empty() && nest.free(id).contains(var) && !nest.free(id).meets(own)
    };
    rows > context.tuning.swept_rows as f64
        && exprs.iter().any(streams)
        && !exprs.iter().any(is_hoisted)
}
