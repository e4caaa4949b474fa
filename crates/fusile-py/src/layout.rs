//! The layout that NumPy would give a new array.
//!
//! It decides one thing, whether a later `reshape` or `ravel` is a view, and so whether a write
//! through that reaches the array. NumPy has three rules for following its operands ("K" order).

use crate::array::Array;
use crate::error::Result;
use fusile::internal::{AxisOrder, Shape, Strides};
use smallvec::SmallVec;
use std::cmp::Reverse;

pub fn byte_strides(array: &Array) -> Strides {
    let size = array.base().dtype().size() as isize;
    array.steps().iter().map(|stride| stride * size).collect()
}

/// Whether NumPy would have it in `order`, with no gaps.
pub fn is_dense(array: &Array, order: &AxisOrder) -> bool {
    let (shape, size) = (array.extents(), array.element_type().size() as isize);
    let strides = byte_strides(array).into_iter().zip(order.strides(shape));
    shape.contains(&0) || strides.zip(shape).all(|((have, want), &n)| n == 1 || have == want * size)
}

/// The order that NumPy's `order` argument means for an array like `prototype`.
pub fn named(order: &str, rank: usize, prototype: Option<&Array>) -> Result<AxisOrder> {
    let prototype = prototype.filter(|array| array.ndim() == rank);
    let (rows, columns) = (AxisOrder::row_major(rank), AxisOrder::column_major(rank));
    Ok(match (order, prototype) {
        ("F", _) => columns,
        ("K", Some(array)) => like(array),
        ("A", Some(array)) if is_dense(array, &columns) && !is_dense(array, &rows) => columns,
        ("C" | "A" | "K", _) => rows,
        _ => raise!(PyValueError, "order must be 'C', 'F', 'A' or 'K', not '{order}'"),
    })
}

/// For a copy or a cast of `array`.
pub fn like(array: &Array) -> AxisOrder {
    if array.is_plain() { AxisOrder::row_major(array.ndim()) } else { by_size(&array.steps()) }
}

/// The axes from the longest stride to the shortest.
pub fn by_size(strides: &[isize]) -> AxisOrder {
    let mut axes: Shape = (0..strides.len()).collect();
    axes.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
    axes.into_iter().collect()
}

/// For a function of `operands`, broadcast to `rank`.
pub fn elementwise<'a>(
    rank: usize,
    operands: impl Iterator<Item = &'a Array> + Clone,
) -> AxisOrder {
    if operands.clone().all(Array::is_plain) {
        return AxisOrder::row_major(rank);
    }
    let votes = operands.map(|array| {
        let strides = array.steps().into_iter().map(|by| (by != 0).then_some(by.abs()));
        std::iter::repeat_n(None, rank - array.ndim()).chain(strides).collect()
    });
    settle((0..rank).rev().collect(), &votes.collect::<Vec<_>>()).into_iter().rev().collect()
}

/// For a reduction of `array` that leaves the axes that `kept` accepts.
pub fn reduced(array: &Array, kept: impl Fn(usize) -> bool) -> AxisOrder {
    let order = elementwise(array.ndim(), std::iter::once(array));
    let renumber = |axis| (0..axis).filter(|&before| kept(before)).count();
    order.iter().filter(|&axis| kept(axis)).map(renumber).collect()
}

/// For `parts` joined into an array of `rank`.
pub fn joined<'a>(rank: usize, parts: impl Iterator<Item = &'a Array>) -> AxisOrder {
    let votes = parts.map(|array| {
        let strides = array.steps().into_iter().zip(array.extents());
        strides.map(|(by, &extent)| (extent != 1).then_some(-by.abs())).collect()
    });
    settle((0..rank).collect(), &votes.collect::<Vec<_>>()).into_iter().collect()
}

/// One operand's key for each axis that it has a view on.
type Vote = SmallVec<[Option<isize>; 4]>;

/// NumPy's insertion sort of `axes` by increasing key. An axis passes another only if every operand
/// with a view on both agrees, and looks beyond one on which none has.
fn settle(mut axes: Shape, votes: &[Vote]) -> Shape {
    for next in 1..axes.len() {
        let mut place = next;
        for before in (0..next).rev() {
            let verdicts =
                votes.iter().filter_map(|vote| Some(vote[axes[next]]? < vote[axes[before]]?));
            match verdicts.reduce(|all, one| all && one) {
                Some(true) => place = before,
                Some(false) => break,
                None => {}
            }
        }
        axes[place..=next].rotate_right(1);
    }
    axes
}
