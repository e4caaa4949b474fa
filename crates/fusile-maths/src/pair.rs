//! Twice a float's precision, as an unevaluated sum of two.

use super::Machine;
use super::num::Num;
use super::polynomial::Table;
use std::ops;

/// `high + low`, where `low` is of the order of `high`'s rounding error.
pub struct Pair<'m, M: Machine> {
    pub high: Num<'m, M>,
    pub low: Num<'m, M>,
}

impl<M: Machine> Clone for Pair<'_, M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M: Machine> Copy for Pair<'_, M> {}

impl<'m, M: Machine> Pair<'m, M> {
    /// The first two parts of a split constant, at the width of `x`.
    pub fn constant(parts: &Table, x: Num<'m, M>) -> Self {
        Pair { high: x.like(parts.of(x)[0]), low: x.like(parts.of(x)[1]) }
    }

    /// `a * b`, exactly.
    pub fn product(a: Num<'m, M>, b: Num<'m, M>) -> Self {
        let high = a * b;
        Pair { high, low: a.fma(b, -high) }
    }

    /// `a + b`, exactly.
    pub fn sum(a: Num<'m, M>, b: Num<'m, M>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Pair { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// `large + small`, exactly, where `large` is 0 or has at least the exponent of `small`.
    pub fn ordered_sum(large: Num<'m, M>, small: Num<'m, M>) -> Self {
        let high = large + small;
        Pair { high, low: (large - high) + small }
    }

    /// `self + small`, under the condition of [`ordered_sum`](Self::ordered_sum).
    pub fn plus_smaller(self, small: Self) -> Self {
        Pair::ordered_sum(self.high, small.high).plus_low(self.low + small.low)
    }

    /// Adds a term that is too small to matter to `high`.
    pub fn plus_low(self, term: Num<'m, M>) -> Self {
        Pair { high: self.high, low: self.low + term }
    }

    pub fn map(self, exact: impl Fn(Num<'m, M>) -> Num<'m, M>) -> Self {
        Pair { high: exact(self.high), low: exact(self.low) }
    }

    pub fn rounded(self) -> Num<'m, M> {
        self.high + self.low
    }
}

impl<'m, M: Machine> ops::Mul<Num<'m, M>> for Pair<'m, M> {
    type Output = Self;

    fn mul(self, factor: Num<'m, M>) -> Self {
        let Pair { high, low } = Pair::product(self.high, factor);
        Pair { high, low: self.low.fma(factor, low) }
    }
}

impl<M: Machine> ops::Mul for Pair<'_, M> {
    type Output = Self;

    fn mul(self, factor: Self) -> Self {
        let Pair { high, low } = self * factor.high;
        Pair { high, low: self.high.fma(factor.low, low) }
    }
}
