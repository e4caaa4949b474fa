//! The micro-kernel of a [blocked](crate::cpu::product) matrix product.
//!
//! It keeps the sums of one patch in registers. At each step along the summed axis it loads a row of
//! the right factor as vectors, and multiplies that by one element of the left for each row. Tiles
//! have room for whole patches, so edges need no code of their own.

use super::{Emitter, Lanes};
use crate::nest::{Expr, ExprId, Patch, Source, Tile, Var};
use fusile_ir::kernel::{Access, Op, Type, Value, Values};
use fusile_ir::primitive::{Binary, Comparison};
use fusile_ir::{DType, Scalar};

struct Product<'a> {
    id: ExprId,
    tile: &'a Tile,
    patch: Patch,
    /// The factor that is the same in every column, and the one that is the same in every row.
    factors: [ExprId; 2],
    /// The loops over the rows, the columns, and one block of the summed axis.
    vars: [Var; 3],
    /// Counts the right factor's panels, if tasks share them.
    panel: Option<Var>,
    /// The type of one vector of sums.
    ty: Type,
}

impl<'a> Emitter<'a> {
    pub(super) fn multiply(&mut self, id: ExprId, tile: &'a Tile, patch: Patch) {
        let (code, nest) = (self.code, self.nest);
        let fold = *nest.surface(&tile.values).first().expect("a plane is of a fold");
        let (&inner, blocks) = nest[fold].loops().split_last().expect("a fold has a loop");
        let factors = nest[nest[fold].operands()[0]].operands();
        let product = Product {
            id,
            tile,
            patch,
            factors: [factors[0], factors[1]],
            vars: [tile.vars[0], tile.vars[1], inner],
            panel: tile.vars.get(2).copied(),
            ty: Type { dtype: nest.dtype(fold).real(), lanes: patch.lanes },
        };

        let (rows, columns) = (self.range(tile.vars[0]), self.range(tile.vars[1]));
        product.clear_edges(self, [rows, columns]);
        let width = code.index(patch.columns() as i64);
        let [no, yes] = [0, 1].map(|bit| code.constant(Type::scalar(DType::Bool), bit));
        self.scalar_nested(blocks, &factors, [no][..].into(), &mut |emitter, has_sums| {
            let panel = |emitter: &mut Self, left, state| {
                emitter
                    .bindings
                    .extend(product.panel.map(|var| (var, code.binary(Binary::Div, left, width))));
                let patch_at = |emitter: &mut Self, top, state| {
                    product.add_patch(emitter, [top, left], has_sums[0]);
                    state
                };
                let (mut rows, height) = (rows, code.index(patch.rows as i64));
                if nest.triangle.is_some() {
                    let above = code.binary(Binary::Max, code.sub(left, rows[0]), code.index(0));
                    let skipped = code.mul(code.binary(Binary::Div, above, height), height);
                    rows[0] = code.add(rows[0], skipped);
                }
                emitter.stepped(rows, patch.rows as i64, state, patch_at).1
            };
            emitter.stepped(columns, patch.columns() as i64, Values::new(), panel);
            [yes][..].into()
        });
    }
}

impl<'a> Product<'a> {
    /// Where each row of the patch at `corner` is, and each of its vectors.
    fn lines(&self, emitter: &Emitter, corner: [Value; 2]) -> [Vec<Value>; 2] {
        let (code, Patch { rows, vectors, lanes }) = (emitter.code, self.patch);
        let line = |start, count: usize, step: usize| {
            (0..count).map(|k| code.add(start, code.index((k * step) as i64))).collect()
        };
        [line(corner[0], rows, 1), line(corner[1], vectors, lanes)]
    }

