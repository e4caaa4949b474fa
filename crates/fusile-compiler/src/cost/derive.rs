//! Derives a kernel's cost from its IR, as a formula over its arguments.
//!
//! The kernel is run abstractly, once. An integer or a flag that follows from the arguments becomes
//! a term, and a vector is one of its lanes. A loop multiplies its body's cost by its trip count, with
//! its counter at the middle of its range. That is exact for a body whose cost is linear in the
//! counter, as a triangular loop's is. A branch weighs its arms by its condition.
//!
//! What depends on data is guessed: a branch goes each way as often, and a loop makes a few trips.

use super::formula::{Formula, Operator, Operator::*, Term, Terms};
use super::price;
use crate::Cpu;
use fusile_ir::kernel::{
    Access, Block, Function, Hint, Kernel, Op, Operation, Place, Pure, Type, Value,
};
use fusile_ir::primitive::{Binary, Comparison, Unary, sign_extend};
use fusile_ir::{DType, Kind};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

const GUESSED_TRIPS: f64 = 16.0;

const CACHE_LINE: f64 = 64.0;

/// This much of a buffer that is read at random stays in a core's own caches.
const NEAR_BYTES: f64 = (1 << 20) as f64;

/// What some work takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// The cycles that it would take if memory were no obstacle.
    pub cycles: f64,
    /// The bytes that it moves. Reading something again is free.
    pub bytes: f64,
    /// How many different bytes it touches.
    pub working_set: f64,
    /// Whether a trip count depends on data, so that the cycles may be far off.
    pub is_guess: bool,
}

/// The user's own operations in some work, one element at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct OperationCounts {
    /// Additions, comparisons, casts and the like.
    pub arithmetic: f64,
    /// Quotients and remainders of integers.
    pub integer_divisions: f64,
    /// Transcendental functions and square roots.
    pub transcendentals: f64,
    /// The bytes of all loads and stores, repeated ones too.
    pub bytes: f64,
}

/// A kernel's cost. To evaluate it, give each slot's number: a scalar's value, or a buffer's bytes.
#[derive(Debug)]
pub struct KernelCost {
    estimate: Formula<4>,
    operations: Formula<4>,
}

impl KernelCost {
    /// Derives the cost of `kernel` on `cpu`.
    pub fn of(kernel: &Kernel, cpu: &Cpu) -> KernelCost {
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

    /// What `units` take.
    #[inline]
    pub fn estimate(&self, slots: &[f64], units: Range<i64>) -> Estimate {
        let [cycles, bytes, working_set, guesses] = self.estimate.evaluate(inputs(slots, units));
        Estimate { cycles, bytes, working_set, is_guess: guesses > 0.0 }
    }

    /// The operations in `units`.
    pub fn operations(&self, slots: &[f64], units: Range<i64>) -> OperationCounts {
        let [arithmetic, integer_divisions, transcendentals, bytes] =
            self.operations.evaluate(inputs(slots, units));
        OperationCounts { arithmetic, integer_divisions, transcendentals, bytes }
    }
}

/// A formula's inputs are the two ends of the units, and then the slots.
const FIRST_SLOT: usize = 2;

fn inputs(slots: &[f64], units: Range<i64>) -> impl Fn(usize) -> f64 {
    move |number| match number {
        0 => units.start as f64,
        1 => units.end as f64,
        _ => slots[number - FIRST_SLOT],
    }
}

/// Something that is counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Meter {
    Cycles,
    /// Bytes of the buffer in a slot, in whole cache lines where accesses are far apart.
    Read(usize),
    Written(usize),
    /// The same, at addresses that depend on data.
    Random(usize),
    Accessed,
    Operations(Operation),
    /// Runs of loops whose trips were guessed.
    Guesses,
}

/// Each meter's reading, as a sum of multiples of terms.
#[derive(Default)]
struct Tally(BTreeMap<(Meter, Term), f64>);

impl Tally {
    fn add(&mut self, meter: Meter, term: Term, times: f64) {
        *self.0.entry((meter, term)).or_default() += times;
    }

    fn include(&mut self, other: Tally, times: Term, terms: &mut Terms) {
        for ((meter, term), count) in other.0 {
            self.add(meter, terms.apply(Mul, term, times), count);
        }
    }

