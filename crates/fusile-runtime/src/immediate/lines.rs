//! The [operations](super::operations) of most small steps, whose operands each lie in one [`Line`].
//!
//! Here all fits in registers, where the general forms build lists of strides and loops. One that gives nothing
//! has done nothing.

use super::source::{Source, line_of};
use crate::Memory;
use crate::interpret::{self, Line};
use crate::node::{Data, Dense};
use fusile_ir::{AxisOrder, DType, Elementwise, View, element_count};
use fusile_loops::Map;
use std::sync::Arc;

/// A buffer to write to, and how it lies.
pub type Target<'a> = (&'a mut [u8], &'a AxisOrder);

/// A buffer for `count` elements, and their line.
///
/// # Safety
/// Each is written before the buffer is kept.
#[inline(always)]
unsafe fn allocate(dtype: DType, count: usize) -> Option<(Arc<Memory>, Line)> {
    // SAFETY: as the caller promises.
    let memory = unsafe { Memory::for_result(count * dtype.size()) }.ok()?;
    let line = Line::dense(memory.raw().as_ptr().cast(), dtype.size());
    Some((memory, line))
}

#[inline(always)]
fn row_major(memory: Arc<Memory>, rank: usize) -> Data {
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
