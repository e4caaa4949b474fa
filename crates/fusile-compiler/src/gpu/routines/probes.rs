//! Small programs that each lean on one thing that a driver could get wrong.
//!
//! Their answers are exact, so a GPU must leave the same bytes as the simulator does.

use super::code::{Code, Val};
use super::linalg::{Block, Entry};
use super::passes::Passes;
use crate::gpu::Context;
use crate::schedule::Schedule;
use crate::size::{Size, Sizes};
use crate::tuning::GpuTuning;
use crate::{Buffer, Gpu, MatrixCore, Pass};
use fusile_ir::DType::{self, Float16, Float32, Float64, Int32, Int64, UInt32, UInt64};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::Scalar;
use fusile_ir::graph::{Graph, Symbols};
use fusile_ir::kernel::Role;

/// One known-answer test.
pub struct Probe {
    /// What it tests, for people.
    pub name: String,
    /// The matrix instruction that it tests, if any.
    pub core: Option<&'static MatrixCore>,
    /// Its launches. Their arguments are constants, and their buffers are [partials](Buffer::Partial).
    pub passes: Vec<Pass>,
    /// What each of those holds at first.
    pub buffers: Vec<Vec<u8>>,
}

/// The tests for `gpu`. The `thorough` ones have more workgroups, the maths functions, and every layout of a product.
pub fn probes(gpu: &Gpu, thorough: bool) -> Vec<Probe> {
    let groups = if thorough { 64 } else { 2 };
    let mut probes = vec![
        probe("the argument block", gpu, Int64, arguments),
        probe("exchanges within a subgroup", gpu, Int32, |x| exchanges(x, groups)),
        probe("barriers and atomics", gpu, Int32, |x| barriers(x, groups)),
        probe("arithmetic of integers", gpu, Int32, |x| {
            arithmetic(x, Int64, groups, &[Multiply, FloorDivide, ShiftRight])
        }),
    ];
    for dtype in [Float32, Float64].into_iter().take(1 + usize::from(gpu.abilities.has_float64)) {
        let exact = [Add, Multiply, Divide, Sqrt, Less, Cast(Float16), Cast(Int64)];
        probes.push(probe(&format!("arithmetic in {dtype}"), gpu, Int32, |x| {
            arithmetic(x, dtype, groups, &exact)
        }));
        if thorough {
            let functions = [Exp, Log, Sin, Tanh, Atan2, Pow];
            let name = format!("maths functions in {dtype}");
            probes.push(probe(&name, gpu, Int32, |x| arithmetic(x, dtype, groups, &functions)));
        }
    }
    for core in gpu.matrix_cores {
        let alone = Gpu { matrix_cores: std::slice::from_ref(core), ..*gpu };
        let layouts = if thorough { 0..4 } else { 0..1 };
        let products = |x: &mut Draft| layouts.for_each(|layout| product(x, core, layout));
        probes.push(Probe {
            core: Some(core),
            ..probe(&core.instruction.to_string(), &alone, Int32, products)
        });
    }
    probes
}

struct Draft<'p, 'a, 'd> {
    passes: &'p mut Passes<'a, 'd>,
    /// The buffers that do not start as zeros.
    inputs: Vec<(Buffer, Vec<u8>)>,
}

fn probe(name: &str, gpu: &Gpu, index: DType, write: impl FnOnce(&mut Draft)) -> Probe {
    let (sizes, graph, mut out) =
        (&Sizes::new(&Symbols::default()), &Graph::default(), Schedule::default());
    let context =
        Context { gpu, tuning: &GpuTuning::USUAL, graph, shapes: &[], is_in_place: false };
    let mut draft =
        Draft { passes: &mut Passes { sizes, context, index, out: &mut out }, inputs: Vec::new() };
    write(&mut draft);
    let mut inputs = draft.inputs;
    let contents = |(number, bytes): (usize, &Size)| {
        let input = inputs.iter_mut().find(|input| input.0 == Buffer::Partial(number));
        let len = bytes.constant().expect("it has no symbols") as usize;
        input.map_or_else(|| vec![0; len], |input| std::mem::take(&mut input.1))
    };
    let buffers = out.partials.iter().enumerate().map(contents).collect();
    Probe { name: name.into(), core: None, passes: out.passes, buffers }
}

