//! The layout that NumPy would give a new array.
//!
//! It decides one thing, whether a later `reshape` or `ravel` is a view, and so whether a write
//! through that reaches the array. NumPy has three rules for following its operands ("K" order).

use crate::array::Array;
use fusile::internal::in_bytes;
use fusile::internal::{AxisOrder, Shape, Strides};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use smallvec::SmallVec;

pub fn byte_strides(array: &Array) -> Strides {
    in_bytes(&array.steps(), array.lens.base_dtype().size())
}

/// Whether NumPy would have it in `order`, with no gaps.
pub fn is_dense(array: &Array, order: &AxisOrder) -> bool {
    let (shape, size) = (array.extents(), array.element_type().size() as isize);
    let strides = byte_strides(array).into_iter().zip(order.strides(shape));
    shape.contains(&0) || strides.zip(shape).all(|((have, want), &n)| n == 1 || have == want * size)
}

/// NumPy's `order` argument.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// "C".
    Rows,
    /// "F".
    Columns,
    /// "A": columns if the prototype lies so, and otherwise rows.
    Either,
    /// "K": as the prototype lies.
    Kept,
}

impl FromPyObject<'_, '_> for Order {
    type Error = PyErr;

    fn extract(object: Borrowed<PyAny>) -> PyResult<Order> {
        let name = match object.cast::<PyBytes>() {
            Ok(bytes) => bytes.as_bytes().to_vec(),
            Err(_) => object.cast::<PyString>()?.to_str()?.into(),
        };
        Ok(match &name.to_ascii_uppercase()[..] {
            b"C" => Order::Rows,
            b"F" => Order::Columns,
            b"A" => Order::Either,
            b"K" => Order::Kept,
            _ => raise!(
                PyValueError,
                "order must be one of 'C', 'F', 'A', or 'K' (got {})",
                object.repr()?
            ),
        })
    }
}

impl Order {
    /// What it means for an array of `rank` that is like `prototype`.
    pub fn of(self, rank: usize, prototype: Option<&Array>) -> AxisOrder {
        let (rows, columns) = (AxisOrder::row_major(rank), AxisOrder::column_major(rank));
        let is_by_columns = |array: &Array| {
            let dense = |order: fn(usize) -> AxisOrder| is_dense(array, &order(array.ndim()));
            dense(AxisOrder::column_major) && !dense(AxisOrder::row_major)
        };
        match (self, prototype) {
            (Order::Columns, _) => columns,
            (Order::Kept, Some(array)) if array.ndim() == rank => like(array),
            (Order::Either, Some(array)) if is_by_columns(array) => columns,
            _ => rows,
        }
    }
}

/// For a copy or a cast of `array`.
pub fn like(array: &Array) -> AxisOrder {
    if array.is_plain() {
        AxisOrder::row_major(array.ndim())
    } else {
        AxisOrder::by_strides(&array.steps())
    }
}

/// For a function of `operands`, broadcast to `rank`.
pub fn elementwise<'a>(
    rank: usize,
    operands: impl Iterator<Item = &'a Array> + Clone,
) -> AxisOrder {
    if operands.clone().all(Array::votes_for_rows) {
        return AxisOrder::row_major(rank);
    }
    let votes = operands.map(|array| {
        let strides = array.steps().into_iter().map(|by| (by != 0).then_some(by.abs()));
        std::iter::repeat_n(None, rank - array.ndim()).chain(strides).collect()
    });
    settle((0..rank).rev().collect(), &votes.collect::<Vec<_>>()).into_iter().rev().collect()
}

/// For a matrix product of `rank`. Its stack follows those of the `operands`, and each matrix lies by rows.
pub fn product(rank: usize, operands: [&Array; 2]) -> AxisOrder {
    let stack = |array: &Array| array.ndim().saturating_sub(2);
    let depth = operands.into_iter().map(stack).max().filter(|&depth| depth > 1);
    let Some(depth) = depth else { return AxisOrder::row_major(rank) };
    let vote = |array: &Array| {
        let axes = array.steps().into_iter().zip(array.extents()).take(stack(array));
        let strides = axes.map(|(by, &extent)| (by != 0 && extent != 1).then_some(by.abs()));
        std::iter::repeat_n(None, depth - stack(array)).chain(strides).collect()
    };
    let votes: Vec<Vote> = operands.into_iter().map(vote).collect();
    settle((0..depth).rev().collect(), &votes).into_iter().rev().chain(depth..rank).collect()
}

/// For a reduction of `array` that leaves the axes that `kept` accepts.
pub fn reduced(array: &Array, kept: impl Fn(usize) -> bool) -> AxisOrder {
    let order = elementwise(array.ndim(), std::iter::once(array));
    let renumber = |axis| (0..axis).filter(|&before| kept(before)).count();
    order.iter().filter(|&axis| kept(axis)).map(renumber).collect()
}

/// For `parts` joined into an array of `rank`.
pub fn joined<'a>(rank: usize, parts: impl Iterator<Item = &'a Array> + Clone) -> AxisOrder {
    if parts.clone().all(Array::is_plain) {
        return AxisOrder::row_major(rank);
    }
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
