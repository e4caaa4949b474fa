//! Has a nest follow the [order](crate::order) of its folds. Where it cannot at a fair price, part of it
//! is computed beforehand.

use super::Context;
use crate::nest::{ExprId, FoldOrder, Nest, Var, VarSet};
use crate::schedule::precompute;
use crate::schedule::products::{multiplied, products};
use crate::size::Size;

/// The lanes that the elements of `fold` are dealt round.
pub(super) fn lanes(nest: &Nest, fold: ExprId, context: Context) -> usize {
    let width = context.cpu.vector_bytes / nest.dtype(fold).real().size();
    let extent = nest.extent(nest.innermost(fold));
    nest.order(fold).map_or(1, |order| order.lanes(nest.sizes, extent, width, context.tuning))
}

/// The length of a [stretch](crate::tuning::CpuTuning::stretch) of those elements.
pub(super) fn stretch(nest: &Nest, fold: ExprId, context: Context) -> i64 {
    context.tuning.stretch(lanes(nest, fold, context))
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
/// - a product's factor that would, as in `images.transpose(0, 2, 1).reshape(n, -1) @ w`;
/// - an operand whose own folds are most of the work, where the order leaves threads idle, as in the
///   sum of each particle's energy.
pub(super) fn precompute_awkward<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let next = || {
        let fold = nest.ordered_folds().into_iter().rev().find_map(|(fold, order)| {
            let is_outermost = nest.free(fold) == VarSet::of(&nest.loops)
                && nest.surface(&nest.roots()).contains(&fold);
            let values = if !is_outermost && order.blocks(nest.sizes, context.tuning) >= 2.0 {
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
        });
        fold.or_else(|| {
            let factor = products(nest).into_iter().find_map(|product| {
                let divides = |&factor: &ExprId| is_uneven(nest, factor, nest.innermost(product));
                multiplied(nest, product).into_iter().find(divides).filter(|_| context.is_large)
            });
            precompute(nest, &[factor?], partials)
        })
    };
    std::iter::from_fn(next).collect()
}

/// Whether large work would delinearise a position at each step of `fold`.
fn divides(nest: &Nest, fold: ExprId, context: Context) -> bool {
    nest.reach(nest.free(fold) | VarSet::of(nest[fold].loops())) >= context.tuning.large
        && is_uneven(nest, fold, nest.innermost(fold))
        && !(nest.is_along(fold) && short_rows(nest, fold, context).is_some())
}

/// Whether some position that `value` reads is not a multiple of `var` plus the rest.
fn is_uneven(nest: &Nest, value: ExprId, var: Var) -> bool {
    let is_uneven = |id: ExprId| nest[id].indices().any(|index| nest.stride(index, var).is_none());
    nest.reachable(&[value]).into_iter().any(is_uneven)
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
    let pieces = order.tasks(sizes, tuning).max(1.0) * order.blocks(sizes, tuning).max(1.0);
    (work / tuning.large).min(tuning.parallel_pieces) > 2.0 * pieces
}
