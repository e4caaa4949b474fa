//! Computes folds ahead of the vector loop that uses them, for a block of that loop at a time.
//!
//! A fold goes into a tile one result at a time if its own axis is the contiguous one, as in
//! `x.sum(axis=1)`, or else as a [sweep](super::sweep).

use super::body::Body;
use super::lanes::{Choice, Chooser};
use super::sweep::wants_sweep;
use super::{Context, interleave};
use crate::nest::{Expr, ExprId, Index, Method, Nest, Substitution, Tile, Var};

use crate::size::Size;

/// How much of the vector loop a tile covers whose `folds` are computed one by one. A tile is the least that a
/// thread can take, so long folds get a short one, though never of less than its reader's `lanes`.
fn one_by_one_len(nest: &Nest, folds: &[ExprId], var: Var, lanes: usize, context: Context) -> i64 {
    let inside = nest.reachable(folds).into_iter().filter(|&id| nest.free(id).contains(var));
    let outside = nest.free(folds[0]);
    let longest = inside.map(|id| nest.reach(nest.free(id) | outside)).fold(1.0, f64::max);
    let count = (context.tuning.large * nest.reach(outside) / longest) as usize;
    context.tuning.fold_tile.min(count.max(lanes).next_power_of_two() as i64)
}

/// Moves into tiles the folds of `body` that should not run across `choice`, its last loop.
pub(super) fn stage_folds(nest: &mut Nest, body: &Body, choice: Choice, context: Context) {
    let lanes = nest.lanes(choice.var).expect("it is the vector loop");
    let (var, surface) = (choice.var, nest.surface(&body.roots));
    let mut groups: Vec<(Method, ExprId, Vec<ExprId>)> = Vec::new();
    let chooser = Chooser::new(nest, context);
    for &id in surface.iter().filter(|&&id| nest.free(id).contains(var)) {
        let fold = nest.owner(id);
        let method = match () {
            _ if !matches!(nest[fold], Expr::Fold(_)) => continue,
            _ if chooser.prefers_along(fold, choice) => Method::Direct,
            _ if wants_sweep(nest, fold, var, context) => Method::Sweep,
            _ => continue,
        };
        match groups.iter_mut().find(|x| x.0 == method && nest[x.1].loops() == nest[fold].loops()) {
            Some(group) => group.2.push(id),
            None => groups.push((method, fold, vec![id])),
        }
    }
    let len_of = |(method, _, members): &(Method, ExprId, Vec<ExprId>)| match method {
        Method::Sweep => context.tuning.fold_tile,
        _ => one_by_one_len(nest, members, var, lanes, context),
    };
    let Some(len) = groups.iter().map(len_of).max().map(Size::from) else { return };
    let is_whole = context.has_rider && groups.iter().all(|group| group.0 == Method::Sweep);
    if !is_whole && !nest.can_strip_mine(var, len) {
        // A fold whose order needs the lanes for itself must not run across them.
        let folds: Vec<ExprId> = groups.iter().flat_map(|group| group.2.clone()).collect();
        if nest.reachable(&folds).into_iter().any(|id| nest.is_along(id)) {
            nest.set_lanes(var, 1);
        }
        return;
    }

    let sweeps = groups.iter().filter(|group| group.0 == Method::Sweep);
    let sweeps: Vec<ExprId> = sweeps.flat_map(|group| group.2.clone()).collect();
    let width = (!sweeps.is_empty()).then(|| {
        let width = chooser.width(var, &nest.reachable(&sweeps));
        interleave::in_sweep(nest, &sweeps, Choice { var, width }, context)
    });

    let block = (!is_whole).then(|| nest.strip_mine(var, len));
    let (len, loops) = block.map_or((nest.span(var), vec![var]), |block| (len, vec![block, var]));
    let [one_by_one, swept] = [1, width.unwrap_or(1)].map(|lanes| nest.copy_var(var, lanes));
    let start = nest.window_start(var);
    let address = |nest: &Nest, var: Var| nest.add_scaled(Index::from(var), &start, -1);
    let mut change = Substitution::of(var, var, &loops);
    for (method, _, members) in &groups {
        let own = if *method == Method::Sweep { swept } else { one_by_one };
        let values = nest.rewrite(members, &Substitution::of(var, own, &[]));
        let tile = Tile {
            vars: [own][..].into(),
            values,
            address: address(nest, own),
            len,
            method: *method,
        };
        let reads = nest.read_tile(tile, &address(nest, var), Some(Vec::new()));
        change.exprs.extend(members.iter().copied().zip(reads));
    }
    nest.substitute(&change);
}