    /// Runs `write` at the row (`side` 0) or the vector (`side` 1) `at`.
    fn on_line<T>(
        &self,
        emitter: &mut Emitter<'a>,
        side: usize,
        at: Value,
        write: impl FnOnce(&mut Emitter<'a>) -> T,
    ) -> T {
        emitter.scoped(|emitter| {
            emitter.bindings.push((self.vars[side], at));
            if side == 1 {
                emitter.lanes = Some(Lanes::all(self.vars[1], self.patch.lanes));
            }
            write(emitter)
        })
    }

    /// The loads by which a factor is read from its packed copy.
    fn packed(&self, emitter: &Emitter, side: usize) -> Vec<ExprId> {
        let is_packed =
            |&id: &ExprId| matches!(emitter.nest[id], Expr::Load { source: Source::Tile(..), .. });
        emitter.nest.surface(&[self.factors[side]]).into_iter().filter(is_packed).collect()
    }

    /// Zeroes the packed factors under a patch that overhangs the result. Its spare sums are never
    /// read, but leftover bits could be subnormal numbers, on which many processors are very slow.
    fn clear_edges(&self, emitter: &mut Emitter<'a>, ranges: [[Value; 2]; 2]) {
        let (code, nest, inner) = (emitter.code, emitter.nest, self.vars[2]);
        let block = nest.window(inner).expect("it is strip-mined").block;
        for (side, grain) in [self.patch.rows, self.patch.columns()].into_iter().enumerate() {
            let ([start, end], loads) = (ranges[side], self.packed(emitter, side));
            let ragged = code.binary(Binary::Rem, code.sub(end, start), code.index(grain as i64));
            let lines = &self.lines(emitter, [code.sub(end, ragged); 2])[side];
            let clear = |emitter: &mut Emitter<'a>, load: ExprId| {
                let Expr::Load { source, address, .. } = &nest[load] else {
                    unreachable!("it is a load")
                };
                let zero = emitter.math.constant(Scalar::from_i64(nest.dtype(load), 0));
                let cursor = emitter.cursor(*source, nest.dtype(load), address);
                emitter.write(cursor, &[Some(zero)], false);
            };
            code.when(code.compare(Comparison::Ne, ragged, code.index(0)), false, &[], || {
                emitter.scoped(|emitter| {
                    let first = emitter.range(block)[0];
                    emitter.bindings.push((block, first));
                    let range = emitter.range(inner);
                    emitter.scalar_loop(inner, range, Values::new(), &mut |emitter, state| {
                        for (&at, &load) in
                            lines.iter().flat_map(|at| loads.iter().map(move |x| (at, x)))
                        {
                            self.on_line(emitter, side, at, |emitter| clear(emitter, load));
                        }
                        state
                    })
                })
            });
        }
    }

