//! What Fusile's own command, Python package and tests need beyond the public interface.
//!
//! Nothing here is stable: it may change in any release.

pub use crate::convert::from_bytes;
pub use crate::create::{arange, eye, filled, linspace};
pub use crate::derivative::traced::{Reverse, Traced, with_rule};
pub use crate::device::{default_device, place, set_default_device};
pub use crate::elementwise::require_fit;
pub use crate::elementwise::{Function, Held, Known, Plain, apply, clip};
pub use crate::export::{Snapshot, in_place, item, row_major, snapshot};
pub use crate::indexing::flat::{OutOfRange, confine, flat_positions};
pub use crate::indexing::selection::DeferredSelection;
pub use crate::indexing::{positions::flat_nonzero, take::put_along_axis, write::Write};
pub use crate::join::BYTES_A_PART;
pub use crate::kernel::trace::{LocalId, Tracer};
pub use crate::operand::{Operand, result_type};
pub use crate::polynomial::fit_polynomial;
pub use crate::print::{python_tuple, to_repr, to_str};
pub use crate::product::{einsum_as, einsum_view, matmul, matmul_at_once, tensordot_adjacent};
pub use crate::progression::{arithmetic_progression, geometric_progression};
pub use crate::reduce::{Family, Statistic, count_reduced, reduce};
pub use crate::scan::{ScanOptions, cumulative};
pub use crate::shape::{broadcast_shapes, broadcasts_to, check_shape};
pub use crate::sorting::quantile::{Between, quantiles};
pub use crate::sorting::sets::{SetOperation, combine_sets, locate_intersection};
pub use crate::sorting::{first, sort, unique::unique};
pub use crate::statistics::{
    Covariance, correlations, covariance, weighted_logsumexp, weighted_mean,
};
pub use crate::transform::map_any;
pub use crate::view::Lens;
pub use crate::view::write::{fit, replacing, store, updated};
pub use fusile_ir::elementwise::{BOOL, Exposure, Output};
pub use fusile_ir::elementwise_table;
pub use fusile_ir::{
    AxisOrder, AxisSet, Cursor, Elementwise, MAX_RANK, Pick, Reduction, Routine, Scalar, Shape,
    Slicer, Strides, View, WINDOW_RANK, Window, in_bytes, position,
};
pub use fusile_runtime::{
    Deferral, Element, Lazy, Loan, Memory, Owner, Pane, Reduced, Streams, clean_up_on_signals,
    embedding, evaluate, fall_back, replace_file, replace_through, target_named, testing, trace,
};

use crate::kernel::{Argument, Kernel, Passed};
use crate::{Array, DType, Error, ErrorKind, Number, Result};

/// An error with this message.
pub fn error(kind: ErrorKind, message: impl std::fmt::Display) -> Error {
    Error::new(kind, message)
}

/// Checks that there is memory for `count` things of `size` bytes, ahead of code that cannot fail.
#[inline]
pub fn require_room(count: usize, size: usize) -> Result<()> {
    Ok(fusile_runtime::require_room(count, size)?)
}

/// What `lens` shows of `base`.
#[inline]
pub fn assemble(base: Lazy, lens: Lens) -> Array {
    Array { base, lens }
}

/// The base of `array`, and the lens through which it shows that.
#[inline]
pub fn disassemble(array: Array) -> (Lazy, Lens) {
    (array.base, array.lens)
}

/// `number` as an element of `dtype`, or else of its default dtype.
pub fn to_scalar(operation: &str, number: Number, dtype: Option<DType>) -> Result<Scalar> {
    number.to_scalar(operation, dtype.unwrap_or(number.default_dtype()))
}

/// The exact value of `scalar`.
pub fn to_number(scalar: Scalar) -> Number {
    Number::of(scalar)
}

/// The array with no axes that holds `scalar`.
pub fn from_scalar(scalar: Scalar) -> Array {
    Array::whole(Lazy::scalar(scalar))
}

/// The runtime's own form of `variable`.
pub fn variable(variable: &crate::Variable) -> trace::Variable {
    variable.0.clone()
}

/// Whether the elements behind `array` can be read with no kernel and no copy.
pub fn is_on_host(array: &Array) -> bool {
    array.base.is_on_host()
}

/// The kernel that `tracer` has recorded, and whether it stores to each of its parameters.
pub fn finish_kernel(tracer: Tracer) -> Result<(Kernel, Vec<bool>)> {
    let program = tracer.finish()?;
    let is_written = (0..program.parameters.len()).map(|at| program.stores(at).is_some()).collect();
    Ok((Kernel::of(program), is_written))
}

/// What `lens` shows of `base`, for a kernel to write to.
pub fn writable_argument(base: &mut Lazy, lens: Lens) -> Argument<'_> {
    Argument(Passed::Written(base, lens))
}

/// The [sum](Reduction::SumInTurn) of real floats along `axis`, which goes. A zero is positive.
pub fn sum_in_turn(array: &Array, axis: usize) -> Array {
    Array::whole(array.value().reduce(Reduction::SumInTurn, [axis].into_iter().collect())) + 0
}

/// That sum, up to and including each element.
pub fn running_sum_in_turn(array: &Array, axis: usize) -> Array {
    Array::whole(array.value().scan(Reduction::SumInTurn, axis)) + 0
}
