//! Finds a nest's matrix products, with their rows, columns and factors.

use crate::nest::{Expr, ExprId, Nest, Var, VarSet};
use fusile_ir::Format;

/// The products of a nest that can share a tile of its results.
#[derive(Clone)]
pub struct Products {
    /// The loops over the rows and the columns.
    pub sides: [Var; 2],
    /// What they multiply. Fusion gives them all the same format.
    pub format: Format,
    /// Each product, with its [`factors`].
    pub list: Vec<(ExprId, [ExprId; 2])>,
}

impl Products {
    pub fn of(nest: &Nest) -> Option<Products> {
        let all = products(nest);
        let sides = all.iter().find_map(|&id| matrix_loops(nest, id))?;
        let list: Vec<_> =
            all.into_iter().filter_map(|id| Some((id, factors(nest, id, sides)?))).collect();
        Some(Products { sides, format: format(nest, list.first()?.0)?, list })
    }

    /// The same products, with each factor as it is before it is widened for the sum.
    pub fn narrowed(mut self, nest: &Nest) -> Products {
        for factor in self.list.iter_mut().flat_map(|product| &mut product.1) {
            if nest.dtype(*factor) != self.format.dtype() {
                *factor = nest[*factor].operands()[0];
            }
        }
        self
    }
}

/// The products that `nest` computes for each element that it stores.
pub fn products(nest: &Nest) -> Vec<ExprId> {
    nest.surface(&nest.roots()).into_iter().filter(|&id| is_product(nest, id)).collect()
}

pub fn is_product(nest: &Nest, id: ExprId) -> bool {
    format(nest, id).is_some()
}

/// What `id` multiplies, if it is a product.
pub fn format(nest: &Nest, id: ExprId) -> Option<Format> {
    if let Expr::Fold(fold) = &nest[id] { fold.product } else { None }
}

/// The loops over the rows and the columns of `product`. The columns' is the inner one.
pub fn matrix_loops(nest: &Nest, product: ExprId) -> Option<[Var; 2]> {
    let [a, b] = multiplied(nest, product).map(|factor| nest.free(factor));
    // A factor that is broadcast along its own axis may follow no loop at all.
    let best = |own: VarSet, barred: VarSet| {
        let loops = nest.loops.iter().copied().enumerate();
        let open = loops.filter(|&(_, var)| !barred.contains(var) && !nest.is_tiled(var));
        open.max_by_key(|&(_, var)| (own.contains(var), nest.trips(var) as u64))
    };
    let ours = best(a, b)?;
    let theirs = best(b, a | VarSet::of(&[ours.1]))?;
    (!nest.is_out_of_vars()).then_some([ours.min(theirs).1, ours.max(theirs).1])
}

/// The two factors of `product`.
pub fn multiplied(nest: &Nest, product: ExprId) -> [ExprId; 2] {
    let factors = nest[nest[product].operands()[0]].operands();
    [factors[0], factors[1]]
}

/// The factor that is the same in every column, and the one that is the same in every row.
pub fn factors(nest: &Nest, product: ExprId, [row, column]: [Var; 2]) -> Option<[ExprId; 2]> {
    let [a, b] = multiplied(nest, product);
    let fits =
        |[a, b]: &[ExprId; 2]| !nest.free(*a).contains(column) && !nest.free(*b).contains(row);
    [[a, b], [b, a]].into_iter().find(fits)
}
