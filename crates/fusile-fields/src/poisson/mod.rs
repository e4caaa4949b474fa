//! Poisson's equation, and the projection that solves it for a pressure.

mod direct;
mod iterative;
mod pencils;
mod sweeps;

use crate::boundary::{Rule, Side};
use crate::fold::Fold;
use crate::grid::chart::SHORE;
use crate::halo::Halo;
use crate::location::with;
use crate::region::WHOLE;
use crate::{Axis, Center, Face, Field, Grid, Operand, Topology, divergence};
use direct::Direct;
use fusile::Result;
use iterative::Iterative;
use std::sync::Arc;

/// Solves `∇²ψ + shift·ψ = b` at the centres, with no gradient at walls or shores: directly by transforms, or
/// where there is land by conjugate gradients.
///
/// ```
/// use fusile_fields::{Center, Dimension, Field, Formula, Grid, Poisson, laplacian};
///
/// let grid = Grid::rectilinear([Dimension::periodic(12, 0.0..1.0), Dimension::flat(), Dimension::bounded(7, 0.0..1.0)])?;
/// let b = Field::new(&grid, [Center; 3], Formula::new(|[x, _, z]| x * (z - 0.5)))?;
/// let solution = Poisson::new(&grid)?.solve(&b)?;
/// assert!((laplacian(&solution)? - &b).abs().values()?.max(..).item::<f64>() < 1e-12);
/// # Ok::<(), fusile::Error>(())
/// ```
pub struct Poisson {
    grid: Grid,
    method: Method,
    /// Whether any constant could be added to a solution.
    is_singular: bool,
}

enum Method {
    Direct(Box<Direct>),
    Iterative(Arc<Iterative>),
}

/// When conjugate gradients stop. Not to have converged by then is an error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Convergence {
    /// The greatest root-mean-square residual, over that of the right side. By default it is 1e-12, and for
    /// `Float32` 1e-5.
    pub tolerance: Option<f64>,
    /// By default 1,000.
    pub most_iterations: u32,
}

impl Default for Convergence {
    fn default() -> Convergence {
        Convergence { tolerance: None, most_iterations: 1000 }
    }
}

impl Poisson {
    /// The solver with no shift. Its solutions have a mean of zero, and `b` must integrate to zero,
    /// in each body of water.
    pub fn new(grid: &Grid) -> Result<Poisson> {
        Poisson::shifted(grid, 0.0)
    }

    /// The solver with a `shift`, as in a step of implicit diffusion.
    pub fn shifted(grid: &Grid, shift: f64) -> Result<Poisson> {
        Poisson::with(grid, shift, Convergence::default())
    }

    /// The solver with a `shift`, which where there is land iterates to this `convergence`.
    pub fn with(grid: &Grid, shift: f64, convergence: Convergence) -> Result<Poisson> {
        if !shift.is_finite() {
            fail!(Value, "Poisson: the shift must be finite, not {shift}");
        }
        if let Some(tolerance) = convergence.tolerance.filter(|&x| !(x > 0.0 && x < 1.0)) {
            fail!(Value, "Poisson: the tolerance must lie between 0 and 1, unlike {tolerance}");
        }
        let method = match grid.has_land() {
            true => Method::Iterative(Arc::new(Iterative::new(grid, shift, convergence)?)),
            false => Method::Direct(Box::new(Direct::new(grid, shift)?)),
        };
        Ok(Poisson { grid: grid.clone(), method, is_singular: shift == 0.0 })
    }

    /// A new stored field that solves the equation for what `b` is now, taken at the centres.
    pub fn solve(&self, b: &Field) -> Result<Field> {
        b.check_grid("solve", &self.grid)?;
        let b = b.at([Center; 3])?;
        let b = b.drained(b.lower(&self.grid.interior([Center; 3]))?, SHORE)?.full()?;
        let b = b.astype(self.grid.dtype()).try_to_device(self.grid.device())?;
        let solution = match &self.method {
            Method::Iterative(solver) => solver.clone().solve(&b)?,
            Method::Direct(solver) if self.is_singular && !solver.is_centred() => {
                let solution = solver.solve(b)?;
                let cells: usize = self.grid.size().iter().product();
                solution.try_sub(
                    pencils::total(&self.grid, Fold::Sum, &solution)?.try_div(cells as f64)?,
                )?
            }
            Method::Direct(solver) => solver.solve(b)?,
        };
        Field::holding_part(&self.grid, [Center; 3], WHOLE, &solution)
    }

