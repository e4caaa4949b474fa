//! Finds the folds of a nest that have an [order](crate::order).

use super::{Expr, ExprId, FoldOrder, Nest, Var, VarSet};
use crate::size::Size;

impl Nest<'_> {
    /// The order of `id`, if it is a fold that has one.
    pub fn order(&self, id: ExprId) -> Option<FoldOrder> {
        if let Expr::Fold(fold) = &self[id] { fold.order } else { None }
    }

    /// Whether `id` is a fold whose own innermost loop must fill the lanes.
    pub fn is_along(&self, id: ExprId) -> bool {
        self.order(id).is_some_and(|order| order.is_along)
    }

    /// The folds that have an order, operands first.
    pub fn ordered_folds(&self) -> Vec<(ExprId, FoldOrder)> {
        let exprs = self.reachable(&self.roots()).into_iter();
        exprs.filter_map(|id| Some((id, self.order(id)?))).collect()
    }

    /// The variables of those folds' loops.
    pub fn ordered_vars(&self) -> VarSet {
        self.ordered_folds().into_iter().map(|(id, _)| VarSet::of(self[id].loops())).collect()
    }

    /// The innermost loop of `fold`.
    pub fn innermost(&self, fold: ExprId) -> Var {
        *self[fold].loops().last().expect("a fold has a loop")
    }

    /// The most times that the loop over `var` goes round, leaving a band's margins aside.
    pub fn span(&self, var: Var) -> Size {
        self.window(var).map_or(self.extent(var), |window| window.len)
    }

    /// The most times that the loops over `vars` go round together.
    pub fn count(&self, vars: &[Var]) -> Size {
        self.sizes.product(vars.iter().map(|&var| self.span(var)))
    }

    /// Like [`volume`](Self::volume), but the same however the loops over `vars` are merged.
    pub fn size_class(&self, vars: &[Var]) -> f64 {
        self.sizes.class(self.count(vars))
    }
}
