//! Reads an array at indices that are data. Where they stay the same along the result's rows, whole rows
//! are copied.

use super::share::{Effort, Scratch, Sharing};
use super::strided::{Loops, Strided, Walker};
use super::tile::{TILE, chunks};
use crate::Error;
use fusile_ir::{AxisOrder, DType, Pick, Strides};
use fusile_loops::{Block, vectorised};
use smallvec::SmallVec;
use std::slice;

/// Sets `result`, which has this shape and order, to the elements of `source` that `picks` and `indices` name.
/// An index that is out of range names the last element, as in a kernel.
///
/// # Safety
/// Each array has its shape, the indices that of the result or none. `result` is dense, and used by nothing else.
pub unsafe fn gather(
    (source, extents): (&Strided, &[usize]),
    (picks, indices): (&[Pick], &[Strided]),
    (result, shape, order): (&Strided, &[usize], &AxisOrder),
    sharing: &mut Sharing,
) -> Result<(), Error> {
    // The offset of each element, leaving the indexed axes aside.
    let mut offsets = Strided {
        dtype: DType::Int64,
        start: std::ptr::null_mut(),
        strides: Strides::from_elem(0, shape.len()),
    };
    let mut indexed = SmallVec::<[(usize, isize); 2]>::new();
    for (axis, pick) in picks.iter().enumerate() {
        match *pick {
            Pick::Along(own) => offsets.strides[usize::from(own)] += source.stride(axis),
            Pick::Indexed => indexed.push((extents[axis], source.stride(axis))),
        }
    }
    let mut loops = Loops::default();
    loops.wrap(shape, order.iter());
    let (step, mut run) = (loops.0.first().map_or(0, |&(axis, _)| offsets.stride(axis)), 1);
    while let Some(&(axis, extent)) = loops.0.first()
        && indices.iter().all(|index| index.stride(axis) == 0)
        && offsets.stride(axis) == step * run as isize
    {
        run *= extent;
        loops.0.remove(0);
    }

    let (count, size, offsets) =
        (loops.count(), result.dtype.size(), Walker::new(&offsets, &loops.0));
    let indices: SmallVec<[Walker; 2]> =
        indices.iter().map(|index| Walker::new(index, &loops.0)).collect();
    let (bytes, room) = ((2 * count * run * size) as f64, count.min(TILE) * size_of::<i64>());
    let effort = Effort {
        units: count,
        cycles: 6.0 * count as f64 + bytes / 32.0,
        bytes,
        scratch_bytes: 2 * Scratch::room_for(room),
    };
    // SAFETY: the scratch has room, each index is kept in range, and tasks write different runs.
    sharing.run(&effort, &|mut scratch, positions| unsafe {
        let rooms = [(); 2].map(|()| scratch.take(room));
        rooms[0].write_bytes(0, room);
        for tile in chunks(positions, TILE) {
            let sums = slice::from_raw_parts_mut(rooms[0].cast::<isize>(), tile.len());
            offsets.addresses(&tile, sums);
            for (index, &(extent, stride)) in indices.iter().zip(&indexed) {
                let named =
                    slice::from_raw_parts(index.read(&tile, rooms[1]).cast::<usize>(), tile.len());
                advance(sums, named, extent, stride);
            }
            let (from, to) =
                (Block { start: source.start, step, pitch: 0 }, result.moved_by(tile.start * run));
            fusile_loops::gather(size, sums, run, &from, to);
            if result.dtype == DType::Bool {
                // Another library's need not be 0 or 1.
                slice::from_raw_parts_mut(to, tile.len() * run)
                    .iter_mut()
                    .for_each(|flag| *flag = (*flag).min(1));
            }
        }
    })
}

/// Moves each of the `offsets` to the position that is `named` along an axis.
fn advance(offsets: &mut [isize], named: &[usize], extent: usize, stride: isize) {
    vectorised! {
        for (offset, &named) in offsets.iter_mut().zip(named) {
            *offset += named.min(named.wrapping_add(extent)).min(extent - 1) as isize * stride;
        }
    }
}
