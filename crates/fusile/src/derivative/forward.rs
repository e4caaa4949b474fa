//! Forward mode: each value is recorded again, beside its tangent.

use super::arrays::or_zeros;
use super::rules;
use super::site::{Needs, Site, Tangents};
use crate::control::choose;
use crate::{Array, Error, Kind, Result};
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Instruction, Level, Operation, Program, repeat};

/// A value and its tangent.
pub type Dual = (Lazy, Option<Array>);

pub fn push_program(program: &Program, level: Level, arguments: Vec<Dual>) -> Result<Vec<Dual>> {
    let step = |instruction: &Instruction, operands: Vec<Dual>| {
        push(program, instruction, level, operands)
    };
    program.interpret(arguments, |number| (Lazy::scalar(number), None), step)
}

fn push(
    program: &Program,
    instruction: &Instruction,
    level: Level,
    operands: Vec<Dual>,
) -> Result<Vec<Dual>> {
    let is_active: Vec<bool> = operands.iter().map(|operand| operand.1.is_some()).collect();
    let types = program.types_of(instruction).iter();
    let spread = program.spread(instruction, &is_active, level).into_iter().zip(types);
    let are_active: Vec<bool> =
        spread.map(|(is, (dtype, _))| is && dtype.kind() >= Kind::Float).collect();
    match &instruction.operation {
        _ if !are_active.contains(&true) && !instruction.exchanges_derivatives(level) => {
            let results =
                program.record_one(instruction, operands.into_iter().map(|x| x.0).collect())?;
            Ok(results.into_iter().map(|result| (result, None)).collect())
        }
        Operation::Loop { body, rounds } => {
            push_loop((body, *rounds), level, operands, &are_active)
        }
        Operation::Branch([first, second]) => {
            let (these, those) = operands[1..].split_at(first.parameters);
            let branch = |program, arguments: &[Dual]| {
                Ok(flattened(push_program(program, level, arguments.to_vec())?, &are_active))
            };
            let condition = Array::whole(operands[0].0.clone());
            Ok(paired(
                choose::<Error>(&condition, || branch(first, these), || branch(second, those))?,
                &are_active,
            ))
        }
        _ => {
            let Needs { operands: is_read, results: are_read } =
                rules::needs(instruction, &is_active, level);
            let (primals, tangents): (Vec<Lazy>, Tangents) = operands.into_iter().unzip();
            let if_read = |(x, is_read): (&Lazy, bool)| is_read.then(|| Array::whole(x.clone()));
            let operands = primals.iter().zip(is_read).map(if_read).collect();
            let values = program.record_one(instruction, primals)?;
            let results = values.iter().map(|value| if_read((value, are_read))).collect();
            let site = Site { program, instruction, level, is_active, operands, results };
            let tangents = rules::push(&site, tangents)?.into_iter().zip(are_active);
            Ok(values
                .into_iter()
                .zip(tangents.map(|(tangent, is)| tangent.filter(|_| is)))
                .collect())
        }
    }
}

/// The tangents of the carried values that `are_active` are carried too.
fn push_loop(
    (body, rounds): (&Program, Option<usize>),
    level: Level,
    mut operands: Vec<Dual>,
    are_active: &[bool],
) -> Result<Vec<Dual>> {
    let (captured, (starts, _)) = (operands.split_off(1 + are_active.len()), operands.remove(0));
    let round = |carried| {
        let mut next = push_program(body, level, [paired(carried, are_active), captured].concat())?;
        Ok::<_, Error>([vec![next.remove(0).0], flattened(next, are_active)].concat())
    };
    Ok(paired(repeat(&starts, flattened(operands, are_active), rounds, round)?, are_active))
}

/// The values, and then the tangents of those that `are_active`.
fn flattened(duals: Vec<Dual>, are_active: &[bool]) -> Vec<Lazy> {
    let tangent = |((value, tangent), &is): (&Dual, &bool)| {
        is.then(|| or_zeros(tangent.clone(), (value.dtype(), value.shape())).value())
    };
    let tangents: Vec<Lazy> = duals.iter().zip(are_active).filter_map(tangent).collect();
    duals.into_iter().map(|dual| dual.0).chain(tangents).collect()
}

fn paired(mut values: Vec<Lazy>, are_active: &[bool]) -> Vec<Dual> {
    let mut tangents = values.split_off(are_active.len()).into_iter().map(Array::whole);
    values
        .into_iter()
        .zip(are_active)
        .map(|(value, &is)| (value, is.then(|| tangents.next()).flatten()))
        .collect()
}
