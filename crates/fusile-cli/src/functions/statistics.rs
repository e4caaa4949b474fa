//! Calls of the table of reductions.

use super::array;
use crate::Outcome;
use crate::call::Call;
use crate::value::Value;
use fusile::internal::{self, Operand, Statistic};
use fusile::{Across, Array, Axes};

/// NumPy's parameters, less `out`. Those that follow it there can only be given by keyword.
pub fn parameters(statistic: Statistic) -> Vec<&'static str> {
    let numpys = statistic.row().family.parameters();
    let positional = numpys.iter().take_while(|&&name| name != "out" && name != "*").count();
    let keywords = numpys[positional..].iter().filter_map(|&name| match name {
        "out" | "*" | "correction" => None,
        "ddof" => Some("ddof|correction"),
        _ => Some(name),
    });
    ["a"].iter().chain(&numpys[..positional]).copied().chain(["*"]).chain(keywords).collect()
}

pub fn reduce(call: &Call, statistic: Statistic, skips_nan: bool) -> Outcome<Array> {
    let axes = call.get("axis")?.unwrap_or(Axes::from(..));
    let axes = if call.get("keepdims")? == Some(true) { fusile::keepdims(axes) } else { axes };
    let mut across = if skips_nan { Across::axes(axes).skip_nan() } else { Across::axes(axes) };
    for &name in statistic.row().family.parameters().iter().filter(|name| call.is_given(name)) {
        across = match name {
            "dtype" => across.dtype(call.need(name)?),
            "where" => across.mask(&call.need(name)?),
            "initial" => across.initial(call.need::<Operand>(name)?),
            "mean" => across.mean(call.need::<Operand>(name)?),
            "ddof" => across.correction(call.need(name)?),
            _ => across,
        };
    }
    Ok(match call.need("a")? {
        Value::Selection(selection) => selection.reduce(statistic, &across)?,
        _ => internal::reduce(statistic, &array(call)?, &across)?,
    })
}
