//! Reads and writes along one axis, at integer positions.

use super::Subscript;
use super::bounds::{Bounds, all_positions};
use super::key::{gather, with_trailing_axes};
use super::write::Write;
use crate::arguments::resolve_axis;
use crate::operand::Operand;
use crate::shape::broadcast_shapes;
use crate::view::Lens;
use crate::{Array, Index, IntoOperand, Result, ViewMut};
use fusile_ir::{Pick, Picks, Shape};

/// Negative positions count from the end, and one that is out of range is an error.
///
/// ```
/// use fusile::array;
///
/// let a = array![[30, 10, 20], [5, 6, 4]];
/// assert_eq!(a.take(&array![-1, 0], 1), array![[20, 30], [4, 5]]);
/// assert_eq!(a.take_along_axis(&a.argsort(1), 1), a.sort(1));
/// ```
impl Array {
    fallible! {
        /// The slices at `indices` along `axis`, which their axes replace.
        fn take / try_take(&self, indices: &Array, axis: isize) -> Array = take(self, indices, axis);
        /// From each line along `axis`, the elements that the matching line of `indices` names.
        fn take_along_axis / try_take_along_axis(&self, indices: &Array, axis: isize) -> Array =
            take_along_axis(self, indices, axis);
        /// Sets the elements that [`take_along_axis`](Self::take_along_axis) would read.
        fn put_along_axis / try_put_along_axis(&mut self, indices: &Array, values: impl IntoOperand, axis: isize)
            -> () = self.view_mut().try_put_along_axis(indices, values, axis);
    }
}

impl ViewMut<'_> {
    fallible! {
        /// [`Array::put_along_axis`], through this view.
        fn put_along_axis / try_put_along_axis(&mut self, indices: &Array, values: impl IntoOperand, axis: isize)
            -> () = put_along_axis(&self.lens, indices, &values.operand(), axis).and_then(|write| write.to(self.base));
    }
}

fn take(x: &Array, indices: &Array, axis: isize) -> Result<Array> {
    if !indices.dtype().is_integer() {
        fail!(Type, "take: the indices must be integers, not {}", indices.dtype());
    }
    let mut key = vec![Subscript::from(Index::from(..)); resolve_axis("take", axis, x.ndim())?];
    key.push(indices.into());
    x.try_get(key)
}

/// The axis along which `indices` are to index `shape`.
fn check_lines(operation: &str, shape: &[usize], indices: &Array, axis: isize) -> Result<usize> {
    let axis = resolve_axis(operation, axis, shape.len())?;
    if !indices.dtype().is_integer() {
        fail!(Index, "{operation}: the indices must be integers, not {}", indices.dtype());
    }
    if indices.ndim() != shape.len() {
        let indices = indices.shape();
        fail!(
            Shape,
            "{operation}: the indices {indices:?} need as many axes as the array {shape:?}"
        );
    }
    Ok(axis)
}

fn take_along_axis(x: &Array, indices: &Array, axis: isize) -> Result<Array> {
    let axis = check_lines("take_along_axis", x.shape(), indices, axis)?;
    crate::device::common("take_along_axis", [&x.base, &indices.base])?;
    let mut lines = Shape::from_slice(x.shape());
    lines[axis] = 1;
    let Ok(mut shape) = broadcast_shapes("take_along_axis", [&lines[..], indices.shape()]) else {
        let (indices, array) = (indices.shape(), x.shape());
        fail!(
            Index,
            "take_along_axis: {indices:?} and {array:?} must broadcast, but for axis {axis}"
        );
    };
    if !shape.contains(&0) {
        Bounds::check(indices, axis, x.shape()[axis])?;
    }
    let indices = indices.try_broadcast_to(&shape[..])?;
    shape[axis] = x.shape()[axis];
    Ok(along_axis(&x.try_broadcast_to(&shape[..])?, &indices, axis))
}

/// `take_along_axis`, for `indices` that are in range and have the other extents of `x`.
pub fn along_axis(x: &Array, indices: &Array, axis: usize) -> Array {
    let pick = |other| if other == axis { Pick::Indexed } else { Pick::Along(other as u8) };
    let picks: Picks = (0..x.ndim()).map(pick).collect();
    gather(x, &picks, std::slice::from_ref(indices), indices.shape())
}

/// The write that [`Array::put_along_axis`] makes through `lens`.
pub fn put_along_axis(
    lens: &Lens,
    indices: &Array,
    values: &Operand,
    axis: isize,
) -> Result<Write> {
    let shape = lens.shape();
    let axis = check_lines("put_along_axis", shape, indices, axis)?;
    let subscript = |other: usize| match other == axis {
        true => indices.into(),
        false => with_trailing_axes(&all_positions(shape[other]), shape.len() - other - 1).into(),
    };
    Write::set(lens, &(0..shape.len()).map(subscript).collect::<Vec<Subscript>>(), values)
}
