//! The matrix products that are too small or too odd for [fragments](super::matrix), tiled for the
//! workgroup's memory and for registers.
//!
//! A workgroup takes a tile of the result. For each few steps of the summed axis its threads copy
//! that much of both factors into its memory, computing whatever is fused into them. Each thread
//! then adds to a **patch** of sums, whose rows and columns are interleaved with the other threads'.
//! The rest of the kernel runs on each sum where it lies.

use super::Emitter;
use super::access::Shared;
use crate::gpu::{Context, teams};
use crate::nest::{ExprId, Nest, Var};
use crate::schedule::products::Products;
use crate::schedule::regroup;
use crate::size::Size;
use fusile_ir::kernel::{Value, Values};
use fusile_ir::{DType, Elementwise};
use fusile_maths::{Element, parts};

/// The most steps of the summed axis that are copied at once.
pub const DEPTH: i64 = 16;

/// The threads along a row of the tile.
const ACROSS: usize = 16;

pub struct Tiling {
    /// The loops over the rows and the columns.
    sides: [Var; 2],
    /// Each product, with its factors.
    products: Vec<(ExprId, [ExprId; 2])>,
    /// The threads along each side.
    threads: [usize; 2],
    patch: [usize; 2],
    depth: usize,
}

impl Tiling {
    pub fn of(
        nest: &Nest,
        Products { sides, list: products, .. }: Products,
        context: Context,
    ) -> Tiling {
        let bytes: usize = products.iter().map(|product| nest.dtype(product.0).size()).sum();
        let (threads, most) =
            ([context.gpu.threads / ACROSS, ACROSS], if bytes <= 8 { 4 } else { 2 });
        let patch = [0, 1].map(|side| {
            (nest.trips(sides[side]) as usize / threads[side]).next_power_of_two().min(most)
        });
        let mut tiling = Tiling { sides, products, threads, patch, depth: DEPTH as usize };
        // Each array may be rounded up by a few bytes.
        while (tiling.pitch(0) + tiling.pitch(1) + 2) * tiling.depth * bytes
            > context.gpu.shared_bytes
        {
            tiling.depth /= 2;
        }
        tiling
    }

    fn len(&self, side: usize) -> usize {
        self.threads[side] * self.patch[side]
    }

    /// From one step of a factor's copy to the next. Being odd, it spreads them over the banks.
    fn pitch(&self, side: usize) -> usize {
        self.len(side) + 1
    }
}

