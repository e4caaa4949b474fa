//! Scans. The compiler knows only the inclusive, forward one. An exclusive scan is that of the operand
//! joined to the identity, and a reversed one is flipped on both sides.

use crate::arguments::resolve_axis;
use crate::elementwise::cast;
use crate::join::join;
use crate::reduce::{accumulator, real_float, widened};
use crate::{Array, DType, Kind, Result, try_where};
use fusile_ir::{Reduction, Shape};

/// The axis that a scan runs along, and how. A plain axis converts to the usual way: forward, with
/// each result including the element in its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    axis: isize,
    is_reversed: bool,
    has_initial: bool,
    has_total: bool,
    skips_nan: bool,
}

impl Along {
    /// The usual scan along `axis`. A negative one counts from the last.
    pub fn axis(axis: isize) -> Along {
        Along { axis, is_reversed: false, has_initial: false, has_total: true, skips_nan: false }
    }

    /// Runs from the last element to the first.
    pub fn reversed(self) -> Along {
        Along { is_reversed: true, ..self }
    }

    /// Has each result leave out the element in its place. The first is then the result for no
    /// elements: 0, 1, or the dtype's greatest or least value.
    pub fn exclusive(self) -> Along {
        Along { has_initial: true, has_total: false, ..self }
    }

    /// Starts with the result for no elements and ends with that for all, so the axis grows by one.
    pub fn include_initial(self) -> Along {
        Along { has_initial: true, has_total: true, ..self }
    }

    /// Passes over NaN, which is NumPy's `nancumsum` and `nancumprod`.
    pub fn skip_nan(self) -> Along {
        Along { skips_nan: true, ..self }
    }
}

impl From<isize> for Along {
    fn from(axis: isize) -> Along {
        Along::axis(axis)
    }
}

/// Scans: the running results of a reduction, along an axis or [`Along`] one.
///
/// ```
/// use fusile::{Along, array};
///
/// let a = array![[1, 5, 2], [7, 3, 4]];
/// assert_eq!(a.cumulative_sum(1), array![[1, 6, 8], [7, 10, 14]]);
/// assert_eq!(a.cumulative_max(Along::axis(-1).reversed()), array![[5, 5, 2], [7, 4, 4]]);
/// assert_eq!(a.cumulative_prod(Along::axis(0).exclusive()), array![[1, 1, 1], [1, 5, 2]]);
/// ```
impl Array {
    fallible! {
        /// The running sum. Bools and integers are added in 64 bits. The error of floats does not
        /// grow with the length, and their sum never falls if none is negative.
        fn cumulative_sum / try_cumulative_sum(&self, along: impl Into<Along>) -> Array =
            scan(Reduction::Sum, self, along.into(), None);
        /// The running product. Bools and integers are multiplied in 64 bits.
        fn cumulative_prod / try_cumulative_prod(&self, along: impl Into<Along>) -> Array =
            scan(Reduction::Prod, self, along.into(), None);
        /// The least element so far, or NaN once there has been one.
        fn cumulative_min / try_cumulative_min(&self, along: impl Into<Along>) -> Array =
            scan(Reduction::Min, self, along.into(), None);
        /// The greatest element so far, or NaN once there has been one.
        fn cumulative_max / try_cumulative_max(&self, along: impl Into<Along>) -> Array =
            scan(Reduction::Max, self, along.into(), None);
    }
}

/// A scan as the Array API asks for it.
#[derive(Clone, Copy, Debug, Default)]
#[allow(missing_docs, reason = "each is the keyword with its name")]
pub struct ScanOptions {
    /// It may be left out for an array with at most one axis.
    pub axis: Option<isize>,
    pub dtype: Option<DType>,
    pub include_initial: bool,
    pub exclusive: bool,
    pub reverse: bool,
    pub skips_nan: bool,
}

/// The running `op` of `x`. An array with no axes counts as a vector.
pub fn cumulative(op: Reduction, x: &Array, options: ScanOptions) -> Result<Array> {
    let ScanOptions { axis, dtype, include_initial, exclusive, reverse, skips_nan } = options;
    let (name, shape) = (op.name(), x.shape());
    if axis.is_none() && x.ndim() > 1 {
        fail!(Value, "cumulative_{name}: needs an axis, since the shape {shape:?} has several");
    }
    if include_initial && exclusive {
        fail!(
            Value,
            "cumulative_{name}: give either include_initial or exclusive, which drops the last result"
        );
    }
    let (axis, has_initial) = (axis.unwrap_or(0), include_initial || exclusive);
    let along = Along { axis, is_reversed: reverse, has_initial, has_total: !exclusive, skips_nan };
    scan(op, &if x.ndim() == 0 { x.try_reshape(1)? } else { x.clone() }, along, dtype)
}

fn scan(op: Reduction, x: &Array, along: Along, dtype: Option<DType>) -> Result<Array> {
    let name = format!("cumulative_{}", op.name());
    let axis = resolve_axis(&name, along.axis, x.ndim())?;
    let dtype = match op {
        Reduction::Sum | Reduction::Prod => dtype.unwrap_or(widened(x.dtype())),
        _ if op.accepts(DType::Int64) => dtype.unwrap_or(x.dtype()),
        _ => real_float(&name, dtype.unwrap_or(x.dtype()))?,
    };
    let turned = |x: Array| if along.is_reversed { x.try_flip(axis) } else { Ok(x) };

    let numbers = match along.skips_nan && x.dtype().kind() >= Kind::Float {
        true => try_where(x.isnan(), Array::splat(op.identity(x.dtype()), &[]), x)?,
        false => x.clone(),
    };
    let (x, len) = (turned(numbers)?.astype(dtype), x.shape()[axis]);
    let after_identity = |rest: Array| {
        let mut shape = Shape::from_slice(x.shape());
        shape[axis] = 1;
        join(&name, &[Array::splat(op.identity(dtype), &shape), rest], axis as isize)
    };
    let (step, working) = match (op, dtype) {
        (Reduction::Sum | Reduction::Max, DType::Bool) => (Reduction::Max, DType::UInt8),
        (_, DType::Bool) => (Reduction::Min, DType::UInt8),
        _ => (op, accumulator(dtype)),
    };
    let scanned = |x: &Array| Array::whole(cast(cast(x.value(), working).scan(step, axis), dtype));
    // Scanning the identity too saves a pass. But `0 + -0.0` and `1 * (inf + 0j)` are not their
    // second operands, which NumPy's `include_initial` keeps.
    let is_identity_exact = !(dtype.is_complex() || dtype.is_float() && op == Reduction::Sum);
    turned(match (along.has_initial, along.has_total) {
        (true, true) if is_identity_exact => scanned(&after_identity(x.clone())?),
        (true, true) => after_identity(scanned(&x))?,
        (true, false) if len > 0 => scanned(&after_identity(x.stretch(axis, 0, len - 1))?),
        _ => scanned(&x),
    })
}
