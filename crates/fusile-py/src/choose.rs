//! `where` and `clip`, which are elementwise but no ufuncs.

use crate::array::{Array, Object, Value};
use crate::elementwise::{call, order_for};
use crate::error::Result;
use crate::import::{ArrayLike, Input, MaybeSelected};
use crate::{selected, small};
use fusile::internal::{self, Elementwise, Function, Operand};
use pyo3::prelude::*;

type Any<'py> = Bound<'py, PyAny>;

/// `x1` where `condition` is true, and `x2` elsewhere.
#[pyfunction]
#[pyo3(name = "where", signature = (condition, x1, x2, /))]
fn choose<'py>(condition: &Any<'py>, x1: &Any<'py>, x2: &Any<'py>) -> Result<Value<'py>> {
    let py = condition.py();
    if let Some(result) = small::choose([condition, x1, x2]) {
        return Array::wrap_plain(py, result);
    }
    let inputs = [Input::of(condition, None)?, Input::of(x1, None)?, Input::of(x2, None)?];
    let choose =
        |operands: &[Operand]| internal::apply(Function::Core(Elementwise::Where), operands);
    if let Some(result) = selected::map(&inputs, choose)? {
        return result.wrap(py);
    }
    let result = choose(&inputs.each_ref().map(Input::operand))?;
    let order = order_for(&result, &inputs);
    Array::new(result, order).wrap(py)
}

/// The elements of `x`, limited to the range from `min` to `max`.
#[pyfunction]
#[pyo3(signature = (x, min, max, /))]
fn clip<'py>(
    x: MaybeSelected<'py>,
    min: Option<&Any<'py>>,
    max: Option<&Any<'py>>,
) -> Result<Value<'py>> {
    let (ArrayLike(x), has_min, has_max) = (x.0, min.is_some(), max.is_some());
    let py = x.py();
    let bounds = [min, max].into_iter().flatten().map(|bound| Input::of(bound, None));
    let inputs: Vec<Input> =
        [Ok(Input::Array(x))].into_iter().chain(bounds).collect::<Result<_>>()?;
    let clip = |operands: &[Operand]| {
        let [Operand::Array(x), bounds @ ..] = operands else { unreachable!("it is an array") };
        let (min, max) = (bounds.first().filter(|_| has_min), bounds.last().filter(|_| has_max));
        internal::clip(x, min.cloned(), max.cloned())
    };
    if let Some(result) = selected::map(&inputs, clip)? {
        return result.wrap(py);
    }
    let result = clip(&inputs.iter().map(Input::operand).collect::<Vec<_>>())?;
    let order = order_for(&result, &inputs);
    Array::result(result, order).wrap(py)
}

#[pymethods]
impl Array {
    /// The complex conjugate, as a new array. A real array is its own.
    fn conj(slf: Object) -> Result<Value> {
        if !slf.get().element_type().is_complex() {
            return Ok(slf.into_any());
        }
        call(slf.py(), Function::Core(Elementwise::Conj), [Input::Array(slf)])
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    add_functions!(module, choose, clip);
    Ok(())
}
