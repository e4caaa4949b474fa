//! Traced numbers of the language's own. Each is an array with no axes, but promotes as a [`Number`] does.

use super::{Function, cast};
use crate::operand::{Operand, result_type};
use crate::{Array, Complex, DType, Kind, Number, Result};
use fusile_ir::Elementwise::Where;
use fusile_ir::elementwise::Output;
use fusile_runtime::Error;
use fusile_runtime::trace::require;

/// The traced number that `operand` is, if it is one.
#[inline]
fn traced<'a>(operand: &'a Operand) -> Option<&'a Array> {
    let Operand::Array(array) = operand else { return None };
    (array.base.is_weak() && array.ndim() == 0).then_some(array)
}

fn like(dtype: DType) -> Number {
    match dtype.kind() {
        Kind::Bool => Number::Bool(false),
        Kind::Signed | Kind::Unsigned => Number::Integer(0),
        Kind::Float => Number::Float(0.0),
        Kind::Complex => Number::Complex(Complex::ZERO),
    }
}

/// The `operands` of `function`, with each traced number in the dtype that it takes there, if there are any.
#[inline]
pub fn resolved<'a>(
    function: Option<Function>,
    operands: &[Operand<'a>],
) -> Result<Option<Vec<Operand<'a>>>> {
    if operands.iter().all(|operand| traced(operand).is_none()) {
        return Ok(None);
    }
    let promoted = &operands[usize::from(function == Some(Function::Core(Where)))..];
    let weak = promoted.iter().filter_map(|x| traced(x).map(|x| like(x.dtype())).or(x.weak()));
    let common = result_type(
        promoted.iter().filter(|x| traced(x).is_none()).filter_map(Operand::dtype),
        weak,
    );
    let compares =
        function.is_some_and(|function| function.row().rules.output == Output::Fixed(DType::Bool));
    let resolve = |(at, operand): (usize, &Operand<'a>)| {
        let Some(number) = traced(operand) else { return Ok(operand.clone()) };
        let is_exact = number.dtype().is_integer()
            && (compares && common.is_integer() || function == Some(Function::Ldexp) && at == 1);
        let dtype =
            if is_exact || at + promoted.len() < operands.len() { number.dtype() } else { common };
        let strong = Array::whole(number.value().with_weakness(false));
        if number.dtype().is_integer() && dtype.is_integer() && dtype != number.dtype() {
            require_fit(&strong, dtype)?;
        }
        Ok(Array::whole(cast(strong.value(), dtype)).into())
    };
    operands.iter().enumerate().map(resolve).collect::<Result<_>>().map(Some)
}

/// Has a replay fail unless the real `number`, less any fraction, is one of the integer `dtype`'s.
pub fn require_fit(number: &Array, dtype: DType) -> Result<()> {
    let number = Array::whole(number.value().with_weakness(false));
    let whole = if number.dtype().is_float() { number.trunc() } else { number };
    let fits = whole.astype(dtype).try_equal(&whole)?.value();
    let complaint = format!("a traced number is out of range for {dtype}. Use a wider dtype.");
    Ok(require(&fits, &[], move |_| Error::Overflow(complaint.clone()))?)
}
