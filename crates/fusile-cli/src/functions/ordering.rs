//! Sorting, searching, and reading or counting at positions.

use super::{Entry, array};
use crate::Outcome;
use crate::call::Call;
use crate::indexing::integers;
use crate::value::Value;
use fusile::{Array, Histogram, Side, SortOrder, internal};

pub const TABLE: &[Entry] = &[
    ("sort", "a axis * descending stable", |call| {
        let (x, order) = in_order(call)?;
        Ok(internal::sort(&x, order, call.get("stable")?.unwrap_or(true))?)
    }),
    ("argsort", "a axis * descending stable", |call| {
        let (x, order) = in_order(call)?;
        Ok(x.try_argsort(order)?)
    }),
    ("searchsorted", "a v side", |call| {
        let side = match call.get::<String>("side")?.as_deref() {
            None | Some("left") => Side::Left,
            Some("right") => Side::Right,
            Some(side) => return Err(format!("the side is 'left' or 'right', not '{side}'").into()),
        };
        Ok(array(call)?.try_searchsorted(&call.need("v")?, side)?)
    }),
    ("unique", "a", |call| Ok(internal::unique(&array(call)?, true)?.values)),
    ("unique_values", "a", |call| Ok(array(call)?.try_unique()?.values)),
    ("take", "a indices axis", |call| {
        let (x, axis) = along(call, call.get("axis")?)?;
        Ok(x.try_take(&integers(&call.need("indices")?)?, axis)?)
    }),
    ("take_along_axis", "a indices axis", |call| {
        let (x, axis) = along(call, call.get_or_integer("axis", -1)?)?;
        Ok(x.try_take_along_axis(&integers(&call.need("indices")?)?, axis)?)
    }),
    ("flatnonzero", "a", |call| Ok(internal::flat_nonzero(&array(call)?)?)),
    ("repeat", "a repeats axis", |call| {
        let (x, axis) = along(call, call.get("axis")?)?;
        Ok(x.try_repeat(integers(&call.need("repeats")?)?, axis)?)
    }),
    ("bincount", "a weights minlength", |call| {
        let (weights, min_len) = (call.get("weights")?, call.get("minlength")?.unwrap_or(0));
        Ok(integers(&call.need("a")?)?.try_bincount(weights.as_ref(), min_len)?)
    }),
];

/// Those that give several arrays.
pub const TUPLES: &[Entry<Vec<Array>>] = &[
    ("top_k", "a k * axis mode", |call| {
        let (x, axis) = along(call, call.get_or_integer("axis", -1)?)?;
        let order = match call.get::<String>("mode")?.as_deref() {
            None | Some("largest") => fusile::descending(axis),
            Some("smallest") => axis.into(),
            Some(mode) => {
                return Err(format!("the mode is 'largest' or 'smallest', not '{mode}'").into());
            }
        };
        Ok(both(internal::first("top_k", &x, order, call.need("k")?)?))
    }),
    ("sort_by_key", "keys values axis * descending", |call| {
        let order = order(call, call.get("axis")?.unwrap_or(-1))?;
        Ok(both(fusile::try_sort_by_key(&call.need("keys")?, &call.need("values")?, order)?))
    }),
    ("unique_counts", "a", |call| {
        Ok(array(call)?.try_unique().map(|x| vec![x.values, x.counts])?)
    }),
    ("unique_inverse", "a", |call| {
        Ok(array(call)?.try_unique().map(|x| vec![x.values, x.inverse])?)
    }),
    ("unique_all", "a", |call| {
        let unique = array(call)?.try_unique()?;
        Ok(vec![unique.values, unique.indices, unique.inverse, unique.counts])
    }),
    ("nonzero", "a", |call| Ok(array(call)?.try_nonzero()?)),
    ("histogram", "a bins range density weights", histogram),
];

fn both((first, second): (Array, Array)) -> Vec<Array> {
    vec![first, second]
}

/// The array and `axis`, or all its elements along one axis.
fn along(call: &Call, axis: Option<isize>) -> Outcome<(Array, isize)> {
    Ok(match axis {
        Some(axis) => (array(call)?, axis),
        None => (array(call)?.try_reshape(-1)?, 0),
    })
}

fn order(call: &Call, axis: isize) -> Outcome<SortOrder> {
    Ok(if call.get("descending")? == Some(true) { fusile::descending(axis) } else { axis.into() })
}

fn in_order(call: &Call) -> Outcome<(Array, SortOrder)> {
    let (x, axis) = along(call, call.get_or_integer("axis", -1)?)?;
    Ok((x, order(call, axis)?))
}

fn histogram(call: &Call) -> Outcome<Vec<Array>> {
    let mut how = match call.get("bins")? {
        None => Histogram::equal(10),
        Some(Value::Number(_)) => Histogram::equal(call.need("bins")?),
        Some(_) => Histogram::edges(call.need("bins")?),
    };
    match call.get::<Vec<f64>>("range")?.as_deref() {
        Some(&[first, last]) => how = how.range(first, last),
        Some(_) => return Err("histogram: the range is a pair (first, last)".into()),
        None => {}
    }
    if let Some(weights) = call.get("weights")? {
        how = how.weights(weights);
    }
    if call.get("density")? == Some(true) {
        how = how.density();
    }
    Ok(both(array(call)?.try_histogram(&how)?))
}
