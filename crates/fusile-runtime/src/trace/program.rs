//! What a traced function does, as a list of instructions.

use super::marker::{Level, Marker};
use crate::embedding::Line;
use crate::node::Op;
use crate::ranks::Communicator;
use crate::{Device, Error};
use fusile_ir::{DType, Scalar, Shape, element_count};
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::Arc;

/// A value's number. The parameters come first, and then each instruction's results.
pub type Value = u32;

/// The error that a failed check raises, given its evidence.
pub type Complaint = Arc<dyn Fn(&[Scalar]) -> Error + Send + Sync>;

/// What an instruction reads.
#[derive(Clone, Copy)]
pub enum Operand {
    /// A constant.
    Scalar(Scalar),
    /// A parameter, or an earlier result.
    Value(Value),
}

impl Operand {
    /// Its number, unless it is a constant.
    pub fn value(self) -> Option<Value> {
        let Operand::Value(value) = self else { return None };
        Some(value)
    }

    /// Whether it is a value whose flag is set.
    pub fn is_among(self, flags: &[bool]) -> bool {
        self.value().is_some_and(|value| flags[value as usize])
    }
}

/// What an instruction does.
#[derive(Clone)]
pub enum Operation {
    /// What a node computes. A call has all its results.
    Array(Op),
    /// Fails unless its first operand is true. The others are numbers, which it shows as evidence.
    Check(Complaint),
    /// Its operands are whether to start, the values that are carried round, and those that the body captures.
    Loop {
        /// It takes the last two kinds, and gives whether to go on and the next carried values.
        body: Arc<Program>,
        /// How often that runs, if the data has no say.
        rounds: Option<usize>,
    },
    /// Runs the first program if its first operand is true, and otherwise the second. The other operands are the
    /// first's parameters, and then the second's.
    Branch([Arc<Program>; 2]),
    /// Sends its operands to other ranks, and gives what they send.
    Exchange(Arc<Exchange>),
    /// Gives its first operands unchanged, and tells a derivative something.
    Mark(Marker),
}

/// One rank's part in an exchange of messages, which are arrays of one axis that are not empty.
#[derive(Clone)]
pub struct Exchange {
    /// Those that take part.
    pub ranks: Communicator,
    /// What it is about, which is the same on all.
    pub label: u64,
    /// That of every message.
    pub dtype: DType,
    /// Where the messages are.
    pub device: Device,
    /// The rank and the length of each that is sent.
    pub sent: Vec<(usize, usize)>,
    /// Those of each that is received.
    pub received: Vec<(usize, usize)>,
    /// The derivatives that it was recorded under, within a function that has its own rule.
    pub overruled: Vec<Level>,
}

/// One step of a program.
pub struct Instruction {
    /// What it does.
    pub operation: Operation,
    /// What it reads.
    pub operands: SmallVec<[Operand; 2]>,
    /// What it defines.
    pub results: Range<Value>,
    pub(super) line: Option<&'static Line>,
}

impl Instruction {
    /// The operands that are values.
    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.operands.iter().filter_map(|operand| operand.value())
    }

    /// The flag of each operand, given those of all values.
    pub fn flags(&self, all: &[bool]) -> Vec<bool> {
        self.operands.iter().map(|operand| operand.is_among(all)).collect()
    }
}

/// A function of arrays, in which each value is defined once.
#[derive(Default)]
pub struct Program {
    /// How many it takes.
    pub parameters: usize,
    /// Each value's dtype and shape.
    pub types: Vec<(DType, Shape)>,
    /// In the order that the function recorded them.
    pub instructions: Vec<Instruction>,
    /// What it gives.
    pub results: Vec<Operand>,
}

impl Program {
    /// The dtype and the shape of `value`.
    pub fn type_of(&self, value: Value) -> (DType, &[usize]) {
        let (dtype, shape) = &self.types[value as usize];
        (*dtype, shape)
    }

    /// Those of `operand`.
    pub fn type_of_operand(&self, operand: Operand) -> (DType, &[usize]) {
        match operand {
            Operand::Scalar(scalar) => (scalar.dtype(), &[]),
            Operand::Value(value) => self.type_of(value),
        }
    }

    /// Those of the results of `instruction`.
    pub fn types_of(&self, Instruction { results, .. }: &Instruction) -> &[(DType, Shape)] {
        &self.types[results.start as usize..results.end as usize]
    }

    /// How many elements `value` has.
    pub fn size(&self, value: Value) -> usize {
        element_count(self.type_of(value).1)
    }

    /// The number of the instruction that defines `value`, unless that is a parameter.
    pub fn maker(&self, value: Value) -> Option<usize> {
        let at = self.instructions.partition_point(|instruction| instruction.results.end <= value);
        (value as usize >= self.parameters).then_some(at)
    }

    /// Its results for `arguments` of any kind, given what a `constant` is and what a `step` makes of its operands.
    /// A value is let go of at its last use, since one that was held would be stored, and not written in place.
    pub fn interpret<V: Clone, E>(
        &self,
        arguments: Vec<V>,
        constant: impl Fn(Scalar) -> V,
        mut step: impl FnMut(&Instruction, Vec<V>) -> Result<Vec<V>, E>,
    ) -> Result<Vec<V>, E> {
        let mut uses = vec![0u32; self.types.len()];
        let operands = self.instructions.iter().flat_map(|instruction| &instruction.operands);
        for value in operands.chain(&self.results).filter_map(|operand| operand.value()) {
            uses[value as usize] += 1;
        }
        let mut values: Vec<(Option<V>, u32)> =
            arguments.into_iter().map(Some).zip(uses.clone()).collect();
        let read = |values: &mut [(Option<V>, u32)], operands: &[Operand]| -> Vec<V> {
            let one = |&operand| match operand {
                Operand::Scalar(number) => constant(number),
                Operand::Value(value) => {
                    let (value, left) = &mut values[value as usize];
                    *left -= 1;
                    if *left == 0 { value.take() } else { value.clone() }
                        .expect("it has a use left")
                }
            };
            operands.iter().map(one).collect()
        };
        for instruction in &self.instructions {
            let results = step(instruction, read(&mut values, &instruction.operands))?;
            let uses = instruction.results.clone().map(|result| uses[result as usize]);
            values.extend(
                results.into_iter().zip(uses).map(|(x, uses)| ((uses > 0).then_some(x), uses)),
            );
        }
        Ok(read(&mut values, &self.results))
    }
}
