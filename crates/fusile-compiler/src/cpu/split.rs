//! Lets threads share a long fold that has few results.
//!
//! The fold is cut into [blocks](crate::schedule::blocks). They follow from the sizes alone, so the
//! bits of a sum do not depend on how many threads there are.

use super::body::Body;
use super::lanes::Chooser;
use super::{Context, order, product, sweep};
use crate::nest::{Expr, ExprId, Nest, Var, VarSet};
use crate::order::product_blocks;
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
        let ordered = folds.iter().find(|&&id| nest.order(id).is_some());
        let multiple =
            ordered.map_or(product::depth(context), |&id| order::stretch(nest, id, context));
        let (first, counter) = split_off(nest, &folds, blocks, partials, multiple);
        earlier.push(first);
        counters.push(counter);
    }
    earlier
}

/// Folds with the same loops that are worth splitting, and into how many blocks.
fn find_long(nest: &Nest, split: &[Var], context: Context) -> Option<(Vec<ExprId>, f64)> {
    if nest.is_out_of_vars() || nest.loops.iter().any(|&var| nest.is_tiled(var)) {
        return None;
    }
    let is_candidate = |&id: &ExprId| {
        matches!(&nest[id], Expr::Fold(fold) if !split.contains(&fold.vars[0]))
            && nest.free(id) == VarSet::of(&nest.loops)
    };
    let folds: Vec<ExprId> = nest.surface(&nest.roots()).into_iter().filter(is_candidate).collect();
    folds.iter().find_map(|&fold| {
        let is_sibling = |&other: &ExprId| nest[other].loops() == nest[fold].loops();
        let siblings: Vec<ExprId> = folds.iter().copied().filter(is_sibling).collect();
        let blocks = match siblings.iter().find_map(|&id| nest.order(id)) {
            Some(order) => order.blocks(nest.sizes, context.tuning),
            None if is_product(nest, fold) => {
                let classes = [&nest.loops, nest[fold].loops()].map(|vars| nest.size_class(vars));
                product_blocks(classes, context.cpu, context.tuning)
            }
            None if context.is_large => blocks_by_cost(nest, fold, context),
            None => 1.0,
        };
        (blocks >= 2.0).then_some((siblings, blocks))
    })
}

/// Into how many blocks to cut `fold`, which may be taken in any order.
fn blocks_by_cost(nest: &Nest, fold: ExprId, context: Context) -> f64 {
    let choice = Chooser::new(nest, context).choose(&Body::of_stores(nest));
    let results = nest.volume(&nest.loops);
    let together = match choice {
        Some(choice) if Chooser::new(nest, context).prefers_along(fold, choice) => 1.0,
        Some(choice) if sweep::wants_sweep(nest, fold, choice.var, context) => {
            nest.trips(choice.var).min(context.tuning.fold_tile as f64)
        }
        Some(choice) => nest.trips(choice.var).min(choice.width as f64),
        None => 1.0,
    };
    let nested = nest.reachable(&[fold]).into_iter().map(|id| nest.volume(nest[id].loops()));
    let len = nested.fold(1.0, |total, volume| (total * volume).min(1e18));
    (context.tuning.parallel_pieces * together / results)
        .min(results * len / context.tuning.large)
        .min(len / context.tuning.shortest_fold_block)
}
