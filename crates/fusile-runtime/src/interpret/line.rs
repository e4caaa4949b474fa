//! Work on operands that each lie in one line. Most small steps are such, and setting up loops and registers
//! for them would cost more than their arithmetic.

use super::TILE;
use fusile_ir::{DType, Elementwise};
use fusile_loops::{Block, Map, copy};
use std::mem::MaybeUninit;

/// Elements that are evenly spaced.
#[derive(Clone, Copy)]
pub struct Line {
    /// The first.
    pub start: *mut u8,
    /// The bytes from one to the next.
    pub step: isize,
    pub dtype: DType,
}

#[repr(align(64))]
struct Room(MaybeUninit<[i64; TILE]>);

impl Room {
    const EMPTY: Room = Room(MaybeUninit::uninit());

    #[inline(always)]
    fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Line {
    /// So many elements from `first` on, side by side: where they are, or else copied to `room`.
    #[inline(always)]
    unsafe fn read(self, first: usize, len: usize, room: &mut Room) -> *const u8 {
        let (start, size) =
            (self.start.wrapping_offset(first as isize * self.step), self.dtype.size());
        if self.step == size as isize {
            return start;
        }
        // One element everywhere is still in the room from the first tile.
        if self.step != 0 || first == 0 {
            let [from, to] = [(start, self.step), (room.start(), size as isize)]
                .map(|(start, step)| Block { start, step, pitch: 0 });
            // SAFETY: the caller has the elements, and they fit.
            unsafe { copy(size, [1, len], &from, &to) };
        }
        room.start()
    }
}

/// Fills the `len` contiguous elements of `result` with `map` of `operands`, of which the last is the widest.
///
/// # Safety
/// They have so many elements, of the function's dtypes, and `result` overlaps none.
#[inline(always)]
pub unsafe fn map_lines(map: &Map, operands: &[Line], result: Line, len: usize) {
    let (mut rooms, mut tiles) = ([Room::EMPTY; 3], [result.start.cast_const(); 3]);
    let (mut first, most) =
        (0, size_of::<Room>() >> operands[operands.len() - 1].dtype.size().ilog2());
    while first < len {
        let count = most.min(len - first);
        // SAFETY: as the caller promises.
        unsafe {
            for ((tile, operand), room) in tiles.iter_mut().zip(operands).zip(&mut rooms) {
                *tile = operand.read(first, count, room);
            }
            map.run(count, result.start.offset(first as isize * result.step), tiles);
        }
        first += count;
    }
}

/// Fills `result` with the row of `len` elements that each of `count` `indices` names. The first is `row`, and
/// there are `rows` a `pitch` apart. It gives nothing if there are over a tile of indices, or one is out of range.
///
/// # Safety
/// Those elements are readable, the indices are integers, and `result` has room.
pub unsafe fn take_rows(
    (row, len): (Line, usize),
    (rows, pitch): (usize, isize),
    (indices, count): (Line, usize),
    result: *mut u8,
) -> Option<()> {
    let widen =
        Map::find(Elementwise::Cast(DType::Int64), indices.dtype).filter(|_| count <= TILE)?;
    let mut room = Room::EMPTY;
    // SAFETY: as the caller promises, and the room holds a tile of words.
    unsafe {
        map_lines(
            widen,
            &[indices],
            Line { start: room.start(), step: 8, dtype: DType::Int64 },
            count,
        );
        let (offsets, mut is_stray) =
            (std::slice::from_raw_parts_mut(room.start().cast::<isize>(), count), false);
        for offset in &mut *offsets {
            let position = offset.wrapping_add(if *offset < 0 { rows as isize } else { 0 });
            is_stray |= position as usize >= rows;
            *offset = position.wrapping_mul(pitch);
        }
        let from = Block { start: row.start, step: row.step, pitch: 0 };
        (!is_stray).then(|| fusile_loops::gather(row.dtype.size(), offsets, len, &from, result))
    }
}
