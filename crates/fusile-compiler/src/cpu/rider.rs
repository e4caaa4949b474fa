//! Reads a large matrix once, where one nest goes along its rows and the next sums its columns. Examples
//! are `a @ x + x @ a` and `(a @ x) @ a`.
//!
//! The sum of the columns is a [sweep](super::sweep), of which each task takes a block of rows. The other
//! nest becomes its **rider**: the sweep runs it for a few rows, and then finds those rows in cache. This is
//! Halide's `compute_at`. Each nest keeps its own schedule and its buffers, and so its bits.
//!
//! A sweep with a rider takes whole rows, so its blocks alone must keep the threads busy.

use super::{Context, instructions};
use crate::nest::{Buffer, Expr, ExprId, Index, Method, Nest, Source, Var, VarSet};
use crate::schedule::precompute;
use crate::schedule::products::products;
use crate::schedule::scans::scans;
use crate::size::Size;
use crate::tuning::CpuTuning;

/// A scheduled nest whose outermost loop a sweep runs.
#[derive(Clone, Copy)]
pub(super) struct Rider<'a> {
    pub nest: &'a Nest<'a>,
    /// The rows in one iteration of that loop.
    pub rows: i64,
}

/// The sums of the columns of a matrix that does not stay in cache.
struct ColumnSums {
    /// The loops over the rows and the columns.
    loops: [Var; 2],
    matrix: Buffer,
    address: Index,
}

impl ColumnSums {
    /// Those of `nest`, before or after they are cut into blocks.
    fn of(nest: &Nest, tuning: &CpuTuning) -> Option<ColumnSums> {
        let (&column, outer) = nest.loops.split_last()?;
        nest.surface(&nest.roots()).into_iter().find_map(|fold| {
            let (order, &[row]) = (nest.order(fold)?, nest[fold].loops()) else { return None };
            if order.is_along || nest.reach(VarSet::of(&[row, column])) < tuning.ridden_elements {
                return None;
            }
            let blocks = match (outer, nest.window(row)) {
                ([], None) => order.blocks(nest.sizes, tuning),
                (&[block], Some(window)) if window.block == block => nest.trips(block),
                _ => return None,
            };
            let is_matrix = |(_, address): &(Buffer, &Index)| {
                nest.vars_of(address) == VarSet::of(&[row, column])
                    && nest.stride(address, row).is_some()
                    && nest.stride(address, column) == Some(Size::ONE)
            };
            // Size classes round the number of blocks either way.
            let least = tuning.ridden_blocks / if outer.is_empty() { 1.0 } else { 2.0 };
            let (matrix, address) = loads(nest, &[fold]).find(is_matrix)?;
            let address = address.clone();
            (blocks >= least).then_some(ColumnSums { loops: [row, column], matrix, address })
        })
    }

    /// Whether an access of `nest` takes one of the matrix's rows for each value of `row`.
    fn is_row(&self, nest: &Nest, (buffer, address): (Buffer, &Index), row: Var) -> bool {
        buffer == self.matrix
            && address.terms.len() == 2
            && address.terms.iter().any(|term| term.1 == Size::ONE)
            && nest.sizes.equal(address.step(row), self.address.step(self.loops[0]))
            && nest.sizes.equal(address.offset, self.address.offset)
    }
}

fn loads<'n>(nest: &'n Nest, roots: &[ExprId]) -> impl Iterator<Item = (Buffer, &'n Index)> {
    nest.reachable(roots).into_iter().filter_map(|id| match &nest[id] {
        Expr::Load { source: Source::Buffer(buffer), address, .. } => Some((*buffer, address)),
        _ => None,
    })
}

/// Whether `rider` goes along the rows of a matrix whose columns `sweep` sums, and `sweep` needs nothing
/// from it but what it makes of the row at hand.
pub fn can_ride(rider: &Nest, sweep: &Nest, tuning: &CpuTuning) -> bool {
    let (Some(sums), &[row] | &[row, _]) = (ColumnSums::of(sweep, tuning), &rider.loops[..]) else {
        return false;
    };
    let (roots, stores) = (rider.roots(), rider.stores.iter().map(|x| (x.buffer, &x.address)));
    let is_own = |&id: &ExprId| rider.free(id).is_within(VarSet::of(&[row]));
    let once_a_row = rider.reachable(&roots).into_iter().filter(is_own);
    let is_repeated = |id| !rider[id].loops().is_empty() && !rider.free(id).contains(row);
    loads(rider, &roots).chain(stores).any(|access| sums.is_row(rider, access, row))
        && rider.loops.iter().all(|&var| !rider.is_tiled(var))
        && rider.loops.iter().zip(sums.loops).all(|(&ours, theirs)| {
            rider.sizes.equal(rider.extent(ours), sweep.extent(theirs))
        })
        && scans(rider).is_none()
        && products(rider).is_empty()
        && !rider.reachable(&roots).into_iter().any(is_repeated)
        // The rows no longer fill the lanes, so each must outweigh what is done once for it.
        && once_a_row.map(|id| instructions(rider, id)).sum::<f64>() + tuning.horizontal_fold
            <= sweep.trips(sums.loops[1])
        && reads_own_rows(rider, sweep, sums.loops)
}

