//! Where an array's elements lie, and how loops step through them.

use fusile_ir::{AxisOrder, DType, Strides, View, copied};
use fusile_loops::{Block, copy, vectorised};
use smallvec::SmallVec;
use std::ops::Range;

/// The place of an array whose shape is known from elsewhere. It borrows nothing, so whatever reads or
/// writes through it is unsafe.
pub struct Strided {
    pub dtype: DType,
    /// The element whose indices are all 0.
    pub start: *mut u8,
    /// In bytes. With none, it is the same element at every position of any shape.
    pub strides: Strides,
}

// SAFETY: it is only an address.
unsafe impl Send for Strided {}
// SAFETY: likewise.
unsafe impl Sync for Strided {}

impl Clone for Strided {
    #[inline]
    fn clone(&self) -> Strided {
        Strided { strides: copied(&self.strides), ..*self }
    }
}

impl Strided {
    /// The array of `shape` that fills a buffer in `order`.
    #[inline]
    pub fn dense(dtype: DType, start: *mut u8, shape: &[usize], order: &AxisOrder) -> Strided {
        Strided { dtype, start, strides: order.strides_of(shape, dtype.size()) }
    }

    /// What `view` shows of a `buffer` that lies in `order`, if strides can say.
    #[inline]
    pub fn through(
        view: &View,
        (buffer, order): (&mut [u8], &AxisOrder),
        dtype: DType,
    ) -> Option<Strided> {
        let (offset, strides) =
            view.strides_over(&order.strides_of(view.base_shape(), dtype.size()))?;
        Some(Strided { dtype, start: buffer.as_mut_ptr().wrapping_offset(offset), strides })
    }

    #[inline]
    pub fn stride(&self, axis: usize) -> isize {
        self.strides.get(axis).copied().unwrap_or(0)
    }

    /// Becomes the array of `rank` axes that it broadcasts to from `shape`.
    #[inline]
    pub fn broadcast(&mut self, shape: &[usize], rank: usize) {
        self.strides
            .iter_mut()
            .zip(shape)
            .filter(|(_, extent)| **extent == 1)
            .for_each(|(stride, _)| *stride = 0);
        if !self.strides.is_empty() {
            (shape.len()..rank).for_each(|_| self.strides.insert(0, 0));
        }
    }

    /// The address of the element that has so many before it in a dense array.
    #[inline]
    pub fn moved_by(&self, elements: usize) -> *mut u8 {
        self.start.wrapping_add(elements * self.dtype.size())
    }

    /// The part that starts `steps` along `axis`.
    #[inline]
    pub fn moved(&self, axis: usize, steps: usize) -> Strided {
        Strided {
            start: self.start.wrapping_offset(steps as isize * self.stride(axis)),
            ..self.clone()
        }
    }
}

/// Loops over an array's axes, the innermost first: each axis, and its extent, which is not 1. An element's
/// *position* is how many come before it in those loops.
#[derive(Default)]
pub struct Loops(pub SmallVec<[(usize, usize); 4]>);

impl Loops {
    /// Puts loops over `axes` of `shape`, which come slowest first, around those so far.
    #[inline]
    pub fn wrap(&mut self, shape: &[usize], axes: impl DoubleEndedIterator<Item = usize>) {
        axes.rev()
            .filter(|&axis| shape[axis] > 1)
            .for_each(|axis| self.0.push((axis, shape[axis])));
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.0.iter().map(|&(_, extent)| extent).product()
    }
}

/// One array under some [`Loops`], of which it merges those that it steps through evenly.
#[derive(PartialEq)]
pub struct Walker {
    start: *mut u8,
    size: usize,
    /// The extent and the stride of the innermost loop.
    row: (usize, isize),
    /// Those of the others, from the inside out.
    outer: SmallVec<[(usize, isize); 2]>,
}

// SAFETY: it is only an address.
unsafe impl Sync for Walker {}

impl Walker {
    #[inline(always)]
    pub fn new(array: &Strided, loops: &[(usize, usize)]) -> Walker {
        let (size, mut loops) =
            (array.dtype.size(), loops.iter().map(|&(axis, extent)| (extent, array.stride(axis))));
        let row = loops.next().unwrap_or((1, size as isize));
        let mut walker = Walker { start: array.start, size, row, outer: SmallVec::new() };
        for (extent, stride) in loops {
            let inner = walker.outer.last_mut().unwrap_or(&mut walker.row);
            match inner.0 as isize * inner.1 == stride {
                true => inner.0 *= extent,
                false => walker.outer.push((extent, stride)),
            }
        }
        walker
    }

    /// Whether it is the same element everywhere.
    #[inline]
    pub fn is_uniform(&self) -> bool {
        self.row.1 == 0 && self.outer.is_empty()
    }

    /// The elements in each of its contiguous rows, if it has several and they are worth reading in place.
    #[inline]
    pub fn long_row(&self) -> Option<usize> {
        const LONG: usize = 128;
        (self.row.0 >= LONG && self.row.1 == self.size as isize && !self.outer.is_empty())
            .then_some(self.row.0)
    }

    /// The elements in each of its rows.
    #[inline]
    pub fn row_len(&self) -> usize {
        self.row.0
    }

    /// The addresses from its lowest byte to its highest.
    pub fn span(&self) -> Range<usize> {
        let mut span = self.start.addr()..self.start.addr() + self.size;
        for &(extent, stride) in self.outer.iter().chain([&self.row]) {
            let reach = (extent - 1) * stride.unsigned_abs();
            if stride < 0 { span.start -= reach } else { span.end += reach }
        }
        span
    }

