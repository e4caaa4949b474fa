//! Steps a workgroup's threads through a kernel together.
//!
//! Each block runs once for the threads that enter it, which are given as an ascending list.

use super::arithmetic::Work;
use super::counts::{Counts, instructions};
use super::fragments::Fragments;
use super::memory::{Accesses, Memories};
use super::{Fault, Hardware, Misstep};
use crate::kernel::{Access, Block, Function, Kernel, Op, Pure, Statement, Value};
use smallvec::SmallVec;
use std::cell::Cell;

/// With a `u8` for a thread, indexing a row needs no check.
pub const MOST_THREADS: usize = 256;

/// How many instructions a [sample](super::Simulator::sample) may issue, which takes about 0.1 s.
const LONGEST_SAMPLE: u64 = 1 << 26;

/// One lane of one value, in each thread.
pub type Row = [Cell<u64>; MOST_THREADS];

/// Kept between launches, since nothing is read before it is written.
pub type Registers = Vec<Row>;

pub fn new_row() -> Row {
    [const { Cell::new(0) }; MOST_THREADS]
}

pub type List = SmallVec<[u8; MOST_THREADS]>;

/// A function's share of the registers. Nothing recurses, so it needs only one.
pub struct Frame<'a> {
    function: &'a Function,
    rows: &'a [Row],
    /// The first row of each value.
    starts: Vec<usize>,
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, free: &mut &'a [Row]) -> Frame<'a> {
        let starts = function
            .types
            .iter()
            .scan(0, |next, ty| Some(std::mem::replace(next, *next + ty.lanes)));
        let rows = free.split_off(..rows_of(function)).expect("enough registers");
        Frame { function, rows, starts: starts.collect() }
    }

    pub fn row(&self, value: Value) -> &'a Row {
        &self.rows[self.starts[value.index()]]
    }

    pub fn lanes(&self, value: Value) -> &'a [Row] {
        &self.rows[self.starts[value.index()]..][..self.function.type_of(value).lanes]
    }

    /// Gives each of `values` what its counterpart among `sources` has in the frame `from`.
    fn assign(&self, values: &[Value], from: &Frame, sources: &[Value], threads: &[u8]) {
        for (&value, &source) in values.iter().zip(sources) {
            for (result, row) in self.lanes(value).iter().zip(from.lanes(source)) {
                Work { threads, result }.copy(row);
            }
        }
    }

    /// Those of `threads` in which `flag` is `wanted`.
    pub fn those(&self, threads: &[u8], flag: Value, wanted: bool) -> List {
        let (flags, mut kept, mut count) = (self.row(flag), [0; MOST_THREADS], 0);
        for &thread in threads {
            kept[count] = thread;
            count += usize::from(flags[thread as usize].get() == u64::from(wanted));
        }
        List::from_buf_and_len(kept, count)
    }
}

fn rows_of(function: &Function) -> usize {
    function.types.iter().map(|ty| ty.lanes).sum()
}

/// The state of one launch.
pub struct Threads<'a> {
    program: Program<'a>,
    memories: Memories<'a>,
    /// The entry's statements that differ between workgroups. Only the first runs the others.
    varying: Vec<&'a Statement>,
    /// What those others would issue in each.
    fixed_instructions: u64,
    is_first: bool,
}

struct Program<'a> {
    kernel: &'a Kernel,
    hardware: &'a Hardware,
    arguments: &'a [u64],
    entry: Frame<'a>,
    subroutines: Vec<Frame<'a>>,
    everyone: List,
    fragments: Fragments,
    group: u64,
}

impl<'a> Threads<'a> {
    pub fn new(
        kernel: &'a Kernel,
        hardware: &'a Hardware,
        arguments: &'a [u64],
        memories: Memories<'a>,
        registers: &'a mut Registers,
    ) -> Threads<'a> {
        let needed = kernel.subroutines.iter().chain([&kernel.entry]).map(rows_of).sum();
        if registers.len() < needed {
            registers.resize(needed, new_row());
        }
        let free = &mut &registers[..];
        let entry = Frame::new(&kernel.entry, free);
        let subroutines = kernel.subroutines.iter().map(|x| Frame::new(x, free)).collect();
        let threads = kernel.workgroup.as_ref().expect("it is a GPU kernel").threads;
        (0..).zip(entry.row(kernel.entry.parameters[1])).for_each(|(n, thread)| thread.set(n));
        let everyone = (0..=u8::MAX).take(threads).collect();
        let program = Program {
            kernel,
            hardware,
            arguments,
            entry,
            subroutines,
            everyone,
            fragments: Fragments::new(kernel),
            group: 0,
        };
        let (fixed, varying) = fixed_and_varying(&kernel.entry);
        let fixed_instructions =
            fixed.iter().map(|x| instructions(&kernel.entry, x) * threads as u64).sum();
        Threads { program, memories, varying, fixed_instructions, is_first: true }
    }

    pub fn counts(&mut self) -> &mut Counts {
        &mut self.memories.meter.counts
    }

    pub fn run_group(&mut self, group: u64) -> Result<(), Fault> {
        self.program.group = group;
        self.program.fragments.start_group();
        self.memories.start_group(group)?;
        let (program, memories) = (&self.program, &mut self.memories);
        let Program { entry, everyone, .. } = program;
        Work { threads: everyone, result: entry.row(entry.function.parameters[0]) }.fill(group);
        if std::mem::take(&mut self.is_first) {
            return program.run(entry, &entry.function.body, everyone, memories);
        }
        memories.meter.counts.instructions += self.fixed_instructions;
        self.varying.iter().try_for_each(|x| program.step(entry, x, everyone, memories))
    }
}

