//! Comparison within a tolerance.

use crate::operand::result_type;
use crate::{Array, IntoOperand, Result};

impl Array {
    fallible! {
        /// Whether each element is within `absolute + relative * |reference|` of `reference`. An
        /// infinity is close only to itself, and NaN to nothing.
        fn isclose / try_isclose(&self, reference: &Array, relative: impl IntoOperand, absolute: impl IntoOperand)
            -> Array = isclose(self, reference, relative, absolute);
        /// Whether every element [is close](Self::isclose). This computes the answer.
        ///
        /// ```
        /// # use fusile::array;
        /// assert!((array![0.1] + 0.2).allclose(&array![0.3], 1e-15, 0.0));
        /// assert!(!array![1.0].allclose(&array![1.1], 0.0, 0.05));
        /// ```
        fn allclose / try_allclose(&self, reference: &Array, relative: impl IntoOperand, absolute: impl IntoOperand)
            -> bool = isclose(self, reference, relative, absolute).and_then(|close| close.try_all(..)?.try_item());
    }
}

fn isclose(
    x: &Array,
    reference: &Array,
    relative: impl IntoOperand,
    absolute: impl IntoOperand,
) -> Result<Array> {
    let inexact = result_type([reference.dtype()].into_iter(), [1.0.into()].into_iter());
    let reference = reference.astype(inexact);
    let bound = reference.abs().try_mul(relative)?.try_add(absolute)?;
    let is_near = x.try_sub(&reference)?.abs().try_less_equal(bound)?;
    is_near.try_logical_and(reference.isfinite())?.try_logical_or(x.try_equal(&reference)?)
}
