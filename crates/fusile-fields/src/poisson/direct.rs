//! The direct solver, for a grid with no land.
//!
//! There the Laplacian is a sum of one operator for each axis, and is diagonal in their eigenvectors. Those are
//! Fourier modes along a regular periodic axis and cosines along a regular bounded one, and a dense matrix
//! has any other's. One bounded axis that is not regular needs none, but leaves a tridiagonal system for each
//! mode of the others. On a sphere that must be latitude, on which the operator along longitude depends.

use super::sweeps::Sweeps;
use crate::location::with;
use crate::room::{list_for, listed};
use crate::{Axis, Center, Face, Grid, Topology};
use fusile::fft::{self, Norm, Transform};
use fusile::{Array, Device, Result, linalg};
use std::f64::consts::PI;

pub(super) struct Direct {
    grid: Grid,
    periodic: Vec<usize>,
    bounded: Vec<usize>,
    dense: Vec<Basis>,
    modes: Modes,
}

/// How each mode is solved for. Both include the transforms' scaling.
enum Modes {
    /// By dividing by the sum of its eigenvalues along each axis.
    Diagonal {
        eigenvalues: [Array; 3],
        scale: f64,
    },
    Tridiagonal(Sweeps),
}

impl Direct {
    pub fn new(grid: &Grid, shift: f64) -> Result<Direct> {
        let is_swept = |&axis: &Axis| match grid.radius() {
            Some(_) => axis == Axis::Y,
            None => !grid[axis].is_regular() && grid[axis].topology() == Topology::Bounded,
        };
        let swept = Axis::ALL.into_iter().filter(is_swept).max_by_key(|&axis| grid[axis].cells());
        let transformed = || Axis::ALL.into_iter().filter(|&axis| Some(axis) != swept);
        let [periodic, bounded] = [Topology::Periodic, Topology::Bounded].map(|topology| {
            let is_fast = |&k: &Axis| grid[k].is_regular() && grid[k].topology() == topology;
            transformed().filter(is_fast).map(|axis| axis as usize).collect::<Vec<_>>()
        });

        // The eigenvalues of minus the operator along each axis.
        let (mut spectra, mut dense, mut scale) = ([(); 3].map(|_| vec![0.0]), Vec::new(), 1.0);
        for axis in transformed().filter(|&axis| grid.varies(axis, Center)) {
            let (cells, at) = (grid[axis].cells(), axis as usize);
            let (period, modes) = match grid[axis].topology() {
                _ if !grid[axis].is_regular() => {
                    let basis;
                    (basis, spectra[axis]) = Basis::new(grid, axis)?;
                    dense.push(basis);
                    continue;
                }
                Topology::Bounded => (2 * cells, cells),
                _ if periodic.last() == Some(&at) => (cells, cells / 2 + 1),
                _ => (cells, cells),
            };
            scale /= period as f64;
            let wavenumber =
                |mode| 2.0 * (PI * mode as f64 / period as f64).sin() / grid.width(axis, Center, 0);
            spectra[axis] = listed((0..modes).map(|mode| wavenumber(mode).powi(2)))?;
        }
        let modes = match swept {
            Some(axis) => Modes::Tridiagonal(Sweeps::new(
                grid,
                axis,
                &spectra,
                shift,
                scale,
                !periodic.is_empty(),
            )?),
            None => {
                let table =
                    |axis| grid.array(&with([1; 3], axis, spectra[axis].len()), &spectra[axis]);
                let [x, y, z] = Axis::ALL.map(table);
                Modes::Diagonal { eigenvalues: [x?.try_sub(shift)?, y?, z?], scale }
            }
        };
        Ok(Direct { grid: grid.clone(), periodic, bounded, dense, modes })
    }

    /// Whether a solution with no shift already has a mean of zero.
    pub fn is_centred(&self) -> bool {
        self.dense.is_empty() && matches!(self.modes, Modes::Diagonal { .. })
    }

