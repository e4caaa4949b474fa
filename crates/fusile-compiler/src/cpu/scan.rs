//! Schedules scans.
//!
//! A scan is computed a short block at a time into a tile, which the rest of the kernel then reads.
//! One thread takes a line's blocks in order, and the running result passes from each to the next.
//! Along the innermost loop the steps are taken within registers. Along an outer one, a tile is a few
//! rows of a strip of columns, with one running result in each lane.
//!
//! Where lines are too few to keep threads busy, each is cut into [runs](crate::schedule::scans).
//!
//! A float sum is compensated after every 32 vectors or 64 rows, whatever the size of its tile. A float
//! product is taken strictly in order, on one thread for each line.

use super::{Context, loops};
use crate::nest::SHORT;
use crate::nest::{Expr, ExprId, Method, Nest, Scan, Substitution, Tile, Var, VarSet, Vars};
use crate::order::{MOST_ROWS, run_len, unrolls_columns};
use crate::schedule::scans::{in_runs, inside, regroups, scan, scans};
use crate::size::Size;
use fusile_ir::State;

/// Tiles have room for this many elements after each row, so that they are written with no masks.
const OVERHANG: i64 = 64;

/// Writes out the few columns of a scan across memory, which could not fill a vector.
pub(super) fn unroll_columns(nest: &mut Nest, context: Context) {
    let Some((var, _)) = scans(nest) else { return };
    let columns = inside(nest, var).to_vec();
    if unrolls_columns(nest.sizes, nest.count(&nest.loops), nest.count(&columns), context.tuning) {
        for column in columns.into_iter().rev() {
            let count = loops::short_extent(nest, column).expect("together they are few");
            loops::unroll(nest, column, count);
        }
    }
}

/// Cuts the scans' loop into runs if need be, and returns the nests that must then come first.
pub(super) fn split_scans<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let Some((var, ids)) = scans(nest) else { return Vec::new() };
    let shape = [nest.count(&nest.loops), nest.extent(var), nest.count(inside(nest, var))];
    match run_len(nest.sizes, shape, context.tuning) {
        Some(len) if ids.iter().all(|&id| regroups(nest, id)) => {
            in_runs(nest, var, &ids, len, partials).into()
        }
        _ => Vec::new(),
    }
}

/// Moves the scans that follow a loop of `nest` into a tile, and readies all tiles of scans.
pub(super) fn tile_scans(nest: &mut Nest, context: Context) {
    if let Some((var, ids)) = scans(nest) {
        through_tile(nest, var, &ids, context);
    }

    nest.transform(|nest, id| match nest[id].clone() {
        Expr::Tile(mut tile) if tile.method == Method::Scan => {
            let widest = tile.values.iter().map(|&id| nest.dtype(id).real().size()).max();
            let (&vector, outer) = tile.vars.split_last().expect("it has a loop");
            let scans: Vec<ExprId> =
                tile.values.iter().copied().filter(|&x| nest.owner(x) == x).collect();
            let is_vector = !outer.is_empty() || scans.iter().all(|&id| regroups(nest, id));
            nest.keep_scalar(outer);
            nest.set_lanes(
                vector,
                if is_vector {
                    context.cpu.vector_bytes / widest.expect("it has a scan")
                } else {
                    1
                },
            );
            tile.len = nest.sizes.add(tile.len, OVERHANG);
            tile.values =
                scans.iter().flat_map(|&id| with_plain_element(nest, id, &tile, context)).collect();
            nest.add(Expr::Tile(tile), nest.dtype(id))
        }
        _ => id,
    });
}

