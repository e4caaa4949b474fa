//! Arithmetic on sizes, whether they are a plan's symbols or one evaluation's numbers.

use super::{Size, Sizes};

/// What the decisions that shape a result's bits are written against. The planner asks them of
/// [`Sizes`], and the interpreter of [`Exact`] numbers, so the two cannot disagree.
pub trait Measure {
    type Size: Copy + PartialEq + From<i64>;

    fn mul(&self, a: Self::Size, b: Self::Size) -> Self::Size;

    /// `a / b` rounded down, for a positive `b`.
    fn div_floor(&self, a: Self::Size, b: Self::Size) -> Self::Size;

    /// `a / b` rounded up, for a positive `b`.
    fn div_ceil(&self, a: Self::Size, b: Self::Size) -> Self::Size;

    fn less(&self, a: Self::Size, b: Self::Size) -> bool;

    /// The power of two nearest to `size`.
    fn class(&self, size: Self::Size) -> f64;

    /// The value of `extent`, if a loop over it could be written out.
    fn short(&self, extent: Self::Size) -> Option<i64>;

    fn product(&self, factors: impl IntoIterator<Item = Self::Size>) -> Self::Size {
        factors.into_iter().fold(1.into(), |product, factor| self.mul(product, factor))
    }
}

impl Measure for Sizes {
    type Size = Size;

    fn mul(&self, a: Size, b: Size) -> Size {
        Sizes::mul(self, a, b)
    }

    fn div_floor(&self, a: Size, b: Size) -> Size {
        Sizes::div_floor(self, a, b)
    }

    fn div_ceil(&self, a: Size, b: Size) -> Size {
        Sizes::div_ceil(self, a, b)
    }

    fn less(&self, a: Size, b: Size) -> bool {
        Sizes::less(self, a, b)
    }

    fn class(&self, size: Size) -> f64 {
        Sizes::class(self, size)
    }

    fn short(&self, extent: Size) -> Option<i64> {
        extent.constant().filter(|&extent| extent <= super::SHORT)
    }
}

/// Sizes as plain numbers.
pub struct Exact;

impl Measure for Exact {
    type Size = i64;

    #[inline]
    fn mul(&self, a: i64, b: i64) -> i64 {
        a.wrapping_mul(b)
    }

    fn div_floor(&self, a: i64, b: i64) -> i64 {
        a.div_euclid(b)
    }

    fn div_ceil(&self, a: i64, b: i64) -> i64 {
        (a - 1).div_euclid(b) + 1
    }

    #[inline]
    fn less(&self, a: i64, b: i64) -> bool {
        a < b
    }

    #[inline]
    fn class(&self, size: i64) -> f64 {
        super::centre(size.abs()) as f64
    }

    #[inline]
    fn short(&self, extent: i64) -> Option<i64> {
        (extent <= super::SHORT).then_some(extent)
    }
}
