//! Records an elementwise function of Python's operands.

use crate::array::{Array, Object};
use crate::error::Result;
use crate::import::Input;
use crate::{layout, selected};
use fusile::internal::{self, AxisOrder, Elementwise, Function, Known, Lazy, Scalar};
use fusile::{Device, Number};
use pyo3::prelude::*;

pub fn order_for(result: &fusile::Array, inputs: &[Input]) -> AxisOrder {
    layout::elementwise(result.ndim(), inputs.iter().filter_map(Input::array))
}

/// The commonest operations, which need no promotion, broadcasting or layout: `+`, `-` and `*` on
/// whole row-major float arrays of one dtype and shape, and real numbers that are known.
#[inline]
fn plain_arithmetic(function: Function, inputs: &[Input]) -> Option<Lazy> {
    use Elementwise::{Add, Multiply, Subtract};
    let (Function::Core(op @ (Add | Subtract | Multiply)), [a, b]) = (function, inputs) else {
        return None;
    };
    let like = [a, b].into_iter().filter_map(Input::array).find(|array| array.ndim() > 0)?;
    let dtype = Some(like.element_type()).filter(|dtype| dtype.is_float())?;
    let value = |input: &Input| match *input {
        Input::Array(ref array) => {
            let array = array.get();
            if let Some(scalar) = array.as_known() {
                return (scalar.dtype() == dtype && like.home() == Device::Cpu)
                    .then(|| Lazy::scalar(scalar));
            }
            let is_alike = array.element_type() == dtype && array.extents() == like.extents();
            (is_alike && array.lens.is_whole() && array.is_plain()).then(|| array.base())
        }
        Input::Weak(Number::Complex(_)) => None,
        Input::Weak(number) => {
            internal::to_scalar(op.name(), number, Some(dtype)).ok().map(Lazy::scalar)
        }
    };
    Some(Lazy::elementwise(op, &[&value(a)?, &value(b)?]))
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
    if let Some(result) = plain_arithmetic(function, &inputs) {
        // Its operands gave it a device.
        let is_placed = matches!(result.device(), Ok(Some(_)));
        return if is_placed {
            Array::plain(result).wrap_operand(py)
        } else {
            Array::plain(result).wrap(py)
        };
    }
    let result = internal::apply(function, &inputs.each_ref().map(Input::operand))?;
    let order = order_for(&result, &inputs);
    Array::result(result, order).wrap(py)
}
