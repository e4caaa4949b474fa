//! The [operations](super::operations) of most small steps, whose operands each lie in one [`Line`].
//!
//! Here all fits in registers, where the general forms build lists of strides and loops. One that gives nothing
//! has done nothing.

use super::source::{Source, line_of};
use crate::Memory;
use crate::interpret::{self, Line};
use crate::node::{Data, Dense};
use fusile_compiler::{BLOCK, Orders};
use fusile_ir::{AxisOrder, DType, Elementwise, Scalar, View, element_count};
use fusile_loops::{Block, Map, Rows, Sums};
use std::sync::Arc;

/// A buffer to write to, and how it lies.
pub type Target<'a> = (&'a mut [u8], &'a AxisOrder);

/// A buffer for `count` elements, and their line.
///
/// # Safety
/// Each is written before the buffer is kept.
#[inline(always)]
pub unsafe fn allocate(dtype: DType, count: usize) -> Option<(Arc<Memory>, Line)> {
    // SAFETY: as the caller promises.
    let memory = unsafe { Memory::for_result(count * dtype.size()) }.ok()?;
    let line = Line::dense(memory.raw().as_ptr().cast(), dtype.size());
    Some((memory, line))
}

#[inline(always)]
pub fn row_major(memory: Arc<Memory>, rank: usize) -> Data {
    Data::Dense(Dense { memory, order: AxisOrder::row_major(rank) })
}

/// `op` of `sources`, which broadcast to `shape`, if all but a condition have `dtype`.
#[inline(always)]
pub fn map(op: Elementwise, dtype: DType, shape: &[usize], sources: &[Source]) -> Option<Data> {
    let (map, count) = (Map::find(op, dtype)?, element_count(shape));
    let mut lines = [Line::dense(std::ptr::null_mut(), 0); 3];
    for (at, (line, source)) in lines.iter_mut().zip(sources).enumerate() {
        if source.dtype != dtype && (op, at) != (Elementwise::Where, 0) {
            return None;
        }
        *line = source.line(count)?;
    }
    // SAFETY: the sources outlive this, and every element is written.
    unsafe {
        let (memory, result) = allocate(op.result(dtype), count)?;
        interpret::map_lines(map, &lines[..sources.len()], result, count);
        Some(row_major(memory, shape.len()))
    }
}

/// Writes `value`, broadcast, through `view`.
#[inline(always)]
pub fn write((target, order): Target, view: &View, value: &Source) -> Option<()> {
    let count = element_count(view.shape());
    let target = line_of(Line::dense(target.as_mut_ptr(), value.dtype.size()), order, Some(view))?;
    let value = value.line(count).filter(|_| value.is_canonical())?;
    // SAFETY: the view lies within the buffer, which is borrowed exclusively.
    unsafe { value.copy_to(target, count) };
    Some(())
}

/// The sums of real `terms` along their last axis, of one or two. Each is first multiplied by its like among the
/// `weights`, if there are any.
#[inline(always)]
pub fn sum_rows(terms: &Source, weights: Option<&Source>, orders: Orders) -> Option<Data> {
    let (dtype, &len) = (terms.dtype, terms.shape.last()?);
    let sums = Sums::find(dtype).filter(|_| dtype.is_float())?;
    let weights = match weights {
        Some(weights) => Some(weights.line(len).filter(|_| weights.shape == [len])?.rows(0)),
        None => None,
    };
    let total = |count: usize, terms: Block, totals: *mut u8| {
        let rows = Rows { shape: [count, len], terms, weights, block: BLOCK as usize };
        // SAFETY: the sources outlive this, and each caller has room for its totals.
        orders.row_lanes(dtype, rows.shape).map(|lanes| unsafe { sums.total(totals, &rows, lanes) })
    };
    match *terms.shape {
        [_] => {
            let mut sum = 0u64;
            total(1, terms.line(len)?.rows(0), (&raw mut sum).cast())?;
            Some(Data::Scalar(Scalar::from_parts(dtype, [sum, 0])))
        }
        [count, _] => {
            let array = terms.strided()?;
            let terms = Block { start: array.start, step: array.stride(1), pitch: array.stride(0) };
            if terms.pitch.abs() < terms.step.abs() {
                return None;
            }
            // SAFETY: each row's total is written.
            let (memory, totals) = unsafe { allocate(dtype, count) }?;
            total(count, terms, totals.start).map(|()| row_major(memory, 1))
        }
        _ => None,
    }
}
