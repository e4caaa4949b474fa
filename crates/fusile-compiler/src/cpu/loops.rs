//! Writes out short loops, so that the innermost one is long.
//!
//! Also takes several long rows of a light fold at once, which is known as unroll-and-jam.

use super::{Context, instructions, weight};
use crate::nest::SHORT;
use crate::nest::{Expr, ExprId, Fold, Index, Nest, Substitution, Var, VarSet};
use crate::schedule::scans::scans;
use crate::size::Size;
use fusile_ir::Reduction;

/// Writes out short loops: an innermost one, so that the next can fill the vectors, and any whose
/// iterations would each repeat the same costly work.
pub(super) fn unroll_short(nest: &mut Nest, context: Context) {
    while let Some((var, count)) = find_unrollable(nest, context) {
        unroll(nest, var, count);
    }
    let ordered = nest.ordered_vars();
    nest.transform(|nest, id| {
        let Expr::Fold(mut fold) = nest[id].clone() else { return id };
        let Some(count) = fold.vars.last().and_then(|&last| short_extent(nest, last)) else {
            return id;
        };
        if fold.vars.len() < 2
            || ordered.contains(fold.vars[0])
            || fold.op.finds_position()
            || count as f64 * weight(nest, &[id]) > context.tuning.unrolled_instructions
        {
            return id;
        }
        // Other folds may keep the loop that this one loses, so it needs variables of its own.
        let last = fold.vars.pop().expect("there are two");
        let mut change = Substitution::of(last, Index::fixed(0), &[]);
        for var in &mut fold.vars {
            if nest.is_out_of_vars() {
                return id;
            }
            let own = nest.new_var(nest.extent(*var), None);
            change.vars.extend(Substitution::of(std::mem::replace(var, own), own, &[own]).vars);
        }
        fold.state = nest.combine_copies(&fold, &mut change, count);
        nest.add(Expr::Fold(fold), nest.dtype(id))
    });
}

/// Has a light fold along long rows, as in a matrix-vector product, take several rows at once. One
/// row is too short a chain to hide the latency of memory or of adding.
pub(super) fn jam_rows(nest: &mut Nest, context: Context) {
    let (Some(&row), [store]) = (nest.loops.last(), &nest.stores[..]) else { return };
    let exprs = nest.reachable(&[store.value]);
    let [fold] = exprs.iter().filter(|&&id| !nest[id].loops().is_empty()).collect::<Vec<_>>()[..]
    else {
        return;
    };
    let (Expr::Fold(Fold { op: Reduction::Sum, .. }), &[along]) =
        (&nest[*fold], nest[*fold].loops())
    else {
        return;
    };
    let of_row = |id: &&ExprId| nest.free(**id).contains(row) && nest.free(**id).contains(along);
    let mut loads = exprs.iter().filter(of_row).filter_map(|&id| match &nest[id] {
        Expr::Load { address, .. } => Some(nest.stride(address, along)),
        _ => None,
    });
    let (jammed, [least_rows, least_len]) =
        (context.tuning.jammed_rows, context.tuning.least_jammed_shape);
    let suits = [loads.next(), loads.next()] == [Some(Some(Size::ONE)), None]
        && weight(nest, &[store.value]) <= crate::cost::TRAFFIC
        && nest.trips(along) >= least_len
        && nest.trips(row) >= least_rows
        && !nest.is_tiled(row)
        && !nest.is_scanned(row);
    let Some(groups) =
        suits.then(|| nest.sizes.div_exact(nest.extent(row), jammed.into())).flatten()
    else {
        return;
    };
    let parts = [groups, jammed.into()].map(|extent| nest.new_var(extent, None));
    let value = nest.add_scaled(parts[1].into(), &parts[0].into(), jammed);
    nest.substitute(&Substitution::of(row, value, &parts));
    unroll(nest, parts[1], jammed);
}

/// Writes out the nest's own loop over `var`, which has `count` iterations.
pub fn unroll(nest: &mut Nest, var: Var, count: i64) {
    let copy = |at| nest.substituted_stores(&Substitution::of(var, Index::fixed(at), &[]));
    nest.stores = (0..count).flat_map(copy).collect();
    nest.loops.retain(|other| *other != var);
}

pub fn short_extent(nest: &Nest, var: Var) -> Option<i64> {
    nest.extent(var)
        .constant()
        .filter(|&extent| extent <= SHORT && !nest.is_tiled(var) && !nest.is_scanned(var))
}

fn find_unrollable(nest: &Nest, context: Context) -> Option<(Var, i64)> {
    // The order of a scan's sums follows from its loops, so the weight of its operand must not matter.
    if scans(nest).is_some() {
        return None;
    }
    let exprs = nest.reachable(&nest.roots());
    nest.loops.iter().enumerate().rev().find_map(|(depth, &var)| {
        let count = short_extent(nest, var)?;
        let (copied, shared): (Vec<_>, Vec<_>) =
            exprs.iter().partition(|&&id| nest.free(id).contains(var));
        let outside = VarSet::of(&nest.loops[..depth]);
        let repeated = shared.into_iter().filter(|&id| !nest.free(id).is_within(outside));
        let repeated: f64 =
            repeated
                .map(|id| {
                    if nest[id].loops().is_empty() { instructions(nest, id) } else { f64::INFINITY }
                })
                .sum();
        let copied: f64 = copied.into_iter().map(|id| instructions(nest, id)).sum();
        let fits = copied * count as f64 <= context.tuning.unrolled_instructions
            && nest.stores.len() * count as usize <= context.tuning.unrolled_stores;
        let pays = depth + 1 == nest.loops.len() || repeated > crate::cost::HIDDEN;
        (fits && pays).then_some((var, count))
    })
}
