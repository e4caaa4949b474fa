//! Deals keys into buckets of about equal size, in order, whatever their distribution.
//!
//! Leading bits would put most floats in a few buckets, and a tree of splitters costs ten
//! comparisons a key. This takes the cumulative distribution of a sample, as straight pieces over
//! equal cells of its range, and so costs one look-up and one product.

use super::workspace::{convert, extremes};
use crate::routines::word::{Word, width};

/// Enough that each exponent of a `float64` has a cell.
const CELL_BITS: u32 = 12;
const CELLS: usize = 1 << CELL_BITS;

const SAMPLES_A_BUCKET: usize = 8;

pub const MOST_BUCKETS: usize = 2048;

/// The range of the sample.
#[derive(Clone, Copy)]
pub struct Scale<W> {
    least: W,
    greatest: W,
    /// Moves the leading bit of the range to the top of a word.
    shift: u32,
}

impl<W: Word> Scale<W> {
    /// How far along the range `key` is, in 32 bits.
    #[inline(always)]
    pub fn position(self, key: W) -> u32 {
        key.max(self.least).min(self.greatest).minus(self.least).leading(self.shift)
    }
}

pub struct Model<W> {
    pub scale: Scale<W>,
    /// How many samples lie below each cell, in the high half, and how many in it, in the low.
    cells: Box<[u32; CELLS]>,
}

impl<W: Word> Model<W> {
    /// A model of the `len` keys that `key` gives. Unless they are all equal, it puts them in at
    /// least two of the `buckets`.
    pub fn fit(len: usize, buckets: usize, key: impl Fn(usize) -> W) -> Model<W> {
        // One from each stretch, at a place that no period in the data can follow.
        let count = (buckets - 2) * SAMPLES_A_BUCKET;
        let scramble =
            |n: usize| (n.wrapping_mul(n) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        let stretch = len / count;
        let place = |n| n * len / count + ((scramble(n) * stretch as u64) >> 32) as usize;
        let sample: Vec<W> = (0..count).map(|n| key(place(n))).collect();

        let (mut least, mut greatest) = extremes(&sample);
        if least == greatest {
            let one = W::truncate(1);
            (least, greatest) = (least.min(least.minus(one)), greatest.max(greatest.plus(one)));
        }
        let shift = 8 * size_of::<W>() as u32 - width(greatest.above(least));
        let mut model =
            Model { scale: Scale { least, greatest, shift }, cells: Box::new([0; CELLS]) };
        // The first cell has a bucket of its own, which parts the least key from the greatest.
        model.cells[0] = SAMPLES_A_BUCKET as u32;
        for key in sample {
            model.cells[cell(model.scale.position(key))] += 1;
        }
        let mut below = 0;
        for cell in model.cells.iter_mut() {
            let inside = *cell;
            *cell |= below << 16;
            below += inside;
        }
        model
    }

    /// Finds the bucket at each position.
    pub fn label(&self, positions: &[u32], labels: &mut [u16]) {
        let cells = &*self.cells;
        convert(positions, labels, move |position| {
            let counts = cells[cell(position)];
            let (inside, fraction) = (counts & 0xffff, (position >> (16 - CELL_BITS)) & 0xffff);
            let rank = (counts - inside + inside * fraction) >> 16;
            (rank / SAMPLES_A_BUCKET as u32) as u16
        });
    }
}

#[inline(always)]
fn cell(position: u32) -> usize {
    (position >> (32 - CELL_BITS)) as usize
}
