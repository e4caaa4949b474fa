//! Picks the vector loop of every loop list, and moves into tiles whatever disagrees with it.
//!
//! Inside a vector loop, a fold runs across the lanes, walking its data with a stride. That is
//! right only while the data is in cache. Otherwise the fold is computed beforehand for a block of
//! the loop: one lane at a time if its own axis is the contiguous one, or else as a **sweep**, which
//! reads whole rows in turn and keeps its running results in scratch memory.

use super::lanes::{Body, Choice, Chooser};
use super::{Context, reshape, transpose, weight};
use crate::nest::{
    Atom, Expr, ExprId, Index, Method, Nest, Source, Substitution, Tile, Var, VarSet,
};
use crate::schedule::{BLOCK, fast_var};
use crate::size::Size;
use fusile_ir::DType;
use rustc_hash::FxHashMap;

/// The lanes of each vector loop. Within another vector loop, it runs as a scalar one.
pub type Widths = FxHashMap<Var, usize>;

/// The prefetcher follows this many rows at once.
pub const SWEPT_ROWS: i64 = 8;

/// A loop lighter than this is cheap to compile for two registers at a time.
const LIGHT: f64 = 400.0;

/// A chain this long outlasts what a core can look ahead over.
const LONG_CHAIN: f64 = 60.0;

/// Work that repays longer code has this many instructions for each element of large work.
const REPAYING: f64 = 400.0;

/// With more, a vector of flags is taken apart wherever it crosses a branch.
const MOST_FLAGS: usize = 32;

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
        widths.insert(choice.var, interleaved(nest, &body, choice, context));
        if context.is_large && is_scalar && body.loops.last() == Some(&choice.var) {
            let swept = stage_folds(nest, &body, choice, context);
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

/// The lanes of several registers, if the loop would wait on latency with one.
fn interleaved(nest: &Nest, body: &Body, choice: Choice, context: Context) -> usize {
    let Choice { var, width } = choice;
    let (exprs, weight) = (nest.reachable(&body.roots), weight(nest, &body.roots));
    let fills = |registers: usize| nest.trips(var) >= (8 * registers * width) as f64;
    let chooser = Chooser::new(nest, context);
    let sums_across = |&id: &ExprId| {
        matches!(nest[id], Expr::Fold(_))
            && nest.free(id).contains(var)
            && !wants_sweep(nest, id, var, context)
            && !chooser.prefers_along(id, choice)
    };
    let is_busy =
        body.is_fold || exprs.iter().any(sums_across) || weight > crate::cost::TRAFFIC * 2.0;
    let is_flag = |&id: &ExprId| body.is_fold && nest.dtype(id) == DType::Bool;
    let most = if body.roots.iter().any(is_flag) { MOST_FLAGS } else { 64 };
    // Registers run short sooner if every result is computed in this very loop.
    let most_roots = if exprs.iter().all(|&id| nest[id].loops().is_empty()) { 2 } else { 3 };
    if !context.is_large
        || !is_busy
        || !fills(2)
        || body.roots.len() > most_roots
        || 2 * width > most
    {
        return width;
    }
    // More code takes longer to compile, and makes wider edges.
    let vectors =
        exprs.iter().map(|&id| nest.reach(nest.free(id))).fold(0.0, f64::max) / width as f64;
    let repays = vectors * weight >= REPAYING * context.thresholds.large;
    let is_chain = (weight >= LONG_CHAIN || body.roots.len() == 1 && exprs.iter().any(sums_across))
        && exprs.iter().all(|&id| nest[id].bounds().is_empty())
        && exprs.iter().all(|&id| !nest.free(id).contains(var) || !nest.dtype(id).is_integer());
    match weight < LIGHT {
        true if repays && is_chain && fills(4) && 4 * width <= most => 4 * width,
        false if !repays => width,
        _ => 2 * width,
    }
}

/// Whether `fold` walks across `var` through more memory than stays in cache, and can be taken a few
/// rows at a time.
pub(super) fn wants_sweep(nest: &Nest, fold: ExprId, var: Var, context: Context) -> bool {
    let (vars, exprs) = (nest[fold].loops(), nest.reachable(&nest[fold].operands()));
    let (own, rows) = (VarSet::of(vars), nest.volume(vars));
    // Each lane then has a stream of its own.
    let is_along = |id| fast_var(nest, id, var).is_some_and(|fast| vars.contains(&fast));
    // The window before has brought in all but a row of this one.
    let slides = |address: &Index| {
        let steps = |of_fold| {
            let is_kept = move |term: &&(Atom, Size)| matches!(term.0, Atom::Var(x) if own.contains(x) == of_fold);
            address.terms.iter().filter(is_kept).map(|term| term.1)
        };
        rows <= BLOCK as f64 && steps(true).any(|step| steps(false).any(|other| other == step))
    };
    let streams = |&id: &ExprId| {
        matches!(&nest[id], Expr::Load { source: Source::Buffer(_), address, .. } | Expr::Gather { address, .. } if !slides(address))
            && nest.free(id).contains(var)
            && nest.free(id).meets(own)
            && !is_along(id)
            && nest.reach(nest.free(id)) >= context.thresholds.tile
    };
    // A sweep would run these again for every few rows.
    let is_hoisted = |&id: &ExprId| {
        !nest[id].loops().is_empty() && nest.free(id).contains(var) && !nest.free(id).meets(own)
    };
    rows > SWEPT_ROWS as f64 && exprs.iter().any(streams) && !exprs.iter().any(is_hoisted)
}

/// How much of the vector loop one tile of folds covers.
pub(super) fn block_len(context: Context) -> i64 {
    (context.thresholds.tile / 16.0) as i64
}

/// Returns the vector loop of the sweeps and its lanes, if it made any.
fn stage_folds(
    nest: &mut Nest,
    body: &Body,
    choice: Choice,
    context: Context,
) -> Option<(Var, usize)> {
    let (var, surface) = (choice.var, nest.surface(&body.roots));
    let len = Size::from(block_len(context));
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
    if groups.is_empty() || !nest.can_strip_mine(var, len) {
        return None;
    }

    let sweeps = groups.iter().filter(|group| group.0 == Method::Sweep);
    let sweeps: Vec<ExprId> = sweeps.flat_map(|group| group.2.clone()).collect();
    let width = (!sweeps.is_empty()).then(|| {
        let width = chooser.width(var, &nest.reachable(&sweeps));
        let has_room =
            sweeps.len() <= 2 && weight(nest, &sweeps) < LIGHT && 2 * width <= MOST_FLAGS;
        if has_room && !nest.sizes.less(nest.extent(var), 2 * width as i64) {
            2 * width
        } else {
            width
        }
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
