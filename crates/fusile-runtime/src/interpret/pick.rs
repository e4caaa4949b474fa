//! Reads and writes the rows that one line of integers, or one mask, picks from an array.

use super::count_flags;
use super::line::{Line, Room, map_lines};
use super::tile::{TILE, chunks};
use fusile_ir::{DType, Elementwise};
use fusile_loops::{Map, gather, scatter};
use std::slice;

/// Its methods are unsafe since it holds addresses. The key and the rows must be readable.
pub struct Picks {
    /// Positions, or a flag for each row.
    pub key: Line,
    pub key_dtype: DType,
    pub key_len: usize,
    /// The array's first row, and its length.
    pub row: Line,
    pub row_len: usize,
    /// How many rows the array has, and the bytes from one to the next.
    pub rows: usize,
    pub pitch: isize,
}

impl Picks {
    /// How many rows it picks.
    pub unsafe fn count(&self) -> usize {
        if self.key_dtype != DType::Bool {
            return self.key_len;
        }
        let mut room = Room::EMPTY;
        // SAFETY: the key has these flags.
        let flags = |part: std::ops::Range<usize>| unsafe {
            count_flags(slice::from_raw_parts(
                self.key.read(part.start, part.len(), &mut room),
                part.len(),
            ))
        };
        chunks(0..self.key_len, TILE).map(flags).sum()
    }

    /// Fills `result`, which has room, with the rows. It gives nothing if a position is out of range.
    pub unsafe fn take(&self, mut result: *mut u8) -> Option<()> {
        let (size, from) = (self.row.size, self.row.rows(0));
        // SAFETY: as the caller promises.
        unsafe {
            self.for_each_tile(|offsets| {
                gather(size, offsets, self.row_len, &from, result);
                result = result.add(offsets.len() * self.row_len * size);
            })
        }
    }

    /// Sets the rows to `values`, which are enough and lie elsewhere. If a position is out of range it gives
    /// nothing, and has written nothing.
    pub unsafe fn put(&self, mut values: Line) -> Option<()> {
        let (to, pitch) = (self.row.rows(0), self.row_len as isize * values.step);
        // SAFETY: as the caller promises.
        unsafe {
            if self.key_len > TILE && self.key_dtype != DType::Bool {
                self.for_each_tile(|_| {})?;
            }
            self.for_each_tile(|offsets| {
                scatter(values.size, offsets, self.row_len, &values.rows(pitch), &to);
                values = values.from(offsets.len() * self.row_len);
            })
        }
    }

    /// Calls `visit` with the offsets of the rows, a tile at a time, up to a tile that has a stray one.
    #[inline(always)]
    unsafe fn for_each_tile(&self, mut visit: impl FnMut(&[isize])) -> Option<()> {
        let mut room = Room::EMPTY;
        for tile in chunks(0..self.key_len, TILE) {
            let (key, offsets) = (self.key.from(tile.start), room.start().cast::<isize>());
            // SAFETY: the key has this tile, and the room holds one of words.
            unsafe {
                let count = match self.key_dtype {
                    DType::Bool => self.flagged(key, tile, offsets),
                    _ => self.named(key, tile.len(), offsets)?,
                };
                visit(slice::from_raw_parts(offsets, count));
            }
        }
        Some(())
    }

    /// Each row's offset is written, and kept if it is flagged. So there is no branch to mispredict.
    unsafe fn flagged(
        &self,
        flags: Line,
        rows: std::ops::Range<usize>,
        offsets: *mut isize,
    ) -> usize {
        let (mut count, pitch) = (0, self.pitch);
        for (at, row) in rows.enumerate() {
            // SAFETY: no more are kept than have been seen.
            unsafe {
                offsets.add(count).write(row as isize * pitch);
                count += usize::from(flags.from(at).start.read() != 0);
            }
        }
        count
    }

    unsafe fn named(&self, positions: Line, len: usize, offsets: *mut isize) -> Option<usize> {
        let widen = Map::find(Elementwise::Cast(DType::Int64), self.key_dtype)?;
        // SAFETY: there are so many positions, and room for as many offsets.
        let offsets = unsafe {
            map_lines(widen, &[positions], Line::dense(offsets.cast(), size_of::<isize>()), len);
            slice::from_raw_parts_mut(offsets, len)
        };
        let (rows, pitch) = (self.rows, self.pitch);
        let is_stray = fusile_loops::vectorised! {
            let mut is_stray = false;
            for offset in offsets {
                let position = offset.wrapping_add(if *offset < 0 { rows as isize } else { 0 });
                is_stray |= position as usize >= rows;
                *offset = position.wrapping_mul(pitch);
            }
            is_stray
        };
        (!is_stray).then_some(len)
    }
}