    /// Takes from the stored velocities the gradient that leaves them with no divergence, and returns
    /// its potential: the pressure times the time step. Flows through walls stay, and must sum to zero unless
    /// there is an [outflow](crate::Condition::outflow).
    pub fn project(&self, u: &Field, v: &Field, w: &Field) -> Result<Field> {
        let velocity = [u, v, w];
        if !self.is_singular {
            fail!(Value, "project: needs a solver with no shift");
        }
        for axis in Axis::ALL {
            velocity[axis].check_velocity("project", &self.grid, axis)?;
        }
        let outlets = balanced_outlets(velocity)?;
        let open = || outlets.iter().try_for_each(|(wall, flow)| wall.set(Operand::part(flow)));
        open()?;
        let potential = self.solve(&divergence(u, v, w)?)?;
        for axis in Axis::ALL.into_iter().filter(|&axis| potential.varies(axis)) {
            velocity[axis].set(velocity[axis] - potential.derivative(axis)?)?;
        }
        open()?;
        Ok(potential)
    }
}

/// A window on each wall that has an outflow, and the flow there if as much is to leave as enters.
fn balanced_outlets(velocity: [&Field; 3]) -> Result<Vec<(Field, fusile::Array)>> {
    let mut walls = Vec::new();
    for (axis, field) in Axis::ALL.into_iter().zip(velocity) {
        for (face, side) in field.outlets(axis) {
            walls.push((field.window(axis, face..face + 1)?, axis, side.outward() as f64));
        }
    }
    let area = |(wall, axis, _): &(Field, Axis, f64)| {
        wall.measure_along(with([true; 3], *axis, false))
            .reduce(crate::Statistic::Sum, ..)?
            .values()
    };
    let Some(area) = walls.iter().map(area).reduce(|a, b| a?.try_add(b?)) else {
        return Ok(Vec::new());
    };
    let [u, v, w] = velocity;
    let excess = divergence(u, v, w)?.integral(..)?.values()?.try_div(area?)?;
    let balance = |(wall, _, outward): (Field, Axis, f64)| {
        let flow = wall.part()?.try_sub(excess.try_mul(outward)?)?;
        Ok((wall, flow))
    };
    walls.into_iter().map(balance).collect()
}

impl Field {
    /// The index and the side of each wall of `axis` at which this stored velocity has an outflow.
    pub(crate) fn outlets(&self, axis: Axis) -> impl Iterator<Item = (isize, Side)> {
        let rules = Halo { field: self, store: self.store().expect("it is stored") }.rules(axis);
        let sides =
            Side::BOTH.into_iter().filter(move |&side| rules[side as usize] == Some(Rule::Outflow));
        sides.map(move |side| (side as isize * self.grid()[axis].cells() as isize, side))
    }

    /// Refuses to have `operation` set it as the velocity along `axis`, unless it can be that.
    pub(crate) fn check_velocity(&self, operation: &str, grid: &Grid, axis: Axis) -> Result<()> {
        self.check_grid(operation, grid)?;
        let location = with([Center; 3], axis, Face);
        let is_placed =
            |k: Axis| grid[k].topology() == Topology::Flat || self.location()[k] == location[k];
        if !(Axis::ALL.into_iter().all(is_placed)
            && self.variable().is_some()
            && self.0.window == WHOLE)
        {
            fail!(
                Value,
                "{operation}: the velocity along {axis} must be stored, whole and at {location:?}, unlike {self:?}"
            );
        }
        Ok(())
    }
}
