//! Fills tiles in scratch memory.

use super::{Emitter, shuffle};

use crate::cpu::transpose::MARGIN;
use crate::nest::{Atom, Bound, Expr, ExprId, Index, Method, Source, Tile, Var};
use fusile_maths::{Element, parts};

use crate::size::Size;
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Op, Place, Type, Value, Values};
use fusile_ir::primitive::Binary;

/// The room on each side of an array. A vector may overhang into it, and it keeps arrays of round
/// sizes from sharing cache sets, or seeming to overlap.
const SPARE_LINES: i64 = 25;

impl<'a> Emitter<'a> {
    /// How many copies of the tile there are: one for each lane, if it varies across them.
    pub(super) fn copies(&self, tile: ExprId) -> usize {
        self.lanes_of(self.nest.free(tile)).map_or(1, |lanes| lanes.width)
    }

    /// The index in scratch memory of the tile's array with this number, which holds `dtype`.
    pub(super) fn array(&mut self, id: ExprId, number: usize, dtype: DType) -> Value {
        let (sizes, Expr::Tile(tile)) = (self.nest.sizes, &self.nest[id]) else {
            unreachable!("it is a tile")
        };
        let (per_line, copies) = (64 / dtype.size() as i64, self.copies(id));
        let start = *self.arrays.entry((id, number, copies)).or_insert_with(|| {
            let start = if self.scratch_lines == Size::ZERO {
                SPARE_LINES.into()
            } else {
                self.scratch_lines
            };
            let lines = sizes.div_ceil(sizes.mul(tile.len, copies as i64), per_line);
            self.scratch_lines = sizes.add(start, sizes.add(lines, SPARE_LINES));
            start
        });
        self.code.mul(self.arguments.size(start), self.code.index(per_line))
    }

    /// Each part of the element at `address` in all the lanes' copies of a tile. They lie side by side.
    pub(super) fn across_copies(
        &mut self,
        (id, number): (ExprId, usize),
        dtype: DType,
        address: &Index,
        mask: Option<Value>,
    ) -> Vec<Access> {
        let (code, copies, parts) = (self.code, self.copies(id) as i64, parts(dtype) as i64);
        let (array, position) = (self.array(id, number, dtype), self.position(address));
        let first = code.add(array, code.mul(position, code.index(copies)));
        let index = |part| code.add(code.mul(first, code.index(parts)), code.index(part * copies));
        (0..parts).map(|part| Access { place: Place::Scratch, index: index(part), mask }).collect()
    }

    pub(super) fn fill(&mut self, id: ExprId, tile: &'a Tile) {
        let outside = self.lanes;
        self.lanes = self.lanes_of(self.nest.free(id));
        match tile.method {
            Method::Direct | Method::Pack => {
                let was_packing =
                    std::mem::replace(&mut self.is_packing, tile.method == Method::Pack);
                self.nested(&tile.vars, &tile.values, Values::new(), &mut Self::putting(id, tile));
                self.is_packing = was_packing;
            }
            Method::Transpose => self.transpose(id, tile),
            Method::Product(patch) => self.multiply(id, tile, patch),
            Method::Scan => self.scan(id, tile),
            Method::Sweep => self.sweep(id, tile),
            Method::Fourier(_) => unreachable!("it is for a GPU"),
        }
        self.lanes = outside;
        self.known.insert(id, Values::new());
    }

    /// The iteration that writes the tile's values, once they are emitted.
    pub(super) fn putting(id: ExprId, tile: &'a Tile) -> impl FnMut(&mut Self, Values) -> Values {
        move |emitter, state| {
            for (number, &value) in tile.values.iter().enumerate() {
                emitter.put(id, number, emitter.nest.dtype(value), emitter.known.element(value));
            }
            state
        }
    }

    pub(super) fn put(&mut self, id: ExprId, number: usize, dtype: DType, value: Element<Value>) {
        let Expr::Tile(tile) = &self.nest[id] else { unreachable!("it is a tile") };
        if let copies @ 2.. = self.copies(id) {
            let accesses = self.across_copies((id, number), dtype, &tile.address, None);
            for (access, part) in accesses.into_iter().zip(value.parts()) {
                self.code.store(access, self.code.splat(part, copies));
            }
            return;
        }
        let cursor = self.cursor(Source::Tile(id, number), dtype, &tile.address);
        self.storing(true, |emitter, _| emitter.write(cursor, &[Some(value)], false));
    }

