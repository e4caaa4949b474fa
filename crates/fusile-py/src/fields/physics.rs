//! The terms of the equations of motion.

use super::field::{Field, wrap};
use super::operand::Operand;
use super::options::SHORES;
use crate::error::Result;
use pyo3::prelude::*;

#[pyclass(frozen, name = "_Scheme", module = "fusile._core")]
pub struct Scheme(fusile_fields::Scheme);

fn operands(velocity: Vec<Operand>) -> impl Iterator<Item = fusile_fields::Operand> {
    velocity.into_iter().map(|component| component.0)
}

#[pymethods]
impl Scheme {
    #[new]
    fn new(family: &str, order: usize) -> Result<Scheme> {
        Ok(Scheme(match family {
            "Centered" => fusile_fields::Scheme::centered(order)?,
            "Upwind" => fusile_fields::Scheme::upwind(order)?,
            _ => fusile_fields::Scheme::weno(order)?,
        }))
    }

    fn advection(&self, carried: &Field, velocity: Vec<Operand>) -> Result<Field> {
        wrap(fusile_fields::advection(&carried.0, operands(velocity), self.0))
    }

    fn vector_invariant(&self, velocity: Vec<Operand>) -> Result<[Field; 2]> {
        Ok(fusile_fields::vector_invariant(operands(velocity), self.0)?.map(Field))
    }
}

#[pymethods]
impl Field {
    /// With no `f`, the grid is a sphere that turns at `rotation`.
    fn coriolis(&self, v: &Field, f: Option<Operand>, rotation: f64) -> Result<[Field; 2]> {
        let f = f.map_or_else(|| fusile_fields::coriolis_parameter(rotation).into(), |f| f.0);
        Ok(fusile_fields::coriolis(&self.0, &v.0, f)?.map(Field))
    }

    fn drag(&self, coefficient: Operand, shore: usize) -> Result<Field> {
        wrap(fusile_fields::drag(&self.0, coefficient.0, SHORES[shore]))
    }
}