    fn reading(&self, meter: Meter, terms: &mut Terms) -> Term {
        let zero = terms.number(0.0);
        self.0.iter().filter(|entry| entry.0.0 == meter).fold(zero, |sum, (&(_, term), &times)| {
            let part = terms.with(Mul, term, times);
            terms.apply(Add, sum, part)
        })
    }

    fn finish(self, mut terms: Terms, slots: usize) -> KernelCost {
        let terms = &mut terms;
        let [mut bytes, mut working_set] = [terms.number(0.0); 2];
        for slot in 0..slots {
            let meters = [Meter::Read(slot), Meter::Written(slot), Meter::Random(slot)];
            let readings = meters.map(|meter| self.reading(meter, terms));
            let size = terms.input(FIRST_SLOT + slot);
            let [read, written, random] = readings.map(|reading| match terms.known(reading) {
                Some(0.0) => reading,
                _ => terms.apply(Min, reading, size),
            });
            let near = terms.with(Min, size, NEAR_BYTES);
            let far = terms.apply(Sub, size, near);
            let miss_rate = terms.apply(Div, far, size);
            let missed = terms.apply(Mul, readings[2], miss_rate);
            let random_traffic = terms.apply(Max, random, missed);
            bytes = [read, written, random_traffic]
                .into_iter()
                .fold(bytes, |a, b| terms.apply(Add, a, b));
            let touched =
                [read, written, random].map(|x| (terms.known(x) != Some(0.0)).then_some(x));
            if let Some(most) = touched.into_iter().flatten().reduce(|a, b| terms.apply(Max, a, b))
            {
                working_set = terms.apply(Add, working_set, most);
            }
        }
        let [cycles, guesses, accessed] = [Meter::Cycles, Meter::Guesses, Meter::Accessed]
            .map(|meter| self.reading(meter, terms));
        let [arithmetic, divisions, transcendentals] =
            [Operation::Arithmetic, Operation::IntegerDivision, Operation::Transcendental]
                .map(|kind| self.reading(Meter::Operations(kind), terms));
        KernelCost {
            estimate: terms.formula([cycles, bytes, working_set, guesses]),
            operations: terms.formula([arithmetic, divisions, transcendentals, accessed]),
        }
    }
}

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

    fn repeat(
        &mut self,
        tally: &mut Tally,
        [state, initial, results]: [&[Value]; 3],
        test: &'a Block,
        body: &'a Block,
    ) {
        let range =
            limit(state, test).and_then(|end| Some([self.value(initial[0])?, self.value(end)?]));
        let step = range.and_then(|_| self.even_step(state[0], body));
        let counted = range.zip(step).map(|(range, step)| trips(&mut self.terms, range, step));
        if let Some([start, end]) = range {
            let terms = &mut self.terms;
            let length = match counted.zip(step) {
                Some((trips, step)) => {
                    let steps = terms.with(Sub, trips, 1.0);
                    terms.apply(Mul, steps, step)
                }
                None => terms.apply(Sub, end, start),
            };
            let half = terms.with(Mul, length, 0.5);
            self.values[state[0].index()] = Some(terms.apply(Add, start, half));
        }

        self.counters.extend(
            step.map(|step| Counter { slopes: [(state[0], Some(step))].into_iter().collect() }),
        );
        let (mut trip, once) = (self.block(test), self.terms.number(1.0));
        trip.include(self.block(body), once, &mut self.terms);
        self.counters.truncate(self.counters.len() - usize::from(step.is_some()));
        trip.add(Meter::Cycles, once, price::BRANCH);
        let busy = trip.0[&(Meter::Cycles, once)];
        let is_innermost = body.statements.iter().all(|x| !matches!(x.op, Op::Loop { .. }));
        if is_innermost {
            trip.add(Meter::Cycles, once, (self.recurrence(state, body) - busy).max(0.0));
        }

        // A loop whose steps vary is taken to make them all like the middle one.
        let step = step.or_else(|| {
            let (at, next) = (self.value(*state.first()?)?, self.value(body.yields[0])?);
            let step = self.terms.apply(Sub, next, at);
            Some(self.terms.with(Max, step, 1.0))
        });
        let Some((range, step)) = range.zip(step) else {
            tally.add(Meter::Guesses, once, 1.0);
            let guess = self.terms.number(GUESSED_TRIPS);
            return tally.include(trip, guess, &mut self.terms);
        };
        let terms = &mut self.terms;
        let trips = trips(terms, range, step);
        tally.include(trip, trips, terms);
        let covered = terms.apply(Mul, trips, step);
        self.values[results[0].index()] = Some(terms.apply(Add, range[0], covered));
    }

    /// What `body` adds to `counter`, if that is fixed before the loop.
    fn even_step(&self, counter: Value, body: &Block) -> Option<Term> {
        match body.statements.iter().find(|x| x.results[..] == body.yields[..1])?.op {
            Op::Pure(Pure::Binary(Binary::Add, [from, step])) if from == counter => {
                self.value(step)
            }
            _ => None,
        }
    }

    /// The cycles that must pass between trips, since each waits for the state from the one before.
    fn recurrence(&self, state: &[Value], body: &Block) -> f64 {
        let latencies: Vec<f64> = (body.statements.iter())
            .map(|statement| price::statement(statement, self.function, self.cpu).latency)
            .collect();
        let round_trip = |(&start, next): (&Value, &Value)| {
            let mut ready = FxHashMap::from_iter([(start, 0.0)]);
            for (statement, latency) in body.statements.iter().zip(&latencies) {
                let mut operands = statement.op.operands();
                if let Op::If { arms, .. } = &statement.op {
                    operands = arms[1].yields.clone();
                }
                let waited = operands.iter().filter_map(|x| ready.get(x).copied()).reduce(f64::max);
                if let Some(waited) = waited {
                    ready
                        .extend(statement.results.iter().map(|&result| (result, waited + latency)));
                }
            }
            ready.get(next).copied().unwrap_or(0.0)
        };
        state.iter().zip(&body.yields).map(round_trip).fold(0.0, f64::max)
    }
}

