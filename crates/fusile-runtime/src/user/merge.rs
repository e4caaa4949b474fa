//! Collects what iterations store to an array that they share, and [merges](Merging) it with the array.
//!
//! The order of the merging follows from the launch alone, never from how threads were scheduled.
//!
//! [`Merging`]: fusile_compiler::user::Merging

use super::strided::unflatten;
use crate::record::Lazy;
use crate::{Device, Error, Memory};
use fusile_ir::program::Combine;
use fusile_ir::{
    AxisOrder, AxisSet, DType, Elementwise, Routine, Scalar, Strides, View, element_count,
};

/// A CPU's copies start this many bytes apart, or a multiple, so that its threads share no cache line.
const APART: usize = 128;

/// A copy of a shared array for each block of iterations: the rows of a matrix. A GPU's are
/// interleaved, so that its threads' accesses to the same element coalesce.
#[derive(Clone, Copy)]
pub struct Copies {
    device: Device,
    blocks: usize,
    /// At least the array's size.
    row_len: usize,
}

impl Copies {
    pub fn new(dtype: DType, shape: &[usize], blocks: usize, device: Device) -> Copies {
        let grain = if device == Device::Cpu { APART / dtype.size() } else { 1 };
        Copies { device, blocks, row_len: element_count(shape).max(1).next_multiple_of(grain) }
    }

    /// The elements from one block's copy to the next's.
    pub fn block_stride(self) -> usize {
        if self.device == Device::Cpu { self.row_len } else { 1 }
    }

    /// The strides of one copy, which has this `shape`.
    pub fn strides(self, shape: &[usize]) -> Strides {
        let scale = if self.device == Device::Cpu { 1 } else { self.blocks as isize };
        AxisOrder::row_major(shape.len()).strides(shape).iter().map(|by| by * scale).collect()
    }

    /// The vector of them all, with `identity` everywhere.
    pub fn blank(self, identity: Scalar) -> Result<Lazy, Error> {
        let (dtype, len) = (identity.dtype(), self.blocks * self.row_len);
        if self.device != Device::Cpu {
            return Ok(Lazy::filled(identity, &[len]).adopted_by(Some(self.device)));
        }
        let (mut memory, mut line) = (Memory::new(len * dtype.size())?, [0; APART]);
        line.chunks_exact_mut(dtype.size()).for_each(|element| identity.write(element));
        memory.bytes_mut().as_chunks_mut().0.fill(line);
        Ok(Lazy::from_memory(dtype, &[len], AxisOrder::row_major(1), memory))
    }

    /// Merges `vector`, which has them all, into the elements that `view` shows of `base`.
    pub fn merge(self, vector: &Lazy, combine: Combine, base: &mut Lazy, view: &View) {
        let order =
            if self.device == Device::Cpu { AxisOrder::row_major } else { AxisOrder::column_major };
        let rows = used(&unflatten(vector, &[self.blocks, self.row_len], order(2)), view);
        let total = widened(&rows).reduce(combine.reduction(base.dtype()), AxisSet::from_iter([0]));
        merge(&total, combine, base, view);
    }
}

/// Merges a log's `values`, at these row-major `positions`, into the elements that `view` shows of `base`.
pub fn merge_log([positions, values]: [&Lazy; 2], combine: Combine, base: &mut Lazy, view: &View) {
    // An entry that was not used is for the position past the end.
    let (values, len) = (widened(values), element_count(view.shape()) + 1);
    let (dtype, routine) = (values.dtype(), Routine::Scatter { axes: 1, combine: Some(combine) });
    let blank = Lazy::filled(combine.identity(dtype), &[len]);
    let total = Lazy::call(routine, dtype, &[len], &[&blank, positions, &values]);
    merge(&used(&total, view), combine, base, view);
}

/// Combines the vector `total` with the elements that `view` shows of `base`.
fn merge(total: &Lazy, combine: Combine, base: &mut Lazy, view: &View) {
    let total = total.view(&View::whole(total.shape()).reshape(view.shape()));
    let step = combine.reduction(base.dtype()).step();
    let merged = Lazy::elementwise(step, &[&widened(&base.view(view)), &total]);
    base.assign(view, &Lazy::elementwise(Elementwise::Cast(base.dtype()), &[&merged]));
}

/// As much of the last axis of `all` as `view` has elements.
fn used(all: &Lazy, view: &View) -> Lazy {
    let last = all.shape().len() - 1;
    all.view(&View::whole(all.shape()).slice(last, 0, 1, element_count(view.shape())))
}

/// Halves are merged in `Float32`.
fn widened(x: &Lazy) -> Lazy {
    let wide = if x.dtype().is_half() { DType::Float32 } else { x.dtype() };
    Lazy::elementwise(Elementwise::Cast(wide), &[x])
}
