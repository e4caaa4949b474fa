//! `faer`'s decompositions of one matrix, with NumPy's conventions.
//!
//! `faer` is generic and slow to compile. Behind this crate's plain interface it is compiled once,
//! and beside the compiler rather than after it. Like NumPy, it works in double precision alone.
//!
//! A problem runs in a [`Workspace`]. Each matrix is first copied there, so the results do not depend on
//! its address. A [`Team`] shares a large LU, Cholesky or QR factorisation, and the last step of a Hermitian
//! matrix's eigenvectors. The results do not depend on that.

#![forbid(unsafe_code)]

#[macro_use]
mod small;

mod eigen;
mod matrix;
mod orthogonal;
mod team;
mod triangular;

pub use team::Team;

use bytemuck::{cast_slice, cast_slice_mut};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::{MatRef, c64};
use fusile_ir::{Decomposition, Failure};
use matrix::Entry;
use triangular::from_pivots;

/// The most results that a problem has.
pub const MOST_PARTS: usize = 3;

/// The scratch memory for one thread.
pub struct Workspace(MemBuffer);

/// A method, and the kind of matrix that it is for.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// What to find. Only `Qr` and `Svd` take matrices that are not square.
    pub method: Decomposition,
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// How many columns the second operand has, if there is one.
    pub sides: usize,
    /// Whether the matrix is complex.
    pub is_complex: bool,
}

impl Problem {
    /// Roughly how many cycles it takes.
    pub fn cycles(&self) -> f64 {
        let [m, n] = self.shape.map(|extent| extent as f64);
        let (passes, width) = match self.method {
            Decomposition::Cholesky | Decomposition::Determinant | Decomposition::Inverse => {
                (1.0, n)
            }
            Decomposition::Solve => (1.0, n + self.sides as f64),
            Decomposition::Qr(_) => (2.0, n),
            Decomposition::Eigh { .. } | Decomposition::Svd(_) => (8.0, n),
            Decomposition::Eig { .. } => (25.0, n),
        };
        let per_entry = (10.0 + 0.2 * m.min(n)) * if self.is_complex { 3.0 } else { 1.0 };
        passes * (50.0 + m * width * per_entry)
    }

    /// How many threads it could keep busy.
    pub fn strips(&self) -> usize {
        let is_serial = matches!(
            self.method,
            Decomposition::Eig { .. } | Decomposition::Eigh { vectors: false }
        );
        if is_serial { 1 } else { self.shape[1].max(self.sides).div_ceil(team::STRIP) }
    }

    /// The working memory that [`run`](Self::run) needs, or the size that was refused.
    pub fn workspace(&self) -> Result<Workspace, usize> {
        let needed = if self.is_complex { self.scratch::<c64>() } else { self.scratch::<f64>() };
        MemBuffer::try_new(needed).map(Workspace).map_err(|_| needed.size_bytes())
    }

    /// Fills `parts`, the row-major [factors](Decomposition::factors), from the row-major matrix `a`, and from `b` if the method has one. After a
    /// failure they are all NaN.
    pub fn run(
        &self,
        [a, b]: [&[f64]; 2],
        parts: &mut [&mut [f64]; MOST_PARTS],
        (workspace, team): (&mut Workspace, Team),
    ) -> Result<(), Failure> {
        let stack = MemStack::new(&mut workspace.0);
        let is_finite = || a.iter().all(|x| x.is_finite());
        let outcome = match self.method {
            // These iterate, and might never stop.
            Decomposition::Eig { .. } if !is_finite() => Err(Failure::NotFinite),
            Decomposition::Svd(_) if a.iter().any(|x| x.is_nan()) => Err(Failure::NoConvergence),
            Decomposition::Svd(_) | Decomposition::Eigh { .. } | Decomposition::Cholesky
                if !self.reads_finite(a) =>
            {
                parts.iter_mut().for_each(|part| part.fill(f64::NAN));
                Ok(())
            }
            _ if self.is_complex => self.run_as::<c64>([a, b], parts, stack, team),
            _ => self.run_as::<f64>([a, b], parts, stack, team),
        };
        outcome.inspect_err(|_| parts.iter_mut().for_each(|part| part.fill(f64::NAN)))
    }

