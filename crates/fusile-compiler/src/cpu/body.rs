//! A list of loops with its work, which is what the vectoriser decides on.

use crate::nest::{Expr, ExprId, Index, Nest, Vars};

/// A list of loops, and what is computed and written inside it.
pub struct Body {
    pub loops: Vars,
    pub roots: Vec<ExprId>,
    pub written: Vec<Index>,
    pub is_fold: bool,
    /// One of its folds that has an [order](crate::nest::FoldOrder), which settles its lanes.
    pub ordered: Option<ExprId>,
}

impl Body {
    pub fn of_stores(nest: &Nest) -> Body {
        let written = nest.stores.iter().map(|store| store.address.clone()).collect();
        Body {
            loops: nest.loops.clone(),
            roots: nest.roots(),
            written,
            is_fold: false,
            ordered: None,
        }
    }

    /// The body of folds or tiles that have the same loops.
    pub fn of(nest: &Nest, owners: &[ExprId]) -> Body {
        let address = |&id: &ExprId| {
            if let Expr::Tile(tile) = &nest[id] { Some(tile.address.clone()) } else { None }
        };
        Body {
            loops: nest[owners[0]].loops().into(),
            roots: owners.iter().flat_map(|&id| nest[id].operands()).collect(),
            written: owners.iter().filter_map(address).collect(),
            is_fold: matches!(nest[owners[0]], Expr::Fold(_)),
            ordered: owners.iter().copied().find(|&id| nest.order(id).is_some()),
        }
    }
}
