//! The distinct elements of an array, which are the starts of the runs in a sorted copy.

use crate::indexing::bounds::Bounds;
use crate::indexing::positions::{flat_nonzero, repeated};
use crate::indexing::take::along_axis;
use crate::indexing::write::scatter;
use crate::{Array, DType, Result, try_concat};
use fusile_ir::Scalar;

/// The distinct elements of an array, and where they are. Each part is computed when it is read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unique {
    /// The elements, sorted.
    pub values: Array,
    /// Where each first occurs, in row-major order.
    pub indices: Array,
    /// For each element of the array, its position in `values`.
    pub inverse: Array,
    /// How often each occurs.
    pub counts: Array,
}

impl Array {
    fallible! {
        /// Its distinct elements. Their number depends on the data, so this computes the array. As
        /// in the Array API, each NaN is distinct.
        ///
        /// ```
        /// # use fusile::array;
        /// let unique = array![[5, 2], [5, 5]].unique();
        /// assert_eq!((unique.values, unique.counts), (array![2, 5], array![1, 3]));
        /// assert_eq!(unique.inverse, array![[1, 0], [1, 1]]);
        /// ```
        fn unique / try_unique(&self) -> Unique = unique(self, false);
    }
}

/// The distinct elements of `x`. With `equal_nan`, all NaNs are one.
pub fn unique(x: &Array, equal_nan: bool) -> Result<Unique> {
    let (flat, len) = (x.try_reshape(-1)?, x.len());
    let order = flat.try_argsort(0)?;
    if len == 0 {
        let inverse = order.try_reshape(x.shape())?;
        return Ok(Unique { values: flat, indices: order.clone(), inverse, counts: order });
    }
    // Sorting again costs less than gathering, and most callers never need the order.
    let sorted =
        if x.dtype().is_complex() { along_axis(&flat, &order, 0) } else { flat.try_sort(0)? };
    let (before, after) = (sorted.stretch(0, 0, len - 1), sorted.stretch(0, 1, len - 1));
    let mut differs = after.try_not_equal(&before)?;
    if equal_nan {
        differs = differs.try_logical_and(before.isnan().logical_not())?;
    }
    let integers =
        |value: usize, len| Array::splat(Scalar::from_i64(DType::Int64, value as i64), &[len]);
    let starts = flat_nonzero(&try_concat(
        &[Array::splat(Scalar::from_i64(DType::Bool, 1), &[1]), differs],
        0,
    )?)?;
    let ends = try_concat(&[starts.stretch(0, 1, starts.len() - 1), integers(len, 1)], 0)?;
    let counts = ends.try_sub(&starts)?;
    let runs = repeated(&counts, len).value();
    let inverse = scatter(&integers(0, len).value(), 1, &order, &runs, None);
    Ok(Unique {
        values: along_axis(&sorted, &starts, 0),
        indices: along_axis(&order, &starts, 0),
        inverse: Bounds::below(starts.len()).hold_for(inverse).try_reshape(x.shape())?,
        counts,
    })
}
