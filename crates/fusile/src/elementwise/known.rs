//! Functions of scalars that are already known, which need no array and no node.
//!
//! Only the plain cases are here. The rest, and every error, are left to [`apply`](super::apply).

use super::Function::{self, *};
use crate::operand::result_type;
use crate::{DType, Kind, Number};
use fusile_ir::Elementwise::{self, *};
use fusile_ir::Scalar;
use fusile_runtime::compute_element;

/// A scalar operand whose value is at hand.
#[derive(Clone, Copy)]
pub enum Known {
    /// One with a dtype.
    Strong(Scalar),
    /// One of the language's own numbers.
    Weak(Number),
}

impl Known {
    /// It as `dtype`, if an assignment would convert it with no error or warning.
    #[inline]
    pub fn cast(self, dtype: DType) -> Option<Scalar> {
        match self {
            Known::Strong(scalar) if scalar.dtype() == dtype => Some(scalar),
            Known::Weak(Number::Float(real)) if dtype == DType::Float64 => {
                Some(Scalar::from_parts(dtype, [real.to_bits(), 0]))
            }
            Known::Strong(scalar) if scalar.dtype().is_complex() => None,
            Known::Strong(scalar) if dtype.is_integer() => {
                Number::of(scalar).to_scalar("", dtype).ok()
            }
            Known::Strong(scalar) => compute_element(Cast(dtype), &[scalar]),
            Known::Weak(number) => number.to_scalar("", dtype).ok(),
        }
    }

    fn kind(self) -> Kind {
        match self {
            Known::Strong(scalar) => scalar.dtype().kind(),
            Known::Weak(number) => number.default_dtype().kind(),
        }
    }
}

impl Function {
    /// Its value at `operands`, if this is a plain case.
    #[inline]
    pub fn of_known<const N: usize>(self, operands: [Known; N]) -> Option<Scalar> {
        let strong = operands.iter().filter_map(|x| match x {
            Known::Strong(scalar) => Some(scalar.dtype()),
            Known::Weak(_) => None,
        });
        let weak = operands.iter().filter_map(|x| match x {
            Known::Strong(_) => None,
            Known::Weak(number) => Some(*number),
        });
        let common = result_type(strong, weak);
        // Signed and unsigned integers may meet in a float, but are compared exactly.
        if common.is_float() && operands.iter().all(|x| x.kind() < Kind::Float) {
            return None;
        }
        let dtype = if self == Core(Divide) && common.kind() < Kind::Float {
            DType::Float64
        } else {
            common
        };
        let compute = |op: Elementwise, order: &[usize]| {
            let is_plain = op.accepts(dtype)
                && (dtype != DType::Bool || matches!(op, And | Or | Xor | Invert));
            let first = operands[order[0]].cast(dtype).filter(|_| is_plain)?;
            match order {
                [_, second] => compute_element(op, &[first, operands[*second].cast(dtype)?]),
                _ => compute_element(op, &[first]),
            }
        };
        match (self, &operands[..]) {
            (Core(Pow), [_, Known::Weak(Number::Integer(2))]) | (Square, _) => {
                compute(Multiply, &[0, 0])
            }
            (Core(Pow | Complex | Where), _) => None,
            (Core(op), _) => compute(op, &[0, 1][..N.min(2)]),
            (Greater, _) => compute(Less, &[1, 0]),
            (GreaterEqual, _) => compute(LessEqual, &[1, 0]),
            _ => None,
        }
    }
}