impl Emitter<'_> {
    /// A workgroup for each tile. Returns how many there are.
    pub(super) fn multiply(&mut self, tiling: &Tiling) -> Size {
        let (code, lens) = (self.code, [0, 1].map(|side| tiling.len(side)));
        self.note(format!("blocked product in {}x{} tiles", lens[0], lens[1]));
        self.for_each_tile(tiling.sides, lens, |emitter, corner| {
            let patches: Vec<Values> = tiling
                .products
                .iter()
                .map(|&product| emitter.patch(tiling, product, corner))
                .collect();
            let thread = emitter.split(code.thread()[1], ACROSS);
            // The patches are rotated past one copy of the code, since registers cannot be indexed.
            let sums = [code.index(0), emitter.constant(tiling.patch[0] * tiling.patch[1])];
            code.count(sums, code.index(1), &patches.concat(), |at, state| {
                let within = emitter.split(at, tiling.patch[1]);
                let offsets = [0, 1].map(|side| {
                    code.add(
                        thread[side],
                        code.mul(within[side], emitter.constant(tiling.threads[side])),
                    )
                });
                let mut patches = regroup(state, &patches);
                let counts: Vec<usize> =
                    tiling.products.iter().map(|x| parts(emitter.nest.dtype(x.0))).collect();
                emitter.within_tile(tiling.sides, corner, offsets, |emitter| {
                    for ((product, patch), &count) in
                        tiling.products.iter().zip(&patches).zip(&counts)
                    {
                        emitter.known.insert(product.0, patch[..count].into());
                    }
                    emitter.store();
                });
                patches.iter_mut().zip(counts).for_each(|(patch, count)| patch.rotate_left(count));
                patches.concat().into()
            });
        })
    }

    /// This thread's sums, row by row.
    fn patch(
        &mut self,
        tiling: &Tiling,
        (product, factors): (ExprId, [ExprId; 2]),
        corner: [Value; 2],
    ) -> Values {
        let (code, nest, dtype) = (self.code, self.nest, self.nest.dtype(product));
        let copies = [0, 1].map(|side| self.shared(dtype, tiling.pitch(side) * tiling.depth));
        let ranges: Vec<[Value; 2]> =
            nest[product].loops().iter().map(|&var| self.range(var)).collect();
        let total = self.product(&ranges.iter().map(|range| range[1]).collect::<Vec<_>>());
        let thread = self.split(code.thread()[1], ACROSS);
        let (start, depth) = (
            self.zeros(dtype).repeat(tiling.patch[0] * tiling.patch[1]),
            self.constant(tiling.depth),
        );
        code.count([code.index(0), total], depth, &start, |first, sums| {
            for side in [0, 1] {
                let block = Block {
                    vars: nest[product].loops(),
                    ranges: &ranges,
                    steps: [first, total],
                    start: corner[side],
                };
                self.copy_factor(tiling, side, factors[side], &block, &copies[side]);
            }
            code.barrier();
            let sums = code.count([code.index(0), depth], code.index(1), sums, |step, sums| {
                let [column, row] = [0, 1].map(|side| {
                    let own =
                        code.add(code.mul(step, self.constant(tiling.pitch(side))), thread[side]);
                    let at = |k| {
                        self.get(
                            &copies[side],
                            code.add(own, self.constant(k * tiling.threads[side])),
                        )
                    };
                    (0..tiling.patch[side]).map(at).collect::<Vec<Values>>()
                });
                let pairs = column.iter().flat_map(|a| row.iter().map(move |b| (a, b)));
                pairs
                    .zip(sums.chunks(parts(dtype)))
                    .flat_map(|((a, b), sum)| self.multiply_add(dtype, [a, b, sum]))
                    .collect()
            });
            code.barrier();
            sums
        })
    }

    /// Fills `copy` with a block of `factor`, and with zeros where the factor has ended.
    fn copy_factor(
        &mut self,
        tiling: &Tiling,
        side: usize,
        factor: ExprId,
        block: &Block,
        copy: &Shared,
    ) {
        let (code, nest, var) = (self.code, self.nest, tiling.sides[side]);
        let near = |var| teams::near_along(nest, &[factor], var);
        let follows_sum = near(block.vars[block.vars.len() - 1]) > near(var);
        let extent = self.extents(&[var])[0];
        let elements = [code.thread()[1], self.constant(tiling.len(side) * tiling.depth)];
        code.count(elements, self.constant(self.context.gpu.threads), &[], |number, _| {
            let [offset, step] = if follows_sum {
                self.split(number, tiling.depth)
            } else {
                let [step, offset] = self.split(number, tiling.len(side));
                [offset, step]
            };
            let (at, along) = (code.add(block.start, offset), code.add(block.steps[0], step));
            let is_inside =
                self.both(self.is_less(at, extent), self.is_less(along, block.steps[1]));
            let element = self.when(is_inside, &self.zeros(nest.dtype(factor)), |emitter| {
                emitter.bindings.push((var, at));
                emitter.bind(block.vars, block.ranges, along);
                emitter.evaluate(factor)
            });
            self.put(
                copy,
                code.add(code.mul(step, self.constant(tiling.pitch(side))), offset),
                &element,
            );
            Values::new()
        });
    }

    pub(super) fn multiply_add(&self, dtype: DType, operands: [&[Value]; 3]) -> Values {
        let [a, b, sum] = operands.map(Element::from_parts);
        if dtype.is_float() && self.math.abilities.fuses[usize::from(dtype == DType::Float64)] {
            return Values::from_elem(self.code.fma(a.real(), b.real(), sum.real()), 1);
        }
        self.math
            .apply(Elementwise::Add, &[sum, self.math.apply(Elementwise::Multiply, &[a, b])])
            .parts()
    }
}

/// The part of a factor that is copied at once.
struct Block<'b> {
    /// The loops of the sum, and their ranges.
    vars: &'b [Var],
    ranges: &'b [[Value; 2]],
    /// The block's first step through them, and how many they have in all.
    steps: [Value; 2],
    /// Its first row, or column.
    start: Value,
}
