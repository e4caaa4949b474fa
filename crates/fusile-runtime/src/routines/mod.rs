//! The CPU's precompiled code for each [`Routine`].
//!
//! A routine gets all the memory that it needs before it writes, so that a failure leaves an operand
//! that it was to overwrite as it was. Its result does not depend on how many threads there are.

#![allow(dead_code)]

use crate::Error;
use fusile_ir::{DType, Routine, Shape};

/// An array to read, in row-major order.
pub struct Operand<'a> {
    pub dtype: DType,
    pub shape: Shape,
    /// Empty if the output [holds](Output::holds_first) them.
    pub bytes: &'a [u8],
}

/// The array to fill, in row-major order.
pub struct Output<'a> {
    pub dtype: DType,
    pub shape: Shape,
    pub bytes: &'a mut [u8],
    /// Whether it starts out as the first operand, whose buffer it has taken over.
    pub holds_first: bool,
}

pub fn run(routine: &Routine, operands: &[Operand], output: Output) -> Result<(), Error> {
    match routine {
        Routine::Nonzero => {
            let positions = (0i64..).zip(operands[0].bytes).filter(|(_, flag)| **flag != 0);
            for (slot, (position, _)) in output.bytes.chunks_exact_mut(8).zip(positions) {
                slot.copy_from_slice(&position.to_ne_bytes());
            }
        }
    }
    Ok(())
}
