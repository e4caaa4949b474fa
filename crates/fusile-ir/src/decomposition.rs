//! The decompositions of matrices, with NumPy's conventions.

use crate::{DType, Shape};

/// What to find of a matrix `A`, which has `m` rows and `n` columns. The lesser of the two is `k`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Decomposition {
    /// The lower triangular `L` with `A = L Lᴴ`. Only the lower triangle is read.
    Cholesky,
    /// The `X` with `A X = B`, where `B` is a second operand.
    Solve,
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
    pub fn len(self, dimension: usize, k: usize) -> usize {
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
    Singular = 1,
    /// A pivot is not positive.
    NotPositiveDefinite,
    /// An entry is infinite or NaN.
    NotFinite,
    /// An iteration did not settle.
    NoConvergence,
}

impl Failure {
    /// The `UInt8` that reports it. Success is 0.
    pub fn status(self) -> u8 {
        self as u8
    }

    /// The failure that `status` reports, if any.
    pub fn of_status(status: u8) -> Option<Failure> {
        use Failure::*;
        let all = [Singular, NotPositiveDefinite, NotFinite, NoConvergence];
        all.into_iter().find(|failure| failure.status() == status)
    }
}

impl Decomposition {
    /// Its name, for people.
    pub fn name(self) -> &'static str {
        match self {
            Decomposition::Cholesky => "cholesky",
            Decomposition::Solve => "solve",
            Decomposition::Inverse => "inv",
            Decomposition::Determinant => "det",
            Decomposition::Qr(_) => "qr",
            Decomposition::Svd(_) => "svd",
            Decomposition::Eigh { .. } => "eigh",
            Decomposition::Eig { .. } => "eig",
        }
    }

    /// Whether some matrix has no such decomposition.
    pub fn can_fail(self) -> bool {
        !matches!(self, Decomposition::Determinant | Decomposition::Qr(_))
    }

    /// The dtype and the shape of each factor of one `m` by `n` matrix of `dtype`. `B` has so many `sides`.
    pub fn factors(self, dtype: DType, [m, n]: [usize; 2], sides: usize) -> Vec<(DType, Shape)> {
        let (real, complex, k) = (dtype.real(), dtype.promote(DType::Complex64), m.min(n));
        let factors: &[(DType, &[usize])] = match self {
            Decomposition::Cholesky | Decomposition::Inverse => &[(dtype, &[n, n])],
            Decomposition::Solve => &[(dtype, &[n, sides])],
            Decomposition::Determinant => &[(dtype, &[]), (dtype, &[]), (real, &[])],
            Decomposition::Qr(Basis::None) => &[(dtype, &[k, n])],
            Decomposition::Qr(q) => &[(dtype, &[q.len(m, k), n]), (dtype, &[m, q.len(m, k)])],
            Decomposition::Svd(Basis::None) => &[(real, &[k])],
            Decomposition::Svd(x) => {
                &[(real, &[k]), (dtype, &[m, x.len(m, k)]), (dtype, &[x.len(n, k), n])]
            }
            Decomposition::Eigh { vectors: false } => &[(real, &[n])],
            Decomposition::Eigh { vectors: true } => &[(real, &[n]), (dtype, &[n, n])],
            Decomposition::Eig { vectors: false } => &[(complex, &[n])],
            Decomposition::Eig { vectors: true } => &[(complex, &[n]), (complex, &[n, n])],
        };
        factors.iter().map(|&(dtype, shape)| (dtype, shape.into())).collect()
    }
}
