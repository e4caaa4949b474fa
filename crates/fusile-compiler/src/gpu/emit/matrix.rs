//! Matrix products on matrix cores, as [planned](crate::gpu::matrix).
//!
//! Blocks go round two or more buffers, so each needs one barrier. The finished sums go back through
//! the same memory a **slab** at a time, and the rest of the kernel reads them there row by row. So it
//! is written once whatever the instruction's layout, and its own accesses are coalesced.

use super::Emitter;
use super::cursor::{Cursor, Words};
use super::factor::{Factor, Window};
use crate::gpu::matrix::{Blocking, Source};
use crate::nest::ExprId;
use crate::schedule::products::Products;
use crate::size::Size;
use crate::target::MatrixCore;
use fusile_ir::kernel::{Op, Role, Type, Value, Values};
use fusile_ir::primitive::Comparison;

/// A kernel's products, and how the matrix cores take them.
pub struct CorePlan {
    products: Products,
    sources: Vec<[Source; 2]>,
    blocking: Blocking,
    /// The buffers that blocks pass through in turn.
    stages: usize,
}

impl<'a> Emitter<'a> {
    /// How to take `products` in fragments, if that is possible.
    pub(super) fn on_cores(&self, products: &Products) -> Option<CorePlan> {
        // The instruction widens the factors itself.
        let (nest, products) = (self.nest, products.clone().narrowed(self.nest));
        let extents = products.sides.map(|var| nest.trips(var));
        let (gpu, mut cores) = (self.context.gpu, self.context.gpu.cores_for(products.format));
        if cores.is_empty()
            && self.is_large
            && extents.iter().all(|&len| len >= self.context.tuning.plain_product_side)
        {
            cores.extend(MatrixCore::plain(nest.dtype(products.list[0].0), gpu.subgroup));
        }
        if cores.is_empty() {
            return None;
        }
        let sources = |&(product, factors): &(ExprId, [ExprId; 2])| {
            [0, 1]
                .map(|side| self.source(factors[side], products.sides[side], nest[product].loops()))
        };
        let sources: Vec<[Source; 2]> = products.list.iter().map(sources).collect();
        let count = nest.volume(&nest.loops) / (extents[0] * extents[1]);
        let index = self.code.index_type().dtype;
        let blocking = Blocking::choose(&cores, &sources, (count, extents), index, self.context)?;
        let stages = blocking.stages(&sources, self.context);
        Some(CorePlan { products, sources, blocking, stages })
    }

    /// A workgroup for each tile. Returns how many there are.
    pub(super) fn multiply_on_cores(&mut self, plan: &CorePlan) -> Size {
        let CorePlan { products, sources, blocking, stages } = plan;
        let (instruction, [rows, columns]) = (&blocking.core.instruction, blocking.lens);
        let how =
            if blocking.core.is_plain() { "multiply-adds".into() } else { instruction.to_string() };
        self.note(format!("blocked product in {rows}x{columns} tiles on {how}"));
        self.note(format!("{stages} stages"));
        self.code.set_threads(blocking.threads);
        let word = instruction.word();
        let array =
            (self.code.shared(word, blocking.shared_bytes(sources, *stages) / word.size()), word);
        self.for_each_tile(products.sides, blocking.lens, |emitter, corner| {
            let sums = (0..sources.len()).map(|number| emitter.sums(plan, number, array, corner));
            let sums: Vec<Values> = sums.collect();
            emitter.finish_slabs(plan, &sums, array, corner);
        })
    }

