//! Extends an array past its edges.

use crate::join::join;
use crate::shape::check_shape;
use crate::{Array, Number, Result};
use fusile_ir::Shape;

/// What [`Array::pad`] puts beyond an edge. The examples extend `1 2 3` by two on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Padding {
    /// One value: `0 0 1 2 3 0 0`.
    Constant(Number),
    /// The element at the edge: `1 1 1 2 3 3 3`.
    Edge,
    /// The mirror image about the element at the edge: `3 2 1 2 3 2 1`.
    Reflect,
    /// The mirror image about the edge itself: `2 1 1 2 3 3 2`.
    Symmetric,
    /// The other end of the array: `2 3 1 2 3 1 2`.
    Wrap,
}

impl Array {
    fallible! {
        /// The array with `(before, after)` more elements along each axis. One pair serves all.
        ///
        /// ```
        /// use fusile::{Padding, array};
        ///
        /// assert_eq!(array![1, 2, 3].pad(&[(2, 1)], Padding::Reflect), array![3, 2, 1, 2, 3, 2]);
        /// assert_eq!(array![1].pad(&[(0, 2)], Padding::Constant(9.into())), array![1, 9, 9]);
        /// ```
        fn pad / try_pad(&self, widths: &[(usize, usize)], padding: Padding) -> Array =
            pad(self, widths, padding);
    }
}

fn pad(x: &Array, widths: &[(usize, usize)], padding: Padding) -> Result<Array> {
    if widths.len() != 1 && widths.len() != x.ndim() {
        let (count, shape) = (widths.len(), x.shape());
        fail!(Shape, "pad: got {count} pairs of widths for {shape:?}. Give one, or one per axis.");
    }
    let widths = widths.iter().copied().cycle().take(x.ndim());
    let grown = |(&extent, (before, after)): (&usize, _)| {
        extent.saturating_add(before).saturating_add(after)
    };
    check_shape("pad", &x.shape().iter().zip(widths.clone()).map(grown).collect::<Shape>())?;

    let mut padded = x.clone();
    for (axis, (before, after)) in widths.enumerate().filter(|&(_, widths)| widths != (0, 0)) {
        if x.shape()[axis] == 0 && !matches!(padding, Padding::Constant(_)) {
            fail!(
                Shape,
                "pad: axis {axis} of {:?} is empty, so only a constant can pad it",
                x.shape()
            );
        }
        let before =
            continuation(&padded.try_flip(axis)?, axis, before, padding)?.try_flip(axis)?;
        let after = continuation(&padded, axis, after, padding)?;
        padded = join("pad", &[before, padded, after], axis as isize)?;
    }
    Ok(padded)
}

/// The `width` elements that follow `x` along `axis`.
fn continuation(x: &Array, axis: usize, width: usize, padding: Padding) -> Result<Array> {
    let extent = x.shape()[axis];
    let mut shape = Shape::from_slice(x.shape());
    shape[axis] = width;
    let cycle = match padding {
        Padding::Constant(value) => {
            return Ok(Array::splat(value.to_scalar("pad", x.dtype())?, &shape));
        }
        Padding::Wrap if extent > 1 => vec![x.clone()],
        Padding::Symmetric if extent > 1 => vec![x.try_flip(axis)?, x.clone()],
        Padding::Reflect if extent > 1 => {
            vec![x.try_flip(axis)?.stretch(axis, 1, extent - 1), x.stretch(axis, 1, extent - 1)]
        }
        _ => return x.stretch(axis, extent - 1, 1).try_broadcast_to(&shape[..]),
    };
    if width <= cycle[0].shape()[axis] {
        return Ok(cycle[0].stretch(axis, 0, width));
    }
    let period = join("pad", &cycle, axis as isize)?;
    let len = period.shape()[axis];
    let mut repeated = Shape::from_slice(period.shape());
    repeated.insert(axis, width.div_ceil(len));
    shape[axis] = width.next_multiple_of(len);
    let tiled = period.try_expand_dims(axis)?.try_broadcast_to(&repeated[..])?;
    Ok(tiled.try_reshape(&shape[..])?.stretch(axis, 0, width))
}
