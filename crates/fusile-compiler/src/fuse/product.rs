//! Matrix products. One is fast only a tile at a time, so it is computed inside another kernel only
//! where that kernel's loops are its rows and columns. That kernel is then its epilogue.
//!
//! In the nest it is a fold that is marked as a product, so only it may be contracted. Where an operand
//! has nothing to reuse (matrix-vector and inner products, and stacks of tiny matrices), the graph has
//! a sum of elementwise products instead.

use super::Fuser;
use super::uses::{Recipe, Use};
use crate::nest::{Atom, ExprId, Index, Var, VarSet};
use fusile_ir::graph::NodeId;
use fusile_ir::{Format, Reduction};

impl Fuser<'_, '_> {
    /// The loops that step through the rows and the columns of `this`, a use of a product, if its
    /// kernel needs each element once, and has no other plans for those loops or other `format`.
    pub(super) fn matrix_loops(&self, this: &Use, format: Format) -> Option<VarSet> {
        let (draft, nest) = (&self.drafts[this.kernel], self.nest(this.kernel));
        let (stack, matrix) = this.index.split_last_chunk::<2>().expect("it has two axes");
        let vars = |indices: &[Index]| indices.iter().map(|x| nest.vars_of(x)).collect::<VarSet>();
        let is_affine = |x: &Index| x.terms.iter().all(|term| matches!(term.0, Atom::Var(_)));
        let is_long = |x: &Index| {
            let is_long = |&var: &Var| {
                nest.vars_of(x).contains(var)
                    && nest.trips(var) >= self.tuning.shortest_product_side
            };
            x.terms.len() == 1 || nest.loops.iter().any(is_long)
        };
        let [rows, columns] = [0, 1].map(|side| vars(&matrix[side..=side]));
        let fits = !this.conditional
            && this.scope == nest.loops
            && vars(&this.index) == VarSet::of(&nest.loops)
            && matrix.iter().all(|x| is_affine(x) && is_long(x))
            && !rows.meets(columns)
            && !vars(stack).meets(rows | columns)
            && draft.fold_loops.is_empty()
            && draft.order.is_none()
            && draft.lines.is_none();
        Some(rows | columns)
            .filter(|&own| fits && draft.matrix.is_none_or(|other| other == (own, format)))
    }

    /// The factors that leave a product of floats the same along one of its axes, as in `ones((m, k)) @ b`.
    /// It would be hoisted out of that loop and summed in another order, so they must be stored.
    pub(super) fn repeating_factors(&self, exprs: &[ExprId]) -> impl Iterator<Item = NodeId> {
        self.uses.iter().zip(exprs).filter_map(|(this, &expr)| {
            let (Recipe::Product(_, _, factors), nest) = (&this.recipe, self.nest(this.kernel))
            else {
                return None;
            };
            let is_ignored = |index: &Index| !nest.vars_of(index).is_within(nest.free(expr));
            let axis = this.index.iter().position(is_ignored)?;
            let factor = factors[usize::from(axis + 1 == this.index.len())];
            Reduction::Sum.rounds(nest.dtype(expr)).then_some(self.uses[factor.0].node)
        })
    }

    pub(super) fn product(&mut self, this: &Use, format: Format) -> Recipe {
        let [a, b] = self.graph[this.node].operands[..] else { unreachable!("two operands") };
        let (rank, matrix) = (this.index.len(), self.matrix_loops(this, format));
        let depth = self.shape(a)[rank - 1];
        let draft = &mut self.drafts[this.kernel];
        let inner = draft.fused.nest.new_var(depth, None);
        draft.matrix = matrix.map(|loops| (loops, format)).or(draft.matrix);
        draft.weight += self.tuning.product_instructions;

        let factors = [(a, rank - 1), (b, rank - 2)].map(|(operand, summed)| {
            let mut factor = this.of(operand, this.index.clone());
            factor.index[summed] = inner.into();
            factor.scope.push(inner);
            // A packed element serves all the tile's columns, or all its rows.
            let served =
                self.sizes.estimate(self.shape(this.node)[summed]).min(self.tuning.product_reuse);
            factor.share /= if matrix.is_some() { served } else { 1.0 };
            self.demand(factor)
        });
        Recipe::Product(format, inner, factors)
    }
}