    /// This wave's fragments of the product with this number, row by row.
    fn sums(&mut self, plan: &CorePlan, number: usize, array: Words, corner: [Value; 2]) -> Values {
        let (code, blocking) = (self.code, &plan.blocking);
        let (product, ids) = plan.products.list[number];
        let vars = self.nest[product].loops();
        let ranges: Vec<[Value; 2]> = vars.iter().map(|&var| self.range(var)).collect();
        let total = self.product(&ranges.iter().map(|range| range[1]).collect::<Vec<_>>());
        let stagings = blocking.stagings(&plan.sources[number]);
        let factors = [0, 1].map(|side| Factor {
            id: ids[side],
            staging: &stagings[side],
            window: Window {
                var: plan.products.sides[side],
                start: corner[side],
                vars,
                ranges: &ranges,
                total,
            },
            array,
            offset: side * stagings[0].tile.bytes / array.1.size(),
        });
        let (zero, ahead) = (code.index(0), plan.stages - 1);
        let words = blocking.buffer_bytes(&plan.sources) / array.1.size();
        let block =
            |number: usize| [blocking.depth(), words].map(|x| code.index((number * x) as i64));

        (0..ahead).for_each(|number| self.stage(&factors, block(number), ahead - 1, |_| ()));
        // The buffer that is multiplied next, and the one that was last, which is filled meanwhile.
        let ([depth, next], [lead, last]) = (block(1), block(ahead));
        let state = [vec![zero, last], self.zero_sums(blocking)].concat();
        let state = code.count([zero, total], depth, &state, |first, state| {
            let ([full, free], mut state) = ([state[0], state[1]], Values::from_slice(state));
            let wraps = code.compare(Comparison::Eq, full, last);
            (state[0], state[1]) = (code.select(wraps, zero, code.add(full, next)), full);
            self.stage(&factors, [code.add(first, lead), free], ahead - 1, |emitter| {
                emitter.multiply_block(blocking.core, &factors, full, &mut state[2..]);
            });
            state
        });
        if ahead > 1 {
            // Blocks of zeros from past the end are still on their way to the memory that is used next.
            code.append(Op::AwaitCopies(0), &[]);
            code.barrier();
        }
        state[2..].into()
    }

    /// Runs the rest of the kernel on each product's `sums`.
    fn finish_slabs(&mut self, plan: &CorePlan, sums: &[Values], array: Words, corner: [Value; 2]) {
        let (code, blocking, slab) = (self.code, &plan.blocking, plan.blocking.slab());
        let slabs = |emitter: &Self, at: [Value; 2]| -> Vec<Cursor> {
            let starts = (0..sums.len()).map(|x| emitter.constant(x * slab.bytes / array.1.size()));
            starts.map(|start| emitter.cursor(&slab, array, start, at)).collect()
        };
        let lanes = blocking.core.layouts.as_ref().map(|layouts| &layouts[2].lanes[..]);
        let writers = slabs(self, self.thread_place(&blocking.thread_bits(lanes)));
        let [first, column] = self.split(code.thread()[1], blocking.lens[1]);
        let [rows, period, step] =
            [blocking.lens[0], blocking.period(0), blocking.threads / blocking.lens[1]]
                .map(|x| self.constant(x));
        let in_slab = sums[0].len() / blocking.repeats(0);

        // The fragments are rotated past one copy of the code, since registers cannot be indexed.
        code.count([code.index(0), rows], period, &sums.concat(), |top, state| {
            let mut state = Values::from_slice(state);
            for (fragments, &writer) in state.chunks_mut(sums[0].len()).zip(&writers) {
                self.write_sums(blocking, writer, &fragments[..in_slab]);
                fragments.rotate_left(in_slab);
            }
            code.barrier();
            code.count([first, period], step, &[], |row, _| {
                let (readers, at) = (slabs(self, [row, column]), [code.add(top, row), column]);
                self.within_tile(plan.products.sides, corner, at, |x| x.finish(plan, &readers));
                Values::new()
            });
            code.barrier();
            state
        });
    }

    /// Runs the rest of the kernel on the sums at these cursors, one for each product.
    fn finish(&mut self, CorePlan { products, blocking, .. }: &CorePlan, cursors: &[Cursor]) {
        let (code, instruction) = (self.code, &blocking.core.instruction);
        for (&(product, _), &cursor) in products.list.iter().zip(cursors) {
            let bits = code.load(Type::scalar(instruction.word()), self.at(cursor, [0, 0]));
            let sum = code.bitcast(instruction.dtype(Role::Sums), bits);
            let value = code.convert(self.nest.dtype(product), sum);
            self.known.insert(product, Values::from_elem(value, 1));
        }
        self.store();
    }
}
