//! Computes only the lower triangle of a matrix times its own transpose, as in `w @ w.T` or `cov`.
//!
//! Mirrored elements multiply the same numbers in the same order, so they have the same bits, and no
//! result shows whether this was done. The triangle goes to a buffer, which the rest of the kernel reads
//! from both sides.

use super::Context;
use crate::nest::{Bound, Expr, ExprId, Nest, Source, Store, Substitution, Var, VarSet};
use crate::schedule::precompute;
use crate::schedule::products::{factors, matrix_loops, products};
use crate::size::Size;

/// Returns the nests that compute the triangles.
pub(super) fn mirror_products<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let mut earlier = Vec::new();
    while nest.triangle.is_none()
        && let Some((product, sides)) =
            products(nest).into_iter().find_map(|id| Some((id, mirrored_loops(nest, id, context)?)))
        && let Some(mut half) = precompute(nest, &[product], partials)
    {
        let (Store { buffer, address, .. }, [row, column]) = (half.stores[0].clone(), sides);
        let load = Expr::Load { source: Source::Buffer(buffer), address, guard: Vec::new() };
        let below = nest.add(load, nest.dtype(product));
        let above = nest.rewrite(&[below], &exchange(sides))[0];
        let is_below = nest.condition([Bound(nest.add_scaled(row.into(), &column.into(), -1))]);
        let either = nest.choose(is_below, [below, above]);
        nest.substitute(&Substitution::of_exprs([(below, either)]));
        half.triangle = Some(sides);
        earlier.push(half);
    }
    earlier
}

/// The loops over the rows and columns of `product`, if it is symmetric and repays a second pass.
fn mirrored_loops(nest: &mut Nest, product: ExprId, context: Context) -> Option<[Var; 2]> {
    let sides @ [row, column] = matrix_loops(nest, product)?;
    let ([a, b], [side, depth]) = (factors(nest, product, sides)?, context.tuning.least_mirrored);
    let is_symmetric = nest.free(product) == VarSet::of(&nest.loops)
        && nest.trips(row) >= side
        && nest.volume(nest[product].loops()) >= depth
        && nest.sizes.equal(nest.extent(row), nest.extent(column))
        && nest.rewrite(&[a], &exchange(sides))[0] == b;
    is_symmetric.then_some(sides)
}

fn exchange([row, column]: [Var; 2]) -> Substitution {
    let mut change = Substitution::of(row, column, &[column]);
    change.vars.extend(Substitution::of(column, row, &[row]).vars);
    change
}
