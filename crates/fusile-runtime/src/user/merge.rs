//! Collects what iterations store to an array that they share, and [merges](Merging) it with the array.
//!
//! The order of the merging follows from the launch alone, never from how threads were scheduled.
//!
//! [`Merging`]: fusile_compiler::user::Merging

use super::strided::Strided;
use super::venue::Venue;
use crate::storage::Storage;
use crate::{Error, Lazy, Memory};
use fusile_ir::program::Combine;
use fusile_ir::{AxisOrder, AxisSet, DType, Elementwise, Routine, Scalar, View, element_count};

/// A CPU's copies start this many bytes apart, or a multiple, so that its threads share no cache line.
const APART: usize = 128;

/// What a launch has stored to a shared array.
pub struct Contributions {
    combine: Combine,
    form: Form,
}

enum Form {
    /// A matrix with a row for each block, and at least a column for each element.
    Copies(Lazy),
    Log {
        positions: Lazy,
        values: Lazy,
    },
}

/// The elements from one block's copy to the next's. A GPU's are interleaved, so that its threads'
/// accesses to the same element coalesce.
pub fn block_stride(dtype: DType, shape: &[usize], venue: Venue) -> usize {
    if venue.gpu.is_some() {
        1
    } else {
        element_count(shape).max(1).next_multiple_of(APART / dtype.size())
    }
}

fn filled(value: Scalar, len: usize) -> Lazy {
    Lazy::scalar(value).view(&View::whole(&[]).broadcast(&[len]))
}

impl Contributions {
    /// A copy of the identity for each of `blocks`, and the first of them.
    pub fn copies(
        combine: Combine,
        dtype: DType,
        shape: &[usize],
        blocks: usize,
        venue: Venue,
    ) -> Result<(Contributions, Strided), Error> {
        let (identity, mut strides) =
            (combine.identity(dtype), AxisOrder::row_major(shape.len()).strides(shape));
        let (len, storage, order) = if venue.gpu.is_some() {
            let len = element_count(shape).max(1);
            strides.iter_mut().for_each(|stride| *stride *= blocks as isize);
            let (storage, _) =
                venue.fetch(&filled(identity, blocks * len).adopted_by(Some(venue.device)))?;
            (len, storage, AxisOrder::column_major(2))
        } else {
            let len = block_stride(dtype, shape, venue);
            let (mut memory, mut line) = (Memory::new(blocks * len * dtype.size())?, [0; APART]);
            line.chunks_exact_mut(dtype.size()).for_each(|element| identity.write(element));
            memory
                .bytes_mut()
                .chunks_exact_mut(APART)
                .for_each(|chunk| chunk.copy_from_slice(&line));
            (len, Storage::Host(memory.into()), AxisOrder::row_major(2))
        };
        let form = Form::Copies(venue.publish(dtype, &[blocks, len], storage.clone(), order));
        Ok((Contributions { combine, form }, Strided::new(storage, blocks * len, strides)))
    }

    /// A log of so many `entries`, its values, and its positions.
    ///
    /// # Safety
    /// Every entry is written before it is [committed](Self::commit).
    pub unsafe fn log(
        combine: Combine,
        dtype: DType,
        shape: &[usize],
        entries: usize,
        venue: Venue,
    ) -> Result<(Contributions, Strided, Storage), Error> {
        // SAFETY: the caller's promise.
        let (values, positions) =
            unsafe { (venue.allocate(dtype, entries)?, venue.allocate(DType::Int64, entries)?) };
        let form = Form::Log {
            positions: venue.vector(DType::Int64, entries, &positions),
            values: venue.vector(dtype, entries, &values),
        };
        let strides = AxisOrder::row_major(shape.len()).strides(shape);
        Ok((Contributions { combine, form }, Strided::new(values, entries, strides), positions))
    }

    /// Merges them into the elements that `view` shows of `base`.
    pub fn commit(self, base: &mut Lazy, view: &View) {
        let (dtype, len) = (base.dtype(), element_count(view.shape()));
        let cast = |x: &Lazy, dtype| Lazy::elementwise(Elementwise::Cast(dtype), &[x]);
        let (wide, op) =
            (if dtype.is_half() { DType::Float32 } else { dtype }, self.combine.reduction(dtype));
        let used = |all: &Lazy| {
            all.view(&View::whole(all.shape()).slice(all.shape().len() - 1, 0, 1, len))
        };
        let total = match &self.form {
            Form::Copies(all) => cast(&used(all), wide).reduce(op, AxisSet::from_iter([0])),
            Form::Log { values, .. } if values.size() == 0 => return,
            Form::Log { positions, values } => {
                let routine = Routine::Scatter { axes: 1, combine: Some(self.combine) };
                let blank = filled(self.combine.identity(wide), len + 1);
                used(&Lazy::call(
                    routine,
                    wide,
                    &[len + 1],
                    &[&blank, positions, &cast(values, wide)],
                ))
            }
        };
        let total = total.view(&View::whole(&[len]).reshape(view.shape()));
        let merged = Lazy::elementwise(op.step(), &[&cast(&base.view(view), wide), &total]);
        base.assign(view, &cast(&merged, dtype));
    }
}
