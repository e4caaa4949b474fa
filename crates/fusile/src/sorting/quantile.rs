//! Medians and quantiles, which are read from sorted lines.

use super::sort;
use crate::indexing::take::along_axis;
use crate::reduce::accumulator;
use crate::{Array, Axes, DType, Result, try_where};
use fusile_ir::Shape;

/// What a quantile is when it falls between two elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Between {
    /// On the line through them.
    Linear,
    /// The lesser.
    Lower,
    /// The greater.
    Higher,
    /// The nearer, or the one at an even position.
    Nearest,
    /// Halfway along the line through them.
    Midpoint,
    /// Their mean, which is `Midpoint` but for rounding and infinities.
    Mean,
}

impl Array {
    fallible! {
        /// The middle element over `axes`, or the mean of the middle two, or NaN if there is one.
        ///
        /// ```
        /// # use fusile::array;
        /// let x = array![[3, 1, 2], [4, 8, 5]];
        /// assert_eq!(x.median(1), array![2.0, 5.0]);
        /// assert_eq!(x.quantile(0.1, ..).item::<f64>(), 1.5);
        /// ```
        fn median / try_median(&self, axes: impl Into<Axes>) -> Array =
            one(self, 0.5, &axes.into(), Between::Mean, false);
        /// The value that is `fraction` of the way through the sorted elements over `axes`,
        /// interpolated linearly, or NaN if there is one.
        fn quantile / try_quantile(&self, fraction: f64, axes: impl Into<Axes>) -> Array =
            one(self, fraction, &axes.into(), Between::Linear, false);
        /// [`median`](Self::median), passing over NaN.
        fn nanmedian / try_nanmedian(&self, axes: impl Into<Axes>) -> Array =
            one(self, 0.5, &axes.into(), Between::Mean, true);
        /// [`quantile`](Self::quantile), passing over NaN.
        fn nanquantile / try_nanquantile(&self, fraction: f64, axes: impl Into<Axes>) -> Array =
            one(self, fraction, &axes.into(), Between::Linear, true);
    }
}

fn one(x: &Array, fraction: f64, axes: &Axes, between: Between, skips_nan: bool) -> Result<Array> {
    if !(0.0..=1.0).contains(&fraction) {
        fail!(Value, "quantile: the fraction must be from 0 to 1, not {fraction}");
    }
    quantiles(x, &Array::scalar(fraction), axes, between, skips_nan)
}

/// The quantiles of `x` over `axes`, after the axes of `fractions`, which are from 0 to 1.
pub fn quantiles(
    x: &Array,
    fractions: &Array,
    axes: &Axes,
    between: Between,
    skips_nan: bool,
) -> Result<Array> {
    if x.dtype().is_complex() {
        fail!(Type, "quantile: complex numbers have no order");
    }
    crate::device::common("quantile", [&x.base, &fractions.base])?;
    let over = axes.resolve("quantile", x.ndim())?;
    let (reduced, kept): (Vec<_>, Vec<_>) =
        (0..x.ndim()).partition(|&axis| over.iter().any(|a| a == axis));
    let count = |axes: &[usize]| axes.iter().map(|&axis| x.shape()[axis]).product::<usize>();
    let (lines, len) = (count(&kept), count(&reduced));
    let extent =
        |axis| if kept.contains(&axis) { Some(x.shape()[axis]) } else { axes.keep.then_some(1) };
    let shape: Shape =
        fractions.shape().iter().copied().chain((0..x.ndim()).filter_map(extent)).collect();
    let inexact = if x.dtype().is_float() { x.dtype() } else { DType::Float64 };
    if len == 0 {
        return Ok(x.try_mean(axes.clone())?.try_broadcast_to(&shape[..])?.copy());
    }

    let rows = x.try_permute_dims([kept, reduced].concat())?.try_reshape([lines, len])?;
    let sorted = sort(&rows, (-1).into(), false)?;
    // NaNs are last, so those that are skipped only shorten their line.
    let last = match skips_nan {
        true => {
            rows.isnan().logical_not().try_sum(crate::keepdims(1))?.try_sub(1)?.try_maximum(0)?
        }
        false => Array::scalar(len as i64 - 1),
    };
    let place = fractions.astype(DType::Float64).try_reshape(-1)?.try_mul(&last)?;
    let at = |place: &Array| -> Result<Array> {
        let place = place.astype(DType::Int64).try_clip(0, len as i64 - 1)?;
        Ok(along_axis(&sorted, &place.try_broadcast_to([lines, fractions.len()])?, 1))
    };
    let (below, above) = (place.try_floor()?, place.try_ceil()?);
    let next = below.try_add(1)?.try_minimum(&last)?;
    let line = |weight: Array| {
        interpolate(&at(&below)?.astype(inexact), &at(&next)?.astype(inexact), &weight)
    };
    let mut values = match between {
        Between::Lower => at(&below)?,
        Between::Higher => at(&above)?,
        Between::Nearest => at(&place.round())?,
        Between::Mean => {
            let wide = accumulator(inexact);
            let (low, high) = (at(&below)?.astype(wide), at(&above)?.astype(wide));
            try_where(below.try_equal(&above)?, &low, low.try_add(high)?.try_div(2)?)?
                .astype(inexact)
        }
        Between::Midpoint => line(above.try_sub(&below)?.try_div(2)?)?,
        Between::Linear => line(place.try_sub(&below)?)?,
    };
    if x.dtype().is_float() && !skips_nan {
        let greatest = sorted.stretch(1, len - 1, 1);
        values = try_where(greatest.isnan(), &greatest, values)?;
    }
    values.t().try_reshape(&shape[..])
}

/// Starting from the nearer end makes it exact at both, and monotonic.
fn interpolate(low: &Array, high: &Array, weight: &Array) -> Result<Array> {
    let (rise, is_past_half) = (high.try_sub(low)?, weight.try_greater_equal(0.5)?);
    let offset = try_where(&is_past_half, weight.try_sub(1)?, weight)?.astype(low.dtype());
    try_where(&is_past_half, high, low)?.try_add(rise.try_mul(offset)?)
}
