//! Comparisons, which are exact on integers even where no dtype holds both sides.

use super::{Call, binary, cast, constant};
use crate::operand::Operand;
use crate::{DType, Result};
use fusile_ir::Elementwise::{self, *};
use fusile_runtime::Lazy;
use std::cmp::Ordering;

/// `a op b`, where those are the operands of `call` at these two positions.
pub(super) fn compare(op: Elementwise, call: &Call, [first, second]: [usize; 2]) -> Result<Lazy> {
    let (a, b, dtype) = (&call.operands[first], &call.operands[second], call.dtype);
    let answer = |order, shape| constant(DType::Bool, holds(op, order).into(), shape);
    let beyond = |x: &Operand| x.weak().is_some_and(|x| dtype.is_integer() && !x.fits(dtype));
    if beyond(a) || beyond(b) {
        // Zero stands for the elements of an array, which all lie on one side of such a number.
        let value = |x: &Operand| x.weak().map_or(0, |number| number.truncated());
        return Ok(answer(value(a).cmp(&value(b)), call.shape));
    }
    let integer = |x: &Operand| x.dtype().filter(|dtype| dtype.is_integer());
    if let (true, Some(left), Some(right)) = (dtype.is_float(), integer(a), integer(b)) {
        // One side is `UInt64` and the other is signed: a negative one is less, and any other fits.
        let (a, b) = (call.load(first, left)?, call.load(second, right)?);
        let (signed, order) =
            if left.is_signed() { (&a, Ordering::Less) } else { (&b, Ordering::Greater) };
        let negative = binary(Less, signed, &constant(signed.dtype(), 0, &[]));
        let unsigned = binary(op, &cast(a, DType::UInt64), &cast(b, DType::UInt64));
        return Ok(Lazy::elementwise(Where, &[&negative, &answer(order, &[]), &unsigned]));
    }
    call.record(op, [first, second])
}

fn holds(op: Elementwise, order: Ordering) -> bool {
    match op {
        Equal => order.is_eq(),
        NotEqual => order.is_ne(),
        Less => order.is_lt(),
        _ => order.is_le(),
    }
}
