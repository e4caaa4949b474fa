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
use crate::schedule::scans::{inside, regroups};

/// The rough sizes from which a fold's blocks and team follow.
pub struct Extents {
    pub results: f64,
    /// The elements in each result.
    pub len: f64,
    /// Whether the work repays specialised code and extra passes.
    pub is_large: bool,
}

impl Extents {
    /// Those of the fold's [order](crate::nest::FoldOrder) if it has one, and otherwise of the loops:
    /// its own, and the `outer` ones.
    pub fn of(nest: &Nest, fold: ExprId, outer: &[Var], context: Context) -> Extents {
        match nest.order(fold) {
            Some(order) => Extents {
                results: nest.sizes.class(order.results),
                len: nest.sizes.class(order.len),
                is_large: order.work(nest.sizes) >= context.tuning.large,
            },
            None => Extents {
                results: nest.volume(outer),
                len: nest.volume(nest[fold].loops()),
                is_large: context.is_large(nest),
            },
        }
    }
}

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
    if let Some(order) = nest.order(fold) {
        return !order.is_along;
    }
    let near = |var| near_along(nest, &[fold], var);
    let along = nest[fold].loops().iter().copied().map(near).fold(0.0, f64::max);
    let last = nest.loops.iter().rfind(|&&var| nest.free(fold).contains(var));
    last.is_some_and(|&last| {
        nest.trips(last) >= context.tuning.coalesced_elements && near(last) > along
    })
}

/// Whether scans along `var` read memory best with neighbouring threads on neighbouring lines.
pub fn scans_across(nest: &Nest, var: Var, context: Context) -> bool {
    nest.size_class(inside(nest, var)) >= context.tuning.coalesced_elements
}

/// The team for rows that are picked by the first `depth` loops.
pub fn for_rows(nest: &Nest, depth: usize, context: Context) -> usize {
    let (outer, inner) = nest.loops.split_at(depth);
    let len = |&id: &ExprId| nest.volume(nest[id].loops());
    let is_shared = |&id: &ExprId| depth_of(nest, id).is_some_and(|own| own <= depth);
    let shared: Vec<ExprId> = folds(nest).into_iter().filter(is_shared).collect();
    let Some(&longest) = shared.iter().max_by(|a, b| len(a).total_cmp(&len(b))) else { return 1 };
    let extents = Extents::of(nest, longest, outer, context);
    let extents = Extents { len: extents.len.max(nest.size_class(inner)), ..extents };
    let team =
        for_extents(&extents, inner.is_empty() && folds_across(nest, longest, context), context);
    shared.iter().filter_map(|&id| for_order(nest, id, context)).fold(team, usize::max)
}

/// The team that must share `fold`, if it has an order. A larger team does so in each of its parts.
pub fn for_order(nest: &Nest, fold: ExprId, context: Context) -> Option<usize> {
    let order = nest.order(fold)?;
    if order.is_fixed {
        return Some(1);
    }
    Some(for_extents(&Extents::of(nest, fold, &[], context), !order.is_along, context))
}

fn for_extents(
    &Extents { results, len, is_large }: &Extents,
    is_across: bool,
    context: Context,
) -> usize {
    let (tuning, subgroup) = (context.tuning, context.gpu.subgroup);
    let has_many = |threads: usize| 8.0 * results * threads as f64 >= tuning.resident_threads;
    match () {
        _ if is_across && (has_many(1) || len <= tuning.lane_elements) => 1,
        _ if len > tuning.lane_elements * subgroup as f64 => context.gpu.threads,
        _ if len > 4.0 * subgroup as f64 && !has_many(subgroup) => context.gpu.threads,
        _ => part_of_subgroup(len / 4.0, is_large, context),
    }
}

/// The team for each line or run of the scans `ids`, which follow `var`.
pub fn for_scans(nest: &Nest, var: Var, ids: &[ExprId], context: Context) -> usize {
    let (volume, len) = (nest.size_class(&nest.loops), nest.size_class(&[var]));
    let lines = volume / len;
    let has_many = nest.window(var).is_some() || 32.0 * lines >= context.tuning.resident_threads;
    if scans_across(nest, var, context) && has_many || !ids.iter().all(|&id| regroups(nest, id)) {
        return 1;
    }
    part_of_subgroup(len, volume >= context.tuning.large, context)
}

/// About `wanted` threads. Small work always gets a whole subgroup, so that one kernel serves it all.
fn part_of_subgroup(wanted: f64, is_large: bool, context: Context) -> usize {
    let subgroup = context.gpu.subgroup;
    if is_large { (wanted as usize).next_power_of_two().min(subgroup) } else { subgroup }
}
