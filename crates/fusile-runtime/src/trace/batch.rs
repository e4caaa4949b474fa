//! Records a program again, for a stack of arguments at once.
//!
//! A value that differs along the stack gets a new first axis, and one that does not stays as it is. Where members
//! of the stack take different ways through a loop or a branch, all take every way, and those that should not are
//! *idle*: their results are discarded, their checks pass, and their indices are zero.

use super::again::record;
use super::capture::{Closure, Trace, check, mark};
use super::control::{branch, repeat};
use super::marker::Marker;
use super::program::{Complaint, Exchange, Instruction, Operation, Program};
use crate::Error;
use crate::node::{Call, Op};
use crate::record::{Input, Lazy};
use fusile_ir::Elementwise::{self, Add, And, Invert, Less, Multiply, Or, Where};
use fusile_ir::{AxisSet, DType, Pick, Reduction, Routine, Scalar, Shape, View, element_count};
use std::sync::Arc;

/// A value for each member of a stack.
#[derive(Clone)]
pub enum Batched {
    /// All have this one.
    Same(Lazy),
    /// They lie along its first axis.
    Stacked(Lazy),
}

use Batched::{Same, Stacked};

impl Batched {
    fn is_stacked(&self) -> bool {
        matches!(self, Stacked(_))
    }

    fn raw(&self) -> &Lazy {
        let (Same(value) | Stacked(value)) = self;
        value
    }

    fn into_raw(self) -> Lazy {
        let (Same(value) | Stacked(value)) = self;
        value
    }

    fn like(&self, value: Lazy) -> Batched {
        if self.is_stacked() { Stacked(value) } else { Same(value) }
    }

    /// That of one member.
    fn shape(&self) -> &[usize] {
        &self.raw().shape()[usize::from(self.is_stacked())..]
    }
}

impl Closure {
    /// Its results for each of `count` members of a stack, stacked.
    pub fn map(&self, count: usize, arguments: Vec<Batched>) -> Result<Vec<Lazy>, Error> {
        let (batch, captured) =
            (Batch { count, active: None }, self.captured.iter().cloned().map(Same));
        if count == 0 {
            let types = self.program.results.iter().map(|&x| self.program.type_of_operand(x));
            return Ok(types
                .map(|(dtype, shape)| Lazy::filled(Scalar::from_i64(dtype, 0), &batch.shape(shape)))
                .collect());
        }
        let results =
            batch.program(&self.program, arguments.into_iter().chain(captured).collect())?;
        Ok(results.iter().map(|result| batch.stack(result)).collect())
    }
}

struct Batch {
    count: usize,
    /// Which members are not idle, if any may be.
    active: Option<Lazy>,
}

fn apply(op: Elementwise, operands: &[&Lazy]) -> Lazy {
    Lazy::elementwise(op, operands)
}

fn integer(value: usize) -> Lazy {
    Lazy::scalar(Scalar::from_i64(DType::Int64, value as i64))
}

fn reshaped(value: &Lazy, shape: &[usize]) -> Lazy {
    value.view(&View::whole(value.shape()).reshape(shape))
}

/// Which of the results of `program` differ along the stack, if these parameters do.
fn spread(program: &Program, mut is_stacked: Vec<bool>) -> Vec<bool> {
    for instruction in &program.instructions {
        let is_any = instruction.flags(&is_stacked).contains(&true) || instruction.communicates();
        is_stacked.extend(instruction.results.clone().map(|_| is_any));
    }
    program.results.iter().map(|result| result.is_among(&is_stacked)).collect()
}

impl Batch {
    fn shape(&self, member: &[usize]) -> Shape {
        [self.count].iter().chain(member).copied().collect()
    }

    fn stack(&self, value: &Batched) -> Lazy {
        self.broadcast(value, value.shape())
    }

