//! A wave's own part in a matrix product: it reads fragments of a block, multiplies them, and at last
//! writes out its sums.

use super::Emitter;
use super::cursor::Cursor;
use super::factor::Factor;
use crate::gpu::matrix::Blocking;
use crate::target::MatrixCore;
use crate::target::fragment::{SIDE, offsets};
use fusile_ir::DType::{Float32, UInt32};
use fusile_ir::Format;
use fusile_ir::kernel::{FOUR_WORDS, MatrixOp, Op, Role, Type, Value, Values};
use fusile_ir::primitive::Comparison;

/// How many values stand for a fragment: one vector, or for a plain core each of its elements.
fn values(core: &MatrixCore, role: Role) -> usize {
    let layouts = core.layouts.as_ref().filter(|_| core.is_plain());
    layouts.map_or(1, |layouts| 1 << layouts[role as usize].elements.len())
}

impl Emitter<'_> {
    /// A wave's sums before the first block, fragment by fragment and row by row.
    pub(super) fn zero_sums(&self, blocking: &Blocking) -> Vec<Value> {
        let (core, count) = (blocking.core, blocking.repeats(0) * blocking.repeats(1));
        let zero = match core.is_plain() {
            true => self.zeros(core.instruction.dtype(Role::Sums)),
            false => self.code.matrix(&core.instruction, MatrixOp::Zero),
        };
        zero.repeat(count * values(core, Role::Sums))
    }

    /// Adds the product of the block in `buffer` to `sums`.
    pub(super) fn multiply_block(
        &self,
        core: &'static MatrixCore,
        factors: &[Factor; 2],
        buffer: Value,
        sums: &mut [Value],
    ) {
        let readings = factors.each_ref().map(|factor| &factor.staging.reading);
        // Each load waits until it is needed, so as not to hold registers.
        let mut loaded = readings.map(|reading| vec![None; reading.loads.len()]);
        for step in 0..readings[0].steps.len() {
            let [column, row] = [0, 1].map(|side| {
                let (role, factor) = (Role::ALL[side], &factors[side]);
                let register = |&[load, word]: &[usize; 2]| {
                    let read = || self.load_registers(core, role, factor, (buffer, load));
                    loaded[side][load].get_or_insert_with(read)[word]
                };
                self.fragments(
                    core,
                    role,
                    readings[side].steps[step].iter().map(register).collect(),
                )
            });
            let pairs = column.iter().flat_map(|a| row.iter().map(move |b| [&a[..], b]));
            for (pair, sums) in pairs.zip(sums.chunks_mut(values(core, Role::Sums))) {
                self.multiply_fragments(core, pair, sums);
            }
        }
    }

    fn load_registers(
        &self,
        core: &'static MatrixCore,
        role: Role,
        factor: &Factor,
        (buffer, load): (Value, usize),
    ) -> Values {
        let (code, reading, is_across) =
            (self.code, &factor.staging.reading, factor.staging.axes[1] == SIDE);
        let (cursor, offset) =
            (self.cursor_in(factor, buffer, &reading.threads), reading.loads[load]);
        if core.layouts.is_none() {
            let lines = self.lines(cursor, offset, is_across == (role == Role::Right));
            return code.matrix(&core.instruction, MatrixOp::Load(role, lines));
        }
        let (access, word) = (self.at(cursor, offset), core.instruction.word());
        match reading.in_tiles {
            true => self.lanes(code.append(Op::LoadTiles(access, is_across), &[FOUR_WORDS])[0]),
            false => self.read_words(access, word, reading.bytes / word.size()),
        }
    }

    fn fragments(&self, core: &MatrixCore, role: Role, registers: Vec<Value>) -> Vec<Values> {
        let instruction = &core.instruction;
        if core.layouts.is_none() || core.is_plain() {
            return registers.chunks(values(core, role)).map(Values::from_slice).collect();
        }
        let is_tf32 = instruction.factors == Format::Tf32;
        let words: Vec<Value> = registers
            .into_iter()
            .map(|x| if is_tf32 { self.round_to_tf32(x) } else { x })
            .collect();
        words
            .chunks(instruction.fragment(role).lanes)
            .map(|x| Values::from_elem(self.vector(x), 1))
            .collect()
    }

    /// The instruction ignores the low 13 bits, so adding half of their range rounds to the nearest.
    fn round_to_tf32(&self, bits: Value) -> Value {
        let (code, number) = (self.code, self.code.bitcast(Float32, bits));
        let [half, nan] =
            [1 << 12, f32::NAN.to_bits()].map(|x| code.constant(Type::scalar(UInt32), x.into()));
        code.select(code.compare(Comparison::Eq, number, number), code.add(bits, half), nan)
    }

    fn multiply_fragments(
        &self,
        core: &'static MatrixCore,
        [a, b]: [&[Value]; 2],
        sums: &mut [Value],
    ) {
        let (code, dtype) = (self.code, core.instruction.dtype(Role::Sums));
        for (pair, sum) in a.iter().flat_map(|&a| b.iter().map(move |&b| [a, b])).zip(sums) {
            *sum = if core.is_plain() {
                let [a, b] = pair.map(|word| code.bitcast(dtype, word));
                self.multiply_add(dtype, [&[a], &[b], &[*sum]])[0]
            } else {
                code.matrix(&core.instruction, MatrixOp::MultiplyAdd([pair[0], pair[1], *sum]))[0]
            };
        }
    }

    /// Writes one `row` of a wave's fragments to the slab in which `cursor` has this thread's place.
    pub(super) fn write_sums(&self, blocking: &Blocking, cursor: Cursor, row: &[Value]) {
        let (code, core) = (self.code, blocking.core);
        for (left, fragment) in
            (0..).step_by(blocking.period(1)).zip(row.chunks(values(core, Role::Sums)))
        {
            let Some([_, _, layout]) = &core.layouts else {
                let lines = self.lines(cursor, [0, left], true);
                code.matrix(&core.instruction, MatrixOp::Store(lines, fragment[0]));
                continue;
            };
            let elements = fragment.iter().flat_map(|&value| self.lanes(value));
            for ([down, across], sum) in offsets(&layout.elements).into_iter().zip(elements) {
                code.store(self.at(cursor, [down, left + across]), code.unsigned_bits(sum));
            }
        }
    }
}
