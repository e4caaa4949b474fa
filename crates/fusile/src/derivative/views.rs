//! The transposes of views.
//!
//! | A view that | Has its cotangent | So that |
//! |---|---|---|
//! | slices, permutes or reshapes | rearranged, and padded with zeros | a stencil's adjoint is a stencil |
//! | takes a small part, or a diagonal | added in place | a loop over elements costs no more backwards |
//! | broadcasts | summed | |
//! | has short windows | split, into one slice for each place in a window | |
//! | repeats elements in any other way | scattered | |

use super::cotangent::Cotangent;
use crate::Array;
use fusile_ir::{AxisSet, Coordinate, Shape, View, element_count};
use fusile_runtime::Lazy;

/// Windows of up to so many elements along an axis are split.
const SHORT_WINDOW: usize = 16;

/// The axes along which `view` does not stay at one element.
pub fn moving_axes(view: &View) -> AxisSet {
    match view.maps().last() {
        Some(map) => map.coordinates.iter().flat_map(|x| &x.steps).map(|step| step.0).collect(),
        None => AxisSet::leading(view.shape().len()),
    }
}

/// The axes of a `coordinate` with their steps, the shortest first.
fn by_length(coordinate: &Coordinate) -> Vec<(usize, isize)> {
    let mut steps = coordinate.steps.to_vec();
    steps.sort_by_key(|step| step.1.abs());
    steps
}

/// The shortest of the axes along which the one map of `view` may meet an element twice.
fn overlapping_axis(view: &View) -> Option<usize> {
    let (shape, coordinates) = (view.shape(), &view.maps().first()?.coordinates);
    coordinates.iter().map(by_length).find_map(|steps| {
        let mut reach = 0;
        let clash = steps.iter().position(|&(axis, step)| {
            let clashes = step.unsigned_abs() <= reach;
            reach += (shape[axis] - 1) * step.unsigned_abs();
            clashes
        })?;
        steps[..=clash].iter().map(|step| step.0).min_by_key(|&axis| shape[axis])
    })
}

impl Cotangent {
    /// Adds the `cotangent` of what `view` selects.
    pub fn add_through(&mut self, view: &View, cotangent: Array) {
        let (inner, last) = view.split_last();
        if cotangent.is_empty() {
        } else if view.is_whole() {
            self.add(cotangent);
        } else if inner.is_whole() {
            self.add_through_one_map(last, cotangent);
        } else {
            let mut middle = Cotangent::default();
            middle.add_through_one_map(last, cotangent);
            self.add_through(&inner, middle.total().expect("it has a term"));
        }
    }

    fn add_through_one_map(&mut self, view: View, cotangent: Array) {
        let (moving, shape) = (moving_axes(&view), Shape::from_slice(view.shape()));
        let stretched: AxisSet =
            (0..shape.len()).filter(|&axis| shape[axis] > 1 && !moving.contains(axis)).collect();
        if stretched.iter().next().is_some() {
            let once = stretched.iter().rev().fold(view, |view, axis| view.index(axis, 0));
            return self.add_through(&once, cotangent.summed(stretched));
        }
        match overlapping_axis(&view) {
            Some(axis) if shape[axis] <= SHORT_WINDOW => (0..shape[axis]).for_each(|at| {
                self.add_through(
                    &view.clone().index(axis, at),
                    cotangent.viewed(|all| all.index(axis, at)),
                )
            }),
            Some(_) => {
                let all = Array::whole(Lazy::iota(element_count(view.base_shape())));
                let positions = all.reshape(view.base_shape()).value().view(&view);
                self.add_rows(
                    view.base_shape(),
                    view.base_shape().len(),
                    Array::whole(positions),
                    cotangent,
                );
            }
            None if view.is_small_part() || !is_box(&view) => self.add_region(view, cotangent),
            None => self.add_box(&view, &cotangent),
        }
    }
}

/// Whether each axis of the one map of `view` moves along one coordinate at most, unlike that of a diagonal.
pub fn is_box(view: &View) -> bool {
    let steps: usize = view.maps()[0].coordinates.iter().map(|x| x.steps.len()).sum();
    steps == moving_axes(view).iter().count()
}

/// The array that has `values` where `view` looks, and zeros elsewhere. It is a [box](is_box), and meets no element twice.
pub fn spread_out(view: &View, values: &Array) -> Array {
    let (shape, coordinates) = (view.shape(), &view.maps()[0].coordinates);
    let steps: Vec<_> = coordinates.iter().map(by_length).collect();
    let ordered = || steps.iter().flat_map(|steps| steps.iter().rev());
    let units = (0..shape.len()).filter(|&axis| shape[axis] == 1);
    let order: Shape = ordered().map(|step| step.0).chain(units).collect();
    let mut spread = values.viewed(|all| {
        let forwards = ordered().filter(|step| step.1 < 0).fold(all, |all, step| all.flip(step.0));
        forwards.permute(&order).reshape(&ordered().map(|step| shape[step.0]).collect::<Shape>())
    });
    let mut extents = view.base_shape().iter();
    for (at, (coordinate, steps)) in coordinates.iter().zip(&steps).enumerate() {
        // Each axis in turn is merged into a block, which lies after it and starts as one element.
        let (mut first, mut block) = (coordinate.offset, at + steps.len());
        spread = spread.viewed(|all| all.insert_axis(block));
        for &(axis, step) in steps {
            let (len, stride) = (spread.shape()[block], step.unsigned_abs());
            let mut merged = spread.shape().to_vec();
            merged.splice(block - 1..=block, [shape[axis] * stride]);
            let spaced = spread.padded(block, [0, stride - len], 0.0).reshape(&merged[..]);
            block -= 1;
            spread = spaced.part(block, 0..(shape[axis] - 1) * stride + len);
            first += step.min(0) * (shape[axis] as isize - 1);
        }
        let extent: usize = extents.by_ref().take(coordinate.span).product();
        spread =
            spread.padded(at, [first as usize, extent - first as usize - spread.shape()[at]], 0.0);
    }
    spread.reshape(view.base_shape())
}
