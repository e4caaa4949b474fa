//! Polynomials, as vectors of coefficients with the highest power's first.

use crate::indexing::key::with_trailing_axes;
use crate::linalg::try_lstsq;
use crate::reduce::inexact;
use crate::scan::{ScanOptions, cumulative};
use crate::{Array, DType, Result};
use fusile_ir::{Reduction, Scalar};

impl Array {
    fallible! {
        /// At each element, the polynomial with these `coefficients` along their first axis.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![0, 1, 2].polyval(&array![3, 0, 1]), array![1, 4, 13]);
        /// ```
        fn polyval / try_polyval(&self, coefficients: &Array) -> Array = horner(self, coefficients);
        /// The coefficients of the polynomial of this `degree` that comes nearest to `values` at these
        /// points. `weights` scale the errors, and each column of a matrix of values is fitted alone.
        ///
        /// ```
        /// # use fusile::array;
        /// let line = array![0, 1, 2].polyfit(&array![1, 3, 5], 1, None);
        /// assert!(line.allclose(&array![2, 1], 1e-14, 0));
        /// ```
        fn polyfit / try_polyfit(&self, values: &Array, degree: usize, weights: Option<&Array>) -> Array =
            fit_polynomial(self, values, degree, weights, None).map(|(coefficients, _)| coefficients);
        /// The Vandermonde matrix of this vector: `columns` powers of it, down to the zeroth.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![2, 3].vander(3), array![[4, 2, 1], [9, 3, 1]]);
        /// ```
        fn vander / try_vander(&self, columns: usize) -> Array = vandermonde(self, columns);
    }
}

fn horner(x: &Array, coefficients: &Array) -> Result<Array> {
    let Some(&count) = coefficients.shape().first() else {
        fail!(Shape, "polyval: the coefficients need an axis");
    };
    let zeros = Array::splat(Scalar::from_i64(x.dtype(), 0), x.shape());
    (0..count).try_fold(Array::whole(zeros.base.beside(&x.base)), |value, at| {
        value.try_mul(x)?.try_add(coefficients.stretch(0, at, 1).try_squeeze(0)?)
    })
}

fn vandermonde(x: &Array, columns: usize) -> Result<Array> {
    let &[rows] = x.shape() else {
        fail!(Shape, "vander: needs a vector, not the shape {:?}", x.shape());
    };
    let factors = x.try_expand_dims(1)?.try_broadcast_to([rows, columns])?;
    let dtype = Some(x.dtype().promote(DType::Int64));
    let options = ScanOptions { axis: Some(1), dtype, exclusive: true, ..ScanOptions::default() };
    cumulative(Reduction::Prod, &factors, options)?.try_flip(1)
}

/// [`Array::polyfit`], and the rank of its problem. Singular values up to `tolerance` times the
/// greatest count as zero, and by default that is the number of points times their epsilon.
pub fn fit_polynomial(
    points: &Array,
    values: &Array,
    degree: usize,
    weights: Option<&Array>,
    tolerance: Option<f64>,
) -> Result<(Array, usize)> {
    let &[count @ (1..)] = points.shape() else {
        fail!(Shape, "polyfit: needs a vector of points, not the shape {:?}", points.shape());
    };
    if !matches!(*values.shape(), [rows] | [rows, _] if rows == count)
        || weights.is_some_and(|weights| weights.shape() != [count])
    {
        fail!(Shape, "polyfit: needs a value and a weight for each of {count} points");
    }
    let [points, mut values] = [points, values].map(|x| x.astype(inexact(x.dtype())));
    let for_rows = |x: &Array, of: &Array| with_trailing_axes(x, of.ndim() - 1);
    let mut powers = vandermonde(&points, degree.saturating_add(1))?;
    if let Some(weights) = weights {
        powers = powers.try_mul(for_rows(weights, &powers))?;
        values = values.try_mul(for_rows(weights, &values))?;
    }
    // Columns of one length make the problem far better conditioned.
    let lengths = powers.try_mul(&powers)?.try_sum(0)?.sqrt();
    let tolerance = tolerance.unwrap_or(count as f64 * epsilon(points.dtype()));
    let fit = try_lstsq(&powers.try_div(&lengths)?, &values, Some(tolerance))?;
    Ok((fit.solution.try_div(for_rows(&lengths, &values))?, fit.rank))
}

fn epsilon(dtype: DType) -> f64 {
    match dtype.real() {
        DType::Float16 => half::f16::EPSILON.into(),
        DType::BFloat16 => half::bf16::EPSILON.into(),
        DType::Float32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}
