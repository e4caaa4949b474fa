//! Loops and branches that depend on data. In a trace each is one instruction, and outside one it runs at once.

use super::capture::{Closure, Trace, add_effect, is_tracing};
use super::program::{Operation, Program};
use super::replay::Replay;
use crate::Error;
use crate::record::Lazy;
use fusile_ir::{DType, Shape};

/// What is `carried`, once `body` has replaced it for as long as it says to go on, if it `starts` at all. The body
/// is traced, and gives a bool and values of the same types. The caller may know how many `rounds` that makes.
pub fn repeat<E: From<Error>>(
    starts: &Lazy,
    carried: Vec<Lazy>,
    rounds: Option<usize>,
    body: impl FnOnce(Vec<Lazy>) -> Result<Vec<Lazy>, E>,
) -> Result<Vec<Lazy>, E> {
    let mut trace = Trace::begin();
    let results = body(carried.iter().map(|value| trace.parameter_like(value)).collect())?;
    let Closure { program: body, captured, .. } = trace.finish(&results);
    let types: Vec<_> = carried.iter().map(|value| (value.dtype(), value.shape().into())).collect();
    let operands = [starts.clone()].into_iter().chain(carried).chain(captured).collect();
    Ok(perform(Operation::Loop { body, rounds }, operands, &types)?)
}

/// The results of the first of `branches` if `condition` is true, and otherwise of the second. They take no
/// parameters, and their results have the same types.
pub fn branch(condition: &Lazy, branches: [&Closure; 2]) -> Result<Vec<Lazy>, Error> {
    let operands =
        [std::slice::from_ref(condition), &branches[0].captured, &branches[1].captured].concat();
    let types = result_types(&branches[0].program);
    perform(Operation::Branch(branches.map(|branch| branch.program.clone())), operands, &types)
}

fn result_types(program: &Program) -> Vec<(DType, Shape)> {
    let types = program.results.iter().map(|&result| program.type_of_operand(result));
    types.map(|(dtype, shape)| (dtype, shape.into())).collect()
}

fn perform(
    operation: Operation,
    operands: Vec<Lazy>,
    types: &[(DType, Shape)],
) -> Result<Vec<Lazy>, Error> {
    Lazy::common_device(&operands.iter().collect::<Vec<_>>())?;
    if is_tracing() {
        return Ok(add_effect(operation, operands, types));
    }
    let trace = Trace::begin();
    let results = add_effect(operation, operands, types);
    Ok(Replay::new(trace.finish(&results), Vec::new())?.run(&mut [])?.into_vec())
}
