//! Functions that make arrays.

use super::{Entry, array};
use crate::Outcome;
use crate::call::Call;
use crate::value::Value;
use fusile::{Array, DType, Number, internal};

pub const TABLE: &[Entry] = &[
    ("asarray", "a dtype", |call| call.need::<Value>("a")?.to_array(call.get("dtype")?)),
    ("astype", "a dtype", |call| Ok(array(call)?.astype(call.need("dtype")?))),
    ("zeros", "shape dtype", |call| full(call, Value::Number(0.0.into()))),
    ("ones", "shape dtype", |call| full(call, Value::Number(1.0.into()))),
    ("full", "shape fill_value dtype", |call| full(call, call.need("fill_value")?)),
    ("zeros_like", "a dtype", |call| full_like(call, Value::integer(0))),
    ("ones_like", "a dtype", |call| full_like(call, Value::integer(1))),
    ("full_like", "a fill_value dtype", |call| full_like(call, call.need("fill_value")?)),
    ("arange", "start stop step dtype", arange),
    ("linspace", "start stop num endpoint * dtype", linspace),
    ("eye", "N M k dtype", eye),
];

fn full(call: &Call, fill: Value) -> Outcome<Array> {
    Ok(fill.to_array(call.get("dtype")?)?.try_broadcast_to(call.need::<Vec<usize>>("shape")?)?)
}

fn full_like(call: &Call, fill: Value) -> Outcome<Array> {
    let model = array(call)?;
    let dtype = call.get("dtype")?.unwrap_or(model.dtype());
    Ok(fill.to_array(Some(dtype))?.try_broadcast_to(model.shape())?)
}

fn arange(call: &Call) -> Outcome<Array> {
    let zero = Number::from(0);
    let (start, stop) = match call.get("stop")? {
        Some(stop) => (call.get("start")?.unwrap_or(zero), stop),
        None => (zero, call.need("start")?),
    };
    let step = call.get("step")?.unwrap_or(1.into());
    Ok(internal::arange([start, stop, step], call.get("dtype")?)?)
}

fn linspace(call: &Call) -> Outcome<Array> {
    let ends = [call.need("start")?, call.need("stop")?];
    let (count, endpoint) = (call.get("num")?.unwrap_or(50), call.get("endpoint")?.unwrap_or(true));
    Ok(internal::linspace(ends, count, endpoint, call.get("dtype")?)?)
}

fn eye(call: &Call) -> Outcome<Array> {
    let rows = call.need("N")?;
    let shape = [rows, call.get("M")?.unwrap_or(rows)];
    let dtype = call.get("dtype")?.unwrap_or(DType::Float64);
    Ok(internal::eye(shape, call.get("k")?.unwrap_or(0), dtype)?)
}
