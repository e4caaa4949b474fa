//! Tiles a load that reads a transpose through a reshape that no loop could be split to match, as
//! in `a.T.reshape(-1)[1:]`.
//!
//! Read in flat order, such a load divides and misses the cache at every element. Instead the few
//! rows that a block of the loop touches are copied into scratch memory in flat order, a column at
//! a time, which uses each cache line whole. The loop then reads that copy in sequence.

use super::Context;
use super::body::Body;
use crate::nest::SHORT;
use crate::nest::{
    Atom, Bound, Delinearised, Expr, ExprId, Index, Method, Nest, Source, Substitution, Tile, Var,
    VarSet, Vars,
};
use crate::size::Size;

/// The rows in a tile. They fill the lanes of the loop that copies them.
const ROWS: i64 = 16;

/// A load whose source is contiguous from one row to the next.
struct Crossing {
    load: ExprId,
    /// The number of its components.
    of: usize,
    /// The first axis of a row.
    split: usize,
    row_len: Size,
}

/// Stages what it can of `body`.
pub(super) fn tile_reshapes(nest: &mut Nest, body: &Body, context: Context) {
    let crossings: Vec<Crossing> = nest
        .surface(&body.roots)
        .into_iter()
        .filter_map(|id| crossing(nest, id, context))
        .collect();
    let longest_block = |depth: usize| {
        block_len(nest, crossings.first()?, &body.loops[depth..]).map(|len| (depth, len))
    };
    let Some((depth, len)) = (0..body.loops.len()).find_map(longest_block) else {
        return;
    };
    let (var, inner) = (body.loops[depth], &body.loops[depth..]);
    if !nest.can_strip_mine(var, len) {
        return;
    }
    let fits =
        |x: &&Crossing| block_len(nest, x, inner).is_some_and(|own| !nest.sizes.less(own, len));
    let crossings: Vec<&Crossing> = crossings.iter().filter(fits).take(SHORT as usize).collect();

    let block = nest.strip_mine(var, len);
    let mut change = Substitution::of(var, var, &[block, var]);
    for crossing in crossings {
        change.exprs.insert(crossing.load, through_tile(nest, crossing, inner));
    }
    nest.substitute(&change);
}

/// Whether `load` is one that might be staged.
pub(super) fn applies(nest: &Nest, load: ExprId, context: Context) -> bool {
    crossing(nest, load, context).is_some()
}

fn crossing(nest: &Nest, load: ExprId, context: Context) -> Option<Crossing> {
    let Expr::Load { source: Source::Buffer(_), address, .. } = &nest[load] else { return None };
    let (of, axis) = address.terms.iter().find_map(|term| match *term {
        (Atom::Component { of, axis }, Size::Constant(1 | -1)) => Some((of, axis)),
        _ => None,
    })?;
    let row_len = nest.sizes.product(nest.delinearised[of].shape[axis + 1..].iter().copied());
    let [shortest, longest] = context.tuning.reshaped_row;
    (shortest..=longest).contains(&nest.sizes.estimate(row_len)).then_some(Crossing {
        load,
        of,
        split: axis + 1,
        row_len,
    })
}

/// The terms of `flat` in the variables `vars`.
fn part(flat: &Index, vars: &[Var]) -> Index {
    let terms =
        flat.terms.iter().filter(|term| matches!(term.0, Atom::Var(var) if vars.contains(&var)));
    Index { offset: Size::ZERO, terms: terms.copied().collect() }
}

/// How many iterations of the first of `loops` one tile can serve, if it would use most of the tile.
fn block_len(nest: &Nest, crossing: &Crossing, loops: &[Var]) -> Option<Size> {
    let (sizes, flat) = (nest.sizes, &nest.delinearised[crossing.of].flat);
    let Expr::Load { address, .. } = &nest[crossing.load] else { unreachable!("it is a load") };
    let is_outer = |atom: Atom| !nest.vars_of(&Index::of(atom)).meets(VarSet::of(loops));
    let is_ours = |atom| matches!(atom, Atom::Component { of, .. } if of == crossing.of);
    let is_plain = flat.terms.iter().all(|term| matches!(term.0, Atom::Var(_)) || is_outer(term.0))
        && address.terms.iter().all(|term| is_ours(term.0) || is_outer(term.0));
    let step = sizes.abs(flat.step(loops[0]));
    if !is_plain || step == Size::ZERO {
        return None;
    }
    let [least, greatest] = nest.range(&part(flat, &loops[1..]), &[]);
    // The first row may be entered anywhere, so it does not count.
    let room = sizes.sub(sizes.mul(crossing.row_len, ROWS - 1), sizes.sub(greatest, least));
    let len = sizes.div_floor(room, step);
    let served = sizes.estimate(len).min(nest.trips(loops[0])) * nest.volume(&loops[1..]);
    (!sizes.less(len, 1) && served >= 2.0 * sizes.estimate(crossing.row_len)).then_some(len)
}

