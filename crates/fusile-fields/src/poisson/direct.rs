//! The direct solver, for a grid with no land.
//!
//! There the Laplacian is a sum of one operator for each axis, and is diagonal in their eigenvectors. Those are
//! Fourier modes along a regular periodic axis and cosines along a regular bounded one, and a dense matrix
//! has any other's. One bounded axis that is not regular needs none, but leaves a tridiagonal system for each
//! mode of the others. On a sphere that must be latitude, on which the operator along longitude depends.

use super::pencils::{Layout, Pencils};
use super::sweeps::Sweeps;
use crate::location::with;
use crate::room::{list_for, listed};
use crate::{Axis, Center, Face, Grid, Topology};
use fusile::fft::{self, Norm};
use fusile::{Array, Device, Result, linalg};
use std::f64::consts::PI;

pub(super) struct Direct {
    grid: Grid,
    /// In the order that they are applied. Those of real numbers come first.
    transforms: Vec<(Axis, Transform)>,
    modes: Modes,
}

enum Transform {
    Dense(Basis),
    Cosine,
    /// The first along a periodic axis, which leaves half its modes.
    RealFourier,
    Fourier,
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
        // No rank has to be sent anything to have whole lines along `z`.
        let is_transformed = |&axis: &Axis| Some(axis) != swept && grid.varies(axis, Center);
        let mut axes = Vec::from_iter(Axis::ALL.into_iter().rev().filter(is_transformed));
        axes.sort_by_key(|&axis| {
            grid[axis].is_regular() && grid[axis].topology() == Topology::Periodic
        });

        // The eigenvalues of minus the operator along each axis.
        let (mut spectra, mut transforms, mut scale) =
            ([(); 3].map(|_| vec![0.0]), Vec::new(), 1.0);
        let (mut layout, mut is_complex) = (Layout::of(grid), false);
        for axis in axes {
            let cells = grid[axis].cells();
            let mut sines = |period: usize, modes| {
                scale /= period as f64;
                let wavenumber = |mode| {
                    2.0 * (PI * mode as f64 / period as f64).sin() / grid.width(axis, Center, 0)
                };
                listed((0..modes).map(|mode| wavenumber(mode).powi(2)))
            };
            let transform;
            (transform, spectra[axis]) = match grid[axis].topology() {
                _ if !grid[axis].is_regular() => {
                    Basis::new(grid, axis).map(|x| (Transform::Dense(x.0), x.1))?
                }
                Topology::Bounded => (Transform::Cosine, sines(2 * cells, cells)?),
                _ if std::mem::replace(&mut is_complex, true) => {
                    (Transform::Fourier, sines(cells, cells)?)
                }
                _ => (Transform::RealFourier, sines(cells, cells / 2 + 1)?),
            };
            layout = layout.along(axis, spectra[axis].len());
            transforms.push((axis, transform));
        }
        let own = swept.map_or(layout.part(), |axis| layout.along(axis, grid[axis].cells()).part());
        for axis in Axis::ALL.into_iter().filter(|&axis| Some(axis) != swept) {
            spectra[axis] =
                spectra[axis][own[axis].start as usize..own[axis].end as usize].to_vec();
        }
        let modes = match swept {
            Some(axis) => {
                Modes::Tridiagonal(Sweeps::new(grid, axis, &spectra, shift, scale, is_complex)?)
            }
            None => {
                let table =
                    |axis| grid.array(&with([1; 3], axis, spectra[axis].len()), &spectra[axis]);
                let [x, y, z] = Axis::ALL.map(table);
                Modes::Diagonal { eigenvalues: [x?.try_sub(shift)?, y?, z?], scale }
            }
        };
        Ok(Direct { grid: grid.clone(), transforms, modes })
    }

    /// Whether a solution with no shift already has a mean of zero.
    pub fn is_centred(&self) -> bool {
        !self.transforms.iter().any(|x| matches!(x.1, Transform::Dense(_)))
            && matches!(self.modes, Modes::Diagonal { .. })
    }

    /// This rank's part of the solution, given that of `b`.
    pub fn solve(&self, b: Array) -> Result<Array> {
        let (home, size) = (Layout::of(&self.grid), self.grid.size());
        let mut modes = Pencils { layout: home.clone(), values: b };
        for &(axis, ref transform) in &self.transforms {
            let len = if let Transform::RealFourier = transform {
                size[axis] / 2 + 1
            } else {
                size[axis]
            };
            modes = modes.transformed(axis, len, |x| match transform {
                Transform::Dense(basis) => basis.apply(&basis.forward, x),
                Transform::Cosine => fft::try_dct(x, 2, axis as usize),
                Transform::RealFourier => fft::try_rfft(x, axis as usize),
                Transform::Fourier => fft::try_fft(x, axis as usize),
            })?;
        }
        match &self.modes {
            Modes::Diagonal { eigenvalues: [x, y, z], scale } => {
                let sum = x.try_add(y)?.try_add(z)?;
                let gains = self.grid.scalar(-scale).try_div(&sum)?;
                modes.values =
                    modes.values.try_mul(fusile::try_where(sum.try_equal(0)?, 0.0, gains)?)?;
            }
            Modes::Tridiagonal(sweeps) => {
                modes = modes.transformed(sweeps.axis, size[sweeps.axis], |x| sweeps.solve(x))?
            }
        }
        for &(axis, ref transform) in self.transforms.iter().rev() {
            let unscaled = fft::Transform::along(axis as usize).norm(Norm::Forward);
            modes = modes.transformed(axis, size[axis], |x| match transform {
                Transform::Dense(basis) => basis.apply(&basis.backward, x),
                Transform::Cosine => fft::try_idct(x, 2, unscaled),
                Transform::RealFourier => fft::try_irfft(x, unscaled.lengths(size[axis])),
                Transform::Fourier => fft::try_ifft(x, unscaled),
            })?;
        }
        modes.dealt_as(&home)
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
