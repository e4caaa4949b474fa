//! Reductions.

use super::{Entry, array};
use crate::Outcome;
use crate::call::Call;
use crate::value::Value;
use fusile::internal::{self, Statistic, Statistic::*};
use fusile::{Array, Axes, DType};

const PLAIN: &str = "a axis * keepdims";
const WITH_DTYPE: &str = "a axis dtype * keepdims";
const WITH_CORRECTION: &str = "a axis dtype * ddof|correction keepdims";

pub const TABLE: &[Entry] = &[
    ("sum", WITH_DTYPE, |call| reduce(call, Sum(call.get("dtype")?))),
    ("prod", WITH_DTYPE, |call| reduce(call, Prod(call.get("dtype")?))),
    ("mean", WITH_DTYPE, |call| reduce(call, Mean(call.get("dtype")?))),
    ("var", WITH_CORRECTION, |call| spread(call, Var)),
    ("std", WITH_CORRECTION, |call| spread(call, Std)),
    ("min", PLAIN, |call| reduce(call, Min)),
    ("max", PLAIN, |call| reduce(call, Max)),
    ("argmin", PLAIN, |call| reduce(call, ArgMin)),
    ("argmax", PLAIN, |call| reduce(call, ArgMax)),
    ("all", PLAIN, |call| reduce(call, All)),
    ("any", PLAIN, |call| reduce(call, Any)),
];

fn spread(call: &Call, statistic: fn(Option<DType>, f64) -> Statistic) -> Outcome<Array> {
    reduce(call, statistic(call.get("dtype")?, call.get("ddof")?.unwrap_or(0.0)))
}

fn reduce(call: &Call, statistic: Statistic) -> Outcome<Array> {
    let axes = call.get("axis")?.unwrap_or(Axes::from(..));
    let axes = if call.get("keepdims")? == Some(true) { fusile::keepdims(axes) } else { axes };
    Ok(match call.need("a")? {
        Value::Selection(selection) => selection.reduce(statistic, &axes)?,
        _ => internal::reduce(statistic, &array(call)?, &axes)?,
    })
}
