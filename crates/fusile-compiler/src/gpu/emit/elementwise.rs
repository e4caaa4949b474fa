//! Work in which no thread needs another. Each takes a **cell**: a [few points](super::packing).
//!
//! Cells are dealt out in the order of the loops, except in a stencil. There a workgroup takes a **brick** of
//! them, layer by layer, so that its core's cache has most of a cell's halo and only the brick's is fetched again.

use super::Emitter;
use super::footprint::Footprint;
use super::points::{Packing, Repeat};
use crate::gpu::Context;
use crate::nest::{Expr, ExprId, Source, Var};
use crate::size::Size;
use fusile_ir::kernel::simulate::SECTOR;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::primitive::Binary;
use rustc_hash::FxHashSet;

/// No loop should be mostly ragged, so it has at least so many of whatever it is cut into.
const FEWEST_PIECES: usize = 4;

/// How one loop is cut: into pieces of `len`, each of which so many neighbouring `threads` share.
#[derive(Clone, Copy)]
struct Cut {
    var: Var,
    len: usize,
    threads: usize,
}

impl Emitter<'_> {
    /// One thread for each cell. Returns how many workgroups that takes.
    pub(super) fn elementwise(&mut self) -> Size {
        let (code, nest, gpu) = (self.code, self.nest, self.context.gpu);
        self.note("a thread for each result".into());
        let Some((&last, outer)) = nest.loops.split_last() else {
            return self.in_order(&[], |emitter, _| emitter.store());
        };
        let packing = self.packing(last, &nest.roots(), true, f64::INFINITY);
        // Along the last loop a subgroup takes one stretch after another.
        let stretch = gpu.subgroup * packing.width;
        let limit = |var, step| Repeat {
            var,
            step,
            count: nest.trips(var) as usize / (FEWEST_PIECES * step),
        };
        let limits = outer.iter().rev().map(|&var| limit(var, 1)).chain([limit(last, stretch)]);
        let share = nest.volume(&nest.loops) / self.context.tuning.least_threads;
        let packing = self.repeated(packing, &limits.collect::<Vec<_>>(), share);

        let cut = |&var: &Var| match (var == last, packing.count(var)) {
            (false, count) => Cut { var, len: count, threads: 1 },
            (true, 1) => Cut { var, len: packing.width, threads: 1 },
            (true, count) => Cut { var, len: count * stretch, threads: gpu.subgroup },
        };
        let (cuts, ends): (Vec<Cut>, _) =
            (nest.loops.iter().map(cut).collect(), self.extents(&nest.loops));
        let cells_along = |(&Cut { var, len, threads }, &end): (&Cut, &Value)| {
            let size =
                nest.sizes.mul(nest.sizes.div_ceil(nest.extent(var), len as i64), threads as i64);
            (size, code.mul(self.pieces(end, len), self.constant(threads)))
        };
        let cells: Vec<(Size, Value)> = cuts.iter().zip(&ends).map(cells_along).collect();
        let cell = |emitter: &mut Self, index: Vec<Value>| {
            let first = |(at, &Cut { var, len, threads }): (Value, &Cut)| {
                let [piece, member] = emitter.split(at, threads);
                let skipped = code.mul(member, emitter.constant(packing.width));
                (var, code.add(code.mul(piece, emitter.constant(len)), skipped))
            };
            let firsts = index.into_iter().zip(&cuts).map(first);
            let (own, common): (Vec<_>, _) = firsts.partition(|x| packing.vars().contains(x.0));
            emitter.bindings.extend(common);
            emitter.hoist(&nest.roots());
            emitter.bindings.extend(own);
            let end = |var| ends[nest.loops.iter().position(|&x| x == var).expect("it is a loop")];
            emitter.pack(&packing, &end, &[], &mut Self::storing);
        };
        match self.brick(&packing, &cuts) {
            Some(sides) => self.in_bricks(&sides, &cells, cell),
            None => self.in_order(&cells, cell),
        }
    }

    /// Runs `cell` at each index below `cells`, with neighbouring threads on neighbours in row-major order.
    fn in_order(
        &mut self,
        cells: &[(Size, Value)],
        cell: impl FnOnce(&mut Self, Vec<Value>),
    ) -> Size {
        let (code, sizes, threads) = (self.code, self.nest.sizes, self.context.gpu.threads);
        let [group, thread] = code.thread();
        let number = code.add(code.mul(group, self.constant(threads)), thread);
        self.at_index(number, cells, cell);
        sizes.div_ceil(sizes.product(cells.iter().map(|x| x.0)), threads as i64)
    }

    /// The same, with a workgroup for each brick that has these `sides`.
    fn in_bricks(
        &mut self,
        sides: &[usize],
        cells: &[(Size, Value)],
        cell: impl FnOnce(&mut Self, Vec<Value>),
    ) -> Size {
        let (code, sizes, threads) = (self.code, self.nest.sizes, self.context.gpu.threads);
        let names: Vec<String> = sides.iter().map(usize::to_string).collect();
        self.note(format!("bricks of {} cells", names.join("x")));
        let bricks_along = |(&(size, value), &side): (&(Size, Value), &usize)| {
            (sizes.div_ceil(size, side as i64), self.pieces(value, side))
        };
        let bricks: Vec<(Size, Value)> = cells.iter().zip(sides).map(bricks_along).collect();
        let [group, thread] = code.thread();
        self.at_index(group, &bricks, |emitter, mut index| {
            let layers = [0, sides.iter().product()].map(|x| emitter.constant(x));
            code.count(layers, emitter.constant(threads), &[], |layer, _| {
                let mut rest = code.add(layer, thread);
                for (at, &side) in index.iter_mut().zip(sides).rev() {
                    let [outer, own] = emitter.split(rest, side);
                    (rest, *at) = (outer, code.add(code.mul(*at, emitter.constant(side)), own));
                }
                let is_inside = (index.iter().zip(cells))
                    .map(|(&at, count)| emitter.is_less(at, count.1))
                    .reduce(|a, b| code.binary(Binary::And, a, b));
                emitter.only_if(is_inside.expect("it has sides"), |emitter| cell(emitter, index));
                Values::new()
            });
        });
        sizes.product(bricks.iter().map(|x| x.0))
    }

    /// Runs `write` at the index that has this row-major `number` below `extents`, if there is one.
    fn at_index(
        &mut self,
        number: Value,
        extents: &[(Size, Value)],
        write: impl FnOnce(&mut Self, Vec<Value>),
    ) {
        let total = self.product(&extents.iter().map(|extent| extent.1).collect::<Vec<_>>());
        self.only_if(self.is_less(number, total), |emitter| {
            let index = emitter.unravel(number, extents);
            write(emitter, index);
        });
    }

    /// The cells along each side of a brick, if this is a stencil that has room for some. A brick doubles along
    /// the loop whose halo costs most, until it fills a workgroup, and then while that leaves the GPU busy.
    fn brick(&self, packing: &Packing, cuts: &[Cut]) -> Option<Vec<usize>> {
        let (nest, Context { gpu, tuning, .. }) = (self.nest, self.context);
        let last = Some(cuts.len() - 1).filter(|_| self.is_large)?;
        let mut halos: Vec<f64> = cuts.iter().map(|cut| self.halo(packing, cut.var)).collect();
        if halos[..last].iter().all(|&halo| halo == 0.0) {
            return None;
        }
        // A row of each buffer also ends in a part of a sector.
        halos[last] += (SECTOR * self.buffers(&packing.surface)) as f64;

        let points = |axis: usize, side: usize| (side * cuts[axis].len / cuts[axis].threads) as f64;
        let fits =
            |axis, side| FEWEST_PIECES as f64 * points(axis, side) <= nest.trips(cuts[axis].var);
        let all_cells = nest.volume(&nest.loops) / packing.points() as f64;
        let mut sides = vec![1; cuts.len()];
        sides[last] = Some(gpu.subgroup).filter(|&side| fits(last, side))?;
        loop {
            let layers = sides.iter().product::<usize>() / gpu.threads;
            let cost = |&axis: &usize| halos[axis] / points(axis, sides[axis]);
            let growing = (0..=last).filter(|&axis| fits(axis, 2 * sides[axis]));
            let may_grow = layers == 0
                || layers < tuning.brick_layers
                    && all_cells / layers as f64 > tuning.resident_threads;
            match growing.max_by(|a, b| cost(a).total_cmp(&cost(b))) {
                Some(axis) if may_grow => sides[axis] *= 2,
                _ => return (layers > 0).then_some(sides),
            }
        }
    }

    /// The bytes that two neighbouring runs of points along `var` both read, apart from what all along it do.
    fn halo(&self, packing: &Packing, var: Var) -> f64 {
        let bytes = |runs| {
            let count = runs * self.context.tuning.stencil_points;
            let repeats = vec![Repeat { var, count, step: 1 }];
            Footprint::of(self.nest, &Packing { var, width: 1, repeats, ..packing.clone() }).bytes
        };
        (2 * bytes(1) - bytes(2)) as f64
    }

    /// How many buffers are stored to, or loaded from by `exprs`.
    fn buffers(&self, exprs: &[ExprId]) -> usize {
        let loaded = exprs.iter().filter_map(|&id| match self.nest[id] {
            Expr::Load { source: Source::Buffer(buffer), .. } => Some(buffer),
            _ => None,
        });
        loaded.collect::<FxHashSet<_>>().len() + self.nest.stores.len()
    }
}
