//! Arrays made of pieces. Each is a piecewise read, so nothing is copied to join them.

use crate::arguments::resolve_axis;
use crate::convert::from_bytes;
use crate::elementwise::Prepared;
use crate::export::{Snapshot, in_place};
use crate::operand::result_type;
use crate::shape::check_shape;
use crate::{Array, Axes, DType, Device, Integers, Result};
use fusile_ir::{AxisOrder, AxisSet, Shape};
use fusile_runtime::{Lazy, require_room};
use std::borrow::Borrow;

/// No kernel chooses among so many, and each would get one of its own. Those at hand are just copied.
const MANY_PARTS: usize = 32;

/// Recording takes up to about so many bytes for each part.
pub const BYTES_A_PART: usize = 4096;

fallible! {
    /// Joins arrays along `axis`, the only one on which their shapes may differ.
    ///
    /// ```
    /// use fusile::{array, concat, stack};
    ///
    /// let (a, b) = (array![1, 2], array![3, 4]);
    /// assert_eq!(concat(&[&a, &b], 0), array![1, 2, 3, 4]);
    /// assert_eq!(stack(&[a, b], 1), array![[1, 3], [2, 4]]);
    /// ```
    fn concat / try_concat(arrays: &[impl Borrow<Array>], axis: isize) -> Array =
        join("concat", arrays, axis);
    /// Joins arrays of one shape along a new `axis`.
    fn stack / try_stack(arrays: &[impl Borrow<Array>], axis: isize) -> Array = pile(arrays, axis);
}

impl Array {
    fallible! {
        /// The elements moved `shifts` places along `axes`, those that leave at one end coming in at
        /// the other. One shift serves every axis; along `..` they move in row-major order.
        fn roll / try_roll(&self, shifts: impl Integers, axes: impl Into<Axes>) -> Array =
            roll(self, &shifts.list(), axes.into());
    }

    /// `len` elements of `axis`, from `start`.
    pub(crate) fn stretch(&self, axis: usize, start: usize, len: usize) -> Array {
        self.through(self.lens.clone().map(|view| view.slice(axis, start, 1, len)))
    }

    /// All but the last element along `axis`, and all but the first.
    pub(crate) fn neighbours(&self, axis: usize) -> (Array, Array) {
        let pairs = self.shape()[axis].saturating_sub(1);
        (self.stretch(axis, 0, pairs), self.stretch(axis, self.shape()[axis] - pairs, pairs))
    }
}

pub(crate) fn join(operation: &str, arrays: &[impl Borrow<Array>], axis: isize) -> Result<Array> {
    require_room(arrays.len(), BYTES_A_PART)?;
    let arrays = arrays.iter().map(Borrow::borrow);
    let Some(first) = arrays.clone().next().map(Array::shape) else {
        fail!(Value, "{operation}: needs at least one array");
    };
    if first.is_empty() {
        fail!(Shape, "{operation}: cannot join arrays that have no axes. Use stack.");
    }
    let axis = resolve_axis(operation, axis, first.len())?;
    let others = |shape| AxisSet::from_iter([axis]).omit::<usize>(shape);
    let mut joined = Shape::from_slice(first);
    for (position, shape) in arrays.clone().map(Array::shape).enumerate().skip(1) {
        if shape.len() != first.len() || !others(shape).eq(others(first)) {
            fail!(
                Shape,
                "{operation}: cannot join {first:?} and {shape:?} (array {position}) along axis \
                 {axis}. Their other axes must be equal."
            );
        }
        joined[axis] = joined[axis].saturating_add(shape[axis]);
    }
    check_shape(operation, &joined)?;
    crate::device::common(operation, arrays.clone().map(|array| &array.base))?;
    let dtype = result_type(arrays.clone().map(Array::dtype), std::iter::empty());
    if axis == 0
        && arrays.len() >= MANY_PARTS
        && let Some(runs) = arrays.clone().map(|x| as_run(x, dtype)).collect::<Option<Vec<_>>>()
    {
        return end_to_end(operation, &runs, &joined);
    }
    let parts: Vec<Prepared> = arrays.map(|x| Prepared::of(x, dtype, x.shape())).collect();
    Ok(Array::whole(Lazy::concat(axis, &parts.iter().map(Prepared::input).collect::<Vec<_>>())))
}

/// The elements of `array`, if they have `dtype`, and lie on the CPU in row-major order.
fn as_run(array: &Array, dtype: DType) -> Option<Snapshot> {
    let is_at_hand = array.base.is_on_host() && array.base.device() == Ok(Some(Device::Cpu));
    let run = (is_at_hand && array.dtype() == dtype).then(|| in_place(array))?.ok()??;
    run.is_dense(&AxisOrder::row_major(array.ndim())).then_some(run)
}

fn end_to_end(operation: &str, runs: &[Snapshot], shape: &[usize]) -> Result<Array> {
    let order = AxisOrder::row_major(shape.len());
    let joined = from_bytes(operation, runs[0].dtype, shape, order, |mut rest| {
        for run in runs.iter().map(Snapshot::bytes) {
            rest.split_off_mut(..run.len()).expect("room for each").copy_from_slice(run);
        }
        Ok(())
    })?;
    Ok(Array::whole(joined.base.adopted_by(Some(Device::Cpu))))
}

fn pile(arrays: &[impl Borrow<Array>], axis: isize) -> Result<Array> {
    require_room(arrays.len(), BYTES_A_PART)?;
    let raise = |array: &Array| {
        let (first, shape) = (arrays[0].borrow().shape(), array.shape());
        if shape != first {
            fail!(Shape, "stack: the shapes {first:?} and {shape:?} must be equal. Use concat.");
        }
        resolve_axis("stack", axis, shape.len() + 1)?;
        array.try_expand_dims(axis)
    };
    let raised: Vec<Array> =
        arrays.iter().map(|array| raise(array.borrow())).collect::<Result<_>>()?;
    join("stack", &raised, axis)
}

fn roll(x: &Array, shifts: &[isize], axes: Axes) -> Result<Array> {
    let Some(axes) = axes.listed else {
        return roll(&x.try_reshape(-1)?, shifts, 0.into())?.try_reshape(x.shape());
    };
    let moves = match (shifts.len(), axes.len()) {
        (1, count) | (count, 1) => count,
        (count, other) if count == other => count,
        _ => fail!(Value, "roll: cannot pair the shifts {shifts:?} with the axes {axes:?}"),
    };
    let mut offsets = Shape::from_elem(0, x.ndim());
    for (&shift, &axis) in shifts.iter().cycle().zip(axes.iter().cycle()).take(moves) {
        let axis = resolve_axis("roll", axis, x.ndim())?;
        let extent = x.shape()[axis].max(1);
        offsets[axis] = (offsets[axis] + shift.rem_euclid(extent as isize) as usize) % extent;
    }
    let mut moving = offsets.into_iter().enumerate().filter(|&(_, offset)| offset != 0);
    moving.try_fold(x.clone(), |x, (axis, offset)| {
        let rest = x.shape()[axis] - offset;
        join("roll", &[x.stretch(axis, rest, offset), x.stretch(axis, 0, rest)], axis as isize)
    })
}
