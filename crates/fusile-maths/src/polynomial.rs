//! Evaluates polynomials with few operations and short dependency chains.

use super::Machine;
use super::num::Num;

/// A list of constants for each float width.
pub struct Table {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

impl Table {
    /// The list for the width of `x`.
    pub fn of<M: Machine>(&self, x: Num<M>) -> &'static [f64] {
        x.by_width(self.single, self.double)
    }

    /// The polynomial with these coefficients, at `x`.
    ///
    /// Horner's rule takes the fewest operations, but each waits for the last. Each level of
    /// Estrin's scheme halves that chain for one more multiplication, which longer polynomials
    /// repay once or twice.
    pub fn at<'m, M: Machine>(&self, x: Num<'m, M>) -> Num<'m, M> {
        let coefficients = self.of(x);
        let pair = |terms: &[f64]| horner(x, terms.iter().map(|&term| x.like(term)));
        match coefficients.len() {
            ..=3 => pair(coefficients),
            4..=8 => horner(x * x, coefficients.chunks(2).map(pair)),
            _ => {
                let square = x * x;
                let four = |terms: &[f64]| horner(square, terms.chunks(2).map(pair));
                horner(square * square, coefficients.chunks(4).map(four))
            }
        }
    }
}

fn horner<'m, M: Machine>(
    x: Num<'m, M>,
    terms: impl DoubleEndedIterator<Item = Num<'m, M>>,
) -> Num<'m, M> {
    terms.rev().reduce(|sum, term| sum.fma(x, term)).expect("at least one term")
}