    /// `value`, which has this `shape` or no axes, as a stack of that shape.
    fn broadcast(&self, value: &Batched, shape: &[usize]) -> Lazy {
        let view = View::whole(value.shape()).broadcast(shape);
        match value {
            Same(value) => value.view(&view.broadcast(&self.shape(shape))),
            Stacked(value) => value.view(&view.stacked(self.count)),
        }
    }

    /// The same, except that one number for all stays as it is.
    fn operand(&self, value: &Batched, shape: &[usize]) -> Lazy {
        match value {
            Same(number) if number.shape().is_empty() => number.clone(),
            _ => self.broadcast(value, shape),
        }
    }

    /// `chosen` for the members whose `flags` are true, and `other` for the rest.
    fn select(&self, flags: &Lazy, chosen: &Batched, other: &Batched) -> Batched {
        let operands =
            [&Stacked(flags.clone()), chosen, other].map(|x| self.operand(x, chosen.shape()));
        Stacked(apply(Where, &operands.each_ref()))
    }

    /// This batch, in which the members whose `flags` are false are idle too.
    fn among(&self, flags: &Lazy) -> Batch {
        let active = self
            .active
            .as_ref()
            .map_or_else(|| flags.clone(), |active| apply(And, &[active, flags]));
        Batch { count: self.count, active: Some(active) }
    }

    fn program(&self, program: &Program, arguments: Vec<Batched>) -> Result<Vec<Batched>, Error> {
        let step = |instruction: &Instruction, operands: Vec<Batched>| {
            let may_differ = operands.iter().any(Batched::is_stacked) || instruction.communicates();
            if self.active.is_none() && !may_differ {
                let results = program.record_one(
                    instruction,
                    operands.into_iter().map(Batched::into_raw).collect(),
                )?;
                return Ok(results.into_iter().map(Same).collect());
            }
            let types = program.types_of(instruction);
            match &instruction.operation {
                Operation::Array(op) => {
                    Ok(self.array(op, types, self.with_safe_indices(op, operands)))
                }
                Operation::Check(complaint) => {
                    self.check(complaint, &operands).map(|()| Vec::new())
                }
                Operation::Loop { body, rounds } => {
                    self.repeat((body, *rounds), types.len(), operands)
                }
                Operation::Branch(branches) => {
                    self.branch(branches.each_ref().map(|x| &**x), &operands)
                }
                Operation::Exchange(exchange) => self.exchange(exchange, &operands),
                Operation::Mark(marker) => Ok(self.mark(marker.clone(), &operands, types.len())),
            }
        };
        program.interpret(arguments, |number| Same(Lazy::scalar(number)), step)
    }

    fn exchange(&self, exchange: &Exchange, messages: &[Batched]) -> Result<Vec<Batched>, Error> {
        let joined =
            messages.iter().map(|x| reshaped(&self.stack(x), &[self.count * x.shape()[0]]));
        let received = exchange.stacked(self.count).start(joined.collect())?.wait()?;
        let apart = |x: &Lazy| Stacked(reshaped(x, &[self.count, x.shape()[0] / self.count]));
        Ok(received.iter().map(apart).collect())
    }

    fn mark(&self, mut marker: Marker, operands: &[Batched], results: usize) -> Vec<Batched> {
        if !operands.iter().any(Batched::is_stacked) {
            let operands = operands.iter().map(|operand| operand.raw().clone()).collect();
            return mark(marker, operands, results).into_iter().map(Same).collect();
        }
        if let Marker::Custom { rule, .. } = &mut marker {
            let (for_one, count) = (rule.clone(), self.count);
            *rule = Arc::new(move |stacks| {
                let mut trace = Trace::begin();
                let member =
                    |x: &Lazy| Ok(trace.parameter(x.dtype(), &x.shape()[1..], x.device()?));
                let results = for_one(stacks.iter().map(member).collect::<Result<_, Error>>()?)?;
                trace.finish(&results).map(count, stacks.into_iter().map(Stacked).collect())
            });
        }
        let stacks = operands.iter().map(|operand| self.stack(operand)).collect();
        mark(marker, stacks, results).into_iter().map(Stacked).collect()
    }

