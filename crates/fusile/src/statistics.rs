//! Weighted means and sums, covariances and correlations.

use crate::arguments::distinct_axes;
use crate::elementwise::by_parts;
use crate::operand::Operand;
use crate::reduce::inexact;
use crate::{Across, Array, Axes, DType, IntoOperand, Kind, Result, keepdims, try_where};

/// The covariances of up to so many variables are dot products. So few rows would leave most of a
/// matrix kernel's tile empty.
const FEW_VARIABLES: usize = 4;

impl Array {
    fallible! {
        /// The mean over `axes`, by `weights`. Those have the array's shape, or that of the axes in
        /// the order given. This computes their sum, which must not be zero.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![[1, 5], [2, 2]].average(&array![3, 1], 1), array![2.0, 2.0]);
        /// ```
        fn average / try_average(&self, weights: &Array, axes: impl Into<Axes>) -> Array =
            average(self, weights, &axes.into());
        /// `exp(x)`, scaled so that it sums to 1 over `axes`. It does not overflow.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![1000.0, 1000.0].softmax(..), array![0.5, 0.5]);
        /// ```
        fn softmax / try_softmax(&self, axes: impl Into<Axes>) -> Array = softmax(self, keepdims(axes));
        /// The covariances of the variables in the rows, in double precision. Their sums are divided
        /// by the number of columns less `correction`. A vector is one variable.
        ///
        /// ```
        /// # use fusile::array;
        /// let x = array![[0, 1, 2], [4, 2, 0]];
        /// assert_eq!(x.cov(1.0), array![[1.0, -2.0], [-2.0, 4.0]]);
        /// assert_eq!(x.corrcoef(), array![[1.0, -1.0], [-1.0, 1.0]]);
        /// ```
        fn cov / try_cov(&self, correction: f64) -> Array =
            self.try_weighted_cov(correction, None, None);
        /// [`cov`](Self::cov), where each column was observed as often as `frequencies` says, and is
        /// trusted as much as `reliabilities` does. This computes the weights, to check them.
        fn weighted_cov / try_weighted_cov(
            &self, correction: f64, frequencies: Option<&Array>, reliabilities: Option<&Array>
        ) -> Array = covariance(&in_double(self), correction, [frequencies, reliabilities])
            .map(|covariance| covariance.matrix);
        /// Pearson's correlations of the variables in the rows, in double precision.
        fn corrcoef / try_corrcoef(&self) -> Array =
            self.try_cov(1.0).and_then(|covariances| correlations(&covariances));
    }
}

fn softmax(x: &Array, axes: Axes) -> Result<Array> {
    let x = x.astype(inexact(x.dtype()));
    let powers = x.try_sub(x.try_max(axes.clone())?)?.exp();
    powers.try_div(powers.try_sum(axes)?)
}

/// `log(abs(sum(weights * exp(x))))` over `axes`, and the sign of that sum. A weight of 0 hides its element.
pub fn weighted_logsumexp(x: &Array, weights: &Array, axes: &Axes) -> Result<(Array, Array)> {
    let dtype = inexact(x.dtype().promote(weights.dtype()));
    let x = try_where(weights.try_equal(0)?, f64::NEG_INFINITY, x.astype(dtype))?;
    let shift = |axes: Axes| {
        let greatest = x.try_max(Across::axes(axes).initial(f64::NEG_INFINITY))?;
        try_where(greatest.isfinite(), &greatest, 0)
    };
    let sum =
        x.try_sub(shift(keepdims(axes.clone()))?)?.exp().try_mul(weights)?.try_sum(axes.clone())?;
    Ok((sum.abs().log().try_add(shift(axes.clone())?)?, sum.try_sign()?))
}

fn in_double(x: &Array) -> Array {
    x.astype(x.dtype().promote(DType::Float64))
}

fn average(x: &Array, weights: &Array, axes: &Axes) -> Result<Array> {
    let (mean, total) = weighted_mean(x, weights, axes)?;
    if !total.try_all(..)?.try_item::<bool>()? {
        fail!(Value, "average: the weights sum to zero");
    }
    Ok(mean)
}

/// [`Array::average`] with no check, and the sum of the weights, which broadcasts to it.
pub fn weighted_mean(x: &Array, weights: &Array, axes: &Axes) -> Result<(Array, Array)> {
    let dtype = inexact(x.dtype()).promote(weights.dtype());
    let weights = aligned(weights, x, axes)?.astype(dtype);
    let total = weights.try_sum(axes.clone())?;
    Ok((x.astype(dtype).try_mul(weights)?.try_sum(axes.clone())?.try_div(&total)?, total))
}

