//! Conjugate gradients, for a grid with land.
//!
//! The direct solver of the same grid with no land is the preconditioner. It has the sphere, the stretching and
//! the cells' aspect ratio right, so only the land is left for the iterations to find. They are a traced loop,
//! and a derivative is one more solve, not a way back through them.

use super::Convergence;
use super::direct::Direct;
use super::pencils::{total, total_along};
use crate::fold::Fold;
use crate::region::{self, WHOLE};
use crate::{Center, Field, Grid, Metric, laplacian};
use fusile::internal::trace::{is_tracing, unwatched};
use fusile::{Array, DType, Result, control, key, s, try_where};
use std::sync::Arc;

pub(super) struct Iterative {
    grid: Grid,
    shift: f64,
    convergence: Convergence,
    preconditioner: Direct,
    /// Like every array here, it is this rank's part.
    water: Array,
    /// Each cell's volume of water, over the greatest. The operator is symmetric under these weights.
    weights: Array,
    /// If a constant can be added to a solution in each.
    basins: Option<Basins>,
}

/// The bodies of water that do not meet.
enum Basins {
    One,
    /// The number of each cell's, and the number that land has, which is the greatest.
    Several(Array, usize),
}

impl Iterative {
    pub fn new(grid: &Grid, shift: f64, convergence: Convergence) -> Result<Iterative> {
        let cells = Field::blank(grid, [Center; 3], WHOLE);
        let (own, volumes) = (cells.part_indices(), cells.metric(Metric::Volume).part()?);
        let weights = volumes.try_div(total(grid, Fold::Max, &volumes)?)?;
        fusile::try_eval(&[&weights])?;
        let basins = match (shift == 0.0).then(|| grid.basins(&own)).transpose()? {
            None => None,
            Some((_, 1)) => Some(Basins::One),
            Some((numbers, count)) => {
                let numbers = Array::try_from_slice(region::shape(&own), &numbers)?;
                Some(Basins::Several(numbers.try_to_device(grid.device())?, count as usize))
            }
        };
        let (water, preconditioner) = (grid.water_over(&own)?, Direct::new(grid, shift)?);
        Ok(Iterative {
            grid: grid.clone(),
            shift,
            convergence,
            preconditioner,
            water,
            weights,
            basins,
        })
    }

    pub fn solve(self: Arc<Self>, b: &Array) -> Result<Array> {
        let counts = self.weights.try_greater(0)?.astype(self.grid.dtype());
        self.balancer(&counts)?(&self.clone().invert(&b.try_mul(&self.weights)?)?)
    }

    /// The solution for a right side that has been multiplied by the weights. That is a symmetric map, so it also
    /// takes a cotangent back.
    fn invert(self: Arc<Self>, load: &Array) -> Result<Array> {
        let again = self.clone();
        let back = move |_, _, [cotangent]: [Array; 1]| {
            unwatched(|| Ok([again.clone().invert(&cotangent)?]))
        };
        let [solution] =
            fusile::try_custom_vjp(|[load]| Ok([self.iterate(&load)?]), back, [&self.tied(load)?])?;
        self.tied(&solution)
    }

    /// `values`, made to depend on every rank's. Then either all ranks have a derivative to solve for, or none has.
    fn tied(&self, values: &Array) -> Result<Array> {
        if !(self.grid.is_split() && is_tracing()) {
            return Ok(values.clone());
        }
        values.try_add(total(
            &self.grid,
            Fold::Sum,
            &values.slice(s![..1, ..1, ..1]).try_mul(0.0)?,
        )?)
    }

