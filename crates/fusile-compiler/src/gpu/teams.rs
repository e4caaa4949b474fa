//! Decides how many threads work on each row of a kernel.
//!
//! A **row** is one value of the loops that the kernel's folds depend on. Its **team** shares out
//! those folds, merges their states, and then shares out the row's stores. With no inner loops that
//! is a segmented reduction, with some it is softmax, and with a team of one it is elementwise work.
//!
//! | A row has | Its team is | And merges |
//! |---|---|---|
//! | few elements, or they lie across memory | one thread | nothing |
//! | more, or there are very many rows | a subgroup, or a part of one | by exchanging registers |
//! | many | the workgroup | then also through its memory |

use super::Context;
use crate::nest::SHORT;
use crate::nest::{Expr, ExprId, Nest, Var, VarSet};
use crate::schedule::scans::regroups;

pub fn folds(nest: &Nest) -> Vec<ExprId> {
    let mut exprs = nest.reachable(&nest.roots());
    exprs.retain(|&id| matches!(nest[id], Expr::Fold(_)));
    exprs
}

/// How many of the nest's loops must be open to compute `id`, unless it needs a fold's too.
pub fn depth_of(nest: &Nest, id: ExprId) -> Option<usize> {
    (0..=nest.loops.len()).find(|&depth| nest.free(id).is_within(VarSet::of(&nest.loops[..depth])))
}

/// How many of the nest's loops pick a row.
pub fn row_depth(nest: &Nest) -> usize {
    let depths = folds(nest).into_iter().filter_map(|id| depth_of(nest, id));
    depths.filter(|&depth| depth < nest.loops.len()).max().unwrap_or(nest.loops.len())
}

/// Roughly how many elements behind `roots` lie close together along `var`.
pub fn near_along(nest: &Nest, roots: &[ExprId], var: Var) -> f64 {
    let near = |id: ExprId| {
        let (Expr::Load { address, .. } | Expr::Gather { address, .. }) = &nest[id] else {
            return None;
        };
        let stride = nest.stride(address, var)?.constant()?.abs();
        (1..=SHORT).contains(&stride).then(|| nest.reach(nest.free(id)))
    };
    nest.reachable(roots).into_iter().filter_map(near).sum()
}

/// Whether `fold` reads memory best with neighbouring threads on neighbouring results.
pub fn folds_across(nest: &Nest, fold: ExprId, context: Context) -> bool {
    let near = |var| near_along(nest, &[fold], var);
    let along = nest[fold].loops().iter().copied().map(near).fold(0.0, f64::max);
    let last = nest.loops.iter().rfind(|&&var| nest.free(fold).contains(var));
    last.is_some_and(|&last| {
        nest.trips(last) >= context.tuning.coalesced_elements && near(last) > along
    })
}

/// Whether scans along `var` read memory best with neighbouring threads on neighbouring lines.
pub fn scans_across(nest: &Nest, var: Var, context: Context) -> bool {
    let inner = nest.loops.rsplit(|&other| other == var).next().expect("there is one piece");
    nest.volume(inner) >= context.tuning.coalesced_elements
}

/// The team for rows that are picked by the first `depth` loops.
pub fn for_rows(nest: &Nest, depth: usize, context: Context) -> usize {
    let (outer, inner) = nest.loops.split_at(depth);
    let len = |&id: &ExprId| nest.volume(nest[id].loops());
    let shared =
        folds(nest).into_iter().filter(|&id| depth_of(nest, id).is_some_and(|own| own <= depth));
    let Some(longest) = shared.max_by(|a, b| len(a).total_cmp(&len(b))) else { return 1 };
    let (rows, len) = (nest.volume(outer), len(&longest).max(nest.volume(inner)));
    let has_many = |threads: usize| 8.0 * rows * threads as f64 >= context.tuning.resident_threads;
    let subgroup = context.gpu.subgroup;
    match () {
        _ if inner.is_empty()
            && folds_across(nest, longest, context)
            && (has_many(1) || len <= context.tuning.lane_elements) =>
        {
            1
        }
        _ if len > context.tuning.lane_elements * subgroup as f64 => context.gpu.threads,
        _ if len > 4.0 * subgroup as f64 && !has_many(subgroup) => context.gpu.threads,
        _ => part_of_subgroup(nest, len / 4.0, context),
    }
}

/// The team for each line or run of the scans `ids`, which follow `var`.
pub fn for_scans(nest: &Nest, var: Var, ids: &[ExprId], context: Context) -> usize {
    let lines: f64 =
        nest.loops.iter().filter(|&&other| other != var).map(|&x| nest.trips(x)).product();
    let has_many = nest.window(var).is_some() || 32.0 * lines >= context.tuning.resident_threads;
    if scans_across(nest, var, context) && has_many || !ids.iter().all(|&id| regroups(nest, id)) {
        return 1;
    }
    part_of_subgroup(nest, nest.trips(var), context)
}

/// About `wanted` threads. Small work always gets a whole subgroup, so that one kernel serves it all.
fn part_of_subgroup(nest: &Nest, wanted: f64, context: Context) -> usize {
    let subgroup = context.gpu.subgroup;
    if context.is_large(nest) {
        (wanted as usize).next_power_of_two().min(subgroup)
    } else {
        subgroup
    }
}
