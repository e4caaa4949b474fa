//! Reverse mode: a program is recorded again, and then its rules are, from the last to the first.

use super::arrays::{Type, filled, or_zeros};
use super::cotangent::Cotangent;
use super::loops::Loop;
use super::rules;
use super::schedule::Schedule;
use super::site::{Site, Tangents, read};
use crate::control::choose;
use crate::ranks::Communicator;
use crate::{Array, Error, Kind, Result};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Closure, Instruction, Level, Operation, Program, Trace, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// What the way back needs of one run of a program.
#[derive(Clone)]
pub struct Tape {
    program: Arc<Program>,
    schedule: Arc<Schedule>,
    values: Vec<Option<Lazy>>,
    /// The states that loops have saved, by their instructions.
    checkpoints: FxHashMap<usize, Vec<Lazy>>,
}

impl Tape {
    /// Makes the first pass, on `arguments` that include all which the `schedule` reads. Also returns the results
    /// that it has recorded.
    pub fn record(
        program: &Arc<Program>,
        schedule: &Arc<Schedule>,
        mut values: Vec<Option<Lazy>>,
    ) -> Result<(Tape, Vec<Option<Lazy>>)> {
        values.resize(program.types.len(), None);
        let mut tape = Tape {
            program: program.clone(),
            schedule: schedule.clone(),
            values,
            checkpoints: FxHashMap::default(),
        };
        tape.pass(0, 0..program.instructions.len())?;
        let results = program.results.iter().map(|&result| read(&tape.values, result)).collect();
        (0..)
            .zip(&mut tape.values)
            .for_each(|(at, value)| *value = value.take().filter(|_| schedule.keeps(at, 0)));
        Ok((tape, results))
    }

    /// Records what this `pass` should of these `instructions`.
    fn pass(&mut self, pass: u8, instructions: Range<usize>) -> Result<()> {
        let Tape { program, schedule, values, checkpoints } = self;
        let recorded = || {
            instructions
                .clone()
                .filter(|&at| schedule.records(at, pass))
                .map(|at| (at, &program.instructions[at]))
        };
        let mut last_readers: FxHashMap<Value, usize> =
            recorded().flat_map(|(at, x)| x.values().map(move |value| (value, at))).collect();
        last_readers.extend(
            program
                .results
                .iter()
                .filter(|_| pass == 0)
                .filter_map(|x| Some((x.value()?, usize::MAX))),
        );
        for (at, instruction) in recorded() {
            let operands = instruction
                .operands
                .iter()
                .map(|&x| read(values, x).expect("it is scheduled"))
                .collect();
            // A value that is still held would be stored, and could not be written in place.
            let spent = instruction
                .values()
                .filter(|&value| last_readers[&value] == at && !schedule.keeps(value, pass));
            spent.for_each(|value| values[value as usize] = None);
            let results = match &instruction.operation {
                Operation::Loop { body, rounds: Some(rounds) }
                    if schedule.pulls[at]
                        && (pass == schedule.merged(1, at) || instruction.communicates()) =>
                {
                    let (results, saved) =
                        Loop::new(body, &instruction.flags(&schedule.is_active), schedule.level)
                            .run(operands, *rounds)?;
                    checkpoints.insert(at, saved);
                    results
                }
                _ => program.record_one(instruction, operands)?,
            };
            for (value, result) in instruction.results.clone().zip(results) {
                if last_readers.contains_key(&value) || schedule.keeps(value, pass) {
                    values[value as usize].get_or_insert(result);
                }
            }
        }
        Ok(())
    }

    /// The ranks that its program runs on, if it is not alone.
    pub fn ranks(&self) -> Result<Option<Communicator>> {
        let mut found = None;
        if self.program.has_exchange(&mut |x| *found.get_or_insert(x.ranks.clone()) != x.ranks) {
            fail!(
                Trace,
                "grad: the function uses grids that are split among different communicators"
            );
        }
        Ok(found.map(Communicator))
    }

    /// The cotangents of the parameters, given those of the `results` and what the `first` parameters start with.
    pub fn pull(mut self, results: Tangents, first: Tangents) -> Result<Tangents> {
        let (program, schedule) = (self.program.clone(), self.schedule.clone());
        let mut sums: Vec<Cotangent> = first.into_iter().map(Cotangent::from).collect();
        sums.resize_with(program.types.len(), Cotangent::default);
        self.add(&mut sums, &program.results, results);
        for block in schedule.segments.chunks(schedule.segments_a_block).rev() {
            self.pass(1, block[0].start..block[block.len() - 1].end)?;
            for segment in block.iter().rev() {
                self.pass(2, segment.clone())?;
                segment.clone().rev().try_for_each(|at| self.pull_one(&program, at, &mut sums))?;
            }
        }
        Ok(sums.into_iter().take(program.parameters).map(Cotangent::total).collect())
    }