    /// `operands`, with zeros for any indices of idle members.
    fn with_safe_indices(&self, op: &Op, mut operands: Vec<Batched>) -> Vec<Batched> {
        let indices = match op {
            Op::Gather(_) => &mut operands[1..],
            Op::Call(call) if matches!(call.routine, Routine::Scatter { .. }) => {
                &mut operands[1..2]
            }
            _ => &mut [],
        };
        if let Some(active) = &self.active {
            for indices in indices {
                *indices = match &*indices {
                    Stacked(_) => self.select(active, indices, &Same(integer(0))),
                    Same(same) => Same(apply(Where, &[&any(active), same, &integer(0)])),
                };
            }
        }
        operands
    }

    fn array(&self, op: &Op, types: &[(DType, Shape)], operands: Vec<Batched>) -> Vec<Batched> {
        if !operands.iter().any(Batched::is_stacked) {
            let operands = operands.into_iter().map(Batched::into_raw).collect();
            return record(op, types, operands).into_iter().map(Same).collect();
        }
        let ((dtype, shape), first) = (&types[0], || self.stack(&operands[0]));
        let alike = |operands: &[Batched]| {
            operands.iter().map(|x| self.operand(x, shape)).collect::<Vec<Lazy>>()
        };
        let result = match op {
            Op::Elementwise(op) => apply(*op, &alike(&operands).iter().collect::<Vec<_>>()),
            Op::View(view) => first().view(&view.stacked(self.count)),
            Op::Reduce(op, axes) => first().reduce(*op, axes.iter().map(|axis| axis + 1).collect()),
            Op::Scan(op, axis) => first().scan(*op, axis + 1),
            // One matrix for all multiplies their rows together.
            Op::Product(format) if shape.len() == 2 && !operands[1].is_stacked() => {
                let rows = reshaped(&first(), &[self.count * shape[0], operands[1].shape()[0]]);
                reshaped(
                    &Lazy::product(&rows, operands[1].raw(), *format, *dtype),
                    &self.shape(shape),
                )
            }
            Op::Product(format) => {
                Lazy::product(&first(), &self.stack(&operands[1]), *format, *dtype)
            }
            Op::Concat(axis) => {
                let parts: Vec<Lazy> = operands.iter().map(|part| self.stack(part)).collect();
                Lazy::concat(axis + 1, &parts.iter().map(Input::Whole).collect::<Vec<_>>())
            }
            Op::Update(view) => {
                let (mut target, value) = (first(), self.operand(&operands[1], view.shape()));
                drop(operands);
                target.assign(&view.stacked(self.count), &value);
                target
            }
            Op::Gather(picks) => {
                let moved = picks.iter().map(|&pick| {
                    if let Pick::Along(axis) = pick { Pick::Along(axis + 1) } else { pick }
                });
                let picks: Vec<Pick> = operands[0]
                    .is_stacked()
                    .then_some(Pick::Along(0))
                    .into_iter()
                    .chain(moved)
                    .collect();
                operands[0].raw().gather(
                    &picks,
                    &alike(&operands[1..]).iter().collect::<Vec<_>>(),
                    &self.shape(shape),
                )
            }
            Op::Call(call) => return self.call(call, types, &operands),
            Op::Iota | Op::Result | Op::Deferred(_) => {
                unreachable!("it has no operands in a program")
            }
        };
        vec![Stacked(result)]
    }