    /// The address of the element at `position`, and its indices in the two innermost loops.
    #[inline(always)]
    fn locate(&self, position: usize) -> (*mut u8, [usize; 2]) {
        if position < self.row.0 {
            return (self.start.wrapping_offset(position as isize * self.row.1), [position, 0]);
        }
        let (column, mut rest) = (position % self.row.0, position / self.row.0);
        let (mut offset, mut row) = (column as isize * self.row.1, None);
        for &(extent, stride) in &self.outer {
            let index;
            (index, rest) = if rest < extent { (rest, 0) } else { (rest % extent, rest / extent) };
            offset += index as isize * stride;
            row.get_or_insert(index);
        }
        (self.start.wrapping_offset(offset), [column, row.unwrap_or(0)])
    }

    /// The address of the elements at `positions`, if they lie side by side.
    #[inline(always)]
    pub fn contiguous(&self, positions: &Range<usize>) -> Option<*mut u8> {
        if self.row.1 != self.size as isize || positions.len() > self.row.0 {
            return None;
        }
        let (address, [column, _]) = self.locate(positions.start);
        (column + positions.len() <= self.row.0).then_some(address)
    }

    /// The elements at `positions`, if they lie in one of its rows.
    #[inline]
    pub fn row(&self, positions: &Range<usize>) -> Option<Block> {
        let (start, [column, _]) = self.locate(positions.start);
        (column + positions.len() <= self.row.0).then_some(Block {
            start,
            step: self.row.1,
            pitch: 0,
        })
    }

    /// The same, as the first of some rows that are so many positions `apart` along one loop.
    #[inline]
    pub fn rows(&self, positions: &Range<usize>, apart: usize) -> Option<Block> {
        let first = self.row(positions)?;
        let second = self.locate(positions.start + apart).0;
        Some(Block { pitch: second.addr().wrapping_sub(first.start.addr()) as isize, ..first })
    }

    /// Calls `visit` with each block of the elements at `positions`: its rows and their length, where it
    /// lies, and where it would if they all lay side by side from `packed`.
    #[inline(always)]
    fn for_each_block(
        &self,
        positions: &Range<usize>,
        packed: *mut u8,
        mut visit: impl FnMut([usize; 2], &Block, &Block),
    ) {
        let ((width, step), (height, pitch)) =
            (self.row, self.outer.first().copied().unwrap_or((1, 0)));
        let mut at = positions.start;
        while at < positions.end {
            let ((start, [column, row]), left) = (self.locate(at), positions.end - at);
            let shape = match column > 0 || left <= width {
                true => [1, left.min(width - column)],
                false if left >= (height - row) * width => [height - row, width],
                false => [left / width, width],
            };
            let packed = Block {
                start: packed.wrapping_add((at - positions.start) * self.size),
                step: self.size as isize,
                pitch: (width * self.size) as isize,
            };
            visit(shape, &Block { start, step, pitch }, &packed);
            at += shape[0] * shape[1];
        }
    }

    /// The elements at `positions`, side by side: where they are, or else copied to `room`.
    ///
    /// # Safety
    /// The array is readable, and `room` is apart from it and large enough.
    #[inline(always)]
    pub unsafe fn read(&self, positions: &Range<usize>, room: *mut u8) -> *const u8 {
        self.contiguous(positions).unwrap_or_else(|| {
            // SAFETY: as the caller promises.
            self.for_each_block(positions, room, |shape, own, packed| unsafe {
                copy(self.size, shape, own, packed)
            });
            room
        })
    }

    /// Sets the elements at `positions` to those that lie side by side from `values`.
    ///
    /// # Safety
    /// The array is writable, and the values are apart from it.
    #[inline]
    pub unsafe fn write(&self, positions: &Range<usize>, values: *const u8) {
        // SAFETY: as the caller promises.
        self.for_each_block(positions, values.cast_mut(), |shape, own, packed| unsafe {
            copy(self.size, shape, packed, own)
        });
    }

    /// Fills `room` with the address of each element at `positions`, as a number.
    pub fn addresses(&self, positions: &Range<usize>, room: &mut [isize]) {
        let mut rest = room;
        self.for_each_block(positions, std::ptr::null_mut(), |[rows, len], own, _| {
            let (block, step) = (rest.split_off_mut(..rows * len).expect("it has room"), own.step);
            let (mut first, pitch) = (own.start.addr() as isize, own.pitch);
            vectorised! {
                for slots in block.chunks_exact_mut(len) {
                    let mut address = first;
                    for slot in slots {
                        (*slot, address) = (address, address.wrapping_add(step));
                    }
                    first = first.wrapping_add(pitch);
                }
            }
        });
    }
}

/// Copies `from` to `to`, which have `shape`, and returns true, if `order` has at most two loops.
///
/// # Safety
/// The first is readable, the second is writable, and they do not overlap.
#[inline]
pub unsafe fn copy_block(from: &Strided, to: &Strided, shape: &[usize], order: &AxisOrder) -> bool {
    let mut loops = order.iter().rev().filter(|&axis| shape[axis] > 1);
    let (columns, rows, None) = (loops.next(), loops.next(), loops.next()) else { return false };
    let [from, to] = [from, to].map(|array| {
        let [step, pitch] = [columns, rows].map(|axis| axis.map_or(0, |axis| array.stride(axis)));
        (Block { start: array.start, step, pitch }, array.dtype.size())
    });
    let [mut rows, mut len] = [rows, columns].map(|axis| axis.map_or(1, |axis| shape[axis]));
    if [&from.0, &to.0].iter().all(|block| block.pitch == block.step * len as isize) {
        (rows, len) = (1, rows * len);
    }
    // SAFETY: as the caller promises.
    unsafe { copy(from.1, [rows, len], &from.0, &to.0) };
    true
}
