//! `faer`'s decompositions of one matrix, with NumPy's conventions.
//!
//! `faer` is generic and slow to compile. Behind this crate's plain interface it is compiled once,
//! and beside the compiler rather than after it. Like NumPy, it works in double precision alone.
//!
//! A problem runs on the calling thread, in a [`Workspace`]. Each matrix is
//! first copied there, so the results depend on neither its address nor the number of threads.

#![forbid(unsafe_code)]

#[macro_use]
mod small;

mod eigen;
mod matrix;
mod orthogonal;
mod triangular;

use bytemuck::{cast_slice, cast_slice_mut};
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::{MatRef, c64};
use matrix::Entry;
use triangular::from_pivots;

/// What to find of a matrix `A`, which has `m` rows and `n` columns. The lesser of the two is `k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The lower triangular `L` with `A = L Lᴴ`. Only the lower triangle is read.
    Cholesky,
    /// The `X` with `A X = B`.
    Solve {
        /// How many columns `B` has.
        sides: usize,
    },
    /// The inverse.
    Inverse,
    /// The determinant, its sign, and the logarithm of its magnitude.
    Determinant,
    /// `R`, and `Q` if it is wanted, with `A = Q R`.
    Qr(Basis),
    /// `s`, and `U` and `Vᴴ` if they are wanted, with `A = U diag(s) Vᴴ`.
    Svd(Basis),
    /// The rising eigenvalues of a Hermitian matrix. Only the lower triangle is read.
    Eigh {
        /// Whether the eigenvectors follow, as columns.
        vectors: bool,
    },
    /// The complex eigenvalues of any square matrix.
    Eig {
        /// Whether the eigenvectors follow, as columns.
        vectors: bool,
    },
}

/// How much of an orthonormal factor is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Basis {
    /// None of it.
    None,
    /// As many vectors as the matrix's shorter side is long.
    Reduced,
    /// Enough to make it square.
    Full,
}

impl Basis {
    /// How many vectors it has in a space of this `dimension`.
    fn len(self, dimension: usize, k: usize) -> usize {
        match self {
            Basis::None => 0,
            Basis::Reduced => k,
            Basis::Full => dimension,
        }
    }
}

/// Why a matrix has no such decomposition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A pivot is exactly zero.
    Singular,
    /// A pivot is not positive.
    NotPositiveDefinite,
    /// An entry is infinite or NaN.
    NotFinite,
    /// An iteration did not settle.
    NoConvergence,
}

/// One of a problem's results. It lies in row-major order, with a complex number's real part first.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its extents.
    pub shape: Vec<usize>,
    /// Whether it is complex.
    pub is_complex: bool,
}

impl Part {
    /// How many `f64`s it takes.
    pub fn words(&self) -> usize {
        self.shape.iter().product::<usize>() << usize::from(self.is_complex)
    }
}

/// The most results that a problem has.
pub const MOST_PARTS: usize = 3;

/// The scratch memory for one thread.
pub struct Workspace(MemBuffer);

/// A method, and the kind of matrix that it is for.
#[derive(Clone, Copy, Debug)]
pub struct Problem {
    /// What to find. Only `Qr` and `Svd` take matrices that are not square.
    pub method: Method,
    /// The rows and the columns.
    pub shape: [usize; 2],
    /// Whether the matrix is complex.
    pub is_complex: bool,
}

impl Problem {
    /// Its results, in order.
    pub fn parts(&self) -> Vec<Part> {
        let ([m, n], k) = (self.shape, self.shape[0].min(self.shape[1]));
        let part = |shape: &[usize], is_complex| Part { shape: shape.into(), is_complex };
        let (alike, real) = (|s: &[usize]| part(s, self.is_complex), |s: &[usize]| part(s, false));
        match self.method {
            Method::Cholesky | Method::Inverse => vec![alike(&[n, n])],
            Method::Solve { sides } => vec![alike(&[n, sides])],
            Method::Determinant => vec![alike(&[]), alike(&[]), real(&[])],
            Method::Qr(Basis::None) => vec![alike(&[k, n])],
            Method::Qr(q) => vec![alike(&[q.len(m, k), n]), alike(&[m, q.len(m, k)])],
            Method::Svd(Basis::None) | Method::Eigh { vectors: false } => vec![real(&[k])],
            Method::Svd(x) => vec![real(&[k]), alike(&[m, x.len(m, k)]), alike(&[x.len(n, k), n])],
            Method::Eigh { vectors: true } => vec![real(&[n]), alike(&[n, n])],
            Method::Eig { vectors: false } => vec![part(&[n], true)],
            Method::Eig { vectors: true } => vec![part(&[n], true), part(&[n, n], true)],
        }
    }

    /// Roughly how many cycles it takes.
    pub fn cycles(&self) -> f64 {
        let [m, n] = self.shape.map(|extent| extent as f64);
        let (passes, width) = match self.method {
            Method::Cholesky | Method::Determinant | Method::Inverse => (1.0, n),
            Method::Solve { sides } => (1.0, n + sides as f64),
            Method::Qr(_) => (2.0, n),
            Method::Eigh { .. } | Method::Svd(_) => (8.0, n),
            Method::Eig { .. } => (25.0, n),
        };
        let per_entry = (10.0 + 0.2 * m.min(n)) * if self.is_complex { 3.0 } else { 1.0 };
        passes * (50.0 + m * width * per_entry)
    }