    fn call(&self, call: &Call, types: &[(DType, Shape)], operands: &[Batched]) -> Vec<Batched> {
        let stacks: Vec<Lazy> = operands.iter().map(|operand| self.stack(operand)).collect();
        let mut stacked: Vec<_> =
            types.iter().map(|(dtype, shape)| (*dtype, self.shape(shape))).collect();
        let on_stacks = |routine, types: &[_]| {
            Lazy::call_all(routine, types, &stacks.iter().collect::<Vec<_>>())
        };
        let results = match call.routine.clone() {
            routine @ (Routine::Sort { .. } | Routine::ArgSort { .. }) => {
                on_stacks(routine, &stacked)
            }
            Routine::Fourier(kind, axis) => on_stacks(Routine::Fourier(kind, axis + 1), &stacked),
            Routine::SearchSorted { .. } if !operands[0].is_stacked() => {
                Lazy::call_all(call.routine.clone(), &stacked, &[operands[0].raw(), &stacks[1]])
            }
            // One status serves a whole stack, so it could not tell an idle member's failure from another's.
            routine @ Routine::Decomposition(_) if self.active.is_none() => {
                stacked.last_mut().expect("the status is last").1.clear();
                let mut results = on_stacks(routine, &stacked);
                let status = Same(results.pop().expect("the status is last"));
                return results.into_iter().map(Stacked).chain([status]).collect();
            }
            Routine::Scatter { axes, combine } => {
                let (rows, row) = types[0].1.split_at(axes.into());
                let (rows, picks) = (element_count(rows), element_count(operands[1].shape()));
                let indices = reshaped(&stacks[1], &[self.count, picks]);
                let wraps = apply(
                    Where,
                    &[&apply(Less, &[&indices, &integer(0)]), &integer(rows), &integer(0)],
                );
                let starts = Stacked(apply(Multiply, &[&Lazy::iota(self.count), &integer(rows)]));
                let indices = apply(
                    Add,
                    &[&apply(Add, &[&indices, &wraps]), &self.broadcast(&starts, &[picks])],
                );
                let each = element_count(operands[2].shape()) / element_count(row);
                let values = Stacked(reshaped(&stacks[2], &[self.count, each, element_count(row)]));
                let values = reshaped(
                    &self.broadcast(&values, &[picks, element_count(row)]),
                    &[self.count * picks, element_count(row)],
                );
                let (routine, target) = (Routine::Scatter { axes: axes + 1, combine }, &stacks[0]);
                vec![Lazy::call(
                    routine,
                    types[0].0,
                    target.shape(),
                    &[target, &reshaped(&indices, &[self.count * picks]), &values],
                )]
            }
            _ => self.one_by_one(call, types, operands),
        };
        results.into_iter().map(Stacked).collect()
    }

    /// A call for each member, of a routine that takes no stack.
    fn one_by_one(&self, call: &Call, types: &[(DType, Shape)], operands: &[Batched]) -> Vec<Lazy> {
        let member = |number| {
            let own = |operand: &Batched| match operand {
                Same(value) => value.clone(),
                Stacked(stack) => stack.view(&View::whole(stack.shape()).index(0, number)),
            };
            record(&Op::Call(call.clone().into()), types, operands.iter().map(own).collect())
        };
        let members: Vec<Vec<Lazy>> = (0..self.count).map(member).collect();
        let joined = |(number, (_, shape)): (usize, &(DType, Shape))| {
            let view = View::whole(shape).insert_axis(0);
            Lazy::concat(
                0,
                &members
                    .iter()
                    .map(|results| Input::View(&results[number], &view))
                    .collect::<Vec<_>>(),
            )
        };
        types.iter().enumerate().map(joined).collect()
    }

    /// Fails as the first member that fails does.
    fn check(&self, complaint: &Complaint, operands: &[Batched]) -> Result<(), Error> {
        let mut holds = self.stack(&operands[0]);
        if let Some(active) = &self.active {
            holds = apply(Or, &[&holds, &apply(Invert, &[active])]);
        }
        let first = holds.reduce(Reduction::ArgMin, AxisSet::from_iter([0]));
        let own = |numbers: Lazy| numbers.gather(&[Pick::Indexed], &[&first], &[]);
        let evidence = operands[1..].iter().map(|number| self.stack(number));
        check(complaint.clone(), [holds].into_iter().chain(evidence).map(own).collect())
    }