/// What the first of `state` must stay below, if that is all that `test` asks.
fn limit(state: &[Value], test: &Block) -> Option<Value> {
    match test.statements.last()?.op {
        Op::Pure(Pure::Compare(Comparison::Lt, [counter, end]))
            if state.first() == Some(&counter) =>
        {
            Some(end)
        }
        _ => None,
    }
}

fn trips(terms: &mut Terms, [start, end]: [Term; 2], step: Term) -> Term {
    let length = terms.apply(Sub, end, start);
    let slack = terms.with(Sub, step, 1.0);
    let padded = terms.apply(Add, length, slack);
    let trips =
        if terms.known(step) == Some(1.0) { length } else { terms.apply(Quotient, padded, step) };
    terms.with(Max, trips, 0.0)
}

fn arithmetic(terms: &mut Terms, op: Binary, dtype: DType, a: Term, b: Term) -> Option<Term> {
    let power = terms.known(b).map(f64::exp2);
    let op: Operator = match op {
        Binary::And if dtype == DType::Bool => Mul,
        Binary::Add => Add,
        Binary::Sub => Sub,
        Binary::Mul => Mul,
        Binary::Div => Quotient,
        Binary::Min | Binary::And => Min,
        Binary::Max | Binary::Or | Binary::Xor => Max,
        Binary::Shl => return Some(terms.with(Mul, a, power?)),
        Binary::Shr => return Some(terms.with(Quotient, a, power?)),
        Binary::Rem => {
            let quotient = terms.apply(Quotient, a, b);
            let whole = terms.apply(Mul, quotient, b);
            return Some(terms.apply(Sub, a, whole));
        }
    };
    Some(terms.apply(op, a, b))
}

fn comparison(terms: &mut Terms, op: Comparison, a: Term, b: Term) -> Term {
    let (one, less, greater) =
        (terms.number(1.0), terms.apply(Less, a, b), terms.apply(Less, b, a));
    let differs = terms.apply(Add, less, greater);
    match op {
        Comparison::Lt => less,
        Comparison::Le => terms.apply(Sub, one, greater),
        Comparison::Ne => differs,
        Comparison::Eq => terms.apply(Sub, one, differs),
    }
}

/// `a` with this chance, and otherwise `b`.
fn blend(terms: &mut Terms, chance: Term, a: Term, b: Term) -> Term {
    let gap = terms.apply(Sub, a, b);
    let part = terms.apply(Mul, gap, chance);
    terms.apply(Add, b, part)
}
