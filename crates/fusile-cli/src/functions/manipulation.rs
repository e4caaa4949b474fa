//! Views, joins, padding and clipping.

use super::{Entry, array};
use crate::Outcome;
use crate::call::Call;
use crate::value::Value;
use fusile::{Array, Axes, Padding, internal};

pub const TABLE: &[Entry] = &[
    ("reshape", "a shape", |call| Ok(array(call)?.try_reshape(integers(call, "shape")?)?)),
    ("ravel", "a", |call| Ok(array(call)?.try_reshape(-1)?)),
    ("transpose", "a axes", |call| match call.get::<Vec<isize>>("axes")? {
        Some(axes) => Ok(array(call)?.try_permute_dims(axes)?),
        None => Ok(array(call)?.t()),
    }),
    ("matrix_transpose", "a", |call| Ok(array(call)?.try_matrix_transpose()?)),
    ("swapaxes", "a axis1 axis2", |call| {
        Ok(array(call)?.try_swap_axes(call.need("axis1")?, call.need("axis2")?)?)
    }),
    ("moveaxis", "a source destination", |call| {
        Ok(array(call)?.try_move_axes(integers(call, "source")?, integers(call, "destination")?)?)
    }),
    ("flip", "a axis", |call| Ok(array(call)?.try_flip(axes(call)?)?)),
    ("squeeze", "a axis", |call| Ok(array(call)?.try_squeeze(axes(call)?)?)),
    ("expand_dims", "a axis", |call| Ok(array(call)?.try_expand_dims(integers(call, "axis")?)?)),
    (
        "broadcast_to",
        "a shape",
        |call| Ok(array(call)?.try_broadcast_to(integers(call, "shape")?)?),
    ),
    ("diagonal", "a offset axis1 axis2", diagonal),
    ("roll", "a shift axis", |call| {
        Ok(array(call)?.try_roll(integers(call, "shift")?, axes(call)?)?)
    }),
    ("concat", "arrays axis", concat),
    ("stack", "arrays axis", |call| {
        Ok(fusile::try_stack(&parts(call)?, call.get("axis")?.unwrap_or(0))?)
    }),
    ("pad", "a pad_width mode * constant_values", pad),
    ("clip", "a min|a_min max|a_max", |call| {
        Ok(internal::clip(&array(call)?, call.get("min")?, call.get("max")?)?)
    }),
];

fn integers(call: &Call, name: &str) -> Outcome<Vec<isize>> {
    call.need(name)
}

fn axes(call: &Call) -> Outcome<Axes> {
    Ok(call.get("axis")?.unwrap_or(Axes::from(..)))
}

fn diagonal(call: &Call) -> Outcome<Array> {
    let (rows, columns) = (call.get("axis1")?.unwrap_or(0), call.get("axis2")?.unwrap_or(1));
    Ok(array(call)?.try_diagonal(call.get("offset")?.unwrap_or(0), rows, columns)?)
}

fn parts(call: &Call) -> Outcome<Vec<Array>> {
    let arrays: Value = call.need("arrays")?;
    if arrays.items().is_some() { call.need("arrays") } else { arrays.is_not("a list of arrays") }
}

fn concat(call: &Call) -> Outcome<Array> {
    let parts = parts(call)?;
    Ok(match call.get_or_integer("axis", 0)? {
        Some(axis) => fusile::try_concat(&parts, axis)?,
        None => {
            let flat = parts.iter().map(|part| part.try_reshape(-1));
            fusile::try_concat(&flat.collect::<Result<Vec<_>, _>>()?, 0)?
        }
    })
}

fn pad(call: &Call) -> Outcome<Array> {
    let fill = call.get("constant_values")?;
    let padding = match call.get::<String>("mode")?.as_deref().unwrap_or("constant") {
        "constant" => Padding::Constant(fill.unwrap_or(0.into())),
        mode if fill.is_some() => {
            return Err(format!("pad: '{mode}' takes no constant_values").into());
        }
        "edge" => Padding::Edge,
        "reflect" => Padding::Reflect,
        "symmetric" => Padding::Symmetric,
        "wrap" => Padding::Wrap,
        mode => {
            let modes = "'constant', 'edge', 'reflect', 'symmetric' or 'wrap'";
            return Err(format!("pad: the mode is {modes}, not '{mode}'").into());
        }
    };
    // As in NumPy, the widths broadcast to a pair for each axis.
    let x = array(call)?;
    let widths: Array = call.need("pad_width")?;
    let pairs = widths.try_broadcast_to([x.ndim(), 2]).and_then(|pairs| pairs.try_to_vec::<i64>());
    let pairs = pairs
        .ok()
        .filter(|pairs| pairs.iter().all(|&width| width >= 0))
        .ok_or("pad: pad_width is a count, a pair (before, after), or such a pair for each axis")?;
    let pairs: Vec<_> = pairs.chunks(2).map(|pair| (pair[0] as usize, pair[1] as usize)).collect();
    Ok(x.try_pad(&pairs, padding)?)
}
