//! Gives a fold a pass of its own when its place in the kernel would waste the GPU.
//!
//! Only the folds that a row's [team](super::teams) shares are both parallel and coalesced. One that
//! lies further out is repeated for every row, and one further in is left to a single thread.
//!
//! A fold that has an [order](crate::nest::FoldOrder) is also extracted where it could not have the
//! team or the blocks that follow from that.

use super::Context;
use super::split::{block_count, outermost_folds};
use super::teams::{depth_of, folds, folds_across, for_order, row_depth};
use crate::nest::{Expr, ExprId, Nest};
use crate::schedule::{precompute, products, scans};
use crate::size::Size;

/// Has `nest` read its misplaced folds from buffers, and returns the nests that fill those.
pub fn extract_folds<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    std::iter::from_fn(|| extract_next(nest, partials, context)).collect()
}

/// Extracts one misplaced fold, with those that have the same loops.
fn extract_next<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Option<Nest<'a>> {
    let all = folds(nest);
    let first = all.iter().copied().find(|&id| is_misplaced(nest, id, context))?;
    let is_sibling = |id: ExprId| {
        all.contains(&id)
            && nest[id].loops() == nest[first].loops()
            && nest.free(id) == nest.free(first)
    };
    let is_result = |&id: &ExprId| match &nest[id] {
        Expr::Field(fold, _) => is_sibling(*fold),
        Expr::Fold(fold) => !fold.op.finds_position() && is_sibling(id),
        _ => false,
    };
    let results: Vec<ExprId> =
        nest.reachable(&nest.roots()).into_iter().filter(is_result).collect();
    precompute(nest, &results, partials)
}

fn is_misplaced(nest: &Nest, fold: ExprId, context: Context) -> bool {
    let (tuning, depth) = (context.tuning, row_depth(nest));
    let (outer, inner) = nest.loops.split_at(depth);
    let (rows, results) = (nest.volume(outer), nest.reach(nest.free(fold)));
    let len = nest.volume(nest[fold].loops());
    let is_few = |threads: f64| 4.0 * threads < tuning.resident_threads;
    // Whether leaving `id` to single threads would waste the GPU.
    let needs_team = |id: ExprId| for_order(nest, id, context).is_some_and(|team| team > 1);
    let wants_team = |id: ExprId| {
        needs_team(id)
            || is_long(nest, id, context)
                && (is_few(nest.reach(nest.free(id))) || !folds_across(nest, id, context))
    };
    let is_deeper = |&id: &ExprId| depth_of(nest, id).is_some_and(|own| own > depth);
    let needs_blocks = nest.order(fold).is_some() && block_count(nest, fold, context).is_some();
    match depth_of(nest, fold) {
        _ if needs_blocks && !outermost_folds(nest).contains(&fold) => true,
        _ if products::is_product(nest, fold) => false,
        _ if scans::scans(nest).is_some() => context.is_large(nest) || needs_team(fold),
        None => wants_team(fold),
        Some(own) if own > depth => false,
        Some(_) if rows >= 4.0 * results && rows * len >= tuning.large => true,
        Some(_) if inner.is_empty() => false,
        Some(_) => {
            is_few(rows * context.gpu.threads as f64) && nest.volume(inner).max(len) > tuning.large
                || is_long(nest, fold, context) && folds_across(nest, fold, context)
                || folds(nest).into_iter().filter(is_deeper).any(wants_team)
        }
    }
}

fn is_long(nest: &Nest, fold: ExprId, context: Context) -> bool {
    let (len, large) = (nest.volume(nest[fold].loops()), context.tuning.large);
    len > context.tuning.brief_fold && nest.reach(nest.free(fold)) * len >= large
}
