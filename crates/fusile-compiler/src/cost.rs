//! What things cost, for each element, in units of one simple vector instruction.
//!
//! The rates are fixed rather than calibrated, because fusion and layout follow from them, and a
//! program's bits must not depend on the run.

use crate::maths;
use fusile_ir::{DType, Elementwise};

/// A load from cache.
pub const LOAD: f64 = 1.5;

/// Finding one index from a flat position, by division.
pub const DIGIT: f64 = 8.0;

/// Reading at an index that is data.
pub const GATHER: f64 = 16.0;

/// Moving an element to or from memory.
pub const TRAFFIC: f64 = 10.0;

/// The arithmetic that hides behind a kernel's memory traffic.
pub const HIDDEN: f64 = 6.0;

/// Choosing among pieces, with the edge code that it brings.
pub const PIECEWISE: f64 = 10.0;

/// Launching one more kernel. This one is not for each element.
pub const LAUNCH: f64 = 20_000.0;

/// An elementwise operation on operands of `dtype`.
pub fn of(op: Elementwise, dtype: DType) -> f64 {
    maths::cycles(op, dtype).into()
}
