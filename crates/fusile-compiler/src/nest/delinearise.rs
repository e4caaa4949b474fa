//! Delinearises a flat position: turns it back into one **component** for each axis, dividing only as
//! a last resort.
//!
//! A reshape that merges axes reads its source at such a position. Division is avoided in three ways:
//! the position's terms may each fall within one axis; the components may be put together again by a
//! buffer whose axes are contiguous; or the schedule may split a loop until the first applies.

use super::{Atom, Index, Nest, VarSet};
use crate::size::Size;

/// The row-major index into `shape` of the element at `flat`. Each component is within its axis even
/// when `flat` is out of range.
#[derive(Clone, Debug, PartialEq)]
pub struct Delinearised {
    pub flat: Index,
    /// No extent is 1.
    pub shape: Vec<Size>,
    pub vars: VarSet,
    /// How many divisions lead to these components, one after another.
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
        let mut components =
            separated.unwrap_or_else(|| self.divide(flat, moving, false)).into_iter();
        let component = |&extent| if extent == Size::ONE { None } else { components.next() };
        shape.iter().map(component).map(|component| component.unwrap_or(Index::fixed(0))).collect()
    }

    /// The components of `flat`, to be found by division.
    pub fn divide(&mut self, flat: &Index, shape: Vec<Size>, must_clamp: bool) -> Vec<Index> {
        let axes = 0..shape.len();
        let new = Delinearised {
            flat: flat.clone(),
            shape,
            vars: self.vars_of(flat),
            depth: self.division_depth(flat) + 1,
            must_clamp,
        };
        let of = self.delinearised.iter().position(|known| *known == new).unwrap_or_else(|| {
            self.delinearised.push(new);
            self.delinearised.len() - 1
        });
        axes.map(|axis| Index::of(Atom::Component { of, axis })).collect()
    }

    /// How many divisions lead to `index`, one after another.
    pub fn division_depth(&self, index: &Index) -> usize {
        let depth = |term: &(Atom, Size)| {
            if let Atom::Component { of, .. } = term.0 { self.delinearised[of].depth } else { 0 }
        };
        index.terms.iter().map(depth).max().unwrap_or(0)
    }

    /// Deals the terms of `flat` out to the axes, if then no axis ever carries into the next.
    fn separate(&self, flat: &Index, shape: &[Size]) -> Option<Vec<Index>> {
        let sizes = self.sizes;
        let (mut components, mut rest) = (Vec::new(), flat.clone());
        for &extent in shape.iter().skip(1).rev() {
            let mut component = Index::fixed(0);
            let mut carried = Index::fixed(sizes.div_floor(rest.offset, extent));
            component.offset = sizes.sub(rest.offset, sizes.mul(carried.offset, extent));
            for &(atom, step) in &rest.terms {
                match sizes.div_exact(step, extent) {
                    Some(whole) => carried.terms.push((atom, whole)),
                    None => component.terms.push((atom, step)),
                }
            }
            if self
                .within(&component, extent)
                .iter()
                .any(|bound| self.decide(bound, &[]) != Some(true))
            {
                return None;
            }
            components.push(component);
            rest = carried;
        }
        Some([rest].into_iter().chain(components.into_iter().rev()).collect())
    }

    /// Replaces components that are weighted by their place values with the position they came from.
    pub(super) fn recombine(&self, mut index: Index) -> Index {
        // A position may itself hold components, but only earlier ones.
        for (of, components) in self.delinearised.iter().enumerate().rev() {
            let is_ours = |atom| matches!(atom, Atom::Component { of: owner, .. } if owner == of);
            let steps: Vec<Size> =
                index.terms.iter().filter(|t| is_ours(t.0)).map(|t| t.1).collect();
            let carries = |axis: usize| {
                self.sizes
                    .equal(steps[axis - 1], self.sizes.mul(steps[axis], components.shape[axis]))
            };
            if steps.len() == components.shape.len() && (1..steps.len()).all(carries) {
                index.terms.retain(|term| !is_ours(term.0));
                index = self.add_scaled(index, &components.flat, steps[steps.len() - 1]);
            }
        }
        index
    }
}