    pub fn solve(&self, b: Array) -> Result<Array> {
        let mut modes =
            self.dense.iter().try_fold(b, |b, basis| basis.apply(&basis.forward, &b))?;
        modes = fft::try_dct(&modes, 2, &self.bounded)?;
        if !self.periodic.is_empty() {
            modes = fft::try_rfft(&modes, &self.periodic)?;
        }
        modes = match &self.modes {
            Modes::Diagonal { eigenvalues: [x, y, z], scale } => {
                let sum = x.try_add(y)?.try_add(z)?;
                let gains = self.grid.scalar(-scale).try_div(&sum)?;
                modes.try_mul(fusile::try_where(sum.try_equal(0)?, 0.0, gains)?)?
            }
            Modes::Tridiagonal(sweeps) => sweeps.solve(&modes)?,
        };
        let unscaled = |axes: &[usize]| Transform::along(axes).norm(Norm::Forward);
        if !self.periodic.is_empty() {
            let lengths: Vec<usize> =
                self.periodic.iter().map(|&axis| self.grid.size()[axis]).collect();
            modes = fft::try_irfft(&modes, unscaled(&self.periodic).lengths(lengths))?;
        }
        modes = fft::try_idct(&modes, 2, unscaled(&self.bounded))?;
        self.dense.iter().try_fold(modes, |modes, basis| basis.apply(&basis.backward, &modes))
    }
}

/// The operator along one axis: the net flux into each cell, over its width.
pub(super) struct Line {
    pub widths: Vec<f64>,
    /// The flux through each face for a unit difference, which at a wall is zero.
    pub couplings: Vec<f64>,
}

impl Line {
    pub fn along(grid: &Grid, axis: Axis) -> Result<Line> {
        let cells = grid[axis].cells() as isize;
        let coupling = |face| match grid[axis].is_wall(Face, face) || !grid.varies(axis, Face) {
            true => 0.0,
            false => grid.girth(axis, face) / grid.width(axis, Face, face),
        };
        Ok(Line {
            widths: listed((0..cells).map(|cell| grid.bulk(axis, cell)))?,
            couplings: listed((0..cells + 1).map(coupling))?,
        })
    }
}

/// The eigenvectors along an axis that no fast transform has.
struct Basis {
    axis: usize,
    forward: Array,
    backward: Array,
}

impl Basis {
    /// It, and its eigenvalues. Scaling by the roots of the widths makes the operator symmetric.
    fn new(grid: &Grid, axis: Axis) -> Result<(Basis, Vec<f64>)> {
        let Line { widths, couplings } = Line::along(grid, axis)?;
        let (cells, roots) = (widths.len(), listed(widths.iter().map(|width| width.sqrt()))?);
        let mut matrix = list_for(cells.saturating_mul(cells))?;
        matrix.resize(cells * cells, 0.0);
        for (high, low) in (0..cells).map(|face| (face, (face + cells - 1) % cells)) {
            for (i, j, sign) in
                [(low, low, 1.0), (high, high, 1.0), (low, high, -1.0), (high, low, -1.0)]
            {
                matrix[i * cells + j] += sign * couplings[high] / (roots[i] * roots[j]);
            }
        }
        let eigen = linalg::try_eigh(
            &Array::try_from_slice([cells, cells], &matrix)?.try_to_device(Device::Cpu)?,
        )?;
        let (mut values, vectors): (Vec<f64>, Vec<f64>) =
            (eigen.values.try_to_vec()?, eigen.vectors.try_to_vec()?);
        // The constant mode is told by this.
        values[0] = 0.0;
        let table = |entry: &dyn Fn(usize, usize) -> f64| {
            grid.array(
                &[cells, cells],
                &listed((0..cells * cells).map(|at| entry(at / cells, at % cells)))?,
            )
        };
        let forward = table(&|cell, mode| vectors[cell * cells + mode] * roots[cell])?;
        let backward = table(&|mode, cell| vectors[cell * cells + mode] / roots[cell])?;
        Ok((Basis { axis: axis as usize, forward, backward }, values))
    }

    fn apply(&self, matrix: &Array, values: &Array) -> Result<Array> {
        values.try_move_axes(self.axis, 2)?.try_matmul(matrix)?.try_move_axes(2, self.axis)
    }
}
