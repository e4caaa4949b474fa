//! Picks the vector loop of every loop list, and moves into tiles whatever disagrees with it.
//!
//! Inside a vector loop, a fold runs across the lanes, walking its data with a stride. That is
//! right only while the data is in cache. Otherwise the fold is computed beforehand for a block of
//! the loop: one lane at a time if its own axis is the contiguous one, or else as a **sweep**, which
//! reads whole rows in turn and keeps its running results in scratch memory.

use super::body::Body;
use super::lanes::{Choice, Chooser};
use super::sweep::wants_sweep;
use super::{Context, interleave, reshape, transpose};
use crate::nest::{Expr, ExprId, Index, Method, Nest, Source, Substitution, Tile, Var, VarSet};

use crate::size::Size;
use rustc_hash::FxHashMap;

/// The lanes of each vector loop. Within another vector loop, it runs as a scalar one.
pub type Widths = FxHashMap<Var, usize>;

/// `widths` has the loops that are already settled, with 1 for those that stay scalar.
pub(super) fn vectorise(nest: &mut Nest, mut widths: Widths, context: Context) -> Widths {
    let mut decided: VarSet = widths.keys().map(|&var| VarSet::of(&[var])).collect();
    widths.retain(|_, width| *width > 1);
    while let Some((body, free)) = next_body(nest, decided) {
        let first_new = nest.var_count();
        let is_scalar = !widths.keys().any(|&var| free.contains(var));
        let choice = Chooser::new(nest, context).choose(&body);
        decided = decided | VarSet::of(&body.loops);
        let Some(choice) = choice else { continue };
        let lanes = interleave::in_loop(nest, &body, choice, context);
        widths.insert(choice.var, lanes);
        if context.is_large && is_scalar && body.loops.last() == Some(&choice.var) {
            let swept = stage_folds(nest, &body, choice, lanes, context);
            widths.extend(swept);
            if nest.var_count() == first_new {
                transpose::stage(nest, &body, context);
            }
            if nest.var_count() == first_new {
                let rows = reshape::stage(nest, &body, context);
                widths.extend(rows.into_iter().map(|var| (var, reshape::ROWS as usize)));
            }
            decided = decided | nest.vars_since(first_new);
        }
    }
    widths
}

/// The outermost loops that are not yet `decided`, and the variables that their owners depend on.
fn next_body(nest: &Nest, decided: VarSet) -> Option<(Body, VarSet)> {
    let is_open = |vars: &[Var]| !VarSet::of(vars).is_within(decided);
    if is_open(&nest.loops) {
        return Some((Body::of_stores(nest), VarSet::default()));
    }
    let exprs = nest.reachable(&nest.roots());
    let outermost = *exprs.iter().rfind(|&&id| is_open(nest[id].loops()))?;
    let owners: Vec<ExprId> =
        exprs.into_iter().filter(|&id| nest[id].loops() == nest[outermost].loops()).collect();
    Some((Body::of(nest, &owners), owners.iter().map(|&id| nest.free(id)).collect()))
}

/// How much of the vector loop a tile covers whose `folds` are computed one by one. A tile is the least that a
/// thread can take, so long folds get a short one, though never of less than its reader's `lanes`.
fn one_by_one_len(nest: &Nest, folds: &[ExprId], var: Var, lanes: usize, context: Context) -> i64 {
    let inside = nest.reachable(folds).into_iter().filter(|&id| nest.free(id).contains(var));
    let outside = nest.free(folds[0]);
    let longest = inside.map(|id| nest.reach(nest.free(id) | outside)).fold(1.0, f64::max);
    let count = (context.tuning.large * nest.reach(outside) / longest) as usize;
    context.tuning.fold_tile.min(count.max(lanes).next_power_of_two() as i64)
}

/// Returns the vector loop of the sweeps and its lanes, if it made any.
fn stage_folds(
    nest: &mut Nest,
    body: &Body,
    choice: Choice,
    lanes: usize,
    context: Context,
) -> Option<(Var, usize)> {
    let (var, surface) = (choice.var, nest.surface(&body.roots));
    let mut groups: Vec<(Method, ExprId, Vec<ExprId>)> = Vec::new();
    let chooser = Chooser::new(nest, context);
    for &id in surface.iter().filter(|&&id| nest.free(id).contains(var)) {
        let fold = match nest[id] {
            Expr::Fold(_) => id,
            Expr::Found(fold) => fold,
            _ => continue,
        };
        let method = match () {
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
    let len = Size::from(groups.iter().map(len_of).max()?);
    if !nest.can_strip_mine(var, len) {
        return None;
    }

    let sweeps = groups.iter().filter(|group| group.0 == Method::Sweep);
    let sweeps: Vec<ExprId> = sweeps.flat_map(|group| group.2.clone()).collect();
    let width = (!sweeps.is_empty()).then(|| {
        let width = chooser.width(var, &nest.reachable(&sweeps));
        interleave::in_sweep(nest, &sweeps, Choice { var, width }, context)
    });

    let block = nest.strip_mine(var, len);
    let [one_by_one, swept] = [(); 2].map(|()| nest.new_var(nest.extent(var), nest.window(var)));
    let start = nest.window_start(var);
    let address = |nest: &Nest, var: Var| nest.add_scaled(Index::from(var), &start, -1);
    let mut change = Substitution::of(var, var, &[block, var]);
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
        let tile = nest.add(Expr::Tile(tile), nest.dtype(members[0]));
        for (number, &member) in members.iter().enumerate() {
            let read = nest.load(
                Source::Tile(tile, number),
                address(nest, var),
                Some(Vec::new()),
                nest.dtype(member),
            );
            change.exprs.insert(member, read);
        }
    }
    nest.substitute(&change);
    width.map(|width| (swept, width))
}
