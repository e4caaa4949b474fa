//! The elementwise functions by name, and the dtype that NumPy computes each in.

use crate::operand::{Operand, common_dtype};
use crate::{DType, Kind, Result};
use fusile_ir::Elementwise::{self, *};

/// An elementwise function of the Array API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// One that the compiler knows.
    Core(Elementwise),
    /// `a > b`.
    Greater,
    /// `a >= b`.
    GreaterEqual,
    /// Whether both are non-zero.
    LogicalAnd,
    /// Whether either is non-zero.
    LogicalOr,
    /// Whether exactly one is non-zero.
    LogicalXor,
    /// Whether it is zero.
    LogicalNot,
    /// `+x`.
    Positive,
    /// `1 / x`, in the operand's dtype.
    Reciprocal,
    /// `x * x`.
    Square,
}

use Function::*;

impl Function {
    /// Every function that has a name in the Array API.
    pub fn all() -> impl Iterator<Item = Function> {
        let logical = [LogicalAnd, LogicalOr, LogicalXor, LogicalNot];
        let core = Elementwise::ALL.into_iter().filter(|&op| op != Complex).map(Core);
        core.chain([Greater, GreaterEqual, Positive, Reciprocal, Square]).chain(logical)
    }

    /// The function with this [name](Self::name).
    pub fn from_name(name: &str) -> Option<Function> {
        Function::all().find(|function| function.name() == name)
    }

    /// The Array API's name.
    pub fn name(self) -> &'static str {
        match self {
            Core(op) => op.name(),
            Greater => "greater",
            GreaterEqual => "greater_equal",
            LogicalAnd => "logical_and",
            LogicalOr => "logical_or",
            LogicalXor => "logical_xor",
            LogicalNot => "logical_not",
            Positive => "positive",
            Reciprocal => "reciprocal",
            Square => "square",
        }
    }

    /// How many operands it takes.
    pub fn arity(self) -> usize {
        match self {
            Core(op) => op.arity(),
            Greater | GreaterEqual | LogicalAnd | LogicalOr | LogicalXor => 2,
            LogicalNot | Positive | Reciprocal | Square => 1,
        }
    }

    /// The dtype that `operands` are cast to. They do not include `where`'s condition.
    pub(super) fn operand_dtype(self, operands: &[Operand]) -> Result<DType> {
        let common = common_dtype(operands);
        let (boolean, exact) = (common == DType::Bool, common.kind() < Kind::Float);
        Ok(match self {
            LogicalAnd | LogicalOr | LogicalXor | LogicalNot => DType::Bool,
            Core(Divide) if exact => DType::Float64,
            Core(Pow | FloorDivide | Remainder | ShiftLeft | ShiftRight | Conj)
            | Reciprocal
            | Square
                if boolean =>
            {
                DType::Int8
            }
            Core(Round) if boolean => DType::Float16,
            Core(Negative | Sign | Subtract) | Positive if boolean => return self.refuse(common),
            Core(Floor | Ceil | Trunc) if exact => common,
            Core(Abs | Round | IsNan | IsInf | IsFinite | Conj | Real | Imag) => common,
            Core(Complex) if !common.is_complex() => common.promote(DType::Float32),
            Core(op) if op.accepts(common) => common,
            Core(op) if exact && op.accepts(DType::Float16) => least_float(operands, common),
            Core(_) => return self.refuse(common),
            Greater | GreaterEqual | Positive | Reciprocal | Square => common,
        })
    }

    fn refuse(self, dtype: DType) -> Result<DType> {
        let remedy = match (self, dtype.kind()) {
            (Core(Negative), Kind::Bool) => "Use logical_not, or cast to an integer first.",
            (Core(Subtract), Kind::Bool) => "Use logical_xor, or cast to an integer first.",
            (_, Kind::Complex) => "Apply it to the real and imaginary parts.",
            _ => "Cast to an integer dtype first.",
        };
        fail!(Type, "{}: not defined on {dtype}. {remedy}", self.name())
    }
}

/// The narrowest float that holds each of `operands`, which meet in the integer `common`.
fn least_float(operands: &[Operand], common: DType) -> DType {
    let integers = operands.iter().filter_map(Operand::dtype).filter(|dtype| dtype.is_integer());
    let widest = integers.max_by_key(|dtype| dtype.size());
    widest.unwrap_or(common).promote(DType::Float16)
}
