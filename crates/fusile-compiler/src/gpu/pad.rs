//! Copies a large product's factors so that their rows start on 16 bytes.
//!
//! At an odd size each element of a factor would be fetched alone, once for every tile that needs it. The
//! copy is made once, along the summed axis, which it pads with zeros.

use super::Context;
use crate::nest::{Expr, ExprId, Nest, Substitution, Var, Vars};
use crate::schedule::precompute_over;
use crate::schedule::products::Products;
use crate::size::Size;

const ALIGNMENT: usize = 16;

/// Has `nest` multiply aligned factors, and returns the nests that copy those.
pub fn pad_factors<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    std::iter::from_fn(|| pad_next(nest, partials, context)).flatten().collect()
}

fn pad_next<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Option<Vec<Nest<'a>>> {
    let Products { sides, format, list } = Products::of(nest)?.narrowed(nest);
    let (sizes, run) = (nest.sizes, ALIGNMENT / format.dtype().size());
    let is_long = |&side: &Var| nest.size_class(&[side]) >= context.tuning.padded_product_side;
    if format.dtype().is_complex() || !sides.iter().all(is_long) || nest.is_out_of_vars() {
        return None;
    }
    let (product, depth, factors) = list.into_iter().find_map(|(product, factors)| {
        let &[depth] = nest[product].loops() else { return None };
        let is_plain = nest.reachable(&factors).iter().all(|&id| nest[id].loops().is_empty());
        let is_odd = |&side: &usize| {
            !sizes.divides(run, nest.extent(depth))
                || is_misaligned(nest, factors[side], [sides[side], depth], run)
        };
        let odd: Vec<ExprId> =
            [0, 1].into_iter().filter(is_odd).map(|side| factors[side]).collect();
        (is_plain && !odd.is_empty()).then_some((product, depth, odd))
    })?;

    let len = nest.extent(depth);
    let padded = nest.new_var(sizes.mul(sizes.div_ceil(len, run as i64), run as i64), None);
    let mut change = Substitution::of(depth, padded, &[padded]);
    let extended: Vec<ExprId> =
        factors.iter().map(|&x| zeros_beyond(nest, x, &change, len)).collect();
    change.exprs.extend(factors.into_iter().zip(extended.iter().copied()));
    let longer = nest.rewrite(&[product], &change)[0];
    nest.substitute(&Substitution::of_exprs([(product, longer)]));
    let copy = |factor: ExprId| {
        let own = nest.loops.iter().copied().filter(|&var| nest.free(factor).contains(var));
        let loops: Vars = own.chain([padded]).collect();
        precompute_over(nest, &[factor], loops, partials)
    };
    Some(extended.into_iter().map(copy).collect())
}

/// Whether `factor` reads a matrix that is contiguous along one of its `axes`, but not in whole runs.
fn is_misaligned(nest: &Nest, factor: ExprId, axes: [Var; 2], run: usize) -> bool {
    nest.reachable(&[factor]).into_iter().any(|id| {
        let Expr::Load { address, .. } = &nest[id] else { return false };
        let is_torn = |var| {
            nest.stride(address, var) == Some(Size::ONE)
                && !(nest.sizes.divides(run, nest.extent(var))
                    && nest.is_aligned(address, var, run))
        };
        axes.iter().all(|&var| nest.free(id).contains(var)) && axes.into_iter().any(is_torn)
    })
}

/// `factor` along the longer loop that `change` gives it, with zeros from `len` on.
fn zeros_beyond(nest: &mut Nest, factor: ExprId, change: &Substitution, len: Size) -> ExprId {
    let inside = nest.below(&change.vars[0].1, len);
    let value = nest.rewrite(&[factor], change)[0];
    let (value, zero) = (nest.guarded(value, &inside), nest.zero(nest.dtype(factor)));
    nest.choose(nest.condition([inside]), [value, zero])
}
