//! The direct solver of Poisson's equation, and the projection that uses it.
//!
//! Fourier modes along a periodic axis, and cosines along a bounded one, are the eigenvectors of the
//! discrete Laplacian. So along regular axes the solve is a transform, a division and a transform
//! back. One axis may be stretched, and leaves a tridiagonal system for each mode of the others.

use crate::location::with;
use crate::region::WHOLE;
use crate::room::{list_for, listed};
use crate::{Axis, Center, Face, Field, Grid, Operation, Topology, divergence};
use fusile::fft::{self, Norm, Transform};
use fusile::kernel::Kernel;
use fusile::{Array, DType, Result, arguments};
use std::f64::consts::PI;

/// Solves `∇²ψ + shift·ψ = b` at the centres of a rectilinear grid, with no gradient at walls.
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
    periodic: Vec<usize>,
    bounded: Vec<usize>,
    modes: Modes,
    /// Whether any constant could be added to a solution.
    is_singular: bool,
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

impl Poisson {
    /// The solver with no shift. Its solutions have a mean of zero, and `b` must integrate to zero.
    pub fn new(grid: &Grid) -> Result<Poisson> {
        Poisson::shifted(grid, 0.0)
    }

    /// The solver with a `shift`, as in a step of implicit diffusion.
    pub fn shifted(grid: &Grid, shift: f64) -> Result<Poisson> {
        if !shift.is_finite() {
            fail!(Value, "Poisson: the shift must be finite, not {shift}");
        }
        let stretched = stretched_axis(grid)?;
        let transformed = |topology| {
            let axes = Axis::ALL.into_iter().filter(|&axis| Some(axis) != stretched);
            axes.filter(|&axis| grid[axis].topology() == topology)
                .map(|axis| axis as usize)
                .collect()
        };
        let [periodic, bounded]: [Vec<usize>; 2] =
            [Topology::Periodic, Topology::Bounded].map(transformed);

        // The eigenvalues of minus the Laplacian along each axis.
        let mut scale = 1.0;
        let [x, y, z] = Axis::ALL.map(|axis| {
            let (cells, at) = (grid[axis].cells(), axis as usize);
            let (period, modes) = match bounded.contains(&at) {
                true => (2 * cells, cells),
                false if periodic.last() == Some(&at) => (cells, cells / 2 + 1),
                false if periodic.contains(&at) => (cells, cells),
                false => (1, 1),
            };
            scale /= period as f64;
            let wavenumber = |mode| {
                2.0 * (PI * mode as f64 / period as f64).sin() / grid[axis].spacing(Center, 0)
            };
            listed((0..modes).map(|mode| wavenumber(mode).powi(2)))
        });
        let spectra = [x?, y?, z?];
        let modes = match stretched {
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
        Ok(Poisson { grid: grid.clone(), periodic, bounded, modes, is_singular: shift == 0.0 })
    }

    /// A new stored field that solves the equation for what `b` is now, taken at the centres.
    pub fn solve(&self, b: &Field) -> Result<Field> {
        b.check_grid("solve", &self.grid)?;
        let whole = Axis::ALL.map(|axis| 0..self.grid[axis].cells() as isize);
        let b = b.at([Center; 3])?.lower(&whole)?.full()?.astype(self.grid.dtype());
        let mut modes = fft::try_dct(&b.try_to_device(self.grid.device())?, 2, &self.bounded)?;
        drop(b);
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
            let lengths: Vec<usize> = self.periodic.iter().map(|&axis| whole[axis].len()).collect();
            modes = fft::try_irfft(&modes, unscaled(&self.periodic).lengths(lengths))?;
        }
        let mut solution = fft::try_idct(&modes, 2, unscaled(&self.bounded))?;
        if self.is_singular && matches!(self.modes, Modes::Tridiagonal(_)) {
            solution = solution.try_sub(solution.try_mean(..)?)?;
        }
        Field::holding(&self.grid, [Center; 3], WHOLE, &solution)
    }

    /// Takes from the stored velocities the gradient that leaves them with no divergence, and returns
    /// its potential: the pressure times the time step. Flows through walls stay, and must sum to zero.
    pub fn project(&self, u: &Field, v: &Field, w: &Field) -> Result<Field> {
        let velocity = [u, v, w];
        if !self.is_singular {
            fail!(Value, "project: needs a solver with no shift");
        }
        for axis in Axis::ALL {
            let (component, location) = (velocity[axis], with([Center; 3], axis, Face));
            let is_placed = |k: Axis| {
                self.grid[k].topology() == Topology::Flat || component.location()[k] == location[k]
            };
            let is_settable = component.store().is_some_and(|store| !store.is_computed());
            if !(Axis::ALL.into_iter().all(is_placed) && is_settable && component.0.window == WHOLE)
            {
                fail!(
                    Value,
                    "project: the velocity along {axis} must be stored, whole and at {location:?}, unlike {component:?}"
                );
            }
        }
        let potential = self.solve(&divergence(u, v, w)?)?;
        for axis in Axis::ALL.into_iter().filter(|&axis| potential.varies(axis)) {
            let gradient = potential.derivative(axis)?;
            velocity[axis].set(Operation::SUBTRACT.apply([velocity[axis], &gradient])?)?;
        }
        Ok(potential)
    }
}