    /// Whether every entry of `a` that the method reads is finite.
    fn reads_finite(&self, a: &[f64]) -> bool {
        let is_lower = matches!(self.method, Decomposition::Cholesky | Decomposition::Eigh { .. });
        let words = 1 + usize::from(self.is_complex);
        a.chunks_exact((self.shape[1] * words).max(1)).enumerate().all(|(i, row)| {
            row[..if is_lower { (i + 1) * words } else { row.len() }].iter().all(|x| x.is_finite())
        })
    }

    fn scratch<T: Entry>(&self) -> StackReq {
        let [m, n] = self.shape;
        match self.method {
            Decomposition::Cholesky => triangular::cholesky_scratch::<T>(n),
            Decomposition::Solve => triangular::lu_scratch::<T>(n, self.sides),
            Decomposition::Inverse => triangular::lu_scratch::<T>(n, n),
            Decomposition::Determinant => triangular::lu_scratch::<T>(n, 0),
            Decomposition::Qr(basis) => orthogonal::qr_scratch::<T>(m, n, basis),
            Decomposition::Svd(basis) => orthogonal::svd_scratch::<T>(m, n, basis),
            Decomposition::Eigh { vectors } => eigen::hermitian_scratch::<T>(n, vectors),
            Decomposition::Eig { vectors } => eigen::general_scratch::<T>(n, vectors),
        }
    }

    fn run_as<T: Entry>(
        &self,
        [a, b]: [&[f64]; 2],
        [x, y, z]: &mut [&mut [f64]; MOST_PARTS],
        stack: &mut MemStack,
        team: Team,
    ) -> Result<(), Failure> {
        let [m, n] = self.shape;
        let (entries, a) = (cast::<T>(a), MatRef::<T>::from_row_major_slice(cast(a), m, n));
        match self.method {
            Decomposition::Cholesky => by_side!(
                n,
                N => small::cholesky::<T, N>(entries, cast_mut(x))?,
                triangular::cholesky(a, cast_mut(x), stack, team)?
            ),
            Decomposition::Solve => by_side!(
                n,
                N => small::Lu::<T, N>::of(entries)?.solve(Some(cast(b)), cast_mut(x)),
                {
                    let b = MatRef::from_row_major_slice(cast(b), n, self.sides);
                    triangular::solve(a, Some(b), cast_mut(x), stack, team)?
                }
            ),
            Decomposition::Inverse => by_side!(
                n,
                N => small::Lu::<T, N>::of(entries)?.solve(None, cast_mut(x)),
                triangular::solve(a, None, cast_mut(x), stack, team)?
            ),
            Decomposition::Determinant => {
                let found = by_side!(
                    n,
                    N => small::Lu::<T, N>::of(entries).ok().map(|lu| from_pivots(lu.pivots(), lu.swaps)),
                    triangular::determinant(a, stack, team)
                );
                let singular = (T::from(0.0), T::from(0.0), f64::NEG_INFINITY);
                (cast_mut(x)[0], cast_mut(y)[0], z[0]) = found.unwrap_or(singular);
            }
            Decomposition::Qr(basis) => {
                orthogonal::qr(a, basis, cast_mut(x), cast_mut(y), stack, team)
            }
            Decomposition::Svd(basis) => {
                orthogonal::svd(a, basis, x, cast_mut(y), cast_mut(z), stack, team)?
            }
            Decomposition::Eigh { .. } => eigen::hermitian(a, x, cast_mut(y), stack, team)?,
            Decomposition::Eig { .. } => eigen::general(a, cast_mut(x), cast_mut(y), stack)?,
        }
        Ok(())
    }
}

fn cast<T: Entry>(words: &[f64]) -> &[T] {
    cast_slice(words)
}

fn cast_mut<T: Entry>(words: &mut [f64]) -> &mut [T] {
    cast_slice_mut(words)
}