    fn iterate(&self, load: &Array) -> Result<Array> {
        let Convergence { tolerance, most_iterations } = self.convergence;
        let tolerance =
            tolerance.unwrap_or(if self.grid.dtype() == DType::Float32 { 1e-5 } else { 1e-12 });
        let b = try_where(self.weights.try_greater(0)?, load.try_div(&self.weights)?, 0.0)?;
        // The squares of a field in SI units could leave the range of `Float32`.
        let largest = total(&self.grid, Fold::Max, &b.abs())?;
        let unit = try_where(largest.try_equal(0)?, 1.0, &largest)?;
        let b = b.try_div(&unit)?;
        let goal = self.dot(&b, &b)?.try_mul(tolerance * tolerance)?;

        let balanced = self.balancer(&self.weights)?;
        let residual = balanced(&b)?;
        let (zeros, error) = (self.weights.try_mul(0.0)?, self.dot(&residual, &residual)?);
        let [solution, _, _, _, error, count] = control::try_while_loop(
            |[.., error, count]| {
                error.try_greater(&goal)?.try_logical_and(count.try_less(most_iterations as i64)?)
            },
            |[solution, residual, direction, last, _, count]| {
                let guess = self.precondition(&residual)?;
                let product = self.dot(&residual, &guess)?;
                let direction = guess.try_add(direction.try_mul(product.try_div(last)?)?)?;
                let image = self.apply(&direction)?;
                let step = product.try_div(self.dot(&direction, &image)?)?;
                let residual = balanced(&residual.try_sub(image.try_mul(&step)?)?)?;
                let (solution, error) =
                    (solution.try_add(direction.try_mul(step)?)?, self.dot(&residual, &residual)?);
                Ok([solution, residual, direction, product, error, count.try_add(1)?])
            },
            [zeros.clone(), residual, zeros, self.grid.scalar(1.0), error, Array::scalar(0i64)],
        )?;
        let left = error.try_div(&goal)?.sqrt().try_mul(tolerance)?;
        control::require(&error.try_less_equal(&goal)?, [&left, &count], move |[left, count]| {
            match left.is_nan() {
                true => {
                    "Poisson: did not converge, as the right side or the solution is not finite"
                        .into()
                }
                false => format!(
                    "Poisson: did not converge. After {count} iterations the residual is {left:.1e} of the right \
                 side, and the tolerance is {tolerance:e}. Allow more iterations, or a greater tolerance."
                ),
            }
        })?;
        balanced(&solution)?.try_mul(unit)
    }

    fn apply(&self, values: &Array) -> Result<Array> {
        let curvature =
            laplacian(&Field::holding_part(&self.grid, [Center; 3], WHOLE, values)?)?.part()?;
        if self.shift == 0.0 {
            Ok(curvature)
        } else {
            curvature.try_add(values.try_mul(self.shift)?)
        }
    }

    fn precondition(&self, residual: &Array) -> Result<Array> {
        let water = &self.water;
        try_where(water.try_greater(0)?, self.preconditioner.solve(residual.try_mul(water)?)?, 0.0)
    }

    fn dot(&self, a: &Array, b: &Array) -> Result<Array> {
        total(&self.grid, Fold::Sum, &a.try_mul(b)?.try_mul(&self.weights)?)
    }

    /// What takes from some values their mean in each basin under these `weights`, which are 0 on land.
    fn balancer(&self, weights: &Array) -> Result<impl Fn(&Array) -> Result<Array>> {
        let sizes = self.basins.as_ref().map(|x| x.totals(&self.grid, weights)).transpose()?;
        let basins = self.basins.as_ref().zip(sizes);
        Ok(move |values: &Array| {
            let Some((basins, sizes)) = &basins else { return Ok(values.clone()) };
            let means = basins.totals(&self.grid, &values.try_mul(weights)?)?.try_div(sizes)?;
            let means = match basins {
                Basins::One => means,
                Basins::Several(numbers, _) => means.try_get(key![numbers])?,
            };
            try_where(weights.try_greater(0)?, values.try_sub(means)?, 0.0)
        })
    }
}

impl Basins {
    /// The sum of the `terms` in each.
    fn totals(&self, grid: &Grid, terms: &Array) -> Result<Array> {
        let Basins::Several(numbers, land) = self else { return total(grid, Fold::Sum, terms) };
        let mut totals = grid.array(&[land + 1], &vec![0.0; land + 1])?;
        totals.try_add_at(key![numbers], terms)?;
        total_along(grid, Fold::Sum, [true, true, false], &totals.try_reshape([1, 1, -1])?)?
            .try_reshape(-1)
    }
}
