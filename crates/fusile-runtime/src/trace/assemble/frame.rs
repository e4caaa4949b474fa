//! Goes through one program's instructions, and has them computed a graph at a time.

use super::{Assembler, Posted, Stored};
use crate::Error;
use crate::evaluate::Snapshot;
use crate::node::Op;
use crate::trace::executable::Command;
use crate::trace::program::{Instruction, Operand, Operation, Program, Value};
use crate::trace::segments::cuts;
use fusile_ir::Routine;
use fusile_ir::graph::{self, Interest, NodeId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// A parameter's place, which the program takes over as one holder.
pub struct Parameter {
    pub stored: Stored,
    /// Whether the program may overwrite it, whatever other holders its place has.
    pub is_donated: bool,
}

/// What has become of one program's values.
pub(super) struct Frame<'a> {
    pub program: &'a Program,
    pub stored: Vec<Option<Stored>>,
    /// Whether each may be overwritten once it has been read for the last time.
    is_donated: Vec<bool>,
    /// How often each is read by the results, and by instructions that are still to be computed.
    readers: Vec<u32>,
    /// The instruction that gives each, unless it is a parameter.
    makers: Vec<usize>,
}

impl Assembler {
    /// Adds the commands of `program`, and returns its results.
    pub fn program(
        &mut self,
        program: &Program,
        parameters: Vec<Parameter>,
    ) -> Result<Vec<Stored>, Error> {
        let (mut frame, mut cuts) =
            (Frame::new(program, parameters), cuts(program).into_iter().peekable());
        // All instructions before this one have been computed, unless they are cheaper to repeat.
        let (mut settled, mut posted) = (0, None::<Posted>);
        for (at, instruction) in program.instructions.iter().enumerate() {
            if let Some(posted) = posted.take_if(|x| x.holds_up(&frame, instruction)) {
                self.receive(&mut frame, posted, at)?;
            }
            let is_cut = cuts.next_if_eq(&at).is_some();
            match &instruction.operation {
                Operation::Array(_) => {}
                Operation::Exchange(exchange) => {
                    posted = Some(self.post(&mut frame, at, exchange)?)
                }
                Operation::Check(complaint) => {
                    let numbers = self.operands(&mut frame, &instruction.operands)?;
                    let dtypes = instruction.operands.iter().map(|&x| program.type_of_operand(x).0);
                    let places = numbers.iter().map(|number| number.place).zip(dtypes).collect();
                    self.executable
                        .commands
                        .push(Command::Check(Box::new((complaint.clone(), places))));
                    numbers.iter().for_each(|number| self.release(number.place));
                }
                _ => {
                    self.settle(&mut frame, std::mem::replace(&mut settled, at + 1)..at)?;
                    let operands = self.operands(&mut frame, &instruction.operands)?;
                    let given = instruction.operands.iter().zip(operands);
                    let given: Vec<_> = given
                        .map(|(&x, stored)| Parameter {
                            stored,
                            is_donated: frame.donates(x, instruction),
                        })
                        .collect();
                    let donated: Vec<_> =
                        given.iter().filter(|x| x.is_donated).map(|x| x.stored.place).collect();
                    let results = self.control(program, instruction, given)?;
                    for (value, stored) in instruction.results.clone().zip(results) {
                        frame.is_donated[value as usize] = donated.contains(&stored.place);
                        frame.stored[value as usize] = Some(stored);
                        self.forget_if_unread(&mut frame, value);
                    }
                }
            }
            if is_cut && settled <= at {
                self.settle(&mut frame, std::mem::replace(&mut settled, at + 1)..at + 1)?;
            }
        }
        if let Some(posted) = posted {
            self.receive(&mut frame, posted, program.instructions.len())?;
        }
        let results = self.operands(&mut frame, &program.results)?;
        frame.stored.into_iter().flatten().for_each(|unread| self.release(unread.place));
        Ok(results)
    }

    /// Computes `operands`, and counts them as read.
    pub(super) fn operands(
        &mut self,
        frame: &mut Frame,
        operands: &[Operand],
    ) -> Result<Vec<Stored>, Error> {
        self.compute(frame, operands.iter().filter_map(|operand| operand.value()).collect())?;
        let take = |&operand| match operand {
            Operand::Scalar(number) => self.number(number),
            Operand::Value(value) => {
                let stored = frame.stored[value as usize].clone().expect("it has been computed");
                self.hold(stored.place);
                frame.readers[value as usize] -= 1;
                self.forget_if_unread(frame, value);
                Ok(stored)
            }
        };
        operands.iter().map(take).collect()
    }

