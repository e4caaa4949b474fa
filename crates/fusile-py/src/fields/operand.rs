//! Operands, formulas, and the options of stored fields.

use super::field::Field;
use super::grid::Grid;
use super::{axis, callback, location};
use crate::error::Result;
use crate::import;
use fusile_fields::{Condition, Metric, Side};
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

pub struct Operand(pub fusile_fields::Operand);

impl FromPyObject<'_, '_> for Operand {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Operand> {
        Ok(Operand(if let Ok(field) = object.cast::<Field>() {
            (&field.get().0).into()
        } else if let Ok(formula) = object.cast::<Formula>() {
            formula.get().0.clone().into()
        } else if object.is_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
            object.extract::<f64>()?.into()
        } else {
            import::convert(&object, None)?.isolated().map_err(crate::error::Error::from)?.into()
        }))
    }
}

/// A name; each wall's axis, side, kind of condition and data; and each window's axis, start and stop.
#[derive(FromPyObject)]
pub struct Options(
    Option<String>,
    Vec<(usize, usize, String, Vec<Operand>)>,
    Vec<(usize, isize, isize)>,
);

impl Options {
    pub fn build(self) -> Result<fusile_fields::Options> {
        let Options(name, walls, windows) = self;
        let mut options = name.as_deref().map(fusile_fields::Options::named).unwrap_or_default();
        for (along, side, kind, data) in walls {
            let condition = match (&*kind, &data[..]) {
                ("Value", [value]) => Condition::value(value.0.clone()),
                ("Gradient", [gradient]) => Condition::gradient(gradient.0.clone()),
                ("Flux", [flux]) => Condition::flux(flux.0.clone()),
                ("NormalFlow", [flow]) => Condition::normal_flow(flow.0.clone()),
                ("Mixed", [a, b]) => Condition::mixed(a.0.clone(), b.0.clone()),
                _ => raise!(PyTypeError, "{kind} is not a boundary condition"),
            };
            options = options.wall(axis(along), [Side::Low, Side::High][side], condition);
        }
        let crop = |options: fusile_fields::Options, (along, start, stop)| {
            options.window(axis(along), start..stop)
        };
        Ok(windows.into_iter().fold(options, crop))
    }
}
