//! Cuts a long fold into blocks. One pass folds each block, and the rest of the kernel then folds
//! the blocks' results.

use super::accumulate::BLOCK;
use super::partial;
use crate::nest::{Expr, ExprId, Fold, FoldOrder, Index, Nest, Source, Store, Substitution, Var};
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
        let Expr::Fold(Fold { op, order, .. }) = nest[id] else { unreachable!("it is a fold") };
        let Expr::Fold(mut in_block) = first[in_block].clone() else {
            unreachable!("it is a fold")
        };
        let count = nest.extent(counter);
        in_block.order = order.map(|x| FoldOrder {
            results: sizes.mul(x.results, count),
            len: sizes.div_ceil(x.len, count),
            ..x
        });
        let order = order.map(|FoldOrder { results, .. }| FoldOrder {
            is_along: false,
            results,
            len: count,
            across: results,
            contiguous_loops: 1,
        });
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
    let dealt = folds.iter().find(|&&id| nest.is_along(id)).map(|&id| nest.innermost(id));
    let trips = |var| nest.size_class(&[var]);
    let capacity = |var| if dealt == Some(var) { trips(var) / multiple as f64 } else { trips(var) };
    let mut vars = nest[folds[0]].loops().iter().copied();
    let roomiest = vars.clone().max_by(|&a, &b| capacity(a).total_cmp(&capacity(b)));
    let var = vars.find(|&var| capacity(var) >= blocks).or(roomiest).expect("a fold has a loop");
    let (sizes, extent) = (nest.sizes, nest.extent(var));
    if dealt == Some(var) {
        // The multiple is coarse, so rounding up would leave too few blocks.
        let multiples = sizes.div_floor(extent, blocks as i64 * multiple);
        return (
            var,
            sizes.mul(if sizes.less(multiples, 1) { Size::ONE } else { multiples }, multiple),
        );
    }
    // Whole vectors and tiles fit in a block of a long loop, or the whole blocks of one thread's sum.
    let grain = match () {
        _ if super::products::is_product(nest, folds[0]) => multiple,
        _ if trips(var) < 512.0 => 1,
        _ if dealt.is_none() && folds.iter().any(|&id| nest.order(id).is_some()) => BLOCK,
        _ => 64,
    };
    (var, sizes.mul(sizes.div_ceil(extent, blocks as i64 * grain), grain))
}
