//! Cuts a long fold into blocks. One pass folds each block, and the rest of the kernel then folds
//! the blocks' results.

use super::partial;
use crate::nest::{Expr, ExprId, Fold, FoldOrder, Index, Nest, Source, Store, Substitution, Var};
use crate::order::Cut;
use crate::size::Size;

/// Returns the nest that folds each block, and the variable with which `nest` now folds their results.
/// A block of a product is a `multiple` long, as is one of the loop that a fold deals round the lanes.
pub fn split_off<'a>(
    nest: &mut Nest<'a>,
    folds: &[ExprId],
    blocks: f64,
    partials: &mut Vec<Size>,
    multiple: i64,
) -> (Nest<'a>, Var) {
    let (sizes, mut first) = (nest.sizes, nest.clone());
    let (var, len) = cut(nest, folds, blocks, multiple);
    let part = first.new_var(nest.extent(var), None);
    let block = first.strip_mine(part, len);
    let in_blocks = first.rewrite(folds, &Substitution::of(var, part, &[part]));
    let counter = nest.new_var(first.extent(block), None);

    let shape: Vec<Size> =
        [counter].iter().chain(&nest.loops).map(|&var| nest.extent(var)).collect();
    let address = |nest: &Nest, block: Var| {
        nest.flatten(
            &[block].iter().chain(&nest.loops).map(|&var| var.into()).collect::<Vec<Index>>(),
            &shape,
        )
    };
    let (written, read) = (address(&first, block), address(nest, counter));
    first.loops.insert(0, block);
    first.stores.clear();

    let mut change = Substitution::default();
    for (&id, in_block) in folds.iter().zip(in_blocks) {
        let Expr::Fold(Fold { op, order, product, .. }) = nest[id] else {
            unreachable!("it is a fold")
        };
        let Expr::Fold(mut in_block) = first[in_block].clone() else {
            unreachable!("it is a fold")
        };
        let count = nest.extent(counter);
        in_block.order = order.map(|order| order.within_blocks(sizes, count));
        let is_ordered = order.is_some() || product.is_some() && op.rounds(nest.dtype(id));
        let results =
            order.map_or_else(|| sizes.product(shape[1..].iter().copied()), |x| x.results);
        let order = is_ordered.then(|| FoldOrder::over_blocks(results, count));
        let fields = first.add_stateful(Expr::Fold(in_block));
        let pass_on = |value: ExprId| {
            let dtype = first.dtype(value);
            let buffer = partial(partials, &first, &shape, dtype);
            first.stores.push(Store { buffer, address: written.clone(), value });
            nest.load(Source::Buffer(buffer), read.clone(), Some(Vec::new()), dtype)
        };
        let state = fields.into_iter().map(pass_on).collect();
        let whole = Fold { op, vars: [counter][..].into(), state, product: None, order };
        change.exprs.insert(id, nest.add(Expr::Fold(whole), nest.dtype(id)));
    }
    nest.substitute(&change);
    (first, counter)
}

/// Which of the loops of `folds` to cut into `blocks`, and the length of a block.
fn cut(nest: &Nest, folds: &[ExprId], blocks: f64, multiple: i64) -> (Var, Size) {
    let cut = match () {
        _ if folds.iter().any(|&id| nest.is_along(id)) => Cut::Along(multiple),
        _ if super::products::is_product(nest, folds[0]) => Cut::Product(multiple),
        _ if folds.iter().any(|&id| nest.order(id).is_some()) => Cut::Across,
        _ => Cut::Free,
    };
    let vars = nest[folds[0]].loops();
    let extents: Vec<Size> = vars.iter().map(|&var| nest.extent(var)).collect();
    let (at, len) = cut.place(nest.sizes, &extents, blocks);
    (vars[at], len)
}
