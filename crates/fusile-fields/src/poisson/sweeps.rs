//! The tridiagonal systems that remain along one axis, when the others have been transformed.

use super::direct::Line;
use crate::room::{list_for, listed};
use crate::{Axis, Grid};
use fusile::kernel::Kernel;
use fusile::{Array, DType, Result, arguments};

/// Thomas's algorithm with its elimination done once, in `Float64`.
#[derive(Clone)]
pub(super) struct Sweeps {
    pub axis: Axis,
    kernel: Kernel,
    /// The inverse of each pivot, by level and then by mode.
    pivots: Array,
    /// What ties the cells on both sides of each face, which at a wall is zero.
    couplings: Array,
    /// What multiplies each level's right-hand side.
    weights: Array,
}

impl Sweeps {
    pub fn new(
        grid: &Grid,
        axis: Axis,
        [x, y, z]: &[Vec<f64>; 3],
        shift: f64,
        scale: f64,
        is_complex: bool,
    ) -> Result<Sweeps> {
        let Line { widths, couplings } = Line::along(grid, axis)?;
        let (levels, modes) = (widths.len(), x.len() * y.len() * z.len());
        let mut pivots: Vec<f64> = list_for(levels.saturating_mul(modes))?;
        for level in 0..levels {
            let (below, above) = (couplings[level], couplings[level + 1]);
            let narrowing = grid.narrowing(level as isize);
            let sums = x.iter().flat_map(|x| y.iter().map(move |y| narrowing * x + y));
            for eigenvalue in sums.flat_map(|sum| z.iter().map(move |z| sum + z - shift)) {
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

    pub fn solve(&self, modes: &Array) -> Result<Array> {
        let by_level = modes.try_move_axes(self.axis as usize, 0)?;
        let sides = by_level.try_reshape(self.pivots.shape())?.try_mul(&self.weights)?;
        self.sweep(&sides)?.try_reshape(by_level.shape())?.try_move_axes(0, self.axis as usize)
    }

    /// The system is symmetric, so the same sweeps take a cotangent back.
    fn sweep(&self, sides: &Array) -> Result<Array> {
        let again = self.clone();
        let run = |[mut x]: [Array; 1]| {
            self.kernel.try_run(arguments![&mut x, &self.pivots, &self.couplings])?;
            Ok([x])
        };
        let back = move |_, _, [cotangent]: [Array; 1]| Ok([again.sweep(&cotangent)?]);
        fusile::try_custom_vjp(run, back, [sides]).map(|[x]| x)
    }
}
