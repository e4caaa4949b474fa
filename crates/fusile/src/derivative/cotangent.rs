//! The sum of what a value's readers pass back to it.

use super::arrays::{or_zeros, sum_of};
use super::views::{is_box, spread_out};
use crate::indexing::write::scatter;
use crate::reduce::accumulator;
use crate::{Array, DType};
use fusile_ir::program::Combine;
use fusile_ir::{Shape, View};

/// So many patches wait for a dense term that they can be written into.
const MOST_PATCHES: usize = 16;

/// A term that touches little of the array, and so is added in place.
enum Patch {
    /// To what a view selects.
    Region(View, Array),
    /// To the rows that so many leading axes number.
    Rows { axes: usize, indices: Array, values: Array },
}

#[derive(Default)]
pub struct Cotangent {
    dense: Option<Array>,
    patches: Vec<Patch>,
    /// Whether `dense` takes a pass over the array, in which a patch then costs less than a kernel of its own.
    is_swept: bool,
    /// The array's, once there is a patch.
    like: Option<(DType, Shape)>,
}

impl From<Option<Array>> for Cotangent {
    fn from(dense: Option<Array>) -> Cotangent {
        Cotangent { dense, ..Cotangent::default() }
    }
}

impl Cotangent {
    pub fn add(&mut self, term: Array) {
        self.is_swept |= self.dense.is_some();
        self.dense = sum_of([self.dense.take(), Some(term)]);
    }

    /// Adds `values` to what `view` selects, which is a [box](is_box) that has most of the array.
    pub fn add_box(&mut self, view: &View, values: &Array) {
        self.add(spread_out(view, values));
        self.is_swept = true;
    }

    /// Adds `values` to what `view` selects, which has no element twice.
    pub fn add_region(&mut self, view: View, values: Array) {
        self.patch((values.dtype(), view.base_shape().into()), Patch::Region(view, values));
    }

    /// Adds `values` to the rows of an array of `shape` that `indices` name, along so many leading `axes`.
    pub fn add_rows(&mut self, shape: &[usize], axes: usize, indices: Array, values: Array) {
        self.patch((values.dtype(), shape.into()), Patch::Rows { axes, indices, values });
    }

    fn patch(&mut self, like: (DType, Shape), patch: Patch) {
        self.like = Some(like);
        self.patches.push(patch);
        if self.patches.len() > MOST_PATCHES {
            self.dense = std::mem::take(self).total();
        }
    }

    /// There is none if nothing was added.
    pub fn total(self) -> Option<Array> {
        let Some((dtype, shape)) = self.like else { return self.dense };
        let (mut dense, mut patches) = (self.dense, self.patches);
        patches.retain(|patch| match patch {
            Patch::Region(view, values) if self.is_swept && is_box(view) => {
                dense = sum_of([dense.take(), Some(spread_out(view, values))]);
                false
            }
            _ => true,
        });
        let mut sum = or_zeros(dense, (dtype, &shape)).value();
        for patch in patches {
            match patch {
                Patch::Region(view, values) => {
                    let part = (Array::whole(sum.view(&view)) + values).value();
                    sum.assign(&view, &part);
                }
                Patch::Rows { axes, indices, values } => {
                    let [old, values] =
                        [Array::whole(sum), values].map(|x| x.astype(accumulator(dtype)).value());
                    sum = Array::whole(scatter(&old, axes, &indices, &values, Some(Combine::Add)))
                        .astype(dtype)
                        .value();
                }
            }
        }
        Some(Array::whole(sum))
    }
}
