//! The counter-based generator behind `fusile.random.Key`.

use crate::arguments::{self, Integers};
use crate::array::{Array, Value};
use crate::dtype::Spec;
use crate::error::Result;
use pyo3::prelude::*;

#[pyclass(name = "_Key", module = "fusile._core", frozen)]
struct Key(fusile::random::Key);

#[pymethods]
impl Key {
    #[new]
    #[pyo3(signature = (seed, position = 0))]
    fn new(seed: u64, position: u64) -> Key {
        Key(fusile::random::Key::new(seed).at(position))
    }

    fn state(&self) -> (u64, u64) {
        (self.0.seed(), self.0.position())
    }

    fn child(&self, number: u64) -> Key {
        Key(self.0.child(number))
    }

    fn draw<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        shape: Integers,
        dtype: Spec,
        device: Option<&str>,
    ) -> Result<Value<'py>> {
        let key = self.on(device)?;
        let numbers = match name {
            "bits" => key.try_bits(&shape[..], dtype.0),
            "uniform" => key.try_uniform(&shape[..], dtype.0),
            "normal" => key.try_normal(&shape[..], dtype.0),
            _ => raise!(PyValueError, "there is no distribution named '{name}'"),
        };
        Array::plain_result(numbers?).wrap(py)
    }

    fn integers<'py>(
        &self,
        py: Python<'py>,
        low: i128,
        high: i128,
        shape: Integers,
        dtype: Spec,
        device: Option<&str>,
    ) -> Result<Value<'py>> {
        Array::plain_result(self.on(device)?.try_integers(low..high, &shape[..], dtype.0)?).wrap(py)
    }
}

impl Key {
    fn on(&self, device: Option<&str>) -> Result<fusile::random::Key> {
        Ok(arguments::device(device)?.map_or(self.0, |device| self.0.on(device)))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Key>()
}
