//! What singular values give: ranks, pseudo-inverses, least squares and condition numbers.

use super::norm::{MatrixNorm, of_matrices, of_vectors, squared_magnitude};
use super::stack::{factorise, inexact, matrices, result_dtype, square, widest};
use super::{Svd, singular, singular_values};
use crate::{Array, DType, Result, keepdims, s, try_where};
use fusile_ir::Decomposition;

/// The answer to a least-squares problem.
#[derive(Clone, Debug)]
pub struct LeastSquares {
    /// The shortest `x` that makes `a.matmul(&x) - b` as short as can be.
    pub solution: Array,
    /// That difference's squared length, for each column of `b`. It is empty unless `a` has more
    /// rows than columns, and full rank.
    pub residuals: Array,
    /// How many singular values counted.
    pub rank: usize,
    /// Those of `a`.
    pub singular_values: Array,
}

fallible! {
    /// How many singular values are greater than `tolerance` times the greatest. That may differ
    /// along the stack, and is by default the longer side times the dtype's epsilon.
    fn matrix_rank / try_matrix_rank(a: &Array, tolerance: Option<&Array>) -> Array =
        singular_values("matrix_rank", a).and_then(|s| significant(a, &s, tolerance)?.try_sum(-1));
    /// The pseudo-inverse, from the singular values that [`matrix_rank`] would count.
    fn pinv / try_pinv(a: &Array, tolerance: Option<&Array>) -> Array = pseudo_inverse(a, tolerance);
    /// Solves one matrix for a vector or for the columns of a matrix, as nearly as can be.
    /// `tolerance` is [`matrix_rank`]'s, but by default that of double precision.
    ///
    /// ```
    /// # use fusile::{array, linalg};
    /// let line = linalg::lstsq(&array![[0, 1], [1, 1], [2, 1]], &array![1, 3, 5], None);
    /// assert!((line.solution - array![2, 1]).abs().max(..).item::<f64>() < 1e-14);
    /// ```
    fn lstsq / try_lstsq(a: &Array, b: &Array, tolerance: Option<f64>) -> LeastSquares =
        least_squares(a, b, tolerance);
    /// The norm of each matrix times that of its inverse, which is infinite if it has none.
    fn cond / try_cond(a: &Array, norm: MatrixNorm) -> Array = condition(a, norm);
}

/// Which of the singular values `s` of `a` count.
fn significant(a: &Array, s: &Array, tolerance: Option<&Array>) -> Result<Array> {
    let greatest = of_vectors(s, f64::INFINITY, keepdims(-1))?;
    let cutoff = match tolerance {
        Some(tolerance) => greatest.try_mul(tolerance.try_expand_dims(-1)?)?,
        None => {
            let [rows, columns] = matrices("matrix_rank", a)?.1;
            let epsilon =
                if s.dtype() == DType::Float32 { f32::EPSILON.into() } else { f64::EPSILON };
            greatest.try_mul(rows.max(columns) as f64 * epsilon)?
        }
    };
    s.try_greater(cutoff)
}

/// `V S⁺ y`.
fn apply_inverse(svd: &Svd, counts: &Array, y: &Array) -> Result<Array> {
    let weights = try_where(counts, svd.s.reciprocal(), 0)?.try_expand_dims(-1)?;
    svd.vh.try_adjoint()?.try_matmul(&weights.try_mul(y)?)
}

fn pseudo_inverse(a: &Array, tolerance: Option<&Array>) -> Result<Array> {
    let svd = singular("pinv", a, false)?;
    apply_inverse(&svd, &significant(a, &svd.s, tolerance)?, &svd.u.try_adjoint()?)
}

fn least_squares(a: &Array, b: &Array, tolerance: Option<f64>) -> Result<LeastSquares> {
    let (rows, columns) = match (a.shape(), b.shape()) {
        (&[rows, columns], &[len] | &[len, _]) if len == rows => (rows, columns),
        (a, b) => fail!(
            LinAlg,
            "lstsq: Incompatible dimensions {a:?} and {b:?}: it needs a matrix, and a vector or \
             matrix with as many rows"
        ),
    };
    let dtype = result_dtype("lstsq", a, Some(b))?;
    let sides = if b.ndim() == 1 { b.try_expand_dims(1)? } else { b.clone() };
    let [a, sides] = [a, &sides].map(|x| x.astype(widest(inexact(x.dtype()), a.device())));

    let svd = singular("lstsq", &a, false)?;
    let counts = significant(&a, &svd.s, tolerance.map(Array::scalar).as_ref())?;
    let rank = counts.try_sum(..)?.try_item::<i64>()? as usize;
    let x = apply_inverse(&svd, &counts, &svd.u.try_adjoint()?.try_matmul(&sides)?)?;
    let residuals = squared_magnitude(&sides.try_sub(a.try_matmul(&x)?)?)?.try_sum(0)?;
    let is_determined = rows > columns && rank == columns;
    Ok(LeastSquares {
        solution: if b.ndim() == 1 { x.try_squeeze(1)? } else { x }.astype(dtype),
        residuals: if is_determined { residuals } else { residuals.try_slice(s![..0])? }
            .astype(dtype.real()),
        rank,
        singular_values: svd.s.astype(dtype.real()),
    })
}

fn condition(a: &Array, norm: MatrixNorm) -> Result<Array> {
    if matrices("cond", a)?.1.contains(&0) {
        fail!(LinAlg, "cond: the matrices of {:?} are empty", a.shape());
    }
    let ratio = match norm {
        MatrixNorm::Order(order @ (2.0 | -2.0)) => {
            let s = singular_values("cond", a)?;
            let (greatest, least) = (s.try_max(-1)?, s.try_min(-1)?);
            if order > 0.0 { greatest.try_div(least)? } else { least.try_div(greatest)? }
        }
        MatrixNorm::Nuclear => {
            square("cond", a)?;
            let s = singular_values("cond", a)?;
            s.try_sum(-1)?.try_mul(s.reciprocal().try_sum(-1)?)?
        }
        _ => {
            // A singular matrix's inverse is NaN.
            let [inverse] = factorise("cond", Decomposition::Inverse, a, None)?.unchecked;
            of_matrices("cond", a, norm)?.try_mul(of_matrices("cond", &inverse, norm)?)?
        }
    };
    let is_singular = ratio.isnan().try_logical_and(a.isnan().try_any([-2, -1])?.logical_not())?;
    try_where(is_singular, f64::INFINITY, ratio)
}
