//! Moves expressions into a pass of their own, which leaves them in buffers.

use super::partial;
use crate::nest::{ExprId, Index, Nest, Source, Store, Substitution, VarSet, Vars};
use crate::size::Size;

/// Has `nest` read `values` from buffers, and returns the nest that fills those. That is not
/// possible if they vary with a loop that is cut into blocks.
pub fn precompute<'a>(
    nest: &mut Nest<'a>,
    values: &[ExprId],
    partials: &mut Vec<Size>,
) -> Option<Nest<'a>> {
    let free: VarSet = values.iter().map(|&value| nest.free(value)).collect();
    let mut lists = nest.loop_lists();
    // A fold's loops are listed before those of the folds around it.
    lists[1..].reverse();
    let loops: Vars = lists.into_iter().flatten().filter(|&var| free.contains(var)).collect();
    let is_tiled = loops.iter().any(|&var| nest.is_tiled(var));
    (!is_tiled).then(|| precompute_over(nest, values, loops, partials))
}

/// The same, with buffers that are dense over `loops`, which are all that the values vary with.
pub fn precompute_over<'a>(
    nest: &mut Nest<'a>,
    values: &[ExprId],
    loops: Vars,
    partials: &mut Vec<Size>,
) -> Nest<'a> {
    let shape: Vec<Size> = loops.iter().map(|&var| nest.extent(var)).collect();
    let address =
        nest.flatten(&loops.iter().map(|&var| var.into()).collect::<Vec<Index>>(), &shape);

    let (mut earlier, mut change) = (nest.clone(), Substitution::default());
    (earlier.loops, earlier.stores) = (loops, Vec::new());
    for &value in values {
        let dtype = nest.dtype(value);
        let buffer = partial(partials, nest, &shape, dtype);
        earlier.stores.push(Store { buffer, address: address.clone(), value });
        let read = nest.load(Source::Buffer(buffer), address.clone(), Some(Vec::new()), dtype);
        change.exprs.insert(value, read);
    }
    nest.substitute(&change);
    earlier
}
