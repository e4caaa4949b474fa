//! Cuts folds into [blocks] and scans into [runs](scans), where whole ones would leave the GPU idle.
//!
//! `x.sum()` has one result, so it is cut until enough threads have work, and a second pass folds the
//! blocks' results. A scan takes three passes, unless it is a [chain](emit::Chain). Float sums use no atomics.

use super::teams::Extents;
use super::{Context, emit, teams};
use crate::nest::{Expr, ExprId, Nest, Var, VarSet};
use crate::schedule::{blocks, products, scans};
use crate::size::Size;
use crate::target::BLOCK_BYTES;

pub fn split_folds<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let (mut earlier, mut counters) = (Vec::new(), Vec::new());
    while let Some((folds, count)) = long_folds(nest, &counters, context) {
        let is_ordered = folds.iter().any(|&id| nest.order(id).is_some());
        let multiple = if is_ordered {
            context.tuning.block_multiple
        } else {
            block_depth(nest, folds[0], context)
        };
        let (first, counter) = blocks::split_off(nest, &folds, count, partials, multiple);
        earlier.push(first);
        counters.push(counter);
    }
    earlier
}

pub fn split_scans<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let Some((var, ids)) = scans::scans(nest) else { return Vec::new() };
    let Some(len) = run_len(nest, var, &ids, context) else { return Vec::new() };
    scans::in_runs(nest, var, &ids, len, partials).into()
}

/// A chain in place of runs, if the scans need those and their lines lie along memory.
pub fn chain(nest: &Nest, context: Context) -> Option<emit::Chain> {
    let (var, ids) = scans::scans(nest)?;
    run_len(nest, var, &ids, context).filter(|_| !teams::scans_across(nest, var, context))?;
    emit::Chain::of(nest, var, ids, context)
}

/// How long to make the runs of the scans along `var`, if whole lines are too few to fill the GPU.
fn run_len(nest: &Nest, var: Var, ids: &[ExprId], context: Context) -> Option<Size> {
    let volume = nest.size_class(&nest.loops);
    if volume < context.tuning.large
        || nest.is_out_of_vars()
        || !ids.iter().all(|&id| scans::regroups(nest, id))
    {
        return None;
    }
    let team = if teams::scans_across(nest, var, context) { 1 } else { context.gpu.subgroup };
    let (len, lines) = (nest.size_class(&[var]), volume / nest.size_class(&[var]));
    let runs = (context.tuning.resident_threads / lines).min(len / context.tuning.thread_elements)
        / team as f64;
    let (sizes, grain) = (nest.sizes, team as i64);
    (runs >= 4.0).then(|| sizes.mul(sizes.div_ceil(nest.extent(var), runs as i64 * grain), grain))
}

/// Folds with the same loops whose results are too few to fill the GPU, and how many blocks to make
/// of them. Those over `counters` are already the second halves of others.
fn long_folds(nest: &Nest, counters: &[Var], context: Context) -> Option<(Vec<ExprId>, f64)> {
    if nest.is_out_of_vars() {
        return None;
    }
    let mut folds = outermost_folds(nest);
    folds.retain(|&id| !counters.contains(&nest[id].loops()[0]));
    folds.iter().find_map(|&fold| {
        let is_sibling = |&other: &ExprId| nest[other].loops() == nest[fold].loops();
        let siblings: Vec<ExprId> = folds.iter().copied().filter(is_sibling).collect();
        let ordered = siblings.iter().copied().find(|&id| nest.order(id).is_some());
        Some((siblings, block_count(nest, ordered.unwrap_or(fold), context)?))
    })
}

/// The folds that can be cut into blocks: those that each iteration of `nest` computes for itself.
pub fn outermost_folds(nest: &Nest) -> Vec<ExprId> {
    let is_own = |&id: &ExprId| {
        matches!(nest[id], Expr::Fold(_)) && VarSet::of(&nest.loops).is_within(nest.free(id))
    };
    let mut exprs = nest.surface(&nest.roots());
    exprs.retain(is_own);
    if scans::scans(nest).is_some() { Vec::new() } else { exprs }
}

/// Into how many blocks to cut `fold`, if it is worth cutting.
pub fn block_count(nest: &Nest, fold: ExprId, context: Context) -> Option<f64> {
    let (tuning, workgroup) = (context.tuning, context.gpu.threads as f64);
    let Extents { results, len, is_large } = Extents::of(nest, fold, &nest.loops, context);
    let (threads, shortest) = match () {
        _ if products::is_product(nest, fold) => {
            (results / 8.0, 2.0 * tuning.thread_elements * emit::DEPTH as f64)
        }
        _ if nest.order(fold).is_some_and(|order| order.is_fixed) => return None,
        _ if teams::folds_across(nest, fold, context) => (results, tuning.thread_elements),
        // Fusion leaves such rows inside their user's loops, as softmax's are.
        _ if nest.is_along(fold) && len <= tuning.fusion.long_fold => return None,
        _ => (results * workgroup, tuning.thread_elements * workgroup),
    };
    Some((tuning.resident_threads / threads).min(len / shortest))
        .filter(|&count| is_large && count >= 2.0)
}

/// How much of its sum `fold` takes at once, if it is a product.
fn block_depth(nest: &Nest, fold: ExprId, context: Context) -> i64 {
    let format =
        products::format(nest, fold).filter(|&format| !context.gpu.cores_for(format).is_empty());
    format.map_or(emit::DEPTH, |format| (BLOCK_BYTES / format.dtype().size()) as i64)
}
