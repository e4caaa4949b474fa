//! Decides the lanes of every list of loops, from the outermost in.
//!
//! Each list gets the [cheapest](super::lanes) vector loop. Whatever disagrees with that loop then
//! goes through a tile, by the first of three passes that applies; each cuts the loop in its own way.

use super::body::Body;
use super::lanes::Chooser;
use super::{Context, interleave, reshape, stage, transpose};
use crate::nest::{ExprId, Nest, Var, VarSet};
use crate::schedule::Schedule;

pub(super) fn vectorise(nest: &mut Nest, out: &mut Schedule, context: Context) {
    while let Some((body, around)) = next_body(nest) {
        let is_in_vector_loop = nest.vector_loops().any(|(var, _)| around.contains(var));
        nest.keep_scalar(&body.loops);
        let Some(choice) = Chooser::new(nest, context).choose(&body) else { continue };
        out.rewrite("choose_lanes", nest, |x| x.set_lanes(choice.var, choice.width));
        let is_stageable =
            context.is_large && !is_in_vector_loop && body.loops.last() == Some(&choice.var);
        if body.ordered.is_some() {
            // Of the passes below, only this one can leave the loop's order as it is.
            _ = is_stageable
                && out.rewrite("transpose_loads", nest, |x| {
                    transpose::transpose_loads(x, &body, context)
                });
            continue;
        }
        out.rewrite("interleave", nest, |x| interleave::interleave(x, &body, choice, context));
        if is_stageable {
            _ = out.rewrite("stage_folds", nest, |x| stage::stage_folds(x, &body, choice, context))
                || out.rewrite("transpose_loads", nest, |x| {
                    transpose::transpose_loads(x, &body, context)
                })
                || out
                    .rewrite("tile_reshapes", nest, |x| reshape::tile_reshapes(x, &body, context));
        }
    }
}

/// The outermost loops whose lanes are not yet decided, and the variables that their owners depend on.
fn next_body(nest: &Nest) -> Option<(Body, VarSet)> {
    let is_open = |vars: &[Var]| vars.iter().any(|&var| nest.lanes(var).is_none());
    if is_open(&nest.loops) {
        return Some((Body::of_stores(nest), VarSet::default()));
    }
    let exprs = nest.reachable(&nest.roots());
    let outermost = *exprs.iter().rfind(|&&id| is_open(nest[id].loops()))?;
    let owners: Vec<ExprId> =
        exprs.into_iter().filter(|&id| nest[id].loops() == nest[outermost].loops()).collect();
    Some((Body::of(nest, &owners), owners.iter().map(|&id| nest.free(id)).collect()))
}
