//! The cost model: work is so many cycles and so many bytes, and takes the longer of their times.
//!
//! Each operation has one [price](price). From those, a finished kernel gets a [formula](formula)
//! over its arguments, which the runtime evaluates at each launch, at the machine's own rates.
//!
//! Fusion and scheduling weigh their choices with those prices and the
//! [tuning tables](crate::tuning), at the fixed rates below: the
//! order of sums follows from those choices, and a program's bits must not depend on the run. They
//! count one vector's worth of elements, in units of one simple instruction.

mod derive;
mod elementwise;
mod formula;
mod kernel;
mod price;

pub use elementwise::cycles;
pub use kernel::{Estimate, KernelCost, OperationCounts};

use fusile_ir::{DType, Elementwise};

/// The fixed rates: the width of a vector, and the bandwidth of memory.
const VECTOR_BYTES: f64 = 32.0;
const BYTES_A_CYCLE: f64 = 6.4;

/// A load from cache, and its address.
pub const LOAD: f64 = (price::LOAD + price::SCALAR) / price::SIMPLE;

/// Finding one index from a flat position, by division.
pub const DELINEARISING: f64 = 8.0;

/// The lanes of a vector of 64-bit numbers, at the fixed width.
const LANES: f64 = VECTOR_BYTES / 8.0;

/// One lane of an access with a large stride, whose address is a step from the last lane's.
pub const LANE_ACCESS: f64 = (price::SCATTERED - price::SCALAR) / price::SIMPLE;

/// A vector's lanes one by one, as a multiple of accessing it whole.
pub const SCATTERING: f64 = LANES * price::SCATTERED / price::STORE;

/// Reading at an index that is data: each lane, and four instructions that keep the index in range.
pub const GATHER: f64 = LANES * price::SCATTERED / price::SIMPLE + 4.0;

/// Moving an element to or from memory.
pub const TRAFFIC: f64 = VECTOR_BYTES / BYTES_A_CYCLE / price::SIMPLE;

/// The arithmetic that hides behind a kernel's memory traffic.
pub const HIDDEN: f64 = 6.0;

/// Choosing among pieces, with the edge code that it brings.
pub const PIECEWISE: f64 = 10.0;

/// The same where one piece is nearly all, as in a padded array. A CPU's interior has no choice left
/// in it, and a GPU's threads mostly choose alike.
pub const BORDER: f64 = 3.0;

/// Launching one more kernel. This one is not for each element.
pub const LAUNCH: f64 = 20_000.0;

/// An elementwise operation on operands of `dtype`.
pub fn of(op: Elementwise, dtype: DType) -> f64 {
    cycles(op, dtype) / price::SIMPLE
}