impl Draft<'_, '_, '_> {
    /// A buffer of `len` elements, each of which `element` makes from 64 scrambled bits.
    fn input(&mut self, dtype: DType, len: i64, element: impl Fn(u64) -> Scalar) -> Buffer {
        let (buffer, mut bytes) =
            (self.passes.scratch(dtype, len.into()), vec![0; len as usize * dtype.size()]);
        for (at, place) in
            (self.inputs.len() as u64 * 1_000_003..).zip(bytes.chunks_mut(dtype.size()))
        {
            element(scrambled(at)).write(place);
        }
        self.inputs.push((buffer, bytes));
        buffer
    }

    /// A pass of `groups` workgroups, in which each thread stores what `results` makes of one scrambled word.
    fn per_thread(
        &mut self,
        groups: i64,
        count: i64,
        results: impl for<'a> FnOnce(&'a Code<'a>, Val<'a>) -> Vec<Val<'a>>,
    ) {
        let len = groups * self.passes.team();
        let words = self.input(UInt32, len, |bits| Scalar::from_i64(UInt32, bits as i64));
        let answers = self.passes.scratch(UInt64, (len * count).into());
        self.passes.together("probe", groups.into(), |code| {
            let (at, answers) =
                (code.group * code.threads + code.thread, code.array(answers, UInt64));
            let results = results(code, code.array(words, UInt32).get(at));
            (0..count)
                .zip(results)
                .for_each(|(number, result)| answers.set(at * count + number, result));
        });
    }
}

fn scrambled(number: u64) -> u64 {
    let mixed = (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(31)
}

/// More than can be passed by value.
fn arguments(draft: &mut Draft) {
    let count = draft.passes.context.gpu.argument_bytes as i64 / 8 + 3;
    let answers = draft.passes.scratch(Int64, count.into());
    draft.passes.each("probe", Size::ONE, |code, _| {
        let answers = code.array(answers, Int64);
        (0..count)
            .for_each(|at| answers.set(code.index(at), code.size(scrambled(at as u64) as i64)));
    });
}

fn exchanges(draft: &mut Draft, groups: i64) {
    draft.per_thread(groups, 3, |code, word| {
        let [before, all] = code.peers(code.always(), word, 2);
        let lane = (word >> 8) & (code.width - 1);
        vec![code.val(code.builder.exchange(word.value, lane.value)), before, all]
    });
}

fn barriers(draft: &mut Draft, groups: i64) {
    draft.per_thread(groups, 2, |code, word| {
        let (words, counts) =
            (code.shared(UInt32, code.threads), code.shared(UInt32, code.threads));
        words.set(code.thread, word);
        counts.set(code.thread, code.index(0));
        code.barrier();
        let opposite = words.get(code.index(code.threads - 1) - code.thread);
        counts.increment(word & 7);
        code.barrier();
        vec![opposite, counts.get(code.thread)]
    });
}

/// Each of `ops`, and a product that must be rounded before it is added. No result is subnormal or NaN.
fn arithmetic(draft: &mut Draft, dtype: DType, groups: i64, ops: &[Elementwise]) {
    let len = groups * draft.passes.team();
    let element = |bits: u64| match dtype.is_float() {
        true => Scalar::from_f64(dtype, 0.25 + (bits >> 11) as f64 / (1u64 << 50) as f64),
        false => Scalar::from_i64(dtype, bits as i64 >> (bits % 64)),
    };
    let operands = [(); 2].map(|()| draft.input(dtype, len, element));
    let dtypes = ops.iter().map(|op| op.result(dtype)).chain([dtype]);
    let answers: Vec<(Buffer, DType)> =
        dtypes.map(|x| (draft.passes.scratch(x, len.into()), x)).collect();
    draft.passes.each("probe", len.into(), |code, at| {
        let both @ [a, b] = operands.map(|buffer| Entry::real(code.array(buffer, dtype).get(at)));
        let results =
            ops.iter().map(|&op| Entry::apply(op, &both[..op.arity()])).chain([a * b - a]);
        results
            .zip(answers)
            .for_each(|(x, (buffer, dtype))| code.array(buffer, dtype).set(at, x.re));
    });
}

/// A product of small whole numbers. The bits of `layout` say which factors are transposed.
fn product(draft: &mut Draft, core: &MatrixCore, layout: usize) {
    let ([side, depth], format) = ([32, 256], core.instruction.factors);
    let (sizes, dtype, wide) =
        (draft.passes.sizes, format.dtype(), core.instruction.dtype(Role::Sums));
    let [a, b] = [0, 1].map(|number| {
        let buffer =
            draft.input(dtype, side * depth, |bits| Scalar::from_i64(dtype, (bits % 7) as i64 - 3));
        let block =
            |shape: [i64; 2]| Block::of(sizes, (buffer, dtype), Size::ONE, shape.map(Size::from));
        if layout >> number & 1 == 0 {
            block([depth, side])
        } else {
            block([side, depth]).transposed()
        }
    });
    a.scratch(draft.passes, wide, [side.into(); 2]).multiply(
        draft.passes,
        [a.transposed(), b],
        format,
        false,
    );
}
