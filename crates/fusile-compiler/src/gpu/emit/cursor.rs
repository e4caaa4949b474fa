//! Addresses in the [tiles](Tile) of a workgroup's memory.

use super::Emitter;
use crate::gpu::matrix::{Step, Tile};
use fusile_ir::kernel::{Access, Lines, Place, Value};
use fusile_ir::primitive::Binary;

/// A workgroup's array, and the size of its words.
pub type Words = (Place, usize);

/// A thread's place in a tile of the workgroup's memory.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    tile: &'t Tile,
    array: Words,
    /// In words: from the array to the tile, and from there to the thread's first element.
    starts: [Value; 2],
}

impl Emitter<'_> {
    /// The offset that these `bits` give to this thread.
    pub(super) fn thread_place(&self, bits: &[Step]) -> [Value; 2] {
        let (code, mut rest) = (self.code, self.code.thread()[1]);
        let mut place = [code.index(0); 2];
        for run in bits.chunk_by(|a, b| a.map(|x| 2 * x) == *b) {
            let [higher, digit] = self.split(rest, 1 << run.len());
            place = [0, 1]
                .map(|axis| code.add(place[axis], code.mul(digit, self.constant(run[0][axis]))));
            rest = higher;
        }
        place
    }

    /// Points at the element `at` of the `tile` that begins at the word `start`.
    pub(super) fn cursor<'t>(
        &self,
        tile: &'t Tile,
        array: Words,
        start: Value,
        at: [Value; 2],
    ) -> Cursor<'t> {
        let code = self.code;
        let [down, across] =
            [0, 1].map(|axis| code.mul(at[axis], self.constant(tile.strides[axis])));
        let plain = code.add(down, across);
        let byte = tile.swizzles.iter().fold(plain, |byte, &(bit, flips)| {
            let is_set = self.split(self.split(plain, bit)[0], 2)[1];
            code.binary(Binary::Xor, byte, code.mul(is_set, self.constant(flips)))
        });
        Cursor { tile, array, starts: [start, self.split(byte, array.1)[0]] }
    }

    /// The word at `offset` from a cursor, with whose place it has no bit in common.
    pub(super) fn at(
        &self,
        Cursor { tile, array: (place, size), starts }: Cursor,
        offset: Step,
    ) -> Access {
        // What no swizzle touches is added last, so that it can be part of the instruction.
        let (code, byte) = (self.code, tile.byte(offset));
        let flipped = tile.swizzles.iter().fold(0, |bits, swizzle| bits | swizzle.1);
        let own = code.binary(Binary::Xor, starts[1], self.constant((byte & flipped) / size));
        let index = code.add(code.add(starts[0], own), self.constant((byte & !flipped) / size));
        Access { place, index, mask: None }
    }

    /// The cooperative matrix at `offset` from a cursor.
    pub(super) fn lines(&self, cursor: Cursor, offset: Step, are_rows: bool) -> Lines {
        let pitch = cursor.tile.strides[0].max(cursor.tile.strides[1]) / cursor.array.1;
        Lines { start: self.at(cursor, offset), pitch, are_rows }
    }
}
