//! Norms of vectors and of matrices.

use super::singular_values;
use super::stack::{inexact, matrices};
use crate::{Array, Axes, Result};

/// A way to measure a matrix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MatrixNorm {
    /// The square root of the sum of its entries' squared magnitudes.
    Frobenius,
    /// The sum of its singular values.
    Nuclear,
    /// The greatest sum of a column's magnitudes (1), of a row's (infinity), or singular value (2).
    /// A negative order gives the least.
    Order(f64),
}

fallible! {
    /// The norm of `order` over `axes`: 0 counts what is not zero, and the infinities give the
    /// greatest and least magnitudes.
    ///
    /// ```
    /// # use fusile::{array, linalg};
    /// assert_eq!(linalg::vector_norm(&array![[3, 4], [0, -2]], 2.0, 1), array![5.0, 2.0]);
    /// ```
    fn vector_norm / try_vector_norm(x: &Array, order: f64, axes: impl Into<Axes>) -> Array =
        of_vectors(x, order, axes.into());
    /// The norm of each matrix.
    fn matrix_norm / try_matrix_norm(a: &Array, norm: MatrixNorm) -> Array =
        of_matrices("matrix_norm", a, norm);
}

pub(super) fn of_vectors(x: &Array, order: f64, axes: Axes) -> Result<Array> {
    let x = x.astype(inexact(x.dtype()));
    match order {
        2.0 => Ok(squared_magnitude(&x)?.try_sum(axes)?.sqrt()),
        1.0 => x.abs().try_sum(axes),
        0.0 => x.try_not_equal(0)?.astype(x.dtype().real()).try_sum(axes),
        // The sum of nothing is 0, as its greatest magnitude should be.
        f64::INFINITY if x.is_empty() => x.abs().try_sum(axes),
        f64::INFINITY => x.abs().try_max(axes),
        f64::NEG_INFINITY => x.abs().try_min(axes),
        _ => x.abs().try_pow(order)?.try_sum(axes)?.try_pow(order.recip()),
    }
}

pub(super) fn squared_magnitude(x: &Array) -> Result<Array> {
    let real = x.real().square();
    if x.dtype().is_complex() { real.try_add(x.imag().square()) } else { Ok(real) }
}

pub(super) fn of_matrices(name: &str, a: &Array, norm: MatrixNorm) -> Result<Array> {
    matrices(name, a)?;
    let order = match norm {
        MatrixNorm::Frobenius => return of_vectors(a, 2.0, [-2, -1].into()),
        MatrixNorm::Nuclear => return singular_values(name, a)?.try_sum(-1),
        MatrixNorm::Order(order) => order,
    };
    let candidates = match order.abs() {
        1.0 => of_vectors(a, 1.0, (-2).into())?,
        2.0 => singular_values(name, a)?,
        f64::INFINITY => of_vectors(a, 1.0, (-1).into())?,
        _ => fail!(Value, "{name}: a matrix has no norm of order {order}. Use ±1, ±2 or ±inf."),
    };
    of_vectors(&candidates, f64::INFINITY.copysign(order), (-1).into())
}
