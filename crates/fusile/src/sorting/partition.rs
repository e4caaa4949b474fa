//! Partial sorts. A rank near either end of the lines is selected; otherwise they are sorted.

use super::sort;
use crate::arguments::resolve_axis;
use crate::indexing::bounds::all_positions;
use crate::indexing::take::along_axis;
use crate::{Array, DType, Integers, Result, keepdims, s, try_eval, try_where};
use fusile_ir::position;
use fusile_ir::{Scalar, Shape};

/// Selecting pays when a line is this many times longer than what is selected.
const RARITY: usize = 256;

/// Selecting takes several kernels, which fewer elements than this do not repay.
const LARGE: usize = 32768;

impl Array {
    fallible! {
        /// Its elements, with those of these `ranks` where a sort along `axis` would put them, none
        /// greater before each and none less after it. Negative ranks count from the greatest.
        ///
        /// ```
        /// # use fusile::{array, s};
        /// let x = array![40, 10, 30, 20];
        /// assert_eq!(x.partition(1, 0).slice(s![..2]), array![10, 20]);
        /// assert_eq!(x.argpartition(-1, 0).slice(s![-1]).item::<i64>(), 0);
        /// ```
        fn partition / try_partition(&self, ranks: impl Integers, axis: isize) -> Array =
            partition(self, &ranks.list(), axis);
        /// The positions of the elements that [`partition`](Self::partition) gives.
        fn argpartition / try_argpartition(&self, ranks: impl Integers, axis: isize) -> Array =
            by_selection(self, &ranks.list(), axis, 0)
                .and_then(|order| order.map_or_else(|| self.try_argsort(axis), Ok));
    }
}

fn partition(x: &Array, ranks: &[isize], axis: isize) -> Result<Array> {
    // Short lines are sorted faster than their positions are found and followed.
    match by_selection(x, ranks, axis, LARGE)? {
        Some(order) => Ok(along_axis(x, &order, resolve_axis("partition", axis, x.ndim())?)),
        None => sort(x, axis.into(), false),
    }
}

/// An order in which only one end of each line is sorted, if a short end has all the `ranks` and the
/// lines have at least `shortest` elements.
fn by_selection(x: &Array, ranks: &[isize], axis: isize, shortest: usize) -> Result<Option<Array>> {
    let len = x.shape()[resolve_axis("partition", axis, x.ndim())?];
    let positions: Option<Vec<usize>> = ranks.iter().map(|&rank| position(rank, len)).collect();
    if ranks.is_empty() || positions.is_none() && len > 0 {
        fail!(Value, "partition: needs ranks among {len} elements, not {ranks:?}");
    }
    let positions = positions.iter().flatten();
    let (least, greatest) = positions.fold((0, 0), |(least, greatest), &at| {
        (usize::max(least, at + 1), usize::max(greatest, len - at))
    });
    let is_rare = least.min(greatest) <= len / RARITY;
    if !is_rare || x.len() < LARGE || len < shortest || x.dtype().is_complex() {
        return Ok(None);
    }
    let lines = x.try_move_axes(axis, -1)?;
    let order = if least <= greatest {
        led_by(&lines.try_bottom_k(least, -1)?.1, len)?
    } else {
        let mirrored = |positions: Array| positions.try_neg()?.try_add(len - 1);
        mirrored(led_by(&mirrored(last_in_order(&lines, greatest)?)?, len)?.try_flip(-1)?)?
    };
    order.try_move_axes(-1, axis).map(Some)
}

/// The positions of each line's last `count` elements in sorted order, the very last first.
fn last_in_order(lines: &Array, count: usize) -> Result<Array> {
    let (_, numbers) = lines.try_top_k(count, -1)?;
    if !lines.dtype().is_float() {
        return Ok(numbers);
    }
    // NaNs sort above the numbers, but `top_k` takes them after.
    let (is_nan, nans) = lines.isnan().astype(DType::Int32).try_top_k(count, -1)?;
    let after_nans = all_positions(count).try_sub(is_nan.try_sum(keepdims(-1))?)?.try_maximum(0)?;
    try_where(is_nan, nans, along_axis(&numbers, &after_nans, lines.ndim() - 1))
}

/// Permutations of `len` positions that start with `leaders`. The positions that those displace take
/// the places that they leave.
fn led_by(leaders: &Array, len: usize) -> Result<Array> {
    // Both writes check their indices, and would each compute these.
    try_eval(&[leaders])?;
    let (last, count) = (leaders.ndim() - 1, leaders.shape()[leaders.ndim() - 1]);
    let lines_of = |line: Array| {
        let mut shape = Shape::from_slice(leaders.shape());
        shape[last] = line.len();
        line.try_broadcast_to(&shape[..]).map(|x| Array::whole(x.value().beside(&leaders.base)))
    };
    let mut is_displaced = lines_of(Array::splat(Scalar::from_i64(DType::Bool, 1), &[count + 1]))?;
    is_displaced.try_put_along_axis(&leaders.try_minimum(count)?, false, -1)?;
    let displaced_last = is_displaced.stretch(last, 0, count).try_argsort(-1)?;
    let mut order = lines_of(all_positions(len))?;
    order.try_put_along_axis(&leaders.try_sort(-1)?, displaced_last, -1)?;
    order.try_slice_mut(s![Ellipsis, ..count])?.try_assign(leaders)?;
    Ok(order)
}
