//! Multiply-add, division and square root: the machine's own, or exact ones made up where it lacks
//! the [ability](super::Abilities).
//!
//! So no formula knows which machine it is on, and all get the same bits. Each repair works on operands
//! scaled to where nothing can overflow or underflow.

mod fused;
mod quotient;
mod scale;

use super::Machine;
use super::num::{Num, Operand};
use fusile_ir::primitive::{Binary, Unary};
use std::ops;

impl<'m, M: Machine> Num<'m, M> {
    /// The correctly rounded square root.
    pub fn sqrt(self) -> Self {
        match self.machine.abilities().rounds_quotients {
            true => self.unary(Unary::Sqrt),
            false => quotient::sqrt(self),
        }
    }

    fn quotient(self, divisor: Self) -> Self {
        match self.machine.abilities().rounds_quotients || !self.dtype().is_float() {
            true => self.binary(Binary::Div, divisor),
            false => quotient::divide(self, divisor),
        }
    }

    /// `self * factor + addend` with one rounding.
    pub fn fma(self, factor: impl Operand<'m, M>, addend: impl Operand<'m, M>) -> Self {
        let (factor, addend) = (self.like(factor), self.like(addend));
        match self.machine.abilities().fuses[self.by_width(0, 1)] {
            true => self.with(self.machine.fma(self.value, factor.value, addend.value)),
            false => fused::fma(self, factor, addend),
        }
    }
}

impl<'m, M: Machine, R: Operand<'m, M>> ops::Div<R> for Num<'m, M> {
    type Output = Self;

    fn div(self, right: R) -> Self {
        self.quotient(self.like(right))
    }
}

impl<'m, M: Machine> ops::Div<Num<'m, M>> for f64 {
    type Output = Num<'m, M>;

    fn div(self, right: Num<'m, M>) -> Num<'m, M> {
        right.like(self).quotient(right)
    }
}
