//! Records a program's instructions again, on other values.

use super::capture::{Closure, Trace, check, mark};
use super::control::{branch, repeat};
use super::program::{Exchange, Instruction, Operation, Program};
use crate::Error;
use crate::node::{Home, Op};
use crate::record::{Input, Lazy};
use fusile_ir::{DType, Shape};

impl Closure {
    /// Its results for `arguments`, recorded as its function would.
    pub fn call(&self, mut arguments: Vec<Lazy>) -> Result<Vec<Lazy>, Error> {
        arguments.extend_from_slice(&self.captured);
        self.program.record(arguments)
    }
}

impl Program {
    /// Its results for `arguments`.
    pub fn record(&self, arguments: Vec<Lazy>) -> Result<Vec<Lazy>, Error> {
        self.interpret(arguments, Lazy::scalar, |instruction, all| {
            self.record_one(instruction, all)
        })
    }

    /// The results of one of its instructions, for `operands`.
    pub fn record_one(
        &self,
        instruction: &Instruction,
        mut operands: Vec<Lazy>,
    ) -> Result<Vec<Lazy>, Error> {
        let count = instruction.results.len();
        match &instruction.operation {
            Operation::Array(op) => Ok(record(op, self.types_of(instruction), operands)),
            Operation::Check(complaint) => check(complaint.clone(), operands).map(|()| Vec::new()),
            Operation::Loop { body, rounds } => {
                let (captured, starts) = (operands.split_off(1 + count), operands.remove(0));
                repeat(&starts, operands, *rounds, |carried| {
                    body.record([carried, captured].concat())
                })
            }
            Operation::Branch([first, second]) => {
                let (these, those) = operands[1..].split_at(first.parameters);
                let [first, second] =
                    [(first, these), (second, those)].map(|(program, arguments)| {
                        let trace = Trace::begin();
                        program.record(arguments.to_vec()).map(|results| trace.finish(&results))
                    });
                branch(&operands[0], [&first?, &second?])
            }
            Operation::Exchange(exchange) => Exchange::clone(exchange).start(operands)?.wait(),
            Operation::Mark(marker) => Ok(mark(marker.clone(), operands, count)),
        }
    }
}

/// `op` as it stands, on `operands`. Its results have these `types`.
pub(super) fn record(op: &Op, types: &[(DType, Shape)], mut operands: Vec<Lazy>) -> Vec<Lazy> {
    if let Op::Update(view) = op {
        let value = operands.pop().expect("it is last");
        operands[0].assign(view, &value);
        return operands;
    }
    let inputs: Vec<Input> = operands.iter().map(Input::Whole).collect();
    match op {
        Op::Call(call) => Lazy::call_on(
            Home::Anywhere,
            (call.routine.clone(), call.sizes.clone()),
            types,
            &inputs,
        ),
        _ => vec![Lazy::record(op.clone(), types[0].0, &types[0].1, &inputs)],
    }
}
