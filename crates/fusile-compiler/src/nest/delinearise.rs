//! Turns a flat position back into one index for each axis, dividing only as a last resort.
//!
//! A reshape that merges axes reads its source at such a position. Division is avoided in three
//! ways: the position's terms may each fall within one axis; the digits may be put together again
//! by a buffer whose axes are contiguous; or the schedule may split a loop until the first applies.

use super::{Atom, Index, Nest, VarSet};
use crate::size::Size;

/// The row-major index into `shape` of the element at `flat`. Each digit is within its axis even
/// when `flat` is out of range.
#[derive(Clone, Debug, PartialEq)]
pub struct Digits {
    pub flat: Index,
    /// No extent is 1.
    pub shape: Vec<Size>,
    pub vars: VarSet,
    /// How many divisions lead to these digits, one after another.
    pub depth: usize,
    /// Whether something relies on that, so that the division must stay.
    pub must_clamp: bool,
}

impl Nest<'_> {
    /// The index into `shape` of the element at `flat`. If `flat` is out of range, so may its first axis be.
    pub fn unflatten(&mut self, flat: &Index, shape: &[Size]) -> Vec<Index> {
        let moving: Vec<Size> =
            shape.iter().copied().filter(|&extent| extent != Size::ONE).collect();
        let separated = self.separate(flat, &moving);
        let mut digits = separated.unwrap_or_else(|| self.divide(flat, moving, false)).into_iter();
        let digit = |&extent| if extent == Size::ONE { None } else { digits.next() };
        shape.iter().map(digit).map(|digit| digit.unwrap_or(Index::fixed(0))).collect()
    }

    /// The digits of `flat`, to be found by division.
    pub fn divide(&mut self, flat: &Index, shape: Vec<Size>, must_clamp: bool) -> Vec<Index> {
        let axes = 0..shape.len();
        let new = Digits {
            flat: flat.clone(),
            shape,
            vars: self.vars_of(flat),
            depth: self.digit_depth(flat) + 1,
            must_clamp,
        };
        let of = self.digits.iter().position(|known| *known == new).unwrap_or_else(|| {
            self.digits.push(new);
            self.digits.len() - 1
        });
        axes.map(|axis| Index::of(Atom::Digit { of, axis })).collect()
    }

    /// How many divisions lead to `index`, one after another.
    pub fn digit_depth(&self, index: &Index) -> usize {
        let depth = |term: &(Atom, Size)| {
            if let Atom::Digit { of, .. } = term.0 { self.digits[of].depth } else { 0 }
        };
        index.terms.iter().map(depth).max().unwrap_or(0)
    }

    /// Deals the terms of `flat` out to the axes, if then no axis ever carries into the next.
    fn separate(&self, flat: &Index, shape: &[Size]) -> Option<Vec<Index>> {
        let sizes = self.sizes;
        let (mut digits, mut rest) = (Vec::new(), flat.clone());
        for &extent in shape.iter().skip(1).rev() {
            let mut digit = Index::fixed(0);
            let mut carried = Index::fixed(sizes.div_floor(rest.offset, extent));
            digit.offset = sizes.sub(rest.offset, sizes.mul(carried.offset, extent));
            for &(atom, step) in &rest.terms {
                match sizes.div_exact(step, extent) {
                    Some(whole) => carried.terms.push((atom, whole)),
                    None => digit.terms.push((atom, step)),
                }
            }
            if self.within(&digit, extent).iter().any(|bound| self.decide(bound, &[]) != Some(true))
            {
                return None;
            }
            digits.push(digit);
            rest = carried;
        }
        Some([rest].into_iter().chain(digits.into_iter().rev()).collect())
    }

    /// Replaces digits that are weighted by their place values with the position they came from.
    pub(super) fn recombine(&self, mut index: Index) -> Index {
        // A position may itself hold digits, but only earlier ones.
        for (of, digits) in self.digits.iter().enumerate().rev() {
            let is_ours = |atom| matches!(atom, Atom::Digit { of: owner, .. } if owner == of);
            let steps: Vec<Size> =
                index.terms.iter().filter(|t| is_ours(t.0)).map(|t| t.1).collect();
            let carries = |axis: usize| {
                self.sizes.equal(steps[axis - 1], self.sizes.mul(steps[axis], digits.shape[axis]))
            };
            if steps.len() == digits.shape.len() && (1..steps.len()).all(carries) {
                index.terms.retain(|term| !is_ours(term.0));
                index = self.add_scaled(index, &digits.flat, steps[steps.len() - 1]);
            }
        }
        index
    }
}
