//! Computes a fold's operand into a tile, where it wants other loops or lanes than the fold's
//! [order](super::order) allows. The tile's loops are free, and the fold then reads it in sequence.
//!
//! | The operand | As in | Its tile holds |
//! |---|---|---|
//! | has short rows that are not contiguous | `(x - row).sum()` | the whole rows around a stretch |
//! | has loops of its own | `x.max(axis=1).sum()` | a stretch |
//! | is a long chain, which wants more registers | `exp(sin(x)).sum()` | a stretch |

use super::{Context, order, weight};
use crate::nest::{Expr, ExprId, Index, Method, Nest, Substitution, Tile, Var, Vars};
use crate::size::Size;

pub(super) fn tile_operands(nest: &mut Nest, context: Context) {
    let mut done = Vec::new();
    // Outer folds go first, since their tiles copy the folds inside.
    while let Some(fold) = next_fold(nest, &done) {
        done.push(nest.innermost(fold));
        tile_operand(nest, fold, context);
    }
}

fn next_fold(nest: &Nest, done: &[Var]) -> Option<ExprId> {
    let mut folds = nest.ordered_folds().into_iter().map(|(id, _)| id);
    folds.rfind(|&id| nest.is_along(id) && !done.contains(&nest.innermost(id)))
}

/// Serves `fold`, and all that share its loops.
fn tile_operand(nest: &mut Nest, fold: ExprId, context: Context) {
    let (sizes, tuning, var) = (nest.sizes, context.tuning, nest.innermost(fold));
    let is_sibling =
        |&id: &ExprId| nest[id].loops() == nest[fold].loops() && nest.free(id) == nest.free(fold);
    let siblings =
        nest.reachable(&nest.roots()).into_iter().filter(|&id| nest[id].loops().contains(&var));
    let (siblings, others): (Vec<ExprId>, Vec<ExprId>) = siblings.partition(is_sibling);
    let varies = |id: ExprId| nest.free(id).contains(var) && !matches!(nest[id], Expr::Position(_));
    // Folds that depend on other loops are computed elsewhere, and need tiles of their own.
    let groups = [siblings].into_iter().chain(others.into_iter().map(|id| vec![id]));
    let operands = |folds: Vec<ExprId>| {
        let mut values: Vec<ExprId> =
            folds.into_iter().flat_map(|id| nest[id].operands()).filter(|&id| varies(id)).collect();
        values.sort_unstable();
        values.dedup();
        Some(values).filter(|values| !values.is_empty())
    };
    let groups: Vec<Vec<ExprId>> = groups.filter_map(operands).collect();
    let values = groups.concat();

    let (len, rows) = (order::stretch(nest, fold, context), order::short_rows(nest, fold, context));
    let has_loops =
        nest.surface(&values).into_iter().any(|id| varies(id) && !nest[id].loops().is_empty());
    let vectors = nest.reach(nest.free(fold)) * nest.volume(nest[fold].loops())
        / order::lanes(nest, fold, context) as f64;
    let chain = weight(nest, &values);
    let is_long_chain = chain >= tuning.long_chain
        && vectors * chain >= tuning.repaying_work
        && nest.trips(var) >= len as f64;
    if rows.is_none() && !has_loops && !is_long_chain || nest.is_out_of_vars() {
        return;
    }

    let mut change = Substitution::default();
    let is_cut = sizes.less(len.into(), nest.span(var));
    if is_cut {
        if !nest.can_strip_mine(var, len.into()) {
            return;
        }
        let block = nest.strip_mine(var, len.into());
        change = Substitution::of(var, var, &[block, var]);
    }
    for values in groups {
        let Cover { vars, at, start, len } = match rows {
            Some(of) => whole_rows(nest, var, of),
            None => stretch(nest, var),
        };
        let (written, read) =
            (nest.add_scaled(at.clone(), &start, -1), nest.add_scaled(var.into(), &start, -1));
        let copies = nest.rewrite(&values, &Substitution::of(var, at, &[]));
        let tile = Tile { vars, values: copies, address: written, len, method: Method::Direct };
        change.exprs.extend(values.into_iter().zip(nest.read_tile(tile, &read, Some(Vec::new()))));
    }
    nest.substitute(&change);
}

/// The loops of a tile that holds at least the present window of a variable.
struct Cover {
    vars: Vars,
    /// The variable's value in each iteration of those loops.
    at: Index,
    /// Its value at the tile's first element.
    start: Index,
    len: Size,
}

fn stretch(nest: &mut Nest, var: Var) -> Cover {
    let copy = nest.new_var(nest.extent(var), nest.window(var));
    Cover {
        vars: [copy][..].into(),
        at: copy.into(),
        start: nest.window_start(var),
        len: nest.span(var),
    }
}

/// Rows of the delinearised position `of`. The first and the last may lie partly outside the window.
fn whole_rows(nest: &mut Nest, var: Var, of: usize) -> Cover {
    let (sizes, mut shape) = (nest.sizes, nest.delinearised[of].shape.clone());
    let (row_len, mut start) = (sizes.product(shape[1..].iter().copied()), Index::fixed(0));
    let rows = nest.window(var).map(|window| sizes.add(sizes.div_floor(window.len, row_len), 2));
    if let Some(rows) = rows.filter(|&rows| sizes.less(rows, shape[0])) {
        // A component stays within its axis, so the last tile is moved back rather than left to overhang.
        let starts = sizes.add(sizes.sub(shape[0], rows), 1);
        let first_row =
            nest.divide(&nest.window_start(var), vec![starts, row_len], true).swap_remove(0);
        (start, shape[0]) = (nest.add_scaled(start, &first_row, row_len), rows);
    }
    let vars: Vars = shape.iter().map(|&extent| nest.new_var(extent, None)).collect();
    let offset = nest.flatten(&vars.iter().map(|&var| var.into()).collect::<Vec<_>>(), &shape);
    Cover { vars, at: nest.add_scaled(offset, &start, 1), start, len: sizes.product(shape) }
}
