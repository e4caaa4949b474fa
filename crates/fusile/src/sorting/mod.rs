//! Sorting and searching.
//!
//! A sort is a routine: a node that is computed whole, on row-major buffers. So views move the axis last
//! and back, and the work before it fuses into the kernel that fills its operand. Everything else here is
//! composed of `sort`, `argsort`, `searchsorted` and gathers, the sort of complex numbers included.

mod partition;
pub(crate) mod quantile;
pub(crate) mod sets;
pub(crate) mod unique;

pub use unique::Unique;

use crate::arguments::{resolve_axis, sealed::Integer};
use crate::elementwise::cast;
use crate::indexing::bounds::Bounds;
use crate::indexing::take::along_axis;
use crate::{Array, DType, Result};
use fusile_ir::{Routine, Scalar, Shape};
use fusile_runtime::Lazy;
use std::borrow::Borrow;

/// How to sort: along an axis, the least first, or else [`descending`] along one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortOrder {
    axis: isize,
    descending: bool,
}

/// Sorts along `axis` with the greatest first. NaNs are still last.
pub fn descending(axis: isize) -> SortOrder {
    SortOrder { axis, descending: true }
}

impl<T: Integer> From<T> for SortOrder {
    fn from(axis: T) -> SortOrder {
        SortOrder { axis: axis.to_isize(), descending: false }
    }
}

/// Which end of a run of equal elements a search gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// The position of the first.
    Left,
    /// The position after the last.
    Right,
}

/// Sorting. The two zeros are equal, NaN is last, and complex numbers go by their real parts first.
/// Equal elements keep their order.
///
/// ```
/// use fusile::{Side, array, descending};
///
/// let a = array![30, 10, 20, 10];
/// assert_eq!(a.sort(0), array![10, 10, 20, 30]);
/// assert_eq!(a.argsort(descending(0)), array![0, 2, 1, 3]);
/// assert_eq!(a.top_k(2, 0), (array![30, 20], array![0, 2]));
/// assert_eq!(a.sort(0).searchsorted(&array![10, 25], Side::Right), array![2, 3]);
/// ```
impl Array {
    fallible! {
        /// Its elements, sorted along an axis.
        fn sort / try_sort(&self, order: impl Into<SortOrder>) -> Array = sort(self, order.into(), true);
        /// The `Int64` positions along an axis of the elements that [`sort`](Self::sort) gives.
        fn argsort / try_argsort(&self, order: impl Into<SortOrder>) -> Array =
            first_positions("argsort", self, order.into(), None);
        /// The `k` greatest elements along `axis`, the greatest first, and their positions.
        fn top_k / try_top_k(&self, k: usize, axis: isize) -> (Array, Array) =
            first("top_k", self, descending(axis), k);
        /// The `k` least elements along `axis`, the least first, and their positions.
        fn bottom_k / try_bottom_k(&self, k: usize, axis: isize) -> (Array, Array) =
            first("bottom_k", self, axis.into(), k);
        /// Where each of `values` would go in this sorted vector.
        fn searchsorted / try_searchsorted(&self, values: &Array, side: Side) -> Array =
            search(self, values, side);
        /// The bin of each element, among `edges` that rise or fall. Each bin holds its edge on the
        /// `closed` side. This computes the edges, to find their direction.
        ///
        /// ```
        /// # use fusile::{Side, array};
        /// assert_eq!(array![-1, 0, 5].digitize(&array![0, 5], Side::Left), array![0, 1, 2]);
        /// ```
        fn digitize / try_digitize(&self, edges: &Array, closed: Side) -> Array =
            digitize(self, edges, closed);
    }
}

fallible! {
    /// `keys` sorted along an axis, and `values`, which has the same shape, moved with them.
    ///
    /// ```
    /// use fusile::{array, sort_by_key};
    ///
    /// let (_, values) = sort_by_key(&array![2, 1, 2], &array![0.5, 1.5, 2.5], 0);
    /// assert_eq!(values, array![1.5, 0.5, 2.5]);
    /// ```
    fn sort_by_key / try_sort_by_key(keys: &Array, values: &Array, order: impl Into<SortOrder>)
        -> (Array, Array) = by_key(keys, values, order.into());
    /// The positions along `axis` that sort by the last of `keys`, then by the one before, and so on.
    ///
    /// ```
    /// use fusile::{array, lexsort};
    ///
    /// assert_eq!(lexsort(&[array![9, 5, 7], array![1, 2, 1]], 0), array![2, 0, 1]);
    /// ```
    fn lexsort / try_lexsort(keys: &[impl Borrow<Array>], axis: isize) -> Array = by_keys(keys, axis);
}

