//! `nonzero` and `repeat`, whose results have a size that depends on the data.

use super::bounds::Bounds;
use super::key::with_trailing_axes;
use super::take::along_axis;
use crate::arguments::resolve_axis;

use crate::export::{item, row_major};
use crate::operand::Operand;
use crate::shape::check_shape;
use crate::{Array, DType, Device, IntoOperand, Kind, Result, try_eval};
use fusile_ir::{MAX_RANK, Routine, Shape, View};
use fusile_runtime::Lazy;

impl Array {
    fallible! {
        /// For each axis, the positions along it of the non-zero elements, in row-major order. This
        /// computes the array.
        ///
        /// ```
        /// # use fusile::array;
        /// assert_eq!(array![[0, 7], [8, 9]].nonzero(), [array![0, 1, 1], array![1, 0, 1]]);
        /// assert_eq!(array![7, 8, 9].repeat(array![2, 0, 1], 0), array![7, 7, 9]);
        /// ```
        fn nonzero / try_nonzero(&self) -> Vec<Array> = nonzero(self);
        /// Each slice along `axis` as many times as `repeats` says: a number for all, or a vector
        /// with one for each.
        fn repeat / try_repeat(&self, repeats: impl IntoOperand, axis: isize) -> Array =
            repeat(self, &repeats.operand(), axis);
    }
}

/// The row-major positions of the non-zero elements of `x`.
pub fn flat_nonzero(x: &Array) -> Result<Array> {
    let flags = x.astype(DType::Bool).try_reshape(-1)?.value();
    fusile_runtime::evaluate(&[&flags])?;
    let count = if flags.is_on_host() {
        fusile_runtime::count_flags(flags.dense()?.memory.bytes())
    } else {
        item(&Array::whole(flags.clone()).try_sum(..)?)?.parts()[0] as usize
    };
    let positions = Lazy::call(Routine::Nonzero, DType::Int64, &[count], &[&flags]);
    Ok(Bounds::below(x.len()).hold_for(positions))
}

fn nonzero(x: &Array) -> Result<Vec<Array>> {
    let Some((&first, others)) = x.shape().split_first() else {
        fail!(Shape, "nonzero: needs an array with at least one axis");
    };
    let (mut rest, mut along) = (flat_nonzero(x)?, Vec::new());
    for &extent in others.iter().rev() {
        let quotient = divide(&rest, extent, x.len())?;
        along
            .push(Bounds::below(extent).hold_for(rest.try_sub(quotient.try_mul(extent)?)?.value()));
        rest = quotient;
    }
    along.push(Bounds::below(first).hold_for(rest.value()));
    along.reverse();
    Ok(along)
}

/// `positions // extent`, for positions below `limit`.
fn divide(positions: &Array, extent: usize, limit: usize) -> Result<Array> {
    // Floats divide in vectors, and their quotient rounds up to a whole number only beyond this.
    if limit < 1 << 52 && positions.device() == Device::Cpu {
        return Ok(positions.try_div(extent)?.astype(DType::Int64));
    }
    positions.try_floor_divide(extent)
}

/// Each position in `counts` as many times as its count. They add up to `total`.
pub fn repeated(counts: &Array, total: usize) -> Array {
    let positions = Lazy::call(Routine::Repeat, DType::Int64, &[total], &[&counts.value()]);
    Bounds::below(counts.len()).hold_for(positions)
}

/// The sum of `Int64` counts, saturated, unless one is negative.
fn total_of(counts: &Array) -> Result<Option<usize>> {
    fusile_runtime::evaluate(&[&counts.base])?;
    if !counts.base.is_on_host() {
        // Summed in halves, they overflow only if there are over 2^31 of them and most are huge.
        let halves = [counts.try_shr(32)?, counts.try_bitand(u32::MAX)?];
        let sums = [counts.try_min(..)?, halves[0].try_sum(..)?, halves[1].try_sum(..)?];
        try_eval(&sums)?;
        let [least, high, low] = sums.map(|sum| sum.try_item::<i64>());
        let total = (high? as usize).saturating_mul(1 << 32).saturating_add(low? as usize);
        return Ok((least? >= 0).then_some(total));
    }
    let elements = row_major(counts)?;
    let elements: &[i64] = bytemuck::cast_slice(elements.bytes());
    let add =
        |(total, signs): (usize, i64), &n: &i64| (total.saturating_add(n as usize), signs | n);
    let (total, signs) = elements.iter().fold((0, 0), add);
    Ok((signs >= 0).then_some(total))
}

fn repeat(x: &Array, repeats: &Operand, axis: isize) -> Result<Array> {
    let axis = resolve_axis("repeat", axis, x.ndim())?;
    let repeats = match repeats {
        Operand::Array(array) => array.as_ref().clone(),
        Operand::Weak(number) => {
            Array::splat(number.to_scalar("repeat", number.default_dtype())?, &[])
        }
    };
    if repeats.dtype().kind() >= Kind::Float {
        fail!(Type, "repeat: the counts must be integers, not {}", repeats.dtype());
    }
    let mut shape = Shape::from_slice(x.shape());
    if !matches!(*repeats.shape(), [] | [1]) && repeats.shape() != [shape[axis]] {
        let (given, extent) = (repeats.shape(), shape[axis]);
        fail!(
            Shape,
            "repeat: needs one count, or {extent} for axis {axis}, not the shape {given:?}"
        );
    }
    let counts = repeats.astype(DType::Int64).copy();
    crate::device::common("repeat", [&x.base, &counts.base])?;
    let Some(total) = total_of(&counts)? else {
        fail!(Value, "repeat: a count cannot be negative")
    };
    shape[axis] = if counts.len() == 1 { shape[axis].saturating_mul(total) } else { total };
    check_shape("repeat", &shape)?;
    if counts.len() == 1 && x.ndim() < MAX_RANK {
        let mut copies = Shape::from_slice(x.shape());
        copies.insert(axis + 1, total);
        let stretch = |view: View| view.insert_axis(axis + 1).broadcast(&copies).reshape(&shape);
        return Ok(x.through(x.lens.clone().map(stretch)).copy());
    }
    let positions = repeated(&counts.try_broadcast_to(x.shape()[axis])?, shape[axis]);
    let positions = with_trailing_axes(&positions, x.ndim() - axis - 1);
    Ok(along_axis(x, &positions.try_broadcast_to(&shape[..])?, axis))
}
