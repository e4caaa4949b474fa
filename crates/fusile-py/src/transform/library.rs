//! Gathers traces into a library for C.

use super::inputs::Inputs;
use super::jit::Traced;
use crate::error::Result;
use crate::fields::Field;
use fusile::internal::embedding::unlocked;
use fusile::internal::{self, trace, trace::Port};
use pyo3::prelude::*;
use std::path::PathBuf;

#[pyclass(name = "_Library", module = "fusile._core")]
pub struct Library(trace::Library);

#[pymethods]
impl Library {
    #[new]
    fn new(name: &str, cpu: Option<&str>) -> Result<Library> {
        Ok(Library(trace::Library::new(name, cpu).map_err(fusile::Error::from)?))
    }

    /// Adds the case for these `sizes`. Those of the trace's `inputs` that have no name are constants.
    fn add(
        &mut self,
        sizes: Vec<(String, usize)>,
        traced: &Traced,
        inputs: Vec<(Bound<PyAny>, Option<String>)>,
        fields: Vec<(Bound<Field>, String)>,
    ) -> Result<()> {
        let arrays = Inputs::of(inputs.iter().map(|input| &input.0))?.expect("it has been traced");
        let (slots, numbers) = arrays.slots();
        let mut ports: Vec<Port> = slots.iter().map(|slot| Port::Fixed(slot.read())).collect();
        for (((_, name), input), slot) in inputs.iter().zip(&arrays.0).zip(numbers) {
            let (Some(name), array) = (name, input.array()) else { continue };
            if !(array.lens.is_whole() && array.slot.order.is_row_major()) {
                raise!(
                    PyValueError,
                    "export: {name} must be a whole array in C's order. Make it a copy."
                );
            }
            ports[slot] = Port::Named(name.clone());
        }
        let named = |(field, name): &(Bound<Field>, String)| {
            Some((internal::variable(field.get().0.variable()?), name.clone()))
        };
        let variables: Vec<_> = fields.iter().filter_map(named).collect();
        let sizes: Vec<_> = sizes.iter().map(|(name, size)| (name.as_str(), *size)).collect();
        let added = unlocked(|| self.0.add(&sizes, &traced.replay, ports, &variables));
        Ok(added.map_err(fusile::Error::from)?)
    }

    fn write(&self, directory: PathBuf) -> Result<()> {
        Ok(unlocked(|| self.0.write(&directory)).map_err(fusile::Error::from)?)
    }
}