    /// The patch's sums over one block: by row, then vector, then plane.
    fn sums(&self, emitter: &mut Emitter<'a>, corner: [Value; 2]) -> Values {
        let (code, mut lines) = (emitter.code, self.lines(emitter, corner));
        if self.packed(emitter, 0).is_empty() {
            // Read where it lies, the left factor has no spare rows, so the last stands in for them.
            let last = code.sub(emitter.range(self.vars[0])[1], code.index(1));
            lines[0].iter_mut().for_each(|row| *row = code.binary(Binary::Min, *row, last));
        }
        let count = self.patch.rows * self.patch.vectors * self.tile.values.len().pow(2);
        let zeros = Values::from_elem(code.constant(self.ty, 0), count);
        let [start, end] = emitter.range(self.vars[2]);
        let steps = |count: i64| {
            let lines = &lines;
            move |emitter: &mut Emitter<'a>, at, sums| {
                if count > 1 {
                    self.prefetch_next_panel(emitter, corner, at);
                }
                (0..count).fold(sums, |sums: Values, k| {
                    self.step(emitter, lines, code.add(at, code.index(k)), &sums)
                })
            }
        };
        let unrolled = emitter.context.tuning.product_unrolling;
        let whole = [start, code.sub(end, code.index(unrolled - 1))];
        let (rest, sums) = emitter.stepped(whole, unrolled, zeros, steps(unrolled));
        let sums = emitter.stepped([rest, end], 1, sums, steps(1)).1;
        if self.tile.values.len() == 1 {
            return sums;
        }
        let complex = |(by_re, by_im): (&[Value], &[Value])| {
            [code.sub(by_re[0], by_im[1]), code.add(by_re[1], by_im[0])]
        };
        let rows = sums.chunks(4 * self.patch.vectors).map(|row| row.split_at(row.len() / 2));
        rows.flat_map(|(re, im)| re.chunks(2).zip(im.chunks(2))).flat_map(complex).collect()
    }

    /// Asks for the row of the next panel that goes with the round from `at`. Neighbouring patches
    /// ask for different rows, so that a few of them together fetch it all.
    fn prefetch_next_panel(&self, emitter: &mut Emitter<'a>, [top, left]: [Value; 2], at: Value) {
        let (code, nest, Some(panel)) = (emitter.code, emitter.nest, self.panel) else { return };
        let patch = code.binary(Binary::Div, top, code.index(self.patch.rows as i64));
        let unrolled = emitter.context.tuning.product_unrolling;
        let row = code.add(at, code.binary(Binary::And, patch, code.index(unrolled - 1)));
        let next = [
            (panel, emitter.binding(panel), 1),
            (self.vars[1], left, self.patch.columns()),
            (self.vars[2], row, 0),
        ];
        emitter.scoped(|emitter| {
            emitter
                .bindings
                .extend(next.map(|(var, at, step)| (var, code.add(at, code.index(step as i64)))));
            for load in nest.surface(&self.factors[1..]) {
                let Expr::Load { source, address, .. } = &nest[load] else { continue };
                let cursor = emitter.cursor(*source, self.ty.dtype, address);
                code.append(Op::Prefetch(emitter.consecutive(cursor, 0, None), self.ty.dtype), &[]);
            }
        });
    }

    /// Adds to `sums` the products at position `at` of the summed axis: of each part of each row's
    /// element with each part of each vector.
    fn step(
        &self,
        emitter: &mut Emitter<'a>,
        lines: &[Vec<Value>; 2],
        at: Value,
        sums: &[Value],
    ) -> Values {
        let factor = |emitter: &mut Emitter<'a>, side: usize, line: Value| {
            self.on_line(emitter, side, line, |emitter| {
                emitter.bindings.push((self.vars[2], at));
                emitter.hoist(&[self.factors[side]]);
                emitter.known.element(self.factors[side]).parts()
            })
        };
        let code = emitter.code;
        let fuses = emitter.context.cpu.fuses_multiply_add && self.ty.dtype.is_float();
        let right: Values =
            lines[1].iter().flat_map(|&vector| factor(emitter, 1, vector)).collect();
        let (mut sums, mut next) = (sums.iter(), Values::new());
        for a in lines[0].iter().flat_map(|&row| factor(emitter, 0, row)) {
            next.extend(right.iter().zip(&mut sums).map(|(&b, &sum)| {
                if fuses { code.fma(a, b, sum) } else { code.add(sum, code.mul(a, b)) }
            }));
        }
        next
    }

    /// Puts the patch's sums over one block in the tile, or adds them to it if it `has_sums`.
    fn add_patch(&self, emitter: &mut Emitter<'a>, corner: [Value; 2], has_sums: Value) {
        let (code, Patch { rows, vectors, lanes }) = (emitter.code, self.patch);
        let first = |plane| {
            emitter.scoped(|emitter| {
                emitter.bindings.extend([(self.vars[1], corner[1]), (self.vars[0], corner[0])]);
                let cursor =
                    emitter.cursor(Source::Tile(self.id, plane), self.ty.dtype, &self.tile.address);
                emitter.consecutive(cursor, 0, None)
            })
        };
        let planes: Vec<Access> = (0..self.tile.values.len()).map(first).collect();
        let pitch = self.tile.address.step(self.vars[0]).constant().expect("tiles have one layout")
            as usize;
        let at = |offset: usize| {
            planes
                .iter()
                .map(move |&x| Access { index: code.add(x.index, code.index(offset as i64)), ..x })
        };
        let offsets = (0..rows).flat_map(|row| (0..vectors).map(move |k| row * pitch + k * lanes));
        let places: Vec<Access> = offsets.flat_map(at).collect();
        for row_start in (0..rows).flat_map(|row| at(row * pitch)) {
            code.append(Op::Prefetch(row_start, self.ty.dtype), &[]);
        }
        let sums = self.sums(emitter, corner);
        let totals = code.when(has_sums, false, &sums, || {
            places
                .iter()
                .zip(&sums)
                .map(|(&place, &sum)| code.add(code.load(self.ty, place), sum))
                .collect()
        });
        places.into_iter().zip(totals).for_each(|(place, total)| code.store(place, total));
    }
}
