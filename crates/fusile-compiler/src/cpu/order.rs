//! How a CPU takes a fold that has an [order](FoldOrder): its lanes and its blocks, from that alone.
//!
//! Where the nest cannot follow the order at a fair price, part of it is computed beforehand.

use super::Context;
use crate::nest::{ExprId, FoldOrder, Nest, SHORT, VarSet};
use crate::schedule::{BLOCK, precompute};
use crate::size::{Size, Sizes};

/// The lanes that the elements of `fold` are dealt round. Long rows take two registers, so that one
/// addition need not wait for the last, unless the columns beside it already see to that.
pub(super) fn lanes(nest: &Nest, fold: ExprId, context: Context) -> usize {
    let Some(order) = nest.order(fold).filter(|order| order.is_along) else { return 1 };
    let width = context.cpu.vector_bytes / nest.dtype(fold).real().size();
    let is_long = order.work(nest.sizes) >= context.tuning.large
        && !nest.sizes.less((SHORT / 2).into(), order.across)
        && nest.sizes.class(nest.extent(nest.innermost(fold)))
            >= (2 * context.tuning.interleaved_vectors * width) as f64;
    if is_long { 2 * width } else { width }
}

/// The length of a stretch of those elements. Cutting the loop at multiples of it changes no sum.
pub(super) fn stretch(nest: &Nest, fold: ExprId, context: Context) -> i64 {
    context.tuning.operand_tile.max(BLOCK * lanes(nest, fold, context) as i64)
}

/// Into how many blocks threads would cut the fold. It is cut if that is at least two.
pub(super) fn blocks(order: &FoldOrder, sizes: &Sizes, Context { tuning, .. }: Context) -> f64 {
    let len = sizes.class(order.len);
    // Fusion leaves such rows inside their user's loops, as softmax's are.
    if order.is_along && len <= tuning.fusion.long_fold {
        return 1.0;
    }
    let enough = tuning.parallel_pieces / tasks(order, sizes, tuning.fold_tile);
    enough.min(order.work(sizes) / tuning.large).min(len / tuning.shortest_fold_block)
}

/// How many tasks the results alone make, if a task takes up to a `tile` of those that lie side by side.
fn tasks(order: &FoldOrder, sizes: &Sizes, tile: i64) -> f64 {
    let least = if order.is_along { 1 } else { SHORT };
    sizes.class(order.results) / sizes.class(order.across).clamp(least as f64, tile as f64)
}

/// The delinearised position that is just `var`, if `fold` reads at one whose rows fit in a tile.
pub(super) fn short_rows(nest: &Nest, fold: ExprId, context: Context) -> Option<usize> {
    let (sizes, var, exprs) = (nest.sizes, nest.innermost(fold), nest.reachable(&[fold]));
    (0..nest.delinearised.len()).find(|&of| {
        let position = &nest.delinearised[of];
        let len = |axes: &[Size]| sizes.product(axes.iter().copied());
        position.flat == var.into()
            && exprs.iter().any(|&id| nest[id].indices().any(|index| index.has_component_of(of)))
            && sizes.equal(len(&position.shape), nest.extent(var))
            && !sizes.less((stretch(nest, fold, context) / 4).into(), len(&position.shape[1..]))
    })
}

/// Moves into passes of their own:
///
/// - a fold that is cut into blocks, but lies inside other work;
/// - an operand that would take a division for each element, as in `x.T.reshape(-1).sum()`;
/// - an operand whose own folds are most of the work, where the order leaves threads idle, as in the
///   sum of each particle's energy.
pub(super) fn precompute_awkward<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let next = || {
        nest.ordered_folds().into_iter().rev().find_map(|(fold, order)| {
            let is_outermost = nest.free(fold) == VarSet::of(&nest.loops)
                && nest.surface(&nest.roots()).contains(&fold);
            let values = if !is_outermost && blocks(&order, nest.sizes, context) >= 2.0 {
                nest.fields(fold).to_vec()
            } else if divides(nest, fold, context)
                || is_outermost && idles(nest, fold, &order, context)
            {
                let own = VarSet::of(nest[fold].loops());
                nest[fold].operands().into_iter().filter(|&x| nest.free(x).meets(own)).collect()
            } else {
                return None;
            };
            precompute(nest, &values, partials)
        })
    };
    std::iter::from_fn(next).collect()
}

/// Whether large work would delinearise a position at each step of `fold`.
fn divides(nest: &Nest, fold: ExprId, context: Context) -> bool {
    let var = nest.innermost(fold);
    let is_uneven = |id: ExprId| nest[id].indices().any(|index| nest.stride(index, var).is_none());
    nest.reach(nest.free(fold) | VarSet::of(nest[fold].loops())) >= context.tuning.large
        && nest.reachable(&[fold]).into_iter().any(is_uneven)
        && !(nest.is_along(fold) && short_rows(nest, fold, context).is_some())
}

/// Whether the folds inside `fold` could keep many more threads busy than its order does.
fn idles(nest: &Nest, fold: ExprId, order: &FoldOrder, context: Context) -> bool {
    let (sizes, tuning, own) = (nest.sizes, context.tuning, VarSet::of(nest[fold].loops()));
    let exprs = nest.reachable(&nest[fold].operands());
    let has_loops = |&id: &ExprId| !nest[id].loops().is_empty() && nest.free(id).meets(own);
    if !exprs.iter().any(has_loops) {
        return false;
    }
    let work = exprs.iter().map(|&id| nest.reach(nest.free(id))).fold(0.0, f64::max);
    let pieces =
        tasks(order, sizes, tuning.fold_tile).max(1.0) * blocks(order, sizes, context).max(1.0);
    (work / tuning.large).min(tuning.parallel_pieces) > 2.0 * pieces
}