/// `weights` with the rank of `x`.
fn aligned(weights: &Array, x: &Array, axes: &Axes) -> Result<Array> {
    let (given, shape) = (weights.shape(), x.shape());
    if given == shape {
        return Ok(weights.clone());
    }
    let Some(listed) = &axes.listed else {
        fail!(Shape, "average: the weights {given:?} need axes, or else the shape {shape:?}");
    };
    let axes = distinct_axes("average", listed, x.ndim())?;
    if !axes.iter().map(|&axis| &shape[axis]).eq(given) {
        fail!(Shape, "average: the weights {given:?} do not fit the axes {axes:?} of {shape:?}");
    }
    let (own, added) = (Vec::from_iter(0..axes.len()), Vec::from_iter(axes.len()..x.ndim()));
    weights.try_expand_dims(added)?.try_move_axes(own, &axes[..])
}

/// The covariances of some variables.
pub struct Covariance {
    /// It has no axes if there is one variable.
    pub matrix: Array,
    /// The degrees of freedom, which may be negative.
    pub freedom: Operand<'static>,
}

/// [`Array::weighted_cov`], in the dtype of `x`.
pub fn covariance(x: &Array, correction: f64, weights: [Option<&Array>; 2]) -> Result<Covariance> {
    if x.ndim() > 2 || x.is_empty() {
        fail!(Shape, "cov: needs a vector or a matrix with elements, not {:?}", x.shape());
    }
    if x.dtype().kind() < Kind::Float {
        fail!(Type, "cov: cannot be computed in {}", x.dtype());
    }
    let observations = x.shape().last().map_or(1, |&columns| columns);
    let rows = x.try_reshape([x.len() / observations, observations])?;
    let (sums, freedom) = match checked_weights(weights, observations)? {
        None => {
            let centred = rows.try_sub(rows.try_mean(keepdims(1))?)?;
            let freedom = observations as f64 - correction;
            (products(&centred, &centred)?, Operand::Weak(freedom.into()))
        }
        Some((weights, reliabilities)) => {
            let centred = rows.try_sub(average(&rows, &weights, &keepdims(1))?)?.astype(x.dtype());
            let total = weights.try_sum(..)?;
            let lost = weights.try_mul(reliabilities)?.try_sum(..)?.try_mul(correction)?;
            let freedom = total.try_sub(lost.try_div(&total)?)?;
            (products(&centred, &centred.try_mul(weights)?)?, freedom.into())
        }
    };
    let matrix = match &freedom {
        Operand::Weak(freedom) => sums.try_div(freedom.rounded().re.max(0.0))?,
        Operand::Array(freedom) => sums.try_div(freedom.try_maximum(0)?)?,
    };
    Ok(Covariance { matrix: matrix.try_squeeze(..)?, freedom })
}

/// The weight of each of `count` observations and its reliability, if either kind is given.
fn checked_weights(
    given: [Option<&Array>; 2],
    count: usize,
) -> Result<Option<(Array, Operand<'static>)>> {
    let check = |weights: &Array| {
        if weights.shape() != [count]
            || weights.dtype().is_complex()
            || weights.try_less(0)?.try_any(..)?.try_item()?
        {
            fail!(Value, "cov: needs {count} real weights, of which none is negative");
        }
        Ok(weights.astype(DType::Float64))
    };
    let [frequencies, reliabilities] = given.map(|weights| weights.map(check).transpose());
    let (frequencies, reliabilities) = (frequencies?, reliabilities?);
    if let Some(often) = &frequencies
        && often.try_not_equal(often.try_trunc()?)?.try_any(..)?.try_item()?
    {
        fail!(Value, "cov: the frequencies must be whole numbers");
    }
    Ok(match (frequencies, reliabilities) {
        (None, None) => None,
        (Some(often), None) => Some((often, 1.0.operand())),
        (None, Some(trusted)) => Some((trusted.clone(), trusted.into())),
        (Some(often), Some(trusted)) => Some((often.try_mul(&trusted)?, trusted.into())),
    })
}

/// `rows` times the adjoint of `others`.
fn products(rows: &Array, others: &Array) -> Result<Array> {
    match rows.shape()[0] {
        ..=FEW_VARIABLES => others.try_vecdot(&rows.try_expand_dims(1)?, -1),
        _ => rows.try_matmul(&others.try_adjoint()?),
    }
}

/// `covariances` over the standard deviations, and kept from rounding past 1.
pub fn correlations(covariances: &Array) -> Result<Array> {
    if covariances.ndim() == 0 {
        return covariances.try_div(covariances);
    }
    let deviations = covariances.try_diagonal(0, 0, 1)?.real().sqrt();
    let ratios = covariances.try_div(deviations.try_expand_dims(1)?)?.try_div(&deviations)?;
    by_parts(&ratios, |part| part.try_clip(-1, 1))
}
