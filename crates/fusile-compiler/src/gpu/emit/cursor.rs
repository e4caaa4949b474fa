//! Addresses in the [tiles](Tile) of a workgroup's memory.

use super::Emitter;
use crate::gpu::matrix::Tile;
use crate::target::fragment::Step;
use fusile_ir::DType;
use fusile_ir::kernel::{Access, Lines, Place, Value, Values};
use fusile_ir::primitive::Binary;

/// A workgroup's array, and the dtype of its words.
pub type Words = (Place, DType);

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
        Cursor { tile, array, starts: [start, self.split(byte, array.1.size())[0]] }
    }

    /// The word at `offset` from a cursor, with whose place it has no bit in common.
    pub(super) fn at(
        &self,
        Cursor { tile, array: (place, word), starts }: Cursor,
        offset: Step,
    ) -> Access {
        // What no swizzle touches is added last, so that it can be part of the instruction.
        let (code, byte, size) = (self.code, tile.byte(offset), word.size());
        let flipped = tile.swizzles.iter().fold(0, |bits, swizzle| bits | swizzle.1);
        let own = code.binary(Binary::Xor, starts[1], self.constant((byte & flipped) / size));
        let index = code.add(code.add(starts[0], own), self.constant((byte & !flipped) / size));
        Access { place, index, mask: None }
    }

    /// The accesses that `count` words take, and how many are in each. SPIR-V and MSL have no vectors in
    /// an array of words, so there it is for the driver to join them.
    fn word_accesses(&self, first: Access, count: usize) -> (impl Iterator<Item = Access>, usize) {
        let width = if self.context.gpu.target.vendor().is_some() { count } else { 1 };
        let access =
            move |at| Access { index: self.code.add(first.index, self.constant(at)), ..first };
        ((0..count).step_by(width).map(access), width)
    }

    pub(super) fn read_words(&self, first: Access, word: DType, count: usize) -> Values {
        let (accesses, width) = self.word_accesses(first, count);
        accesses.flat_map(|access| self.read(access, word, width)).collect()
    }

    pub(super) fn write_words(&self, first: Access, words: &[Value]) {
        let (accesses, width) = self.word_accesses(first, words.len());
        accesses.zip(words.chunks(width)).for_each(|(access, words)| self.write(access, words));
    }

    /// The cooperative matrix at `offset` from a cursor.
    pub(super) fn lines(&self, cursor: Cursor, offset: Step, are_rows: bool) -> Lines {
        let pitch = cursor.tile.strides[0].max(cursor.tile.strides[1]) / cursor.array.1.size();
        Lines { start: self.at(cursor, offset), pitch, are_rows }
    }
}
