//! Lets threads share a long fold that has few results.
//!
//! The fold is cut into [blocks](crate::schedule::blocks). They follow from the sizes alone, so the
//! bits of a sum do not depend on how many threads there are.

use super::body::Body;
use super::lanes::Chooser;
use super::{Context, product, sweep};
use crate::nest::{Expr, ExprId, Nest, Var, VarSet};
use crate::schedule::blocks::split_off;
use crate::schedule::products::is_product;
use crate::size::Size;

/// Returns the nests that fold the blocks, whose results `nest` then folds.
pub(super) fn split_folds<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let (mut earlier, mut counters) = (Vec::new(), Vec::new());
    while let Some((folds, blocks)) = find_long(nest, &counters, context) {
        let (first, counter) = split_off(nest, &folds, blocks, partials, product::depth(context));
        earlier.push(first);
        counters.push(counter);
    }
    earlier
}

/// Folds with the same loops that are worth splitting, and into how many blocks.
fn find_long(nest: &Nest, split: &[Var], context: Context) -> Option<(Vec<ExprId>, f64)> {
    if !context.is_large
        || nest.is_out_of_vars()
        || nest.loops.iter().any(|&var| nest.is_tiled(var))
    {
        return None;
    }
    let is_candidate = |&id: &ExprId| {
        matches!(&nest[id], Expr::Fold(fold) if !split.contains(&fold.vars[0]))
            && nest.free(id) == VarSet::of(&nest.loops)
    };
    let folds: Vec<ExprId> = nest.surface(&nest.roots()).into_iter().filter(is_candidate).collect();
    let choice = Chooser::new(nest, context).choose(&Body::of_stores(nest));
    folds.iter().find_map(|&fold| {
        let (results, vars) = (nest.volume(&nest.loops), nest[fold].loops());
        let is_product = is_product(nest, fold);
        let together = match choice {
            _ if is_product => results.min(context.tuning.split_product_results),
            Some(choice) if Chooser::new(nest, context).prefers_along(fold, choice) => 1.0,
            Some(choice) if sweep::wants_sweep(nest, fold, choice.var, context) => {
                nest.trips(choice.var).min(context.tuning.fold_tile as f64)
            }
            Some(choice) => nest.trips(choice.var).min(choice.width as f64),
            None => 1.0,
        };
        let nested = nest.reachable(&[fold]).into_iter().map(|id| nest.volume(nest[id].loops()));
        let len = nested.fold(1.0, |total, volume| (total * volume).min(1e18));
        // Partial results must stay a small fraction of what is read.
        let shortest = if is_product {
            8.0 * product::depth(context) as f64
        } else {
            context.tuning.shortest_fold_block
        };
        let blocks = (context.tuning.parallel_pieces * together / results)
            .min(results * len / context.tuning.large)
            .min(len / shortest);
        let siblings = folds.iter().copied().filter(|&other| nest[other].loops() == vars);
        (blocks >= 2.0).then(|| (siblings.collect(), blocks))
    })
}
