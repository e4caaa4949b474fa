//! Decompositions, solutions and norms of matrices, with NumPy's conventions.
//!
//! ```
//! use fusile::{ErrorKind, array, linalg};
//!
//! let a = array![[4.0, 2.0], [2.0, 5.0]];
//! assert_eq!(linalg::cholesky(&a), array![[2.0, 0.0], [1.0, 2.0]]);
//! assert_eq!(linalg::solve(&a, &array![8.0, 12.0]), array![1.0, 2.0]);
//! assert_eq!(linalg::det(&a).item::<f64>(), 16.0);
//!
//! let error = linalg::try_inv(&array![[1, 2], [2, 4]]).unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::LinAlg);
//! ```
//!
//! A matrix is an array's last two axes, and any others number a stack of them. A decomposition
//! that can fail is computed at the call. It works in double precision where the device has that, and
//! single-precision input gets its results rounded. Norms and products are ordinary array operations.

mod derived;
mod norm;
mod products;
pub(crate) mod stack;

pub use derived::{LeastSquares, cond, lstsq, matrix_rank, pinv};
pub use derived::{try_cond, try_lstsq, try_matrix_rank, try_pinv};
pub use norm::{MatrixNorm, matrix_norm, try_matrix_norm, try_vector_norm, vector_norm};
pub use products::{cross, matrix_power, multi_dot, trace};
pub use products::{try_cross, try_matrix_power, try_multi_dot, try_trace};

use crate::shape::broadcast_shapes;
use crate::{Array, Result};
use fusile_ir::{Basis, Decomposition};
use stack::{decompose, factorise, square};

/// The factors of `q.matmul(&r)`.
#[derive(Clone, Debug)]
pub struct Qr {
    /// Its columns are orthonormal.
    pub q: Array,
    /// It is upper triangular, with a real diagonal.
    pub r: Array,
}

/// The factors of `u · diag(s) · vh`.
#[derive(Clone, Debug)]
pub struct Svd {
    /// The left singular vectors, as columns.
    pub u: Array,
    /// The singular values, from the greatest down.
    pub s: Array,
    /// The conjugates of the right singular vectors, as rows.
    pub vh: Array,
}

/// Eigenvalues, and a vector for each.
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues.
    pub values: Array,
    /// The eigenvectors, as columns of length 1.
    pub vectors: Array,
}

/// A determinant, in a form that cannot overflow.
#[derive(Clone, Debug)]
pub struct LogDeterminant {
    /// The determinant over its magnitude, or 0.
    pub sign: Array,
    /// The natural logarithm of its magnitude.
    pub logarithm: Array,
}

fallible! {
    /// The lower triangular `L` for which `L Lᴴ` is `a`. Only the lower triangle of `a` is read.
    fn cholesky / try_cholesky(a: &Array) -> Array =
        decompose("cholesky", Decomposition::Cholesky, a).map(|[factor]| factor);
    /// The `x` for which `a.matmul(&x)` is `b`. That is a vector if it has one axis, and otherwise
    /// a stack of matrices.
    fn solve / try_solve(a: &Array, b: &Array) -> Array = solution(a, b);
    /// The inverse.
    fn inv / try_inv(a: &Array) -> Array = decompose("inv", Decomposition::Inverse, a).map(|[x]| x);
    /// The determinant.
    fn det / try_det(a: &Array) -> Array = decompose("det", Decomposition::Determinant, a).map(|[x]| x);
    /// The determinant's sign and logarithm.
    fn slogdet / try_slogdet(a: &Array) -> LogDeterminant =
        decompose("slogdet", Decomposition::Determinant, a)
            .map(|[_, sign, logarithm]| LogDeterminant { sign, logarithm });
    /// The QR decomposition. If it is `complete`, `q` is square; otherwise it has at most as many
    /// columns as `a`.
    fn qr / try_qr(a: &Array, complete: bool) -> Qr =
        decompose("qr", Decomposition::Qr(basis(complete)), a).map(|[r, q]| Qr { q, r });
    /// The `r` of [`qr`] alone.
    fn qr_triangle / try_qr_triangle(a: &Array) -> Array =
        decompose("qr", Decomposition::Qr(Basis::None), a).map(|[r]| r);
    /// The singular value decomposition. If it is `complete`, `u` and `vh` are square; otherwise
    /// they have one vector for each value.
    fn svd / try_svd(a: &Array, complete: bool) -> Svd = singular("svd", a, complete);
    /// The singular values, from the greatest down.
    fn svdvals / try_svdvals(a: &Array) -> Array = singular_values("svdvals", a);
    /// The rising eigenvalues of a Hermitian matrix, and its vectors. Only the lower triangle is read.
    fn eigh / try_eigh(a: &Array) -> Eigen = eigen("eigh", Decomposition::Eigh { vectors: true }, a);
    /// The values of [`eigh`] alone.
    fn eigvalsh / try_eigvalsh(a: &Array) -> Array =
        decompose("eigvalsh", Decomposition::Eigh { vectors: false }, a).map(|[values]| values);
    /// The eigenvalues of any square matrix, in no order, and its right vectors. Both are complex.
    fn eig / try_eig(a: &Array) -> Eigen = eigen("eig", Decomposition::Eig { vectors: true }, a);
    /// The values of [`eig`] alone.
    fn eigvals / try_eigvals(a: &Array) -> Array =
        decompose("eigvals", Decomposition::Eig { vectors: false }, a).map(|[values]| values);
}

fn basis(complete: bool) -> Basis {
    if complete { Basis::Full } else { Basis::Reduced }
}

fn singular(name: &str, a: &Array, complete: bool) -> Result<Svd> {
    decompose(name, Decomposition::Svd(basis(complete)), a).map(|[s, u, vh]| Svd { u, s, vh })
}

fn singular_values(name: &str, a: &Array) -> Result<Array> {
    decompose(name, Decomposition::Svd(Basis::None), a).map(|[s]| s)
}

fn eigen(name: &str, method: Decomposition, a: &Array) -> Result<Eigen> {
    decompose(name, method, a).map(|[values, vectors]| Eigen { values, vectors })
}

fn solution(a: &Array, b: &Array) -> Result<Array> {
    let (stack, n) = square("solve", a)?;
    let (b_stack, sides) = match *b.shape() {
        [rows] if rows == n => return solution(a, &b.try_expand_dims(1)?)?.try_squeeze(-1),
        [ref stack @ .., rows, sides] if rows == n => (stack, sides),
        _ => fail!(
            Shape,
            "solve: cannot solve {:?} for {:?}, which must be a vector of {n} or have {n} rows. \
             For a stack of vectors, give it a last axis of 1.",
            a.shape(),
            b.shape()
        ),
    };
    if stack.is_empty() && !b_stack.is_empty() {
        // The one matrix is factored once, for all of the columns.
        let rows_first = b.try_move_axes(-2, 0)?;
        let columns = rows_first.try_reshape([n, b_stack.iter().product::<usize>() * sides])?;
        return solution(a, &columns)?.try_reshape(rows_first.shape())?.try_move_axes(0, -2);
    }
    let stack = broadcast_shapes("solve", [stack, b_stack])?;
    let spread = |x: &Array, columns| x.try_broadcast_to([&stack[..], &[n, columns]].concat());
    let (a, b) = (spread(a, n)?, spread(b, sides)?);
    let method = Decomposition::Solve;
    factorise("solve", method, &a, Some(&b))?.checked("solve", method).map(|[x]| x)
}
