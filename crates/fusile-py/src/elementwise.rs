//! Records an elementwise function of Python's operands.

use crate::array::{Array, Object};
use crate::error::Result;
use crate::import::Input;
use crate::{layout, selected};
use fusile::internal::{self, AxisOrder, Function, Known, Scalar};
use fusile::{Device, Number};
use pyo3::prelude::*;

pub fn order_for(result: &fusile::Array, inputs: &[Input]) -> AxisOrder {
    layout::elementwise(result.ndim(), inputs.iter().filter_map(Input::array))
}

/// The result, if the inputs are scalars that need no computing, and it belongs on the CPU.
#[inline]
fn of_known<const N: usize>(function: Function, inputs: &[Input; N]) -> Option<Scalar> {
    let mut operands = [Known::Weak(Number::Bool(false)); N];
    for (operand, input) in operands.iter_mut().zip(inputs) {
        *operand = match input {
            Input::Array(array) => Known::Strong(array.get().as_known()?),
            Input::Weak(number) => Known::Weak(*number),
        };
    }
    let is_here = inputs.iter().any(|input| input.array().is_some())
        || internal::default_device().is_ok_and(|device| device == Device::Cpu);
    function.of_known(operands).filter(|_| is_here)
}

pub fn call<'py, const N: usize>(
    py: Python<'py>,
    function: Function,
    inputs: [Input; N],
) -> Result<Object<'py>> {
    if let Some(result) = of_known(function, &inputs) {
        return Ok(Array::wrap_known(py, result)?);
    }
    if let Some(result) = selected::map(&inputs, |operands| internal::apply(function, operands))? {
        return result.wrap(py);
    }
    let result = internal::apply(function, &inputs.each_ref().map(Input::operand))?;
    let order = order_for(&result, &inputs);
    Array::result(result, order).wrap(py)
}
