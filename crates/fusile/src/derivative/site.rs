//! One instruction, as its rule sees it.

use super::arrays::{Type, or_zeros};
use crate::{Array, Result};
use fusile_ir::AxisSet;
use fusile_runtime::Lazy;
use fusile_runtime::trace::{Instruction, Level, Op, Operand, Operation, Program};

/// A tangent or a cotangent for each of some values. None stands for zeros.
pub type Tangents = Vec<Option<Array>>;

/// Which of an instruction's values its rule reads.
pub struct Needs {
    pub operands: Vec<bool>,
    pub results: bool,
}

pub struct Site<'a> {
    pub program: &'a Program,
    pub instruction: &'a Instruction,
    pub level: Level,
    /// Whether each operand is active.
    pub is_active: Vec<bool>,
    /// The values that are [needed](Needs).
    pub operands: Vec<Option<Array>>,
    pub results: Vec<Option<Array>>,
}

impl Site<'_> {
    pub fn operand(&self, at: usize) -> &Array {
        self.operands[at].as_ref().expect("the rule has said that it needs this operand")
    }

    pub fn result(&self, at: usize) -> &Array {
        self.results[at].as_ref().expect("the rule has said that it needs its results")
    }

    /// The operands from the one at `first`.
    pub fn operands_from(&self, first: usize) -> Vec<Lazy> {
        (first..self.operands.len()).map(|at| self.operand(at).value()).collect()
    }

    pub fn operand_type(&self, at: usize) -> Type<'_> {
        self.program.type_of_operand(self.instruction.operands[at])
    }

    pub fn result_type(&self, at: usize) -> Type<'_> {
        self.program.type_of(self.instruction.results.start + at as u32)
    }

    /// The axes along which the operand `at` may change, since it is no broadcast along them.
    pub fn varying_axes(&self, at: usize) -> AxisSet {
        let operand = self.instruction.operands[at];
        let maker = operand.value().and_then(|value| self.program.maker(value));
        match maker.map(|maker| &self.program.instructions[maker].operation) {
            Some(Operation::Array(Op::View(view))) => super::views::moving_axes(view),
            _ => AxisSet::leading(self.operand_type(at).1.len()),
        }
    }

    /// Its first result for other `operands`.
    pub fn on(&self, operands: impl IntoIterator<Item = Array>) -> Result<Array> {
        let operands = operands.into_iter().map(|operand| operand.value()).collect();
        Ok(Array::whole(self.program.record_one(self.instruction, operands)?.remove(0)))
    }

    /// Its result for `tangents`, in place of the operands in which it is linear. The others are integers.
    pub fn on_tangents(&self, tangents: Tangents) -> Result<Array> {
        let operand = |(at, tangent)| match self.operand_type(at) {
            (dtype, _) if dtype.is_integer() => self.operand(at).clone(),
            like => or_zeros(tangent, like),
        };
        self.on(tangents.into_iter().enumerate().map(operand))
    }
}

/// The value of `operand`, among those of a program.
pub fn read(values: &[Option<Lazy>], operand: Operand) -> Option<Lazy> {
    match operand {
        Operand::Scalar(number) => Some(Lazy::scalar(number)),
        Operand::Value(value) => values[value as usize].clone(),
    }
}