    /// A loop that carries so many values.
    fn repeat(
        &self,
        (body, rounds): (&Program, Option<usize>),
        carried: usize,
        mut state: Vec<Batched>,
    ) -> Result<Vec<Batched>, Error> {
        let captured = state.split_off(1 + carried);
        // What is stacked in any round is so in all, and everything is if the members stop at different times.
        let mut is_stacked: Vec<bool> = state.iter().map(Batched::is_stacked).collect();
        for _ in 0..=state.len() {
            let next = spread(
                body,
                is_stacked[1..]
                    .iter()
                    .copied()
                    .chain(captured.iter().map(Batched::is_stacked))
                    .collect(),
            );
            let diverges = is_stacked[0] || next[0];
            is_stacked
                .iter_mut()
                .zip(next)
                .for_each(|(is_stacked, next)| *is_stacked |= next || diverges);
        }
        let conform = |state: Vec<Batched>| -> Vec<Batched> {
            state
                .into_iter()
                .zip(&is_stacked)
                .map(|(x, &is)| if is { Stacked(self.stack(&x)) } else { x })
                .collect()
        };
        // The flags are carried too, after whether any is true.
        let flatten = |state: &[Batched]| -> Vec<Lazy> {
            let goes_on = if is_stacked[0] { any(state[0].raw()) } else { state[0].raw().clone() };
            [goes_on].into_iter().chain(state.iter().map(|value| value.raw().clone())).collect()
        };
        // An idle member's loop might never end.
        let stop_the_idle = |mut state: Vec<Batched>| {
            state[0] = match (&self.active, &state[0]) {
                (Some(active), Stacked(flags)) => Stacked(apply(And, &[active, flags])),
                (Some(active), Same(flag)) => Same(apply(And, &[&any(active), flag])),
                (None, flag) => flag.clone(),
            };
            state
        };

        let state = stop_the_idle(conform(state));
        let round = |old: Vec<Lazy>| {
            let old: Vec<Batched> = state.iter().zip(old).map(|(model, x)| model.like(x)).collect();
            let arguments = [&old[1..], &captured].concat();
            Ok::<_, Error>(flatten(&match &old[0] {
                Same(_) => conform(self.program(body, arguments)?),
                Stacked(flags) => {
                    let new = self.among(flags).program(body, arguments)?;
                    new.iter().zip(&old).map(|(new, old)| self.select(flags, new, old)).collect()
                }
            }))
        };
        let (mut first, rounds) = (flatten(&state), rounds.filter(|_| self.active.is_none()));
        let last = repeat(&first.remove(0), first, rounds, round)?;
        Ok(state.iter().zip(last).skip(1).map(|(model, value)| model.like(value)).collect())
    }

    fn branch(&self, branches: [&Program; 2], operands: &[Batched]) -> Result<Vec<Batched>, Error> {
        let (first, second) = operands[1..].split_at(branches[0].parameters);
        let (arguments, is_stacked) = ([first, second], operands.iter().any(Batched::is_stacked));
        if let Stacked(flags) = &operands[0] {
            let chosen = self.among(flags).program(branches[0], first.to_vec())?;
            let other =
                self.among(&apply(Invert, &[flags])).program(branches[1], second.to_vec())?;
            return Ok(chosen
                .iter()
                .zip(&other)
                .map(|(chosen, other)| self.select(flags, chosen, other))
                .collect());
        }
        let [first, second] = [0, 1].map(|number| {
            let trace = Trace::begin();
            let results = self.program(branches[number], arguments[number].to_vec())?;
            let results =
                results.iter().map(|x| if is_stacked { self.stack(x) } else { x.raw().clone() });
            Ok::<_, Error>(trace.finish(&results.collect::<Vec<_>>()))
        });
        let results = branch(operands[0].raw(), [&first?, &second?])?;
        Ok(results.into_iter().map(if is_stacked { Stacked } else { Same }).collect())
    }
}

fn any(flags: &Lazy) -> Lazy {
    flags.reduce(Reduction::Max, AxisSet::from_iter([0]))
}