fn through_tile(nest: &mut Nest, var: Var, ids: &[ExprId], context: Context) {
    let (sizes, block) = (nest.sizes, context.tuning.scan_block);
    let inner = nest.loops.last().copied().filter(|&last| last != var);
    let is_awkward =
        ids.iter().any(|&id| is_awkward(nest, &scan(nest, id).state, inner.unwrap_or(var)));
    let sides: Vars = [var].into_iter().chain(inner).collect();
    nest.loops.retain(|other| !sides.contains(other));

    let (mut pitch, mut len) = (Size::ONE, Size::from(block));
    if let Some(inner) = inner {
        let pieces = nest.volume(&nest.loops) * nest.trips(inner) / block as f64;
        let columns =
            block * (pieces / context.tuning.fusion.few_scan_lines).clamp(1.0, 4.0) as i64;
        let width = nest.trips(inner).min(columns as f64);
        let rows = if is_awkward {
            MOST_ROWS
        } else {
            (context.tuning.swept_rows * columns / width as i64).min(MOST_ROWS)
        };
        let strip = nest.strip_mine(inner, columns.into());
        nest.loops.push(strip);
        let held = if sizes.less(nest.extent(inner), columns) {
            nest.extent(inner)
        } else {
            columns.into()
        };
        pitch = sizes.mul(sizes.div_ceil(sizes.add(held, OVERHANG), 16), 16);
        len = (1 << rows.ilog2()).into();
    }
    // Transposed operands can be staged only for whole lines.
    let longest = if is_awkward { context.tuning.whole_scan_line } else { block as f64 };
    let is_whole = inner.is_none() && nest.window(var).is_none() && nest.trips(var) <= longest;
    if is_whole {
        (nest.serial, len) = (Some(var), nest.extent(var));
    } else {
        nest.serial = Some(nest.strip_mine(var, len));
        nest.loops.extend(nest.serial);
    }
    nest.loops.extend_from_slice(&sides);

    let address = |nest: &Nest, vars: &[Var]| {
        let offsets =
            vars.iter().map(|&var| nest.add_scaled(var.into(), &nest.window_start(var), -1));
        nest.address(&offsets.collect::<Vec<_>>(), &[pitch, Size::ONE])
    };
    let (vars, change) = nest.copy_loops(&sides);
    let fields: Vec<ExprId> = ids.iter().flat_map(|&id| nest.fields(id)).collect();
    let (values, len) = (nest.rewrite(&fields, &change), sizes.mul(len, pitch));
    let tile = Tile { address: address(nest, &vars), vars, values, len, method: Method::Scan };
    let reads = nest.read_tile(tile, &address(nest, &sides), Some(Vec::new()));
    nest.substitute(&Substitution::of_exprs(fields.into_iter().zip(reads)));
}

/// Whether `element` has loops of its own or scattered loads, when `vector` fills the lanes.
fn is_awkward(nest: &Nest, element: &[ExprId], vector: Var) -> bool {
    let is_near = |stride: Size| stride.constant().is_some_and(|stride| stride.abs() <= SHORT);
    nest.surface(element).into_iter().filter(|&id| nest.free(id).contains(vector)).any(|id| {
        match &nest[id] {
            Expr::Load { address, .. } => !nest.stride(address, vector).is_some_and(is_near),
            other => !other.loops().is_empty(),
        }
    })
}

/// The fields of the scan `id` of `tile`. It reads an awkward element from a tile like its own, which
/// other passes can stage.
fn with_plain_element(nest: &mut Nest, id: ExprId, tile: &Tile, context: Context) -> State<ExprId> {
    let scan = scan(nest, id).clone();
    // These cannot run across the scan's lanes.
    let has_own_lanes = |id: ExprId| {
        (matches!(nest[id], Expr::Tile(_)) || nest.is_along(id))
            && nest.free(id).meets(VarSet::of(&tile.vars))
    };
    let is_needed = nest.reachable(&scan.state).into_iter().any(has_own_lanes);
    let is_useful = context.is_large
        && !nest.is_out_of_vars()
        && is_awkward(nest, &scan.state, tile.vars[tile.vars.len() - 1]);
    if !is_needed && !is_useful {
        return nest.fields(id);
    }
    let (vars, change) = nest.copy_loops(&tile.vars);
    let (values, address) =
        (nest.rewrite(&scan.state, &change), nest.rewrite_index(&tile.address, &change));
    let plain = Tile { vars, values, address, len: tile.len, method: Method::Direct };
    let state = nest.read_tile(plain, &tile.address, Some(Vec::new())).into();
    nest.add_stateful(Expr::Scan(Scan { state, ..scan }))
}
