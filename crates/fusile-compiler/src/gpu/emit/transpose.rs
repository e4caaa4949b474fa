//! Passes operands that have another fast axis through the workgroup's memory, a square at a time,
//! so that both their loads and the stores are coalesced.

use super::Emitter;
use crate::gpu::{Context, teams};
use crate::nest::{ExprId, Nest, Var, Vars};
use crate::schedule::fast_var;
use crate::size::Size;
use fusile_ir::DType;
use fusile_ir::kernel::{Value, Values};

const SIDE: usize = 32;

/// With a spare word in each row, or a spare element if that is wider, a column falls in all the memory's banks.
fn pitch(dtype: DType) -> usize {
    SIDE + 4usize.div_ceil(dtype.size())
}

/// The loop that some loads are contiguous along, if it is not the last, and as many of them as fit.
pub fn worth_staging(nest: &Nest, context: Context) -> Option<(Var, Vec<ExprId>)> {
    let last =
        *nest.loops.last().filter(|_| context.is_large(nest) && teams::folds(nest).is_empty())?;
    let mut loads = nest.reachable(&nest.roots());
    let fast = loads.iter().find_map(|&id| fast_var(nest, id, last))?;
    let mut room = context.gpu.shared_bytes;
    loads.retain(|&id| {
        let left = room.checked_sub(SIDE * pitch(nest.dtype(id)) * nest.dtype(id).size());
        left.filter(|_| fast_var(nest, id, last) == Some(fast)).map(|left| room = left).is_some()
    });
    (!loads.is_empty()).then_some((fast, loads))
}

impl Emitter<'_> {
    /// A workgroup for each square of `fast` and the last loop. Returns how many there are.
    pub(super) fn transpose(&mut self, fast: Var, loads: &[ExprId]) -> Size {
        let (code, nest) = (self.code, self.nest);
        let sides = [fast, nest.loops[nest.loops.len() - 1]];
        let squares: Vec<_> = loads
            .iter()
            .map(|&id| self.shared(nest.dtype(id), SIDE * pitch(nest.dtype(id))))
            .collect();
        self.note("transposed tile".into());
        self.for_each_tile(sides, [SIDE; 2], |emitter, corner| {
            let [first, across] = emitter.split(code.thread()[1], SIDE);
            let (rows, step) = (
                [first, emitter.constant(SIDE)],
                emitter.constant(emitter.context.gpu.threads / SIDE),
            );
            let slot = |id, [row, column]: [Value; 2]| {
                code.add(code.mul(row, code.index(pitch(nest.dtype(id)) as i64)), column)
            };
            code.count(rows, step, &[], |down, _| {
                emitter.within_tile(sides, corner, [across, down], |emitter| {
                    for (&id, square) in loads.iter().zip(&squares) {
                        let element = emitter.evaluate(id);
                        emitter.put(square, slot(id, [down, across]), &element);
                    }
                });
                Values::new()
            });
            code.barrier();
            code.count(rows, step, &[], |down, _| {
                emitter.within_tile(sides, corner, [down, across], |emitter| {
                    for (&id, square) in loads.iter().zip(&squares) {
                        emitter.known.insert(id, emitter.get(square, slot(id, [across, down])));
                    }
                    emitter.store();
                });
                Values::new()
            });
        })
    }

    /// Runs `tile` in each workgroup, with the first values of its `sides`, and the nest's other loops
    /// bound. Returns how many workgroups that takes.
    pub(super) fn for_each_tile(
        &mut self,
        sides: [Var; 2],
        lens: [usize; 2],
        tile: impl FnOnce(&mut Self, [Value; 2]),
    ) -> Size {
        let (code, nest, group) = (self.code, self.nest, self.code.thread()[0]);
        let stack: Vars = nest.loops.iter().copied().filter(|var| !sides.contains(var)).collect();
        let (mut counts, mut groups) = (self.extents(&stack), self.count(&stack));
        for (extent, (var, len)) in
            self.extents(&sides).into_iter().zip(sides.into_iter().zip(lens))
        {
            counts.push(self.pieces(extent, len));
            groups = nest.sizes.mul(groups, nest.sizes.div_ceil(nest.extent(var), len as i64));
        }
        self.only_if(self.is_less(group, self.product(&counts)), |emitter| {
            let index = emitter.math.unravel(group, &counts);
            emitter.bindings.extend(stack.iter().copied().zip(index.iter().copied()));
            let corner = [0, 1]
                .map(|side| code.mul(index[stack.len() + side], emitter.constant(lens[side])));
            tile(emitter, corner);
        });
        groups
    }

    /// Runs `write` with `sides` bound to `offsets` from a tile's `corner`, if that is in range.
    pub(super) fn within_tile(
        &mut self,
        sides: [Var; 2],
        corner: [Value; 2],
        offsets: [Value; 2],
        write: impl FnOnce(&mut Self),
    ) {
        let (at, extents) =
            ([0, 1].map(|side| self.code.add(corner[side], offsets[side])), self.extents(&sides));
        let is_inside = self.both(self.is_less(at[0], extents[0]), self.is_less(at[1], extents[1]));
        self.only_if(is_inside, |emitter| {
            emitter.bindings.extend(sides.into_iter().zip(at));
            write(emitter);
        });
    }
}