    pub(super) fn forget_if_unread(&mut self, frame: &mut Frame, value: Value) {
        if let Some(stored) =
            frame.stored[value as usize].take_if(|_| frame.readers[value as usize] == 0)
        {
            self.release(stored.place);
        }
    }

    /// Computes what later instructions read of those in `range`.
    pub(super) fn settle(
        &mut self,
        frame: &mut Frame,
        range: std::ops::Range<usize>,
    ) -> Result<(), Error> {
        let pending = || {
            let all = frame.program.instructions[range.clone()].iter();
            all.filter(|x| x.results.clone().any(|value| frame.is_pending(value)))
        };
        let mut within = FxHashMap::<Value, u32>::default();
        pending()
            .flat_map(Instruction::values)
            .for_each(|value| *within.entry(value).or_default() += 1);
        let is_read_later =
            |&value: &Value| frame.readers[value as usize] > within.get(&value).map_or(0, |&x| x);
        let kept = pending().filter(|x| !frame.is_cheap(x)).flat_map(|x| x.results.clone());
        self.compute(frame, kept.filter(is_read_later).collect())
    }

    /// Stores `roots`, and whatever else on the way is read again and is not cheap to repeat.
    fn compute(&mut self, frame: &mut Frame, mut roots: Vec<Value>) -> Result<(), Error> {
        roots.retain(|&root| frame.stored[root as usize].is_none());
        if roots.is_empty() {
            return Ok(());
        }
        let (members, interests) = frame.retire(&roots);
        let mut snapshot = self.snapshot(frame, &members, &interests, true);
        let mut fitted = self.plan(&mut snapshot)?;
        if self.misuses_a_loan(frame, &snapshot, &fitted.0) {
            snapshot = self.snapshot(frame, &members, &interests, false);
            fitted = self.plan(&mut snapshot)?;
        }
        self.segment(frame, snapshot, fitted)
    }

    /// The graph of the instructions that are `members`. It overwrites a lent array only if it `takes_loans`.
    fn snapshot(
        &self,
        frame: &Frame,
        members: &[usize],
        interests: &FxHashMap<Value, Interest>,
        takes_loans: bool,
    ) -> Snapshot {
        let (program, mut snapshot, mut ids) =
            (frame.program, Snapshot::default(), FxHashMap::default());
        let members = || members.iter().map(|&at| &program.instructions[at]);
        let add_input = |snapshot: &mut Snapshot, value: Value| {
            let Stored { place, order } =
                frame.stored[value as usize].as_ref().expect("it has been computed");
            let is_ours = match self.lent.contains(place) {
                true => takes_loans,
                false => frame.is_donated[value as usize] || self.is_sole(*place),
            };
            let interest = if is_ours && frame.readers[value as usize] == 0 {
                Interest::None
            } else {
                Interest::Held
            };
            let id = snapshot.add(
                program.type_of(value),
                || graph::Op::Input(order.clone()),
                &[],
                interest,
            );
            snapshot.bindings[id.index()].traced = Some(value);
            id
        };
        for instruction in members() {
            let mut operands: SmallVec<[NodeId; 4]> = SmallVec::new();
            for &operand in &instruction.operands {
                operands.push(match operand {
                    Operand::Scalar(number) => snapshot.add_scalar(number),
                    Operand::Value(value) => {
                        *ids.entry(value).or_insert_with(|| add_input(&mut snapshot, value))
                    }
                });
            }
            let Operation::Array(op) = &instruction.operation else {
                unreachable!("its results are stored")
            };
            let (like, mut interests) = (
                program.type_of(instruction.results.start),
                instruction.results.clone().map(|x| interests[&x]),
            );
            let first = if let Op::Call(call) = op {
                let has_other_readers = |number: usize| {
                    let own = instruction.operands[number].value();
                    members()
                        .flat_map(Instruction::values)
                        .filter(|&value| Some(value) == own)
                        .count()
                        > 1
                };
                snapshot.add_call(call, like, (&mut operands, &has_other_readers), interests)
            } else {
                let op = snapshot.op(op);
                snapshot.add(like, || op, &operands, interests.next().expect("it has a result"))
            };
            for (value, id) in instruction.results.clone().zip((first.0..).map(NodeId)) {
                let binding = &mut snapshot.bindings[id.index()];
                (binding.traced, binding.line) = (Some(value), instruction.line);
                ids.insert(value, id);
            }
        }
        snapshot
    }
}

