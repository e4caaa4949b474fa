//! LU and Cholesky factors of the smallest matrices, where `faer`'s set-up costs more than they do.

use crate::matrix::{Entry, identity};
use fusile_ir::Failure;

/// Evaluates `$small` with `$N` as a constant if `$side` is one that this module serves, and
/// otherwise `$large`.
macro_rules! by_side {
    ($side:expr, $N:ident => $small:expr, $large:expr) => {
        by_side!($side, $N in [1 2 3 4 5 6 7 8] => $small, $large)
    };
    ($side:expr, $N:ident in [$($n:literal)*] => $small:expr, $large:expr) => {
        match $side {
            $($n => {
                const $N: usize = $n;
                $small
            })*
            _ => $large,
        }
    };
}

pub fn cholesky<T: Entry, const N: usize>(a: &[T], to: &mut [T]) -> Result<(), Failure> {
    let (a, mut l) = (a.as_chunks::<N>().0, [[T::from(0.0); N]; N]);
    for i in 0..N {
        for j in 0..=i {
            let rest = (0..j).fold(a[i][j], |rest, k| rest - l[i][k] * l[j][k].conjugate());
            l[i][j] = match rest.real_part() {
                _ if j < i => rest / l[j][j].real_part(),
                pivot if pivot > 0.0 => T::from(pivot.sqrt()),
                _ => return Err(Failure::NotPositiveDefinite),
            };
        }
    }
    to.copy_from_slice(l.as_flattened());
    Ok(())
}

/// The factors of Gaussian elimination with partial pivoting.
pub struct Lu<T, const N: usize> {
    packed: [[T; N]; N],
    /// The reciprocal of each pivot.
    reciprocals: [T; N],
    /// The row of the matrix that each row came from.
    rows: [usize; N],
    pub swaps: usize,
}

impl<T: Entry, const N: usize> Lu<T, N> {
    pub fn of(a: &[T]) -> Result<Self, Failure> {
        let mut packed: [[T; N]; N] = std::array::from_fn(|i| a.as_chunks().0[i]);
        let (mut reciprocals, mut rows, mut swaps) = (packed[0], std::array::from_fn(|i| i), 0);
        for k in 0..N {
            let size = |i: usize| packed[i][k].extent();
            let pivot = (k + 1..N).fold(k, |best, i| if size(i) > size(best) { i } else { best });
            packed.swap(k, pivot);
            rows.swap(k, pivot);
            swaps += usize::from(pivot != k);

            let above = packed[k];
            if above[k] == T::from(0.0) {
                return Err(Failure::Singular);
            }
            reciprocals[k] = T::recip_impl(&above[k]);
            for row in &mut packed[k + 1..] {
                row[k] *= reciprocals[k];
                (k + 1..N).for_each(|j| row[j] -= row[k] * above[j]);
            }
        }
        Ok(Lu { packed, reciprocals, rows, swaps })
    }

    pub fn pivots(&self) -> impl Iterator<Item = T> + Clone {
        (0..N).map(|i| self.packed[i][i])
    }

    /// Solves for the row-major `b`, or else for the identity.
    pub fn solve(&self, b: Option<&[T]>, to: &mut [T]) {
        let (Lu { packed, reciprocals, rows, .. }, sides) = (self, to.len() / N);
        for j in 0..sides {
            let mut x = rows.map(|i| b.map_or_else(|| identity(i, j), |b| b[i * sides + j]));
            for i in 0..N {
                x[i] = (0..i).fold(x[i], |rest, k| rest - packed[i][k] * x[k]);
            }
            for i in (0..N).rev() {
                x[i] = (i + 1..N).fold(x[i], |rest, k| rest - packed[i][k] * x[k]) * reciprocals[i];
                to[i * sides + j] = x[i];
            }
        }
    }
}
