//! Whether a function's writes to an array leave some of its elements alone.

use super::program::{Operation, Program, Value};
use crate::node::Op;
use fusile_ir::Elementwise::{Cast, Where};
use fusile_ir::Routine;

/// How a function writes to a parameter.
#[derive(PartialEq)]
pub enum Writes {
    /// To every element.
    All,
    /// Through views and indices, which a plan that works in place does exactly.
    Parts,
    /// In any way, as through a mask.
    Unknown,
}

impl Writes {
    /// Those that end in this `version`.
    pub fn behind(program: &Program, mut version: Option<Value>) -> Writes {
        let maker = |value: Option<Value>| Some(&program.instructions[program.maker(value?)?]);
        let hides_a_choice = |value| {
            let op = maker(value).map(|instruction| &instruction.operation);
            matches!(op, Some(Operation::Array(Op::Elementwise(Where | Cast(_)) | Op::View(_))))
        };
        let mut writes = Writes::Parts;
        while let Some(instruction) = maker(version) {
            match &instruction.operation {
                Operation::Array(Op::Update(_))
                    if hides_a_choice(instruction.operands[1].value()) =>
                {
                    writes = Writes::Unknown
                }
                Operation::Array(Op::Update(_)) => {}
                Operation::Array(Op::Call(call))
                    if matches!(call.routine, Routine::Scatter { .. }) => {}
                Operation::Array(Op::Elementwise(_)) if !hides_a_choice(version) => {
                    return Writes::All;
                }
                _ => return Writes::Unknown,
            }
            version = instruction.operands[0].value();
        }
        writes
    }
}