    fn add(
        &self,
        sums: &mut [Cotangent],
        operands: &[fusile_runtime::trace::Operand],
        cotangents: Tangents,
    ) {
        for (operand, cotangent) in
            operands.iter().zip(cotangents).filter(|x| x.0.is_among(&self.schedule.is_active))
        {
            operand
                .value()
                .zip(cotangent)
                .into_iter()
                .for_each(|(value, term)| sums[value as usize].add(term));
        }
    }

    fn pull_one(&mut self, program: &Program, at: usize, sums: &mut [Cotangent]) -> Result<()> {
        let instruction @ Instruction { operation, operands, results, .. } =
            &program.instructions[at];
        let own = results.start as usize..results.end as usize;
        let results =
            self.values[own.clone()].iter_mut().map(|x| x.take().map(Array::whole)).collect();
        let cotangents: Tangents =
            sums[own].iter_mut().map(|sum| std::mem::take(sum).total()).collect();
        if cotangents.iter().all(Option::is_none)
            && !instruction.exchanges_derivatives(self.schedule.level)
        {
            return Ok(());
        }
        let (level, is_active) = (self.schedule.level, instruction.flags(&self.schedule.is_active));
        let is_read = rules::needs(instruction, &is_active, level).operands;
        let value = |(&operand, is_read): (_, bool)| {
            is_read.then(|| read(&self.values, operand).map(Array::whole)).flatten()
        };
        let site = Site {
            program,
            instruction,
            level,
            is_active,
            operands: operands.iter().zip(is_read).map(value).collect(),
            results,
        };
        let pulled = match operation {
            Operation::Loop { body, rounds } => Loop::new(body, &site.is_active, level).pull(
                &site,
                *rounds,
                self.checkpoints.remove(&at),
                cotangents,
            )?,
            Operation::Branch(branches) => pull_branch(branches, &site, cotangents)?,
            _ => {
                let unused = &mut Cotangent::default();
                rules::pull(
                    &site,
                    cotangents,
                    operands
                        .first()
                        .and_then(|x| x.value())
                        .map_or(unused, |value| &mut sums[value as usize]),
                )?
            }
        };
        self.add(sums, operands, pulled);
        Ok(())
    }
}

/// The cotangents of the parameters of `program` that are active, for these `arguments`.
fn pull_program(
    program: &Arc<Program>,
    level: Level,
    arguments: &[Lazy],
    is_active: &[bool],
    cotangents: Tangents,
) -> Result<Tangents> {
    let schedule =
        Schedule::of(program, is_active.to_vec(), 0..cotangents.len(), level, false).into();
    Tape::record(program, &schedule, arguments.iter().cloned().map(Some).collect())?
        .0
        .pull(cotangents, Vec::new())
}

/// The branch that was taken is recorded again.
fn pull_branch(
    branches: &[Arc<Program>; 2],
    site: &Site,
    cotangents: Tangents,
) -> Result<Tangents> {
    let (operands, middle) = (site.operands_from(0), 1 + branches[0].parameters);
    let active = || (0..operands.len()).filter(|&at| site.is_active[at]);
    let through = |program, own: Range<usize>| {
        let pulled = pull_program(
            program,
            site.level,
            &operands[own.clone()],
            &site.is_active[own.clone()],
            cotangents.clone(),
        )?;
        let of = |at: usize| at.checked_sub(own.start).and_then(|at| pulled.get(at)?.clone());
        Ok(active().map(|at| or_zeros(of(at), site.operand_type(at)).value()).collect())
    };
    let (first, second) =
        (|| through(&branches[0], 1..middle), || through(&branches[1], middle..operands.len()));
    let mut all = vec![None; operands.len()];
    active()
        .zip(choose::<Error>(site.operand(0), first, second)?)
        .for_each(|(at, x)| all[at] = Some(Array::whole(x)));
    Ok(all)
}

/// The transpose of a `linear` function of arrays that have these `types`, applied to `cotangents`.
pub fn transposed(
    types: &[Type],
    linear: impl FnOnce(Vec<Array>) -> Result<Tangents>,
    cotangents: Tangents,
) -> Result<Tangents> {
    let zeros: Vec<Lazy> = types.iter().map(|&like| filled(0.0, like).value()).collect();
    let (trace, parameters) = Trace::of_derivative(&zeros);
    let pairs =
        linear(parameters.into_iter().map(Array::whole).collect())?.into_iter().zip(cotangents);
    let (results, cotangents): (Vec<Lazy>, Tangents) =
        pairs.filter_map(|(x, y)| Some((x?.value(), Some(y?)))).unzip();
    let (level, Closure { program, captured, .. }) = (trace.level(), trace.finish(&results));
    let mut is_active: Vec<bool> = types.iter().map(|like| like.0.kind() >= Kind::Float).collect();
    is_active.resize(program.parameters, false);
    let arguments = [zeros, captured].concat();
    Ok(pull_program(&program, level, &arguments, &is_active, cotangents)?
        .drain(..types.len())
        .collect())
}
