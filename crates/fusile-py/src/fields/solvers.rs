//! What solves an equation over the whole grid.

use super::callback::detached;
use super::field::{Field, wrap};
use super::grid::Grid;
use super::operand::Operand;
use crate::error::Result;
use fusile_fields::Convergence;
use pyo3::prelude::*;

#[pyclass(frozen, name = "_Poisson", module = "fusile._core")]
pub struct Poisson(fusile_fields::Poisson);

#[pymethods]
impl Poisson {
    #[new]
    fn new(
        grid: &Grid,
        shift: f64,
        tolerance: Option<f64>,
        most_iterations: u32,
    ) -> Result<Poisson> {
        let convergence = Convergence { tolerance, most_iterations };
        detached(|| fusile_fields::Poisson::with(&grid.0, shift, convergence)).map(Poisson)
    }

    fn solve(&self, b: &Field) -> Result<Field> {
        detached(|| self.0.solve(&b.0)).map(Field)
    }

    fn project(&self, u: &Field, v: &Field, w: &Field) -> Result<Field> {
        detached(|| self.0.project(&u.0, &v.0, &w.0)).map(Field)
    }
}

#[pyclass(frozen, name = "_FreeSurface", module = "fusile._core")]
pub struct FreeSurface(fusile_fields::FreeSurface);

#[pymethods]
impl FreeSurface {
    #[new]
    fn new(u: &Field, v: &Field, gravity: f64, longest_step: f64) -> Result<FreeSurface> {
        detached(|| fusile_fields::FreeSurface::new(&u.0, &v.0, gravity, longest_step))
            .map(FreeSurface)
    }

    /// The elevation, the stretch, and the transport's three components.
    fn fields(&self) -> Vec<Field> {
        let own = [self.0.elevation().clone(), self.0.stretch()];
        own.into_iter().chain(self.0.transport().clone()).map(Field).collect()
    }

    fn substeps(&self) -> usize {
        self.0.substeps()
    }

    fn corrected(&self, tracer: &Field, tendency: &Field) -> Result<Field> {
        wrap(self.0.corrected(&tracer.0, &tendency.0))
    }

    fn step(&self, x: Operand, y: Operand, dt: Operand) -> Result<()> {
        detached(|| self.0.step([x.0, y.0], dt.0))
    }
}

#[pymethods]
impl Field {
    fn diffuse_vertically(
        &self,
        diffusivity: Operand,
        dt: Operand,
        stretch: Option<&Field>,
    ) -> Result<()> {
        detached(|| {
            fusile_fields::diffuse_vertically(&self.0, diffusivity.0, dt.0, stretch.map(|x| &x.0))
        })
    }
}