    /// Moves square blocks through registers. A block that would overhang is moved back instead.
    fn transpose(&mut self, id: ExprId, tile: &'a Tile) {
        let (code, nest, load) = (self.code, self.nest, tile.values[0]);
        let Expr::Load { source, address, guard } = &nest[load] else {
            unreachable!("it is a load")
        };
        let [outer @ .., column, row] = &tile.vars[..] else { unreachable!("it has two loops") };
        let dtype = nest.dtype(load);
        let side = (self.context.cpu.vector_bytes / dtype.size()).min(MARGIN as usize);
        let valid = [*row, *column].map(|var| self.valid_range(var, guard));
        let is_roomy = valid
            .iter()
            .all(|&[start, end]| !nest.sizes.less(nest.sizes.sub(end, start), side as i64));
        let step = address.step(*column).constant();
        if dtype == DType::Complex128 || !matches!(step, Some(1 | -1)) || !is_roomy {
            let vars = [outer, &[*row, *column]].concat();
            self.scalar_nested(&vars, &tile.values, Values::new(), &mut Self::putting(id, tile));
            return;
        }

        let is_ours =
            |bound: &Bound| [row, column].iter().any(|&&var| bound.0.step(var) != Size::ZERO);
        let others: Vec<Bound> = guard.iter().filter(|bound| !is_ours(bound)).cloned().collect();
        let ty =
            Type { dtype: if dtype.is_complex() { DType::UInt64 } else { dtype }, lanes: side };
        let backward = if step == Some(-1) { side as i64 - 1 } else { 0 };
        let prefetches = self.is_from_memory(load);
        let block = |emitter: &mut Self, corner: [Value; 2]| {
            let mut access = |source, address, offsets: [i64; 2]| {
                emitter.scoped(|emitter| {
                    let at = [0, 1].map(|k| code.add(corner[k], code.index(offsets[k])));
                    emitter.bindings.extend([(*row, at[0]), (*column, at[1])]);
                    let cursor = emitter.cursor(source, ty.dtype, address);
                    emitter.consecutive(cursor, 0, None)
                })
            };
            let mut vectors: Vec<Value> = (0..side as i64)
                .map(|k| code.load(ty, access(*source, address, [k, backward])))
                .collect();
            // The rows are too short and too far apart for the processor to see them coming.
            for k in (side as i64..2 * side as i64).filter(|_| prefetches) {
                code.append(Op::Prefetch(access(*source, address, [k, backward]), ty.dtype), &[]);
            }
            shuffle::transpose(code, &mut vectors);
            for (k, vector) in (0..).zip(vectors) {
                code.store(
                    access(Source::Tile(id, 0), &tile.address, [0, (backward - k).abs()]),
                    vector,
                );
            }
        };
        self.scalar_nested(outer, &[], Values::new(), &mut |emitter, state| {
            let is_valid =
                emitter.test(&others).unwrap_or(code.constant(Type::scalar(DType::Bool), 1));
            code.when(is_valid, false, &[], || {
                emitter.blocks(*row, valid[0], side, &mut |emitter, top| {
                    emitter.blocks(*column, valid[1], side, &mut |emitter, left| {
                        block(emitter, [top, left])
                    });
                });
                state
            })
        });
    }

    /// The values of `var` that `guard` allows.
    fn valid_range(&self, var: Var, guard: &[Bound]) -> [Size; 2] {
        let sizes = self.nest.sizes;
        let mut range = [Size::ZERO, self.nest.extent(var)];
        for Bound(index) in guard.iter().filter(|bound| bound.0.terms[0].0 == Atom::Var(var)) {
            if index.step(var) == Size::ONE {
                range[0] = std::cmp::max_by(range[0], sizes.mul(index.offset, -1), |&a, &b| {
                    sizes.compare(a, b)
                });
            } else {
                range[1] = std::cmp::min_by(range[1], sizes.add(index.offset, 1), |&a, &b| {
                    sizes.compare(a, b)
                });
            }
        }
        range
    }

    /// Calls `body` with the start of each of the blocks of `side` that cover the valid part of `var`'s window.
    fn blocks(
        &mut self,
        var: Var,
        valid: [Size; 2],
        side: usize,
        body: &mut dyn FnMut(&mut Self, Value),
    ) {
        let (code, [start, end]) = (self.code, self.range(var));
        let [first, after] = valid.map(|edge| self.arguments.size(edge));
        let range = [code.binary(Binary::Max, start, first), code.binary(Binary::Min, end, after)];
        self.stepped(range, side as i64, Values::new(), |emitter, at, state| {
            let inside = code.binary(Binary::Min, at, code.sub(range[1], code.index(side as i64)));
            // Moving back past `first` would leave the array, so such a block overhangs the window instead.
            body(emitter, code.binary(Binary::Max, inside, first));
            state
        });
    }
}