fn fixed_and_varying(entry: &Function) -> (Vec<&Statement>, Vec<&Statement>) {
    let mut is_fixed = vec![false; entry.types.len()];
    is_fixed[entry.parameters[1].index()] = true;
    let is_same = |statement: &&Statement| match &statement.op {
        Op::Pure(pure) if pure.operands().iter().all(|operand| is_fixed[operand.index()]) => {
            is_fixed[statement.results[0].index()] = true;
            true
        }
        _ => false,
    };
    entry.body.statements.iter().partition(is_same)
}

impl Program<'_> {
    fn run(
        &self,
        frame: &Frame,
        block: &Block,
        threads: &[u8],
        memories: &mut Memories,
    ) -> Result<(), Fault> {
        block.statements.iter().try_for_each(|x| self.step(frame, x, threads, memories))
    }

    fn step(
        &self,
        frame: &Frame,
        statement: &Statement,
        threads: &[u8],
        memories: &mut Memories,
    ) -> Result<(), Fault> {
        let results = &statement.results;
        let blame = |misstep: Misstep| misstep.at(frame.function, statement, self.group);
        let is_entry = std::ptr::eq(frame, &self.entry);
        memories.meter.issue(frame.function, statement, self.lanes_of(threads));
        if is_entry {
            memories.meter.follow(statement);
        }
        match &statement.op {
            Op::Pure(pure) => self.compute(frame, pure, results[0], threads).map_err(blame)?,
            Op::Load(access) => {
                let lanes = frame.lanes(results[0]);
                if access.mask.is_some() {
                    Work { threads, result: &lanes[0] }.fill(0);
                }
                self.access(frame, access, results[0], threads, |x| memories.load(x, lanes))
                    .map_err(blame)?
            }
            Op::Store(access, value) => {
                let lanes = frame.lanes(*value);
                self.access(frame, access, *value, threads, |x| memories.store(x, lanes))
                    .map_err(blame)?
            }
            Op::Atomic(op, access, value) => {
                let rows = [frame.row(*value), frame.row(results[0])];
                self.access(frame, access, *value, threads, |x| memories.update(x, *op, rows))
                    .map_err(blame)?
            }
            Op::Barrier => {
                check_together(threads, self.everyone.len(), "barrier").map_err(blame)?;
                memories.clock.next_phase()?;
            }
            Op::Exchange(pair) => self
                .exchange(pair.map(|x| frame.row(x)), frame.row(results[0]), threads)
                .map_err(blame)?,
            Op::Ballot(flag) => {
                self.ballot(frame.row(*flag), frame.row(results[0]), threads).map_err(blame)?
            }
            Op::KeepOrder => {}
            crate::matrix_ops!() => {
                self.fragments.step(frame, statement, threads, memories).map_err(blame)?
            }
            Op::Call(number, arguments) => {
                let callee = &self.subroutines[*number];
                callee.assign(&callee.function.parameters, frame, arguments, threads);
                self.run(callee, &callee.function.body, threads, memories)?;
                frame.assign(results, callee, &callee.function.body.yields, threads);
            }
            Op::If { condition, arms, .. } => {
                for (arm, taken) in arms.iter().zip([true, false]) {
                    if arm.statements.is_empty() && results.is_empty() {
                        continue;
                    }
                    let threads = frame.those(threads, *condition, taken);
                    if !threads.is_empty() {
                        self.run(frame, arm, &threads, memories)?;
                        frame.assign(results, frame, &arm.yields, &threads);
                        if is_entry {
                            memories.meter.pass_on(&arm.yields, results);
                        }
                    }
                }
            }
            Op::Loop { state, initial, test, body } => {
                // The next state goes by way of the results, since it may permute the last.
                let mut threads = List::from_slice(threads);
                frame.assign(results, frame, initial, &threads);
                loop {
                    frame.assign(state, frame, results, &threads);
                    self.run(frame, test, &threads, memories)?;
                    threads = frame.those(&threads, test.yields[0], true);
                    if threads.is_empty() {
                        break;
                    }
                    memories.meter.issue(frame.function, statement, self.lanes_of(&threads));
                    if memories.is_absent && memories.meter.counts.instructions > LONGEST_SAMPLE {
                        return Err(Fault::Broken("the sample is too long".into()));
                    }
                    self.run(frame, body, &threads, memories)?;
                    frame.assign(results, frame, &body.yields, &threads);
                }
            }
            Op::Stream(..) | Op::Prefetch(..) | Op::Fence => unreachable!("it is for a CPU"),
        }
        Ok(())
    }

    /// The lanes in the subgroups that have any of `threads`.
    fn lanes_of(&self, threads: &[u8]) -> usize {
        if threads.len() == self.everyone.len() {
            return threads.len();
        }
        let width = self.hardware.subgroup;
        let subgroups = threads.iter().fold(0u64, |all, &x| all | 1 << (x >> width.ilog2()));
        subgroups.count_ones() as usize * width
    }

    fn compute(
        &self,
        frame: &Frame,
        pure: &Pure,
        result: Value,
        threads: &[u8],
    ) -> Result<(), Misstep> {
        let (work, hardware) = (Work { threads, result: frame.row(result) }, self.hardware);
        let (row, dtype) = (|x| frame.row(x), |x| frame.function.type_of(x).dtype);
        match *pure {
            Pure::Constant(bits) => work.fill(bits),
            Pure::Argument(slot) => work.fill(self.arguments[slot]),
            Pure::Unary(op, a) => work.unary(op, dtype(a), row(a), hardware),
            Pure::Binary(op, [a, b]) => work.binary(op, dtype(a), [row(a), row(b)], hardware)?,
            Pure::Compare(op, [a, b]) => work.compare(op, dtype(a), [row(a), row(b)]),
            Pure::Fma([a, b, c]) => work.fma(dtype(a), [row(a), row(b), row(c)], hardware),
            Pure::Select([condition, a, b]) => work.select([row(condition), row(a), row(b)]),
            Pure::Convert(a) => work.convert(dtype(a), dtype(result), row(a)),
            Pure::Bitcast(a) | Pure::Hint(a, _) | Pure::Any(a) => work.copy(row(a)),
            Pure::Lookup(table, index) => work.look_up(self.kernel.tables[table], row(index))?,
            Pure::Pack(ref scalars) => {
                for (result, &scalar) in frame.lanes(result).iter().zip(scalars) {
                    Work { threads, result }.copy(row(scalar));
                }
            }
            Pure::Shuffle(pair, ref picks) => {
                let mut lanes = pair.iter().flat_map(|&vector| frame.lanes(vector));
                work.copy(lanes.nth(picks[0].into()).expect("a lane of the pair"));
            }
            Pure::LaneNumbers | Pure::Splat(_) => unreachable!("it is for a CPU"),
        }
        Ok(())
    }

    /// Gives `perform` the accesses that move `value`, less those that are masked.
    fn access(
        &self,
        frame: &Frame,
        access: &Access,
        value: Value,
        threads: &[u8],
        perform: impl FnOnce(&Accesses) -> Result<(), Misstep>,
    ) -> Result<(), Misstep> {
        let unmasked = access.mask.map(|mask| frame.those(threads, mask, true));
        perform(&Accesses {
            place: access.place,
            ty: frame.function.type_of(value),
            threads: unmasked.as_deref().unwrap_or(threads),
            indices: frame.row(access.index),
            index_dtype: self.kernel.index_type().dtype,
        })
    }

    fn exchange(
        &self,
        [values, lanes]: [&Row; 2],
        result: &Row,
        threads: &[u8],
    ) -> Result<(), Misstep> {
        let width = self.hardware.subgroup;
        check_together(threads, width, "exchange")?;
        for &thread in threads {
            let lane = lanes[thread as usize].get() as usize;
            if lane >= width {
                return Err(Misstep {
                    thread,
                    problem: format!("out of bounds: lane {lane} of {width}"),
                });
            }
            result[thread as usize].set(values[(thread as usize & !(width - 1)) + lane].get());
        }
        Ok(())
    }

    fn ballot(&self, flags: &Row, result: &Row, threads: &[u8]) -> Result<(), Misstep> {
        check_together(threads, self.hardware.subgroup, "ballot")?;
        for threads in threads.chunks(self.hardware.subgroup) {
            let votes = threads.iter().rfold(0, |votes, &x| votes << 1 | flags[x as usize].get());
            Work { threads, result }.fill(votes);
        }
        Ok(())
    }
}

/// Checks that `threads` are whole teams of `size`.
pub fn check_together(threads: &[u8], size: usize, operation: &str) -> Result<(), Misstep> {
    for team in threads.chunks(size) {
        let first = usize::from(team[0]) / size * size;
        if team.len() < size || usize::from(team[size - 1]) != first + size - 1 {
            let present = (first..).zip(team).take_while(|&(n, &x)| n == usize::from(x)).count();
            let problem = format!("divergent {operation}: thread {} is elsewhere", first + present);
            return Err(Misstep { thread: team[0], problem });
        }
    }
    Ok(())
}
