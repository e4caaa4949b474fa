//! Has folds work in the narrowest integers that cannot overflow, so that more lanes fit in a vector.
//!
//! NumPy sums bytes and flags in 64 bits, and a search's position has as many. Beside narrow elements
//! those would take most of the registers, and most of the time.

use crate::nest::{Expr, ExprId, Fold, Nest};
use fusile_ir::{DType, Elementwise, Reduction};

const NARROW: [DType; 2] = [DType::Int16, DType::Int32];

pub(super) fn narrow_folds(nest: &mut Nest) {
    nest.transform(|nest, id| {
        let narrowed = match nest[id].clone() {
            Expr::Fold(fold @ Fold { op: Reduction::Sum, product: None, .. }) => sum(nest, fold),
            Expr::Fold(fold) => return search(nest, fold).unwrap_or(id),
            Expr::Field(owner, field) => narrowed_field(nest, id, owner, field),
            _ => None,
        };
        narrowed.map_or(id, |narrow| nest.apply(Elementwise::Cast(nest.dtype(id)), &[narrow]))
    });
}

fn sum(nest: &mut Nest, fold: Fold) -> Option<ExprId> {
    let (sizes, wide) = (nest.sizes, nest.dtype(fold.state[0]));
    let Expr::Apply(Elementwise::Cast(_), operands) = &nest[fold.state[0]] else { return None };
    let (term, from) = (operands[0], nest.dtype(operands[0]));
    let term_bits = match from {
        DType::Bool => 1,
        _ if from.is_integer() => from.bits(),
        _ => return None,
    };
    let len = |&var| match nest.window(var) {
        Some(window) if sizes.less(window.len, nest.extent(var)) => window.len,
        _ => nest.extent(var),
    };
    let fits = |narrow: &DType| {
        let spare_bits = (narrow.bits() - 1).saturating_sub(term_bits);
        narrow.size() < wide.size()
            && sizes.less(sizes.product(fold.vars.iter().map(len)), 1i64 << spare_bits)
    };
    // A float must hold every partial sum exactly.
    let is_exact = wide.is_integer() || wide == DType::Float64;
    let narrow = NARROW.into_iter().filter(|_| is_exact).find(fits)?;
    let value = nest.apply(Elementwise::Cast(narrow), &[term]);
    Some(nest.add(Expr::Fold(Fold { state: [value][..].into(), order: None, ..fold }), narrow))
}

fn search(nest: &mut Nest, mut fold: Fold) -> Option<ExprId> {
    let position = *fold.state.get(1).filter(|_| fold.op.finds_position())?;
    let Expr::Position(index) = nest[position].clone() else { return None };
    let (dtype, [_, greatest]) = (nest.dtype(fold.state[0]), nest.range(&index, &[]));
    let fits = |narrow: &DType| {
        narrow.size() >= dtype.size() && nest.sizes.less(greatest, 1i64 << (narrow.bits() - 1))
    };
    let narrow = NARROW.into_iter().find(fits)?;
    fold.state[1] = nest.add(Expr::Position(index), narrow);
    Some(nest.add(Expr::Fold(fold), dtype))
}

/// `id`, which is a `field` of `owner`, in its new dtype if that has been narrowed.
fn narrowed_field(nest: &mut Nest, id: ExprId, owner: ExprId, field: usize) -> Option<ExprId> {
    Some(nest.fields(owner)[field]).filter(|&narrow| narrow != id)
}
