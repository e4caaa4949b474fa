//! Operands and formulas.

use super::field::Field;
use super::grid::Grid;
use super::{axis, callback, location};
use crate::error::Result;
use crate::import;
use fusile_fields::Metric;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt};

#[pyclass(frozen, name = "_Formula", module = "fusile._core")]
pub struct Formula(fusile_fields::Formula);

#[pymethods]
impl Formula {
    #[new]
    fn new(function: Py<PyAny>, parameters: Vec<Bound<Field>>) -> Formula {
        let parameters: Vec<_> = parameters.iter().map(|field| &field.get().0).collect();
        Formula(fusile_fields::Formula::with(&parameters, move |position, parameters| {
            callback::call(&function, position.iter().chain(parameters))
        }))
    }

    #[staticmethod]
    fn metric(kind: &str, along: usize) -> Formula {
        let metric = match kind {
            "spacing" => Metric::Spacing(axis(along)),
            "area" => Metric::Area(axis(along)),
            "coordinate" => Metric::Coordinate(axis(along)),
            "index" => Metric::Index(axis(along)),
            _ => Metric::Volume,
        };
        Formula(metric.into())
    }

    fn at(&self, grid: &Grid, place: [usize; 3]) -> Result<Field> {
        Ok(Field(self.0.at(&grid.0, location(place))?))
    }
}

/// A name, dimensions, values and attributes.
type Coordinate = (String, Vec<String>, Vec<f64>, Vec<(String, String)>);

#[pyclass(frozen, name = "_Labelled", module = "fusile._core")]
pub struct Labelled(fusile_fields::Labelled);

#[pymethods]
impl Labelled {
    #[new]
    fn new(values: &Bound<PyAny>, names: Vec<String>, all: Vec<Coordinate>) -> Result<Labelled> {
        let coordinate = |(name, dimensions, values, attributes): Coordinate| {
            let bare = fusile_fields::Coordinate::new(&name, values).along(dimensions);
            attributes.iter().fold(bare, |own, (name, value)| own.attribute(name, value))
        };
        let bare = fusile_fields::Labelled::new(import::convert(values, None)?.isolated()?, names)?;
        Ok(Labelled(all.into_iter().map(coordinate).fold(bare, fusile_fields::Labelled::with)))
    }
}

/// An array of the points that this rank holds.
#[pyclass(frozen, name = "_Part", module = "fusile._core")]
pub struct Part(fusile::Array);

#[pymethods]
impl Part {
    #[new]
    fn new(values: &Bound<PyAny>) -> Result<Part> {
        Ok(Part(import::convert(values, None)?.isolated()?))
    }
}

/// The array of a field's values, wherever they are.
#[pyclass(frozen, name = "_Values", module = "fusile._core")]
pub struct Values(fusile_fields::Field);

#[pymethods]
impl Values {
    #[new]
    fn new(field: &Field) -> Values {
        Values(field.0.clone())
    }
}

pub struct Operand(pub fusile_fields::Operand);

impl FromPyObject<'_, '_> for Operand {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Operand> {
        Ok(Operand(if let Ok(field) = object.cast::<Field>() {
            (&field.get().0).into()
        } else if let Ok(formula) = object.cast::<Formula>() {
            formula.get().0.clone().into()
        } else if let Ok(labelled) = object.cast::<Labelled>() {
            (&labelled.get().0).into()
        } else if let Ok(values) = object.cast::<Values>() {
            fusile_fields::Operand::values_of(&values.get().0)
        } else if let Ok(part) = object.cast::<Part>() {
            fusile_fields::Operand::part(&part.get().0)
        } else if object.is_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
            object.extract::<f64>()?.into()
        } else {
            import::convert(&object, None)?.isolated().map_err(crate::error::Error::from)?.into()
        }))
    }
}