fn stretched_axis(grid: &Grid) -> Result<Option<Axis>> {
    let stretched: Vec<Axis> =
        Axis::ALL.into_iter().filter(|&axis| !grid[axis].is_regular()).collect();
    match stretched[..] {
        _ if grid.radius().is_some() => {
            fail!(Value, "Poisson: needs a rectilinear grid, not one on a sphere")
        }
        [] => Ok(None),
        [axis] if grid[axis].topology() == Topology::Bounded => Ok(Some(axis)),
        [axis] => fail!(Value, "Poisson: a stretched axis must be bounded, and {axis} is periodic"),
        _ => fail!(Value, "Poisson: at most one axis may be stretched, not {stretched:?}"),
    }
}

/// Thomas's algorithm along the stretched axis, with its elimination done once, in `Float64`.
#[derive(Clone)]
struct Sweeps {
    axis: Axis,
    kernel: Kernel,
    /// The inverse of each pivot, by level and then by mode.
    pivots: Array,
    /// What ties the cells on both sides of each face, which at a wall is zero.
    couplings: Array,
    /// What multiplies each level's right-hand side.
    weights: Array,
}

impl Sweeps {
    fn new(
        grid: &Grid,
        axis: Axis,
        [x, y, z]: &[Vec<f64>; 3],
        shift: f64,
        scale: f64,
        is_complex: bool,
    ) -> Result<Sweeps> {
        let (dimension, levels, modes) =
            (&grid[axis], grid[axis].cells(), x.len() * y.len() * z.len());
        let coupling = |face| {
            if dimension.is_wall(Face, face) { 0.0 } else { dimension.spacing(Face, face).recip() }
        };
        let couplings = listed((0..levels as isize + 1).map(coupling))?;
        let widths = listed((0..levels as isize).map(|cell| dimension.spacing(Center, cell)))?;
        let mut pivots: Vec<f64> = list_for(levels.saturating_mul(modes))?;
        let sums = x.iter().flat_map(|x| y.iter().map(move |y| x + y));
        let eigenvalues = sums.flat_map(|sum| z.iter().map(move |z| sum + z - shift));
        for level in 0..levels {
            let (below, above) = (couplings[level], couplings[level + 1]);
            for eigenvalue in eigenvalues.clone() {
                let earlier = pivots.len().checked_sub(modes).map_or(0.0, |below| pivots[below]);
                let pivot = -(below + above + widths[level] * eigenvalue) - below * below * earlier;
                // The singular system's last equation follows from the others, so its unknown is zero.
                let is_free = eigenvalue == 0.0 && level == levels - 1;
                pivots.push(if is_free { 0.0 } else { pivot.recip() });
            }
        }
        let weights = listed(widths.iter().map(|width| width * scale))?;
        let real = grid.dtype();
        Ok(Sweeps {
            axis,
            kernel: Sweeps::kernel(
                if is_complex { real.promote(DType::Complex64) } else { real },
                real,
            ),
            pivots: grid.array(&[levels, modes], &pivots)?,
            couplings: grid.array(&[levels + 1], &couplings)?,
            weights: grid.array(&[levels, 1], &weights)?,
        })
    }

    fn kernel(dtype: DType, real: DType) -> Kernel {
        Kernel::new("tridiagonal", |k| {
            let (x, pivots, couplings) =
                (k.array("x", dtype, 2), k.array("pivots", real, 2), k.array("couplings", real, 1));
            let ([mode], levels) = (k.parallel([x.extent(1)]), x.extent(0));
            let carried = k.local(Array::scalar(0f32).astype(dtype));
            k.for_(0, &levels, |level| {
                let at = [&level, &mode];
                carried
                    .set((x.load(at) - couplings.load(&level) * carried.get()) * pivots.load(at));
                x.store(at, carried.get());
            });
            k.for_step(&levels - 2, -1, -1, |level| {
                let at = [&level, &mode];
                carried
                    .set(x.load(at) - couplings.load(&level + 1) * pivots.load(at) * carried.get());
                x.store(at, carried.get());
            });
        })
    }

    fn solve(&self, modes: &Array) -> Result<Array> {
        let by_level = modes.try_move_axes(self.axis as usize, 0)?;
        let sides = by_level.try_reshape(self.pivots.shape())?.try_mul(&self.weights)?;
        self.sweep(&sides)?.try_reshape(by_level.shape())?.try_move_axes(0, self.axis as usize)
    }

    /// The system is symmetric, so the same sweeps take a cotangent back.
    fn sweep(&self, sides: &Array) -> Result<Array> {
        let (mut outcome, again) = (Ok(()), self.clone());
        let run = |[mut x]: [Array; 1]| {
            outcome = self.kernel.try_run(arguments![&mut x, &self.pivots, &self.couplings]);
            [x]
        };
        let back = move |_, _, [cotangent]: [Array; 1]| {
            [again.sweep(&cotangent).expect("it has run on such sides")]
        };
        let [x] = fusile::custom_vjp(run, back, [sides]);
        outcome.map(|()| x)
    }
}