/// A read that replaces the load. The first of `loops` is strip-mined.
fn through_tile(nest: &mut Nest, crossing: &Crossing, loops: &[Var]) -> ExprId {
    let Crossing { load, of, split, row_len } = *crossing;
    let (sizes, dtype, Delinearised { flat, shape, .. }) =
        (nest.sizes, nest.dtype(load), nest.delinearised[of].clone());
    let Expr::Load { source, address, guard } = nest[load].clone() else {
        unreachable!("it is a load")
    };

    let (step, len) = (flat.step(loops[0]), nest.window(loops[0]).expect("it is strip-mined").len);
    let lowest = nest.shifted(
        &nest.window_start(loops[0]),
        if sizes.less(step, 0) { sizes.sub(len, 1) } else { Size::ZERO },
    );
    let outside = nest.add_scaled(flat.clone(), &part(&flat, loops), -1);
    let least = nest.shifted(
        &nest.add_scaled(outside, &lowest, step),
        nest.range(&part(&flat, &loops[1..]), &[])[0],
    );
    let row_count = sizes.product(shape[..split].iter().copied());
    // A component stays within its axis, so the last tile is moved back rather than left to overhang.
    let starts =
        if sizes.less(ROWS.into(), row_count) { sizes.sub(row_count, ROWS - 1) } else { row_count };
    let first_row = nest.divide(&least, vec![starts, row_len], true).swap_remove(0);

    let vars: Vars = [ROWS.into()]
        .iter()
        .chain(&shape[split..])
        .map(|&extent| nest.new_var(extent, None))
        .collect();
    let row = nest.add_scaled(vars[0].into(), &first_row, 1);
    let mut components = nest.unflatten(&row, &shape[..split]);
    components.extend(vars[1..].iter().map(|&var| Index::from(var)));
    let in_tile = |index: &Index| {
        index.terms.iter().fold(Index::fixed(index.offset), |sum, &(atom, step)| match atom {
            Atom::Component { of: owner, axis } if owner == of => {
                nest.add_scaled(sum, &components[axis], step)
            }
            _ => nest.add_scaled(sum, &Index::of(atom), step),
        })
    };
    // The bounds that protect the address are over the same atoms as it is.
    let bounds = guard.iter().map(|bound| Bound(in_tile(&bound.0)));
    let bounds = bounds.filter(|bound| !nest.vars_of(&bound.0).meets(VarSet::of(loops)));
    let (element, inside) =
        (in_tile(&address), nest.condition(bounds.chain(nest.within(&row, row_count))));
    let is_square = inside == Some(Vec::new()) && nest.stride(&element, vars[0]).is_some();
    let values = vec![nest.load(source, element, inside, dtype)];

    let extents: Vec<Size> = vars.iter().map(|&var| nest.extent(var)).collect();
    let written = nest.flatten(&vars.iter().map(|&var| var.into()).collect::<Vec<_>>(), &extents);
    let len = sizes.mul(row_len, ROWS);
    nest.set_lanes(vars[0], ROWS as usize);
    nest.keep_scalar(&vars);
    let (mut vars, mut method) = (vars, Method::Direct);
    if is_square {
        let last = vars.len() - 1;
        vars[..last].rotate_left(1);
        method = Method::Transpose;
    }
    let tile = nest.add(Expr::Tile(Tile { vars, values, address: written, len, method }), dtype);
    let read = nest.add_scaled(flat, &first_row, sizes.mul(row_len, -1));
    nest.load(Source::Tile(tile, 0), read, Some(guard), dtype)
}
