//! Cuts a long fold into blocks. One pass folds each block, and the rest of the kernel then folds
//! the blocks' results.

use super::partial;
use crate::nest::{Expr, ExprId, Fold, Index, Nest, Source, Store, Substitution, Var};
use crate::size::Size;

/// Returns the nest that folds each block, and the variable with which `nest` now folds their results.
/// A block of a product is a multiple of `depth` long.
pub fn split_off<'a>(
    nest: &mut Nest<'a>,
    folds: &[ExprId],
    blocks: f64,
    partials: &mut Vec<Size>,
    depth: i64,
) -> (Nest<'a>, Var) {
    let (sizes, mut first) = (nest.sizes, nest.clone());
    let vars = nest[folds[0]].loops();
    let longest = vars.iter().copied().max_by(|&a, &b| nest.trips(a).total_cmp(&nest.trips(b)));
    let var = vars
        .iter()
        .copied()
        .find(|&var| nest.trips(var) >= blocks)
        .or(longest)
        .expect("a fold has a loop");
    // Whole vectors and whole tiles fit in a block of a long loop.
    let grain = match () {
        _ if super::products::is_product(nest, folds[0]) => depth,
        _ if nest.trips(var) >= 512.0 => 64,
        _ => 1,
    };
    let len = sizes.mul(sizes.div_ceil(nest.extent(var), blocks as i64 * grain), grain);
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
        let Expr::Fold(Fold { op, .. }) = nest[id] else { unreachable!("it is a fold") };
        let fields = first.fields(in_block);
        let pass_on = |value: ExprId| {
            let dtype = first.dtype(value);
            let buffer = partial(partials, &first, &shape, dtype);
            first.stores.push(Store { buffer, address: written.clone(), value });
            nest.load(Source::Buffer(buffer), read.clone(), Some(Vec::new()), dtype)
        };
        let state = fields.into_iter().map(pass_on).collect();
        let whole = Fold { op, vars: [counter][..].into(), state, product: None };
        change.exprs.insert(id, nest.add(Expr::Fold(whole), nest.dtype(id)));
    }
    nest.substitute(&change);
    (first, counter)
}