/// Whether the folds of `sweep` read what `rider` stores only where the same iteration has stored it.
fn reads_own_rows(rider: &Nest, sweep: &Nest, loops: [Var; 2]) -> bool {
    let mut folds = sweep.surface(&sweep.roots());
    folds.retain(|&id| !sweep[id].loops().is_empty());
    let is_same = |read: &Index, written: &Index| {
        let steps = || rider.loops.iter().zip(loops);
        let affine = steps().fold(Index::fixed(written.offset), |sum, (&ours, theirs)| {
            sweep.add_scaled(sum, &theirs.into(), written.step(ours))
        });
        *read == affine && rider.loops.iter().all(|&var| rider.stride(written, var).is_some())
    };
    sweep.reachable(&folds).into_iter().all(|id| {
        rider.stores.iter().all(|store| match &sweep[id] {
            Expr::Load { source, address, .. } if *source == Source::Buffer(store.buffer) => {
                is_same(address, &store.address)
            }
            Expr::Gather { node, .. } => Buffer::Node(*node) != store.buffer,
            _ => true,
        })
    })
}

/// Where `nest` folds both the rows and the columns of one matrix, returns a nest for the rows, to ride.
pub(super) fn separate_rows<'a>(
    nest: &mut Nest<'a>,
    partials: &mut Vec<Size>,
    context: Context,
) -> Vec<Nest<'a>> {
    let Some(sums) = ColumnSums::of(nest, context.tuning) else { return Vec::new() };
    let mut folds = nest.surface(&nest.roots());
    folds.retain(|&id| {
        let fold = nest.owner(id);
        matches!(nest[fold], Expr::Fold(_))
            && loads(nest, &[fold]).any(|access| sums.is_row(nest, access, sums.loops[1]))
    });
    let (mut rest, mut grown) = (nest.clone(), partials.clone());
    let rows = precompute(&mut rest, &folds, &mut grown);
    let rows = rows.filter(|rows| can_ride(rows, &rest, context.tuning));
    if rows.is_some() {
        (*nest, *partials) = (rest, grown);
    }
    rows.into_iter().collect()
}

impl<'a> Rider<'a> {
    /// `nest` as the rider of `sweep`, if their schedules still allow that.
    pub fn of(nest: &'a Nest<'a>, sweep: &Nest, tuning: &CpuTuning) -> Option<Rider<'a>> {
        let tiles = sweep.reachable(&sweep.roots()).into_iter().filter_map(|id| match &sweep[id] {
            Expr::Tile(tile) if tile.method == Method::Sweep => Some((id, tile)),
            _ => None,
        });
        let [(id, tile)] = tiles.collect::<Vec<_>>()[..] else { return None };
        let &[row] = sweep[sweep.owner(tile.values[0])].loops() else { return None };
        let (sizes, window, &first) = (nest.sizes, sweep.window(row)?, nest.loops.first()?);
        let rows = [1, tuning.jammed_rows].into_iter().find(|&rows| {
            sizes.equal(sizes.mul(nest.extent(first), rows), sweep.extent(row))
                && sizes.div_exact(window.len, rows.into()).is_some()
        })?;
        let is_outside = |x: ExprId| x != id && !sweep[x].loops().is_empty();
        let runs_once = sweep.free(id) == VarSet::of(&[window.block])
            && sweep.loops[0] == window.block
            && !sweep.surface(&sweep.roots()).into_iter().any(is_outside);
        // A tile of several rows would be filled before the rider had stored them.
        let is_early = |x: ExprId| match &sweep[x] {
            Expr::Load { source: Source::Buffer(buffer), .. } => {
                nest.stores.iter().any(|store| store.buffer == *buffer)
                    && !sweep.free(x).contains(row)
            }
            _ => false,
        };
        let waits = !sweep.reachable(&sweep.roots()).into_iter().any(is_early);
        (runs_once && waits && !nest.is_tiled(first) && nest.vector_lanes(first).is_none())
            .then_some(Rider { nest, rows })
    }
}
