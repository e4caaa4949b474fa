//! Scans.

use super::{Entry, array};
use crate::Outcome;
use crate::call::Call;
use fusile::Array;
use fusile::internal::{self, Reduction, Reduction::*, ScanOptions};

const STANDARD: &str = "a * axis dtype include_initial exclusive reverse";

pub const TABLE: &[Entry] = &[
    ("cumulative_sum", STANDARD, |call| cumulative(call, Sum)),
    ("cumulative_prod", STANDARD, |call| cumulative(call, Prod)),
    ("cumulative_min", STANDARD, |call| cumulative(call, Min)),
    ("cumulative_max", STANDARD, |call| cumulative(call, Max)),
    ("cumsum", "a axis dtype", |call| flattening(call, Sum, false)),
    ("cumprod", "a axis dtype", |call| flattening(call, Prod, false)),
    ("nancumsum", "a axis dtype", |call| flattening(call, Sum, true)),
    ("nancumprod", "a axis dtype", |call| flattening(call, Prod, true)),
];

fn cumulative(call: &Call, op: Reduction) -> Outcome<Array> {
    let options = ScanOptions {
        axis: call.get("axis")?,
        dtype: call.get("dtype")?,
        include_initial: call.get("include_initial")?.unwrap_or(false),
        exclusive: call.get("exclusive")?.unwrap_or(false),
        reverse: call.get("reverse")?.unwrap_or(false),
        skips_nan: false,
    };
    Ok(internal::cumulative(op, &array(call)?, options)?)
}

/// With no axis, NumPy's older functions scan all the elements in row-major order.
fn flattening(call: &Call, op: Reduction, skips_nan: bool) -> Outcome<Array> {
    let (a, axis, dtype) = (array(call)?, call.get("axis")?, call.get("dtype")?);
    let a = if axis.is_some() { a } else { a.try_reshape(-1)? };
    Ok(internal::cumulative(
        op,
        &a,
        ScanOptions { axis, dtype, skips_nan, ..ScanOptions::default() },
    )?)
}
