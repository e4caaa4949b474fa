//! Chooses what reverse mode stores, and what it records again.
//!
//! A long program is cut into *segments*, such as the steps of a time loop, and those are grouped in *blocks*. An
//! instruction may be recorded in three passes:
//!
//! | Pass | Comes | Keeps |
//! |--:|---|---|
//! | 0 | first, over the whole program | what crosses into a later block |
//! | 1 | as the way back enters a block | what crosses into a later segment, and what is dear to repeat |
//! | 2 | as it enters a segment | what the rules read |
//!
//! So memory grows as the square root of the segments. The last block and the last segment are recorded only once,
//! and in a short program it is the fuser that chooses what to store.

use super::rules::needs;
use fusile_runtime::trace::{Level, Marker, Op, Operand, Operation, Program, Value, cuts};
use std::ops::Range;

/// Up to so many bytes are stored rather than computed again.
pub const STORED_BYTES: usize = 32 << 20;

/// What follows the three passes: the rules.
const RULES: u8 = 3;

pub struct Schedule {
    pub level: Level,
    pub is_active: Vec<bool>,
    /// Whether cotangents go through each instruction.
    pub pulls: Vec<bool>,
    /// The instructions of each segment.
    pub segments: Vec<Range<usize>>,
    pub segments_a_block: usize,
    /// A bit for each pass that records each instruction.
    passes: Vec<u8>,
    /// A bit for each pass that reads each value as soon as it has recorded it.
    fleeting: Vec<u8>,
    /// The pass from which each value is kept, if any.
    kept: Vec<u8>,
    /// Each instruction's segment, and whether it is cheap to repeat.
    places: Vec<(usize, bool)>,
}

impl Schedule {
    /// For the cotangents of the first `outputs` of `program`, with respect to the parameters that are active. Pass 0
    /// also gives all its results and makes its checks, if it `is_first`.
    pub fn of(
        program: &Program,
        is_active: Vec<bool>,
        outputs: Range<usize>,
        level: Level,
        is_first: bool,
    ) -> Schedule {
        let (is_active, (segments, places)) =
            (program.activity(is_active, level), segments(program));
        let (pulls, segments_a_block) =
            (pulls(program, &is_active, outputs, level), segments.len());
        let (passes, fleeting, kept) = Default::default();
        let mut schedule = Schedule {
            level,
            is_active,
            pulls,
            segments,
            segments_a_block,
            passes,
            fleeting,
            kept,
            places,
        };
        schedule.plan(program, is_first);
        let stored = (program.parameters as Value..program.types.len() as Value)
            .filter(|&value| schedule.keeps(value, 0));
        if stored.map(|value| program.size(value) * program.type_of(value).0.size()).sum::<usize>()
            > STORED_BYTES
        {
            schedule.segments_a_block = schedule.segments.len().isqrt();
            schedule.plan(program, is_first);
        }
        schedule
    }

    /// Whether this `pass` records the instruction `at`.
    pub fn records(&self, at: usize, pass: u8) -> bool {
        self.passes[at] >> pass & 1 == 1
    }

    /// Whether `value` outlives this `pass`.
    pub fn keeps(&self, value: Value, pass: u8) -> bool {
        self.kept[value as usize] <= pass
    }

    /// Whether any pass or rule reads the parameter with this `number`.
    pub fn reads(&self, number: usize) -> bool {
        self.kept[number] < RULES || self.fleeting[number] != 0
    }

    /// The pass that stands for this one at the instruction `at`.
    pub fn merged(&self, pass: u8, at: usize) -> u8 {
        let (segment, last) = (self.places[at].0, self.segments.len() - 1);
        let is_last =
            if pass == 2 { segment == last } else { self.block(segment) == self.block(last) };
        if is_last && pass > 0 { self.merged(pass - 1, at) } else { pass }
    }

    fn block(&self, segment: usize) -> usize {
        segment / self.segments_a_block
    }

