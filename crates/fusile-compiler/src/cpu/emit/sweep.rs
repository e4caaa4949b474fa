//! Fills the tile of a [sweep](crate::cpu::sweep), a few rows of its folds at a time.
//!
//! How many rows that is depends on how many arrays are read. A float sum's blocks must not, so the
//! sum of a block that is under way waits in scratch memory too.

use super::fold::FoldGroup;
use super::loops::Iteration;
use super::{Emitter, Lanes};
use crate::nest::{ExprId, Source, Tile};
use crate::order::BLOCK;
use crate::schedule::{Accumulator, flatten, regroup};
use fusile_ir::kernel::{Access, Value, Values};
use fusile_ir::primitive::Binary;

/// The states of a group of folds, in arrays of a tile.
struct Saved<'a> {
    id: ExprId,
    tile: &'a Tile,
    /// The number of the first array.
    first: usize,
    /// States of the same types.
    like: Vec<Values>,
}

impl Saved<'_> {
    fn places(&self, emitter: &mut Emitter) -> Vec<(Access, Value)> {
        let place = |(number, like): (usize, Value)| {
            let dtype = emitter.code.type_of(like).dtype;
            let cursor = emitter.cursor(Source::Tile(self.id, number), dtype, &self.tile.address);
            (emitter.consecutive(cursor, 0, None), like)
        };
        (self.first..).zip(flatten(&self.like)).map(place).collect()
    }

    fn load(&self, emitter: &mut Emitter) -> Vec<Values> {
        let (code, places) = (emitter.code, self.places(emitter));
        let parts: Values =
            places.into_iter().map(|(at, like)| code.load(code.type_of(like), at)).collect();
        regroup(&parts, &self.like)
    }

    fn store(&self, emitter: &mut Emitter, parts: &[Value]) {
        for ((at, _), &part) in self.places(emitter).into_iter().zip(parts) {
            emitter.code.store(at, part);
        }
    }
}

impl<'a> Emitter<'a> {
    pub(super) fn sweep(&mut self, id: ExprId, tile: &'a Tile) {
        let (nest, tuning, var) = (self.nest, self.context.tuning, tile.vars[0]);
        let mut folds: Vec<ExprId> = tile.values.iter().map(|&x| nest.owner(x)).collect();
        folds.sort_unstable();
        folds.dedup();
        let group =
            FoldGroup::new(folds.iter().map(|&x| Accumulator::new(nest, x, true)).collect());
        let (&row, outer) = nest[folds[0]].loops().split_last().expect("a fold has a loop");
        let lanes = Lanes::all(var, self.width(var));
        let totals =
            Saved { id, tile, first: tile.values.len(), like: group.start(self, lanes.width) };
        let first = totals.first + flatten(&totals.like).len();
        let blocks = Saved { first, like: group.enter(self, &totals.like), ..totals };

        let is_short =
            nest.trips(var) * nest.dtype(folds[0]).size() as f64 <= tuning.short_row_bytes;
        let exprs = nest.reachable(&group.roots).into_iter();
        let arrays =
            exprs.filter(|&id| nest.free(id).contains(row) && self.is_from_memory(id)).count();
        let height = match self.rider {
            _ if is_short => BLOCK,
            Some(_) => tuning.jammed_rows,
            None => tuning.swept_rows / arrays.clamp(1, 2) as i64,
        };
        let is_nested = height < BLOCK && group.needs_blocks();
        let (saved, fold_in): (_, fn(_, &mut Self, _, _, &[Values]) -> _) =
            if is_nested { (&blocks, FoldGroup::steps) } else { (&totals, FoldGroup::block) };
        let sweep_rows = |emitter: &mut Self, rows| {
            let columns = emitter.range(var);
            emitter.in_steps(rows, height, |emitter, rows| {
                emitter.ride(rows);
                emitter.run(var, columns, &group.roots, Values::new(), &mut |emitter, none| {
                    let old = saved.load(emitter);
                    let new = flatten(&fold_in(&group, emitter, row, rows, &old));
                    let new = emitter.own_state(var, &flatten(&old), new);
                    saved.store(emitter, &new);
                    none
                });
            });
        };

        self.overhanging_loop(lanes, |emitter| {
            totals.store(emitter, &flatten(&totals.like));
        });
        let prefetches = is_short || self.rider.is_some();
        let outside = std::mem::replace(&mut self.swept_rows, prefetches.then_some((row, height)));
        self.scalar_nested(outer, &group.roots, Values::new(), &mut |emitter, none| {
            let rows = emitter.range(row);
            if !is_nested {
                sweep_rows(emitter, rows);
                return none;
            }
            emitter.in_steps(rows, BLOCK, |emitter, rows| {
                emitter.overhanging_loop(lanes, |emitter| {
                    let old = totals.load(emitter);
                    blocks.store(emitter, &flatten(&group.enter(emitter, &old)));
                });
                sweep_rows(emitter, rows);
                emitter.overhanging_loop(lanes, |emitter| {
                    let (old, block) = (totals.load(emitter), blocks.load(emitter));
                    totals.store(emitter, &flatten(&group.leave(emitter, &old, &block)));
                });
            });
            none
        });
        self.swept_rows = outside;
        self.overhanging_loop(lanes, |emitter| {
            for (member, total) in group.members.iter().zip(totals.load(emitter)) {
                let result = member.finish(emitter.math, &total, |state, _| state);
                emitter.known.insert(member.id, result);
            }
            emitter.hoist(&tile.values);
            Self::putting(id, tile)(emitter, Values::new());
        });
    }

    /// Calls `body` with each part of `range` in turn. All but the last are `len` long.
    fn in_steps(&mut self, range: [Value; 2], len: i64, body: impl FnOnce(&mut Self, [Value; 2])) {
        let code = self.code;
        self.stepped(range, len, Values::new(), |emitter, at, none| {
            body(emitter, [at, code.binary(Binary::Min, code.add(at, code.index(len)), range[1])]);
            none
        });
    }

    /// A loop of whole vectors, over arrays in scratch memory alone.
    fn overhanging_loop(&mut self, lanes: Lanes, mut body: impl FnMut(&mut Self)) {
        let range = self.range(lanes.var);
        let iteration: &mut Iteration<'_, 'a> = &mut |emitter, none| {
            body(emitter);
            none
        };
        self.stepped(range, lanes.width as i64, Values::new(), |emitter, at, none| {
            emitter.vector(lanes, at, none, iteration)
        });
    }
}
