//! Gives a vector loop the lanes of several registers, where with one it would wait on latency.
//!
//! The copies are independent chains, side by side. They cost registers and time to compile, and make
//! a loop's edges wider, so only long loops get them.

use super::body::Body;
use super::lanes::{Choice, Chooser};
use super::sweep::wants_sweep;
use super::{Context, weight};
use crate::nest::{Expr, ExprId, Nest};
use fusile_ir::DType;

/// The most lanes that a mask can count.
const MOST_LANES: usize = 64;

/// With more, a vector of flags is taken apart wherever it crosses a branch.
const MOST_FLAGS: usize = 32;

/// Widens `choice`, the vector loop of `body`, if that pays.
pub(super) fn interleave(nest: &mut Nest, body: &Body, choice: Choice, context: Context) {
    nest.set_lanes(choice.var, in_loop(nest, body, choice, context));
}

fn in_loop(nest: &Nest, body: &Body, choice: Choice, context: Context) -> usize {
    let (Choice { var, width }, chooser) = (choice, Chooser::new(nest, context));
    let (exprs, weight) = (nest.reachable(&body.roots), weight(nest, &body.roots));
    let folds_flags = body.is_fold && body.roots.iter().any(|&id| nest.dtype(id) == DType::Bool);
    let fits = |registers: usize| {
        registers * width <= if folds_flags { MOST_FLAGS } else { MOST_LANES }
            && nest.trips(var) >= (context.tuning.interleaved_vectors * registers * width) as f64
    };
    // Registers run short sooner if every result is computed in this very loop.
    let most_roots = if exprs.iter().all(|&id| nest[id].loops().is_empty()) { 2 } else { 3 };
    if !context.is_large || !fits(2) || body.roots.len() > most_roots {
        return width;
    }

    let folds_across = exprs.iter().any(|&id| {
        matches!(nest[id], Expr::Fold(_))
            && nest.free(id).contains(var)
            && !wants_sweep(nest, id, var, context)
            && !chooser.prefers_along(id, choice)
    });
    let is_busy = body.is_fold || folds_across || weight > context.tuning.busy_loop;
    // Integers have little latency to hide, and pieces have edges.
    let is_smooth = |&id: &ExprId| {
        nest[id].bounds().is_empty()
            && !(nest.free(id).contains(var) && nest.dtype(id).is_integer())
    };
    let is_chain = (weight >= context.tuning.long_chain || folds_across && body.roots.len() == 1)
        && exprs.iter().all(is_smooth);
    let points = exprs.iter().map(|&id| nest.reach(nest.free(id))).fold(0.0, f64::max);
    let repays = points / width as f64 * weight >= context.tuning.repaying_work;
    match weight < context.tuning.light_loop {
        true if repays && is_chain && fits(4) => 4 * width,
        is_light if is_busy && (is_light || repays) => 2 * width,
        _ => width,
    }
}

/// The lanes for a sweep of `folds`.
pub(super) fn in_sweep(
    nest: &Nest,
    folds: &[ExprId],
    Choice { var, width }: Choice,
    context: Context,
) -> usize {
    let has_room = folds.len() <= 2
        && weight(nest, folds) < context.tuning.light_loop
        && 2 * width <= MOST_FLAGS;
    if has_room && !nest.sizes.less(nest.extent(var), 2 * width as i64) { 2 * width } else { width }
}