    fn plan(&mut self, program: &Program, is_first: bool) {
        let (values, instructions) = (program.types.len(), program.instructions.len());
        (self.passes, self.fleeting, self.kept) =
            (vec![0; instructions], vec![0; values], vec![RULES; values]);
        for value in program.results.iter().filter_map(|result| result.value()).filter(|_| is_first)
        {
            self.fleeting[value as usize] = 1;
        }
        for (at, instruction) in program.instructions.iter().enumerate().rev() {
            let operands = || instruction.operands.iter().copied();
            if self.pulls[at] {
                let needs = needs(instruction, &instruction.flags(&self.is_active), self.level);
                let results =
                    instruction.results.clone().filter(|_| needs.results).map(Operand::Value);
                let read = operands()
                    .zip(needs.operands)
                    .filter_map(|(operand, is)| is.then_some(operand));
                read.chain(results).for_each(|operand| self.demand(program, operand, at, RULES));
            }
            let is_effect = !matches!(instruction.operation, Operation::Array(_));
            let passes = instruction.results.clone().fold(
                u8::from(is_first && is_effect || instruction.communicates()),
                |passes, result| {
                    let from = 1 << self.kept[result as usize];
                    passes | self.fleeting[result as usize] & (from - 1) | from & !(1 << RULES)
                },
            );
            self.passes[at] = passes;
            for pass in (0..RULES).filter(|pass| passes >> pass & 1 == 1) {
                operands().for_each(|operand| self.demand(program, operand, at, pass));
            }
        }
    }

    /// Notes that this `pass` reads `operand`, at the instruction `reader`.
    fn demand(&mut self, program: &Program, operand: Operand, reader: usize, pass: u8) {
        let Some(value) = operand.value() else { return };
        // The last pass that could record it in time.
        let maker = program.maker(value).filter(|&x| !program.instructions[x].communicates());
        let latest = maker.map_or(0, |maker| {
            let ((ours, is_cheap), theirs) = (self.places[maker], self.places[reader].0);
            let together = u8::from(self.block(ours) == self.block(theirs))
                + u8::from(ours == theirs && is_cheap);
            self.merged(together, maker)
        });
        if pass <= latest {
            self.fleeting[value as usize] |= 1 << pass;
        } else {
            self.kept[value as usize] = self.kept[value as usize].min(latest);
        }
    }
}

/// Whether each instruction lies on an active path to the `outputs`, or may on another rank.
fn pulls(program: &Program, is_active: &[bool], outputs: Range<usize>, level: Level) -> Vec<bool> {
    let (mut is_useful, mut pulls) =
        (vec![false; is_active.len()], vec![false; program.instructions.len()]);
    program.results[outputs]
        .iter()
        .filter_map(|x| x.value())
        .for_each(|x| is_useful[x as usize] = true);
    for (instruction, pulls) in program.instructions.iter().zip(&mut pulls).rev() {
        *pulls =
            instruction.results.clone().any(|x| is_useful[x as usize] && is_active[x as usize])
                || instruction.exchanges_derivatives(level);
        instruction.values().for_each(|value| is_useful[value as usize] |= *pulls);
    }
    pulls
}

/// The segments, and [`Schedule::places`]. What lies within a checkpoint is one segment, and all of it is cheap.
fn segments(program: &Program) -> (Vec<Range<usize>>, Vec<(usize, bool)>) {
    let (mut cuts, mut depth) = (cuts(program).into_iter().peekable(), 0);
    let (mut segments, mut places, mut start) = (Vec::new(), Vec::new(), 0);
    for (at, instruction) in program.instructions.iter().enumerate() {
        let mut ends = cuts.next_if_eq(&at).is_some();
        let is_cheap = match &instruction.operation {
            Operation::Mark(Marker::Checkpoint { opens }) => {
                depth += if *opens { 1 } else { -1 };
                ends = !opens;
                true
            }
            Operation::Array(Op::View(view)) => !view.is_small_part(),
            Operation::Array(op) => matches!(op, Op::Elementwise(_) | Op::Iota | Op::Concat(_)),
            operation => matches!(operation, Operation::Mark(_)),
        };
        places.push((segments.len(), is_cheap || depth > 0));
        if ends && depth == 0 {
            segments.push(std::mem::replace(&mut start, at + 1)..at + 1);
        }
    }
    segments.push(start..program.instructions.len());
    (segments, places)
}