    /// The working memory that [`run`](Self::run) needs, or the size that was refused.
    pub fn workspace(&self) -> Result<Workspace, usize> {
        let needed = if self.is_complex { self.scratch::<c64>() } else { self.scratch::<f64>() };
        MemBuffer::try_new(needed).map(Workspace).map_err(|_| needed.size_bytes())
    }

    /// Fills `parts` from the row-major matrix `a`, and from `b` if the method has one. After a
    /// failure they are all NaN.
    pub fn run(
        &self,
        [a, b]: [&[f64]; 2],
        parts: &mut [&mut [f64]; MOST_PARTS],
        workspace: &mut Workspace,
    ) -> Result<(), Failure> {
        let stack = MemStack::new(&mut workspace.0);
        let is_finite = || a.iter().all(|x| x.is_finite());
        let outcome = match self.method {
            // These iterate, and might never stop.
            Method::Eig { .. } if !is_finite() => Err(Failure::NotFinite),
            Method::Svd(_) if a.iter().any(|x| x.is_nan()) => Err(Failure::NoConvergence),
            Method::Svd(_) | Method::Eigh { .. } | Method::Cholesky if !self.reads_finite(a) => {
                parts.iter_mut().for_each(|part| part.fill(f64::NAN));
                Ok(())
            }
            _ if self.is_complex => self.run_as::<c64>([a, b], parts, stack),
            _ => self.run_as::<f64>([a, b], parts, stack),
        };
        outcome.inspect_err(|_| parts.iter_mut().for_each(|part| part.fill(f64::NAN)))
    }

    /// Whether every entry of `a` that the method reads is finite.
    fn reads_finite(&self, a: &[f64]) -> bool {
        let is_lower = matches!(self.method, Method::Cholesky | Method::Eigh { .. });
        let words = 1 + usize::from(self.is_complex);
        a.chunks_exact((self.shape[1] * words).max(1)).enumerate().all(|(i, row)| {
            row[..if is_lower { (i + 1) * words } else { row.len() }].iter().all(|x| x.is_finite())
        })
    }

    fn scratch<T: Entry>(&self) -> StackReq {
        let [m, n] = self.shape;
        match self.method {
            Method::Cholesky => triangular::cholesky_scratch::<T>(n),
            Method::Solve { sides } => triangular::lu_scratch::<T>(n, sides),
            Method::Inverse => triangular::lu_scratch::<T>(n, n),
            Method::Determinant => triangular::lu_scratch::<T>(n, 0),
            Method::Qr(basis) => orthogonal::qr_scratch::<T>(m, n, basis),
            Method::Svd(basis) => orthogonal::svd_scratch::<T>(m, n, basis),
            Method::Eigh { vectors } => eigen::hermitian_scratch::<T>(n, vectors),
            Method::Eig { vectors } => eigen::general_scratch::<T>(n, vectors),
        }
    }

    fn run_as<T: Entry>(
        &self,
        [a, b]: [&[f64]; 2],
        [x, y, z]: &mut [&mut [f64]; MOST_PARTS],
        stack: &mut MemStack,
    ) -> Result<(), Failure> {
        let [m, n] = self.shape;
        let (entries, a) = (cast::<T>(a), MatRef::<T>::from_row_major_slice(cast(a), m, n));
        match self.method {
            Method::Cholesky => by_side!(
                n,
                N => small::cholesky::<T, N>(entries, cast_mut(x))?,
                triangular::cholesky(a, cast_mut(x), stack)?
            ),
            Method::Solve { sides } => by_side!(
                n,
                N => small::Lu::<T, N>::of(entries)?.solve(Some(cast(b)), cast_mut(x)),
                {
                    let b = MatRef::from_row_major_slice(cast(b), n, sides);
                    triangular::solve(a, Some(b), cast_mut(x), stack)?
                }
            ),
            Method::Inverse => by_side!(
                n,
                N => small::Lu::<T, N>::of(entries)?.solve(None, cast_mut(x)),
                triangular::solve(a, None, cast_mut(x), stack)?
            ),
            Method::Determinant => {
                let found = by_side!(
                    n,
                    N => small::Lu::<T, N>::of(entries).ok().map(|lu| from_pivots(lu.pivots(), lu.swaps)),
                    triangular::determinant(a, stack)
                );
                let singular = (T::from(0.0), T::from(0.0), f64::NEG_INFINITY);
                (cast_mut(x)[0], cast_mut(y)[0], z[0]) = found.unwrap_or(singular);
            }
            Method::Qr(basis) => orthogonal::qr(a, basis, cast_mut(x), cast_mut(y), stack),
            Method::Svd(basis) => orthogonal::svd(a, basis, x, cast_mut(y), cast_mut(z), stack)?,
            Method::Eigh { .. } => eigen::hermitian(a, x, cast_mut(y), stack)?,
            Method::Eig { .. } => eigen::general(a, cast_mut(x), cast_mut(y), stack)?,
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