impl<'a> Frame<'a> {
    fn new(program: &'a Program, parameters: Vec<Parameter>) -> Frame<'a> {
        let count = program.types.len();
        let (mut readers, mut makers) = (vec![0; count], vec![usize::MAX; count]);
        program
            .results
            .iter()
            .filter_map(|x| x.value())
            .for_each(|value| readers[value as usize] += 1);
        for (at, instruction) in program.instructions.iter().enumerate() {
            instruction.values().for_each(|value| readers[value as usize] += 1);
            instruction.results.clone().for_each(|value| makers[value as usize] = at);
        }
        let (mut stored, mut is_donated): (Vec<_>, Vec<_>) =
            parameters.into_iter().map(|x| (Some(x.stored), x.is_donated)).unzip();
        stored.resize(count, None);
        is_donated.resize(count, false);
        Frame { program, stored, is_donated, readers, makers }
    }

    /// Notes that `heir` has taken over the buffer of `value`.
    pub fn inherit(&mut self, heir: Value, value: Value) {
        self.is_donated[heir as usize] = self.is_donated[value as usize];
    }

    /// Keeps `value` from being overwritten while its place has another holder.
    pub fn withhold(&mut self, value: Value) {
        self.is_donated[value as usize] = false;
    }

    /// Whether `reader`, which has just read `operand`, may overwrite it.
    fn donates(&self, operand: Operand, reader: &Instruction) -> bool {
        operand.value().is_some_and(|value| {
            let is_spent = self.readers[value as usize] == 0
                && reader.values().filter(|&x| x == value).count() == 1;
            is_spent && self.is_donated[value as usize]
        })
    }

    fn is_pending(&self, value: Value) -> bool {
        self.stored[value as usize].is_none() && self.readers[value as usize] > 0
    }

    /// Whether `instruction` is better repeated than stored, as a range is, and a view of most of its base.
    fn is_cheap(&self, instruction: &Instruction) -> bool {
        match &instruction.operation {
            Operation::Array(Op::Iota) => true,
            Operation::Array(Op::View(view)) => !view.is_small_part(),
            _ => false,
        }
    }

    /// Whether `value` is a later version of `older`, by writes to parts of it.
    pub fn succeeds(&self, value: Value, older: Value) -> bool {
        let mut version = value;
        while version != older {
            let Some(instruction) = self.program.instructions.get(self.makers[version as usize])
            else {
                break;
            };
            let is_write = match &instruction.operation {
                Operation::Array(Op::Call(call)) => matches!(call.routine, Routine::Scatter { .. }),
                operation => matches!(operation, Operation::Array(Op::Update(_))),
            };
            let Some(earlier) =
                instruction.operands.first().and_then(|x| x.value()).filter(|_| is_write)
            else {
                break;
            };
            version = earlier;
        }
        version == older
    }

    /// The instructions that are pending behind `roots`, in order, and what must become of their results. Those that
    /// will not be repeated no longer count as readers.
    fn retire(&mut self, roots: &[Value]) -> (Vec<usize>, FxHashMap<Value, Interest>) {
        let (program, mut waiting, mut members) = (self.program, roots.to_vec(), Vec::new());
        let mut interests = FxHashMap::default();
        while let Some(value) = waiting.pop() {
            if self.stored[value as usize].is_none() && !interests.contains_key(&value) {
                let instruction = &program.instructions[self.makers[value as usize]];
                interests
                    .extend(instruction.results.clone().map(|result| (result, Interest::None)));
                members.push(self.makers[value as usize]);
                waiting.extend(instruction.values());
            }
        }
        members.sort_unstable();
        interests.extend(roots.iter().map(|&root| (root, Interest::Wanted)));
        for instruction in members.iter().rev().map(|&at| &program.instructions[at]) {
            let read =
                instruction.results.clone().filter(|&result| self.readers[result as usize] > 0);
            let read: SmallVec<[Value; 2]> = read.collect();
            if self.is_cheap(instruction)
                && read.iter().any(|result| interests[result] == Interest::None)
            {
                continue;
            }
            interests.extend(read.into_iter().map(|result| (result, Interest::Wanted)));
            instruction.values().for_each(|value| self.readers[value as usize] -= 1);
        }
        (members, interests)
    }
}
