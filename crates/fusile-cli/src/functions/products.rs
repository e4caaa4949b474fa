//! Products that sum over axes.

use super::{Entry, array};
use crate::Outcome;
use crate::call::Call;
use crate::value::{FromValue, Value};
use fusile::{Array, internal};

pub const TABLE: &[Entry] = &[
    ("matmul", "a b * dtype tf32", |call| {
        Ok(internal::matmul(
            &array(call)?,
            &call.need("b")?,
            call.get("dtype")?,
            call.get("tf32")?.unwrap_or(false),
        )?)
    }),
    ("dot", "a b", |call| Ok(array(call)?.try_dot(&call.need("b")?)?)),
    ("vecdot", "a b * axis", |call| {
        Ok(array(call)?.try_vecdot(&call.need("b")?, call.get("axis")?.unwrap_or(-1))?)
    }),
    ("outer", "a b", |call| Ok(array(call)?.try_outer(&call.need("b")?)?)),
    ("tensordot", "a b axes", tensordot),
    ("einsum", "subscripts *operands dtype", |call| {
        let (subscripts, operands): (String, Vec<Array>) =
            (call.need("subscripts")?, call.need("*operands")?);
        Ok(internal::einsum_as(&subscripts, &operands, call.get("dtype")?)?)
    }),
];

fn tensordot(call: &Call) -> Outcome<Array> {
    let (a, b) = (array(call)?, call.need("b")?);
    let axes = call.get("axes")?.unwrap_or(Value::integer(2));
    Ok(match axes.items() {
        Some([ours, theirs]) => {
            a.try_tensordot(&b, Vec::<isize>::from_value(ours)?, Vec::<isize>::from_value(theirs)?)?
        }
        _ => internal::tensordot_adjacent(&a, &b, isize::from_value(&axes)?)?,
    })
}
