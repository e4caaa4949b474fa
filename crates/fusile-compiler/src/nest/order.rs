//! The order in which a fold of floats combines its elements.
//!
//! `y.sum()` must give the same bits whether `y` is stored or computed on the way, and whatever else
//! is in the kernel. So the order may follow only from the operand's dtype, shape and layout, which
//! fusion notes in a [`FoldOrder`]. From that alone, each schedule derives the fold's
//! [loops](crate::schedule::order), its blocks, and the lanes or threads that share it. Passes that
//! would change any of those leave such a fold alone, and rearrange its operand instead.
//!
//! Two cases still let the rest of a kernel change the order. A fold whose result varies with a loop
//! that is cut into bands stays whole, where alone it might be cut into blocks. And a scan that fills a
//! row tile is never cut into runs, which a few long lines alone would be.

use super::{Expr, ExprId, Nest, Var, VarSet};
use crate::size::{Size, Sizes};

/// All that may decide the order of a fold whose result [depends on it](fusile_ir::Reduction::rounds).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldOrder {
    /// Whether neighbouring elements are dealt round the lanes or threads, as in `x.sum(axis=-1)`.
    /// Otherwise each result takes its elements one after another, as in `x.sum(axis=0)`.
    pub is_along: bool,
    /// The number of results.
    pub results: Size,
    /// The number of elements in each result.
    pub len: Size,
    /// The number of results that lie side by side, between two elements of one of them.
    pub across: Size,
    /// How many of the fold's innermost loops are contiguous in a stored operand.
    pub contiguous_loops: usize,
}

impl FoldOrder {
    /// Roughly the number of elements in all.
    pub fn work(&self, sizes: &Sizes) -> f64 {
        sizes.class(sizes.mul(self.results, self.len))
    }
}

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

    /// Like [`volume`](Self::volume), but the same however the loops over `vars` are merged.
    pub fn size_class(&self, vars: &[Var]) -> f64 {
        self.sizes.class(self.sizes.product(vars.iter().map(|&var| self.span(var))))
    }
}
