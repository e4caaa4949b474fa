//! Records an elementwise function of Python's operands.

use crate::array::{Array, Value};
use crate::error::Result;
use crate::import::Input;
use crate::number::scalar;
use crate::{layout, selected};
use fusile::internal::{self, AxisOrder, Elementwise, Function, Known, Scalar, trace};
use fusile::{Kind, Number};
use pyo3::prelude::*;

pub fn order_for(result: &fusile::Array, inputs: &[Input]) -> AxisOrder {
    layout::elementwise(result.ndim(), inputs.iter().filter_map(Input::array))
}

/// The result, if the inputs are scalars that need no computing.
#[inline]
fn of_known<const N: usize>(function: Function, inputs: &[Input; N]) -> Option<Scalar> {
    let mut operands = [Known::Weak(Number::Bool(false)); N];
    for (operand, input) in operands.iter_mut().zip(inputs) {
        *operand = match input {
            Input::Array(array) => Known::Strong(array.get().as_known()?),
            Input::Weak(number) => Known::Weak(*number),
        };
    }
    function.of_known(operands)
}

/// Refuses an array of negative exponents for integers, which it computes the least of for that.
pub fn check_exponents(function: Function, inputs: &[Input]) -> Result<()> {
    let (Function::Core(Elementwise::Pow), [base, Input::Array(exponents)]) = (function, inputs)
    else {
        return Ok(());
    };
    let exponents = exponents.get();
    if !exponents.element_type().is_signed() {
        return Ok(());
    }
    let weak = if let Input::Weak(number) = base { Some(*number) } else { None };
    let strong = base.array().into_iter().chain([exponents]).map(Array::element_type);
    if internal::result_type(strong, weak.into_iter()).kind() >= Kind::Float {
        return Ok(());
    }
    // A kernel's own values cannot be checked.
    let base = exponents.formed()?.base();
    if !base.is_symbolic() || base.is_traced() {
        let holds = internal::disassemble(exponents.value().try_greater_equal(0)?.try_all(..)?).0;
        let cure = "pow: cannot raise integers to a negative power. Cast them to a float first.";
        trace::require(&holds, &[], |_| trace::Error::Refused(cure.into()))
            .map_err(fusile::Error::from)?;
    }
    Ok(())
}

pub fn call<'py, const N: usize>(
    py: Python<'py>,
    function: Function,
    inputs: [Input; N],
) -> Result<Value<'py>> {
    if let Some(result) = of_known(function, &inputs) {
        return scalar::result(py, result);
    }
    check_exponents(function, &inputs)?;
    if let Some(result) = selected::map(&inputs, |operands| internal::apply(function, operands))? {
        return result.wrap(py);
    }
    let result = internal::apply(function, &inputs.each_ref().map(Input::operand))?;
    let order = order_for(&result, &inputs);
    Array::result(result, order).wrap(py)
}
