//! What a traced function does, as a list of instructions.

use crate::Error;
use crate::embedding::Line;
use crate::node::Op;
use fusile_ir::{DType, Scalar, Shape, element_count};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// A value's number. The parameters come first, and then each instruction's results.
pub type Value = u32;

/// The error that a failed check raises, given its evidence.
pub type Complaint = Arc<dyn Fn(&[Scalar]) -> Error + Send + Sync>;

#[derive(Clone, Copy)]
pub enum Operand {
    Scalar(Scalar),
    Value(Value),
}

impl Operand {
    pub fn value(self) -> Option<Value> {
        let Operand::Value(value) = self else { return None };
        Some(value)
    }
}

#[derive(Clone)]
pub enum Operation {
    /// What a node computes. A call has all its results.
    Array(Op),
    /// Fails unless its first operand is true. The others are numbers, which it shows as evidence.
    Check(Complaint),
    /// Its operands are whether to start, the values that are carried round, and those that the body captures.
    /// The body takes the last two kinds, and gives whether to go on and the next carried values.
    Loop(Arc<Program>),
    /// Runs the first program if its first operand is true, and otherwise the second. The other operands are the
    /// first's parameters, and then the second's.
    Branch([Arc<Program>; 2]),
}

pub struct Instruction {
    pub operation: Operation,
    pub operands: SmallVec<[Operand; 2]>,
    pub results: Range<Value>,
    pub line: Option<&'static Line>,
}

impl Instruction {
    /// The operands that are values.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().filter_map(|operand| operand.value())
    }
}

#[derive(Default)]
pub struct Program {
    pub parameters: usize,
    /// Each value's dtype and shape.
    pub types: Vec<(DType, Shape)>,
    /// In the order that the function recorded them.
    pub instructions: Vec<Instruction>,
    pub results: Vec<Operand>,
}

impl Program {
    pub fn type_of(&self, value: Value) -> (DType, &[usize]) {
        let (dtype, shape) = &self.types[value as usize];
        (*dtype, shape)
    }

    pub fn type_of_operand(&self, operand: Operand) -> (DType, &[usize]) {
        match operand {
            Operand::Scalar(scalar) => (scalar.dtype(), &[]),
            Operand::Value(value) => self.type_of(value),
        }
    }

    /// How many elements `value` has.
    pub fn size(&self, value: Value) -> usize {
        element_count(self.type_of(value).1)
    }
}
