//! Tiles loops whose operands disagree on their fast axis.
//!
//! A load that is contiguous along an outer loop is first transposed into scratch memory, a block
//! at a time, so that both it and the vector loop use every cache line whole. Tiling the loops
//! alone is not enough: with power-of-two strides a block's lines all fall in the same cache sets.
//!
//! Where both loops belong to one list they are cut into **squares**. Where work is hoisted between
//! them, as with the folds of a row, or where squares would change a sum's order,
//! a **strip** of a few whole rows is transposed instead.

use super::Context;
use super::body::Body;
use crate::nest::{
    Expr, ExprId, Index, Method, Nest, Source, Substitution, Tile, Var, VarSet, Vars,
};
use crate::schedule::fast_var;
use crate::size::Size;

/// The side of the largest block that is transposed in registers. A tile has a margin this wide
/// around the two axes that are swapped, where a block at the edge of the array may land.
pub const MARGIN: i64 = 16;

/// Whether `load` could go through a tile, if `vector` were the last loop of `body`. Strips are whole rows.
pub(super) fn applies(nest: &Nest, load: ExprId, body: &Body, vector: Var) -> bool {
    fast_var(nest, load, vector)
        .is_some_and(|fast| body.loops.contains(&fast) || nest.window(vector).is_none())
}

/// Stages the loads that disagree with the last loop of `body`.
pub(super) fn transpose_loads(nest: &mut Nest, body: &Body, context: Context) {
    let vector = body.loops[body.loops.len() - 1];
    let surface = nest.surface(&body.roots);
    let loads: Vec<(ExprId, Var)> =
        surface.iter().filter_map(|&id| Some((id, fast_var(nest, id, vector)?))).collect();
    let mut fast: Vars = body
        .loops
        .iter()
        .copied()
        .filter(|&var| loads.iter().any(|load| load.1 == var))
        .take(2)
        .collect();
    let is_hoisted =
        |id: ExprId| !nest[id].loops().is_empty() && nest.free(id).meets(VarSet::of(&body.loops));

    if !fast.is_empty() && body.ordered.is_none() && !surface.iter().any(|&id| is_hoisted(id)) {
        fast.push(vector);
        squares(nest, body, &fast, &loads, context.tuning.square_elements);
    } else if let Some(&(_, outer)) = loads.first()
        && nest.trips(vector) * MARGIN as f64 <= context.tuning.strip_elements
    {
        strips(nest, outer, vector, &loads);
    }
}

fn squares(nest: &mut Nest, body: &Body, tiled: &[Var], loads: &[(ExprId, Var)], area: f64) {
    let side = (1i64 << ((area as i64).ilog2() / tiled.len() as u32)).max(MARGIN);
    let fitting = |var| {
        [side, side.min(64)].map(Size::from).into_iter().find(|&len| nest.can_strip_mine(var, len))
    };
    let Some(sides) = tiled.iter().map(|&var| fitting(var)).collect::<Option<Vec<_>>>() else {
        return;
    };
    let mut inner: Vars =
        tiled.iter().zip(sides).map(|(&var, len)| nest.strip_mine(var, len)).collect();
    inner.extend_from_slice(tiled);

    let mut change = Substitution::default();
    for &var in tiled {
        let loops = if body.loops.last() == Some(&var) { &inner[..] } else { &[] };
        change.vars.extend(Substitution::of(var, var, loops).vars);
    }
    let copies = copy_vars(nest, tiled);
    for &(load, fast) in loads.iter().filter(|load| tiled.contains(&load.1)) {
        change.exprs.insert(load, through_tile(nest, load, fast, &copies));
    }
    nest.substitute(&change);
}

fn strips(nest: &mut Nest, outer: Var, vector: Var, loads: &[(ExprId, Var)]) {
    let Some(list) = nest.loop_lists().into_iter().find(|list| list.contains(&outer)) else {
        return;
    };
    // Cutting this loop would cut the blocks of a sum.
    if nest.ordered_folds().into_iter().any(|(fold, _)| nest.innermost(fold) == outer) {
        return;
    }
    let depth = list.iter().position(|&var| var == outer).expect("just found");
    let mut change = Substitution::default();
    let block = match nest.window(outer) {
        Some(window) if window.len == MARGIN.into() && window.reach == [0, 0] => window.block,
        _ if nest.can_strip_mine(outer, MARGIN.into()) => {
            let block = nest.strip_mine(outer, MARGIN.into());
            change = Substitution::of(outer, outer, &[block, outer]);
            block
        }
        _ => return,
    };
    let copies = copy_vars(nest, &[outer, vector]);
    // The tile is filled outside `outer`, so it can depend on nothing that is set inside.
    let known = VarSet::of(&list[..depth]) | VarSet::of(&[outer, vector, block]);
    let is_whole = nest.window(vector).is_none();
    for &(load, fast) in loads {
        if fast == outer && is_whole && nest.free(load).is_within(known) {
            change.exprs.insert(load, through_tile(nest, load, fast, &copies));
        }
    }
    nest.substitute(&change);
}

/// Each variable, with a new one that has the same range.
fn copy_vars(nest: &mut Nest, vars: &[Var]) -> Vec<(Var, Var)> {
    vars.iter().map(|&var| (var, nest.copy_var(var, 1))).collect()
}

/// A read of a tile that holds `load` over `copies`, of which the last is the vector loop.
fn through_tile(nest: &mut Nest, load: ExprId, fast: Var, copies: &[(Var, Var)]) -> ExprId {
    let (sizes, dtype) = (nest.sizes, nest.dtype(load));
    let mut axes: Vec<(Var, Var)> =
        copies.iter().copied().filter(|x| nest.free(load).contains(x.0)).collect();
    let last = axes.len() - 1;
    axes[..last].sort_by_key(|axis| axis.0 == fast);

    let (mut read, mut written, mut len) = (Index::fixed(0), Index::fixed(0), Size::ONE);
    let mut change = Substitution::default();
    for (depth, &(var, copy)) in axes.iter().enumerate().rev() {
        let margin = if depth + 1 >= last { MARGIN } else { 0 };
        let start = nest.shifted(&nest.window_start(var), -margin);
        read = nest.add_scaled(read, &nest.add_scaled(var.into(), &start, -1), len);
        written = nest.add_scaled(written, &nest.add_scaled(copy.into(), &start, -1), len);
        let held = nest.window(var).map_or(nest.extent(var), |window| window.len);
        // An odd number of margins in a row's pitch spreads the rows over the cache sets.
        len = sizes.mul(len, sizes.add(held, if depth == last { 3 * margin } else { 2 * margin }));
        change.vars.extend(Substitution::of(var, copy, &[]).vars);
    }
    let values = nest.rewrite(&[load], &change);
    let vars = axes.iter().map(|axis| axis.1).collect();
    let tile = nest.add(
        Expr::Tile(Tile { vars, values, address: written, len, method: Method::Transpose }),
        dtype,
    );
    nest.load(Source::Tile(tile, 0), read, Some(Vec::new()), dtype)
}
