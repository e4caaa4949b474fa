//! Copies elements that lie at regular steps into a dense buffer, with no kernel.

use super::Memory;
use crate::Error;
use fusile_ir::{AxisOrder, element_count};

impl Memory {
    /// A copy in `order` of the elements of `size` bytes that lie at these byte `strides` from `first`.
    ///
    /// # Safety
    /// Each of the elements is readable.
    pub unsafe fn gather(
        first: *const u8,
        size: usize,
        (shape, strides): (&[usize], &[isize]),
        order: &AxisOrder,
    ) -> Result<Memory, Error> {
        let axes: smallvec::SmallVec<[(usize, isize); 4]> =
            order.iter().map(|axis| (shape[axis], strides[axis])).collect();
        let mut memory = Memory::new(element_count(shape).saturating_mul(size))?;
        if !memory.bytes().is_empty() {
            // SAFETY: as the caller promises.
            unsafe { gather(first, &axes, size, memory.bytes_mut()) };
        }
        Ok(memory)
    }
}

/// Fills `target` with elements of `size` bytes, along `axes`: pairs of an extent and a stride.
///
/// # Safety
/// Each element that `axes` reach from `source` must be readable.
unsafe fn gather(source: *const u8, axes: &[(usize, isize)], size: usize, target: &mut [u8]) {
    let dense = |run: usize, &(extent, stride): &(usize, isize)| {
        (extent == 1 || stride == run as isize).then_some(run * extent)
    };
    // SAFETY: every read is of elements that `axes` reach.
    unsafe {
        match axes {
            _ if axes.iter().try_rfold(size, dense).is_some() => {
                source.copy_to_nonoverlapping(target.as_mut_ptr(), target.len());
            }
            [outer @ .., (1, _)] => gather(source, outer, size, target),
            [(_, stride)] if size == 1 => gather_row::<1>(source, *stride, target),
            [(_, stride)] if size == 4 => gather_row::<4>(source, *stride, target),
            [(_, stride)] if size == 8 => gather_row::<8>(source, *stride, target),
            [(extent, stride), inner @ ..] => {
                for (at, part) in target.chunks_exact_mut(target.len() / extent).enumerate() {
                    gather(source.offset(at as isize * stride), inner, size, part);
                }
            }
            [] => unreachable!("one element is dense"),
        }
    }
}

/// [`gather`] along one axis, with no call for each element.
unsafe fn gather_row<const SIZE: usize>(source: *const u8, stride: isize, target: &mut [u8]) {
    for (at, element) in target.as_chunks_mut::<SIZE>().0.iter_mut().enumerate() {
        // SAFETY: the caller vouches for this element, and bytes need no alignment.
        *element = unsafe { source.offset(at as isize * stride).cast::<[u8; SIZE]>().read() };
    }
}