/// `x` sorted. Unless that is `stable`, zeros of both signs may change places.
pub fn sort(x: &Array, order: SortOrder, stable: bool) -> Result<Array> {
    let axis = resolve_axis("sort", order.axis, x.ndim())?;
    if x.shape()[axis] < 2 {
        return Ok(x.clone());
    }
    if x.dtype().is_complex() {
        return Ok(along_axis(x, &x.try_argsort(order)?, axis));
    }
    let rows = x.try_move_axes(axis, -1)?.value();
    let routine = Routine::Sort { descending: order.descending, stable };
    Array::whole(Lazy::call(routine, x.dtype(), rows.shape(), &[&rows])).try_move_axes(-1, axis)
}

/// The positions of the elements that sort first: `count` of them, or else all.
fn first_positions(
    operation: &str,
    x: &Array,
    order: SortOrder,
    count: Option<usize>,
) -> Result<Array> {
    let axis = resolve_axis(operation, order.axis, x.ndim())?;
    let extent = x.shape()[axis];
    let count = count.unwrap_or(extent);
    if count > extent {
        fail!(Value, "{operation}: k is {count}, but axis {axis} has only {extent} elements");
    }
    let rows = x.try_move_axes(axis, -1)?.value();
    let mut shape = Shape::from_slice(rows.shape());
    shape[x.ndim() - 1] = count;
    let routine = Routine::ArgSort { descending: order.descending };
    let positions = Lazy::call(routine, DType::Int64, &shape, &[&rows]);
    Bounds::below(extent).hold_for(positions).try_move_axes(-1, axis)
}

/// The `count` elements that sort first, and their positions.
pub fn first(operation: &str, x: &Array, order: SortOrder, count: usize) -> Result<(Array, Array)> {
    let positions = first_positions(operation, x, order, Some(count))?;
    Ok((along_axis(x, &positions, resolve_axis(operation, order.axis, x.ndim())?), positions))
}

fn by_key(keys: &Array, values: &Array, order: SortOrder) -> Result<(Array, Array)> {
    if keys.shape() != values.shape() {
        let (keys, values) = (keys.shape(), values.shape());
        fail!(Shape, "sort_by_key: the keys {keys:?} and the values {values:?} differ in shape");
    }
    crate::device::common("sort_by_key", [&keys.base, &values.base])?;
    let positions = first_positions("sort_by_key", keys, order, None)?;
    let axis = resolve_axis("sort_by_key", order.axis, keys.ndim())?;
    Ok((along_axis(keys, &positions, axis), along_axis(values, &positions, axis)))
}

/// One stable sort for each key, the least significant first.
fn by_keys(keys: &[impl Borrow<Array>], axis: isize) -> Result<Array> {
    let keys: Vec<&Array> = keys.iter().map(Borrow::borrow).collect();
    let Some(first) = keys.first().filter(|first| first.ndim() > 0) else {
        fail!(Shape, "lexsort: needs at least one key, with an axis");
    };
    if let Some(other) = keys.iter().find(|key| key.shape() != first.shape()) {
        fail!(
            Shape,
            "lexsort: the keys {:?} and {:?} differ in shape",
            first.shape(),
            other.shape()
        );
    }
    crate::device::common("lexsort", keys.iter().map(|key| &key.base))?;
    let position = resolve_axis("lexsort", axis, first.ndim())?;
    keys[1..].iter().try_fold(first.try_argsort(axis)?, |order, key| {
        Ok(by_key(&along_axis(key, &order, position), &order, axis.into())?.1)
    })
}

fn digitize(x: &Array, edges: &Array, closed: Side) -> Result<Array> {
    if edges.ndim() != 1 || x.dtype().is_complex() || edges.dtype().is_complex() {
        fail!(Value, "digitize: needs real numbers, and a vector of edges");
    }
    let side = if closed == Side::Left { Side::Right } else { Side::Left };
    let (earlier, later) = edges.neighbours(0);
    if earlier.try_less_equal(&later)?.try_all(..)?.try_item()? {
        return search(edges, x, side);
    }
    if !earlier.try_greater_equal(&later)?.try_all(..)?.try_item::<bool>()? {
        fail!(Value, "digitize: the edges must rise or fall monotonically");
    }
    search(&edges.try_flip(0)?, x, side)?.try_neg()?.try_add(edges.len())
}

fn search(sorted: &Array, values: &Array, side: Side) -> Result<Array> {
    let &[len] = sorted.shape() else {
        fail!(Shape, "searchsorted: needs a vector to search, not the shape {:?}", sorted.shape());
    };
    let device = crate::device::common("searchsorted", [&sorted.base, &values.base])?;
    if len == 0 {
        let zeros = Array::splat(Scalar::from_i64(DType::Int64, 0), values.shape());
        return Ok(Array::whole(zeros.base.adopted_by(device)));
    }
    let dtype = sorted.dtype().promote(values.dtype());
    let [sorted, values] = [sorted, values].map(|x| cast(x.value(), dtype));
    let routine = Routine::SearchSorted { after_equals: side == Side::Right };
    let counts = Lazy::call(routine, DType::Int64, values.shape(), &[&sorted, &values]);
    Ok(Bounds::below(len + 1).hold_for(counts))
}
