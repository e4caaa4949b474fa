//! Lets threads share a long fold that has few results.
//!
//! The fold is cut into blocks. One pass folds each block, and the rest of the kernel then folds
//! the blocks' results. The blocks follow from the sizes alone, so the bits of a sum do not depend
//! on how many threads there are.

use super::lanes::{Body, Chooser};
use super::{Context, product, stage};
use crate::nest::{
    Buffer, Expr, ExprId, Fold, Index, Nest, Source, Store, Substitution, Var, VarSet,
};
use crate::size::Size;
use fusile_ir::DType;

/// Enough independent pieces of work to keep a large machine evenly busy.
const PIECES: f64 = 64.0;

/// The nests to run in turn, and the size in bytes of each buffer of partial results.
pub(super) fn split_long_folds<'a>(
    mut nest: Nest<'a>,
    context: Context,
) -> (Vec<Nest<'a>>, Vec<Size>) {
    let (mut nests, mut partials) = (Vec::new(), Vec::new());
    let mut split: Vec<Var> = Vec::new();
    while let Some((folds, blocks)) = find_long(&nest, &split, context) {
        let (first_pass, counter) = split_off(&mut nest, &folds, blocks, &mut partials, context);
        nests.push(first_pass);
        split.push(counter);
    }
    nests.push(nest);
    (nests, partials)
}

/// Folds with the same loops that are worth splitting, and into how many blocks.
fn find_long(nest: &Nest, split: &[Var], context: Context) -> Option<(Vec<ExprId>, f64)> {
    if !context.is_large || nest.is_crowded() || nest.loops.iter().any(|&var| nest.is_tiled(var)) {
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
        let is_product = product::is_product(nest, fold);
        let together = match choice {
            _ if is_product => results.min(context.thresholds.tile / 2.0),
            Some(choice) if Chooser::new(nest, context).prefers_along(fold, choice) => 1.0,
            Some(choice) if stage::wants_sweep(nest, fold, choice.var, context) => {
                nest.trips(choice.var).min(stage::block_len(context) as f64)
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
            context.thresholds.large.min(128.0)
        };
        let blocks = (PIECES * together / results)
            .min(results * len / context.thresholds.large)
            .min(len / shortest);
        let siblings = folds.iter().copied().filter(|&other| nest[other].loops() == vars);
        (blocks >= 2.0).then(|| (siblings.collect(), blocks))
    })
}

/// Returns the nest that folds each block, and the variable with which `nest` now folds their results.
fn split_off<'a>(
    nest: &mut Nest<'a>,
    folds: &[ExprId],
    blocks: f64,
    partials: &mut Vec<Size>,
    context: Context,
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
        _ if product::is_product(nest, folds[0]) => product::depth(context),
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
        let (Expr::Fold(fold), dtype) = (nest[id].clone(), nest.dtype(id)) else {
            unreachable!("it is a fold")
        };
        let found = fold.position.map(|_| first.add(Expr::Found(in_block), DType::Int64));
        let mut pass_on = |value: ExprId| {
            let (buffer, dtype) = (Buffer::Partial(partials.len()), first.dtype(value));
            partials.push(sizes.mul(sizes.product(shape.iter().copied()), dtype.size() as i64));
            first.stores.push(Store { buffer, address: written.clone(), value });
            nest.load(Source::Buffer(buffer), read.clone(), Some(Vec::new()), dtype)
        };
        let whole = Fold {
            op: fold.op,
            vars: [counter][..].into(),
            value: pass_on(in_block),
            position: found.map(pass_on),
            is_product: false,
        };
        change.exprs.insert(id, nest.add(Expr::Fold(whole), dtype));
    }
    nest.substitute(&change);
    (first, counter)
}
