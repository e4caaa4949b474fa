//! Derives a kernel's cost from its IR, as a formula over its arguments.
//!
//! The kernel is run abstractly, once. An integer or a flag that follows from the arguments becomes
//! a term, and a vector is one of its lanes. A loop multiplies its body's cost by its trip count, with
//! its counter at the middle of its range. That is exact for a body whose cost is linear in the
//! counter, as a triangular loop's is. A branch weighs its arms by its condition.
//!
//! What depends on data is guessed: a branch goes each way as often, and a loop makes a few trips.
//!
//! | In the kernel | In the formula |
//! |---|---|
//! | a chain of dependent operations | a trip takes at least its latency: all of it if it goes round the loop, and otherwise what the core cannot overlap |
//! | a vector | one instruction for each register |
//! | a strided access | the cache lines that it brings |
//! | a buffer | at most its size, since reading it again is free |
//! | trips that depend on data | a guess, which the runtime corrects by the time of the last launch |

mod integers;
mod loops;
mod tally;

use super::formula::{Operator::*, Term, Terms};
use super::kernel::{FIRST_SLOT, KernelCost};
use super::price;
use crate::Cpu;
use fusile_ir::kernel::{Access, Block, Function, Hint, Kernel, Op, Place, Pure, Type, Value};
use fusile_ir::primitive::{Binary, Unary, sign_extend};
use fusile_ir::{DType, Kind};
use integers::{arithmetic, blend, comparison};
use rustc_hash::FxHashMap;
use tally::{Meter, Tally};

const CACHE_LINE: f64 = 64.0;

/// The counter of an open loop that takes even steps.
struct Counter {
    /// How far each value moves from one trip to the next, as far as that has been asked.
    slopes: FxHashMap<Value, Option<Term>>,
}

struct Deriver<'a> {
    function: &'a Function,
    cpu: &'a Cpu,
    terms: Terms,
    /// The typical value of each integer, and the chance of each flag, unless it depends on data.
    values: Vec<Option<Term>>,
    definitions: Vec<Option<&'a Pure>>,
    counters: Vec<Counter>,
}

impl KernelCost {
    /// Derives the cost of `kernel` on `cpu`.
    pub fn of(kernel: &Kernel, cpu: &Cpu) -> KernelCost {
        derive(kernel, cpu)
    }
}

fn derive(kernel: &Kernel, cpu: &Cpu) -> KernelCost {
    let function = &kernel.entry;
    let mut deriver = Deriver {
        function,
        cpu,
        terms: Terms::default(),
        values: vec![None; function.types.len()],
        definitions: vec![None; function.types.len()],
        counters: Vec::new(),
    };
    for (number, parameter) in function.parameters.iter().enumerate() {
        deriver.values[parameter.index()] = Some(deriver.terms.input(number));
    }
    let tally = deriver.block(&function.body);
    tally.finish(deriver.terms, kernel.slots.len())
}

impl<'a> Deriver<'a> {
    fn value(&self, value: Value) -> Option<Term> {
        self.values[value.index()]
    }

    /// The cost of one run of `block`.
    fn block(&mut self, block: &'a Block) -> Tally {
        let (mut tally, once) = (Tally::default(), self.terms.number(1.0));
        for statement in &block.statements {
            let (results, price) =
                (&statement.results, price::statement(statement, self.function, self.cpu));
            tally.add(Meter::Cycles, once, price.cycles);
            match &statement.op {
                fusile_ir::gpu_ops!() => {}
                Op::Pure(pure) => {
                    let ty = self.function.type_of(results[0]);
                    if let Pure::Hint(_, Hint::Finishes(kind)) = *pure {
                        tally.add(Meter::Operations(kind), once, ty.lanes as f64);
                    }
                    self.definitions[results[0].index()] = Some(pure);
                    self.values[results[0].index()] = self.compute(pure, ty);
                }
                Op::Load(access) => {
                    self.access(&mut tally, Meter::Read, access, results[0], price.bytes)
                }
                Op::Store(access, value) | Op::Stream(access, value) => {
                    self.access(&mut tally, Meter::Written, access, *value, price.bytes)
                }
                Op::Prefetch(..) | Op::Fence | Op::Call(..) => {}
                Op::If { rare: true, arms, .. } => {
                    self.copy(&arms[1].yields, results);
                }
                Op::If { condition, arms, .. } => {
                    self.branch(&mut tally, *condition, arms, results)
                }
                Op::Loop { state, initial, test, body } => {
                    self.repeat(&mut tally, [state, initial, results], test, body)
                }
            }
        }
        tally
    }

    fn copy(&mut self, from: &[Value], to: &[Value]) {
        from.iter().zip(to).for_each(|(&from, to)| self.values[to.index()] = self.value(from));
    }

