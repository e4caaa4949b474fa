//! Gives each fold that has an [order](FoldOrder) the loops that suit a stored operand.
//!
//! Other folds' loops are merged if their loads allow it, which depends on what is fused into them.
//! These are merged by their extents alone: short rows always, and long rows never. An operand that
//! is not contiguous, as in `(x - row).sum()`, is then read at a delinearised position.

use crate::nest::{Expr, ExprId, Fold, FoldOrder, Index, Nest, Substitution, Var, Vars};
use crate::order::Merging;

/// Folds may share loops only if they agree on their order, and on the size of their elements.
type Signature = (FoldOrder, usize);

/// New loops for the folds that have one list of loops and one signature.
struct Reshaping {
    vars: Vars,
    change: Substitution,
    /// How many values of the first variable of `change` make up one element, written out.
    copies: i64,
}

/// The limits are those of [`merging`](FoldOrder::merging).
pub fn fix_fold_loops(nest: &mut Nest, long_row: i64, large: f64) {
    let signature = |nest: &Nest, id: ExprId| Some((nest.order(id)?, nest.dtype(id).real().size()));
    let describe = |(id, _)| Some((nest[id].loops().into(), signature(nest, id)?));
    let ordered: Vec<(Vars, Signature)> =
        nest.ordered_folds().into_iter().filter_map(describe).collect();
    let mut known: Vec<((Vars, Signature), Option<Reshaping>)> = Vec::new();
    nest.transform(|nest, id| {
        let Expr::Fold(fold) = nest[id].clone() else { return id };
        // A fold with no order keeps sharing its loops, and so its reads, with one that has.
        let first = ordered.iter().find(|x| x.0 == fold.vars).map(|x| x.1);
        let follows = first.filter(|_| !fold.op.finds_position());
        let Some(own) = signature(nest, id).or(follows) else { return id };
        let key = (fold.vars.clone(), own);
        let at = known.iter().position(|x| x.0 == key).unwrap_or_else(|| {
            let limits = (long_row, large);
            known.push((key, reshape(nest, &fold.vars, own.0, limits, first == Some(own))));
            known.len() - 1
        });
        let Some(Reshaping { vars, change, copies }) = &mut known[at].1 else { return id };
        let state = match *copies {
            1 => nest.rewrite(&fold.state, change).into(),
            copies => nest.combine_copies(&fold, change, copies),
        };
        let order = fold.order.map(|order| FoldOrder { contiguous_loops: 1, ..order });
        nest.add_stateful(Expr::Fold(Fold { vars: vars.clone(), state, order, ..fold }))[0]
    });
}

/// The loops to put in place of `vars`, unless they are right and the folds `may_keep` them.
fn reshape(
    nest: &mut Nest,
    vars: &[Var],
    order: FoldOrder,
    (long_row, large): (i64, f64),
    may_keep: bool,
) -> Option<Reshaping> {
    let sizes = nest.sizes;
    let extents: Vec<_> = vars.iter().map(|&var| nest.extent(var)).collect();
    let Merging { start, end, copies } = order.merging(sizes, &extents, long_row, large);
    if may_keep && start + 1 == vars.len() || nest.is_out_of_vars() {
        return None;
    }

    let merged = sizes.product(extents[start..end].iter().copied());
    let new: Vars =
        extents[..start].iter().chain([&merged]).map(|&x| nest.new_var(x, None)).collect();
    let mut values: Vec<Index> = new[..start].iter().map(|&var| var.into()).collect();
    values.extend(nest.unflatten(&new[start].into(), &extents[start..end]));
    values.resize(vars.len(), Index::fixed(0));
    let replaced = vars.iter().zip(values).rev().map(|(&var, value)| (var, value, Vars::new()));
    let change = Substitution { vars: replaced.collect(), ..Substitution::default() };
    Some(Reshaping { vars: new, change, copies })
}
