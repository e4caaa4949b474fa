//! Work on operands that each lie in one line. Most small steps are such, and setting up loops and registers
//! for them would cost more than their arithmetic.

use super::tile::{TILE, chunks};
use fusile_loops::{Block, Map, copy};
use std::mem::MaybeUninit;

/// Elements that are evenly spaced.
#[derive(Clone, Copy)]
pub struct Line {
    /// The first.
    pub start: *mut u8,
    /// The bytes from one to the next.
    pub step: isize,
    /// The bytes in each. A dtype here would leave padding, and copying that stalls the processor.
    pub size: usize,
}

#[repr(align(64))]
pub(super) struct Room(MaybeUninit<[i64; TILE]>);

impl Room {
    pub const EMPTY: Room = Room(MaybeUninit::uninit());

    #[inline(always)]
    pub fn start(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

impl Line {
    /// The contiguous elements of `size` from `start` on.
    #[inline(always)]
    pub fn dense(start: *mut u8, size: usize) -> Line {
        Line { start, step: size as isize, size }
    }

    /// Its elements from `first` on.
    #[inline(always)]
    pub fn from(self, first: usize) -> Line {
        Line { start: self.start.wrapping_offset(first as isize * self.step), ..self }
    }

    /// It as the first of some rows that lie a `pitch` apart.
    #[inline(always)]
    pub fn rows(self, pitch: isize) -> Block {
        Block { start: self.start, step: self.step, pitch }
    }

    /// # Safety
    /// Both have `len` elements, and none is in both.
    #[inline(always)]
    pub unsafe fn copy_to(self, target: Line, len: usize) {
        // SAFETY: as the caller promises.
        unsafe { copy(self.size, [1, len], &self.rows(0), &target.rows(0)) }
    }

    /// So many elements from `first` on, side by side: where they are, or else copied to `room`.
    #[inline(always)]
    pub(super) unsafe fn read(self, first: usize, len: usize, room: &mut Room) -> *const u8 {
        if self.step == self.size as isize {
            return self.from(first).start;
        }
        // One element everywhere is still in the room from the first tile.
        if self.step != 0 || first == 0 {
            // SAFETY: the caller has the elements, and they fit.
            unsafe { self.from(first).copy_to(Line::dense(room.start(), self.size), len) };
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
    let (first, last) = (operands[0], operands[operands.len() - 1]);
    // SAFETY: as the caller promises.
    unsafe {
        if let Some(direct) = map.direct {
            direct.run([1, len], &[result.rows(0), first.rows(0), last.rows(0)])
        } else if operands.iter().all(|line| line.step == line.size as isize) {
            map.run(
                len,
                result.start,
                [first.start, operands[operands.len() / 2].start, last.start].map(|x| x as _),
            )
        } else {
            map_tiles(map, operands, result, len)
        }
    }
}

#[inline(never)]
unsafe fn map_tiles(map: &Map, operands: &[Line], result: Line, len: usize) {
    let (mut rooms, mut tiles) = ([Room::EMPTY; 3], [result.start.cast_const(); 3]);
    let (mut first, most) = (0, size_of::<Room>() >> operands[operands.len() - 1].size.ilog2());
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

/// Replaces the `len` elements of `target` by `map` of them and of `other`, all of one dtype.
///
/// # Safety
/// Both have so many elements, and none is in both. `target` repeats none, and is used by nothing else.
#[inline(always)]
pub unsafe fn update_line(map: &Map, target: Line, other: Line, len: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        match map.direct {
            Some(direct) => direct.run([1, len], &[target.rows(0), target.rows(0), other.rows(0)]),
            None => update_tiles(map, target, other, len),
        }
    }
}

#[inline(never)]
unsafe fn update_tiles(map: &Map, target: Line, other: Line, len: usize) {
    let ([mut old, mut theirs, mut new], size) = ([Room::EMPTY; 3], target.size);
    for tile in chunks(0..len, size_of::<Room>() >> size.ilog2()) {
        // SAFETY: as the caller promises.
        unsafe {
            let (a, b) = (
                target.read(tile.start, tile.len(), &mut old),
                other.read(tile.start, tile.len(), &mut theirs),
            );
            map.run(tile.len(), new.start(), [a, b, b]);
            let computed = Line::dense(new.start(), size);
            computed.copy_to(target.from(tile.start), tile.len());
        }
    }
}