    fn compute(&mut self, pure: &Pure, ty: Type) -> Option<Term> {
        let dtype = ty.dtype;
        if dtype.kind() >= Kind::Float {
            return None;
        }
        let number =
            |bits| if dtype.is_signed() { sign_extend(dtype, bits) as f64 } else { bits as f64 };
        let (values, terms) = (&self.values, &mut self.terms);
        let value = |value: Value| values[value.index()];
        let one = terms.number(1.0);
        Some(match *pure {
            Pure::Constant(bits) | Pure::Hint(_, Hint::Usually(bits)) => terms.number(number(bits)),
            // Among positions the last lane decides how long a loop runs, and in a mask the first is active.
            Pure::LaneNumbers if ty.dtype == DType::Int64 => terms.number(ty.lanes as f64 - 1.0),
            Pure::LaneNumbers => terms.number(0.0),
            Pure::Argument(slot) => terms.input(FIRST_SLOT + slot),
            Pure::Unary(Unary::Not, a) if dtype == DType::Bool => terms.apply(Sub, one, value(a)?),
            Pure::Unary(Unary::Neg, a) => terms.with(Mul, value(a)?, -1.0),
            Pure::Binary(op, [a, b]) => arithmetic(terms, op, dtype, value(a)?, value(b)?)?,
            Pure::Compare(op, [a, b]) => comparison(terms, op, value(a)?, value(b)?),
            Pure::Select([chance, a, b]) => blend(terms, value(chance)?, value(a)?, value(b)?),
            Pure::Convert(a)
            | Pure::Bitcast(a)
            | Pure::Splat(a)
            | Pure::Any(a)
            | Pure::Hint(a, _) => value(a)?,
            Pure::Shuffle([a, _], _) => value(a)?,
            Pure::Unary(..) | Pure::Fma(_) | Pure::Pack(_) | Pure::Lookup(..) => return None,
        })
    }

    fn access(
        &mut self,
        tally: &mut Tally,
        meter: fn(usize) -> Meter,
        access: &Access,
        moved: Value,
        bytes: f64,
    ) {
        let Place::Buffer(slot) = access.place else { return };
        let once = self.terms.number(1.0);
        tally.add(Meter::Accessed, once, bytes);
        let lines = self.function.type_of(access.index).lanes as f64 * CACHE_LINE;
        if self.value(access.index).is_none() {
            return tally.add(Meter::Random(slot), once, bytes.max(lines));
        }
        // Whatever lies between one trip's elements and the next's comes along in the cache line.
        let stride =
            (0..self.counters.len()).rev().find_map(|depth| self.slope(depth, access.index));
        let Some(stride) = stride else { return tally.add(meter(slot), once, bytes) };
        let terms = &mut self.terms;
        let forward = terms.with(Mul, stride, self.function.type_of(moved).dtype.size() as f64);
        let backward = terms.with(Mul, forward, -1.0);
        let apart = terms.apply(Max, forward, backward);
        let brought = terms.with(Min, apart, lines);
        tally.add(meter(slot), terms.with(Max, brought, bytes), 1.0);
    }

    /// How far `value` moves with each trip of the open loop at `depth`, if it moves evenly.
    fn slope(&mut self, depth: usize, value: Value) -> Option<Term> {
        if let Some(&slope) = self.counters[depth].slopes.get(&value) {
            return slope;
        }
        let slope = match *self.definitions[value.index()]? {
            Pure::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul), [a, b]) => {
                match (op, self.slope(depth, a), self.slope(depth, b)) {
                    (Binary::Mul, Some(slope), _) => {
                        Some(self.terms.apply(Mul, slope, self.value(b)?))
                    }
                    (Binary::Mul, _, Some(slope)) => {
                        Some(self.terms.apply(Mul, slope, self.value(a)?))
                    }
                    (_, Some(a), Some(b)) => {
                        Some(self.terms.apply(if op == Binary::Add { Add } else { Sub }, a, b))
                    }
                    (_, a, b) => a.or(b),
                }
            }
            Pure::Splat(a)
            | Pure::Hint(a, _)
            | Pure::Shuffle([a, _], _)
            | Pure::Select([_, a, _]) => self.slope(depth, a),
            _ => None,
        };
        self.counters[depth].slopes.insert(value, slope);
        slope
    }

    fn branch(
        &mut self,
        tally: &mut Tally,
        condition: Value,
        arms: &'a [Block; 2],
        results: &[Value],
    ) {
        let [one, half] = [1.0, 0.5].map(|number| self.terms.number(number));
        let chance = self.value(condition).unwrap_or(half);
        for (arm, chance) in arms.iter().zip([chance, self.terms.apply(Sub, one, chance)]) {
            let taken = self.block(arm);
            tally.include(taken, chance, &mut self.terms);
        }
        for (at, result) in results.iter().enumerate() {
            let ways = self.value(arms[0].yields[at]).zip(self.value(arms[1].yields[at]));
            self.values[result.index()] = ways.map(|(a, b)| blend(&mut self.terms, chance, a, b));
        }
    }
}
