//! The `fusile` crate's tracer, method for method. A value is a scalar array.

use super::Traced;
use crate::array::{Array, Object, Value};
use crate::dtype::{self, Spec};
use crate::error::Result;
use crate::import::Input;
use fusile::internal::{self, LocalId, Operand};
use fusile::kernel::Combine;
use pyo3::prelude::*;

/// A kernel that is being written.
#[pyclass(name = "_Tracer", module = "fusile")]
pub struct Tracer(Option<internal::Tracer>);

/// A tracer's name for a local.
#[pyclass(frozen, name = "_Local", module = "fusile")]
pub struct Local(LocalId);

fn operands(inputs: &[Input]) -> Vec<Operand<'static>> {
    inputs.iter().map(Input::operand).collect()
}

fn values(py: Python<'_>, values: Vec<fusile::Array>) -> Result<Vec<Value<'_>>> {
    values.into_iter().map(|value| Array::plain_result(value).wrap(py)).collect()
}

impl Tracer {
    fn open(&mut self) -> Result<&mut internal::Tracer> {
        match &mut self.0 {
            Some(tracer) => Ok(tracer),
            None => raise!(
                PyValueError,
                "a kernel's parameters and locals exist only while its function runs"
            ),
        }
    }
}

#[pymethods]
impl Tracer {
    #[new]
    fn new(name: &str) -> Tracer {
        Tracer(Some(internal::Tracer::new(name)))
    }

    /// A number that changes when `array` is written in place.
    #[staticmethod]
    fn version(array: Object) -> u64 {
        array.get().base().version()
    }

    fn finish(&mut self) -> Result<Traced> {
        self.open()?;
        let (kernel, is_written) = internal::finish_kernel(self.0.take().expect("it is open"))?;
        Ok(Traced { kernel, is_written })
    }

    fn scalar<'py>(&mut self, py: Python<'py>, name: &str, dtype: Spec) -> Result<Value<'py>> {
        Array::plain_result(self.open()?.scalar(name, dtype.0)?).wrap(py)
    }

    fn array<'py>(
        &mut self,
        py: Python<'py>,
        name: &str,
        dtype: Spec,
        rank: usize,
    ) -> Result<(usize, Vec<Value<'py>>)> {
        let (number, shape) = self.open()?.array(name, dtype.0, rank)?;
        Ok((number, values(py, shape)?))
    }

    fn parallel<'py>(&mut self, py: Python<'py>, extents: Vec<Input>) -> Result<Vec<Value<'py>>> {
        values(py, self.open()?.parallel(&operands(&extents))?)
    }

    fn local(&mut self, value: Input, dtype: Option<Spec>) -> Result<Local> {
        Ok(Local(self.open()?.local(&value.operand(), dtype::chosen(dtype))?))
    }

    fn get<'py>(&mut self, py: Python<'py>, local: &Local) -> Result<Value<'py>> {
        Array::plain_result(self.open()?.get(local.0)?).wrap(py)
    }

    fn set(&mut self, local: &Local, value: Input) -> Result<()> {
        Ok(self.open()?.set(local.0, &value.operand())?)
    }

    fn load<'py>(
        &mut self,
        py: Python<'py>,
        array: usize,
        indices: Vec<Input>,
    ) -> Result<Value<'py>> {
        Array::plain_result(self.open()?.load(array, &operands(&indices))?).wrap(py)
    }

    fn store(
        &mut self,
        array: usize,
        indices: Vec<Input>,
        value: Input,
        combine: Option<&str>,
    ) -> Result<()> {
        let combine = match combine {
            None => None,
            Some("add") => Some(Combine::Add),
            Some("multiply") => Some(Combine::Multiply),
            Some("min") => Some(Combine::Min),
            Some("max") => Some(Combine::Max),
            Some(other) => raise!(PyValueError, "no combining operation is called '{other}'"),
        };
        Ok(self.open()?.store(array, &operands(&indices), &value.operand(), combine)?)
    }

    fn begin_if(&mut self, condition: Input) -> Result<usize> {
        Ok(self.open()?.begin_if(&condition.operand())?)
    }

    fn begin_else(&mut self) -> Result<usize> {
        Ok(self.open()?.begin_else()?)
    }

    fn begin_for<'py>(
        &mut self,
        py: Python<'py>,
        start: Input,
        end: Input,
        step: i64,
    ) -> Result<(usize, Value<'py>)> {
        let (token, counter) = self.open()?.begin_for(&start.operand(), &end.operand(), step)?;
        Ok((token, Array::plain_result(counter).wrap(py)?))
    }

    fn begin_while(&mut self) -> Result<usize> {
        Ok(self.open()?.begin_while()?)
    }

    fn begin_while_body(&mut self, token: usize, condition: Input) -> Result<()> {
        Ok(self.open()?.begin_while_body(token, &condition.operand())?)
    }

    fn end(&mut self, token: usize) -> Result<()> {
        Ok(self.open()?.end(token)?)
    }
}
