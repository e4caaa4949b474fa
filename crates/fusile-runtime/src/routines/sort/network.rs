//! Sorts many short rows at once, one in each lane of a vector.
//!
//! A sorting network makes the same comparisons whatever the data. So with a group of rows
//! transposed, each comparison is a vector minimum and maximum, with no shuffle and no branch. The
//! network is Batcher's merge exchange (Knuth, TAOCP 5.2.2, Algorithm M), which suits any length.

use super::codec::Codec;
use crate::routines::word::Word;
use bytemuck::cast_slice_mut;
use fusile_loops::vectorised;

/// The elements at one position of each row of a group.
type Line = [u64; 8];

pub struct Network {
    len: usize,
    /// Each puts the lesser of two positions' elements in the first.
    comparators: Vec<[u16; 2]>,
}

/// How many rows are sorted together.
#[inline(always)]
pub const fn lanes<W>() -> usize {
    size_of::<Line>() / size_of::<W>()
}

impl Network {
    /// Whether it beats sorting each row by itself.
    pub fn suits<W>(rows: usize, len: usize) -> bool {
        let longest = match size_of::<W>() {
            1 => 512,
            2 | 4 => 160,
            _ => 19,
        };
        len <= longest && 2 * rows >= lanes::<W>()
    }

    pub fn new(len: usize) -> Network {
        let mut comparators = Vec::new();
        let top = len.next_power_of_two() / 2;
        let halvings = |from: usize| std::iter::successors(Some(from), |n| Some(n / 2));
        for bit in halvings(top).take_while(|&bit| bit > 0) {
            let merges = halvings(top).take_while(|&span| span > bit).map(|span| (span - bit, bit));
            for (distance, side) in std::iter::once((bit, 0)).chain(merges) {
                let firsts = (0..len - distance).filter(|at| at & bit == side);
                comparators.extend(firsts.map(|at| [at as u16, (at + distance) as u16]));
            }
        }
        Network { len, comparators }
    }

    /// Sorts each row of `rows`. The `tile` has room for a group of them.
    pub fn sort<W: Word>(&self, rows: &mut [W], tile: &mut [W], codec: Codec<W>) {
        let lanes = lanes::<W>();
        let tile = &mut tile[..self.len * lanes];
        for group in rows.chunks_mut(self.len * lanes) {
            transpose(group, tile, self.len, |element, slot| *slot = *element);
            self.sort_lanes(tile, codec);
            transpose(group, tile, self.len, |element, slot| *element = *slot);
        }
    }

    fn sort_lanes<W: Word>(&self, tile: &mut [W], codec: Codec<W>) {
        vectorised! {
            for element in &mut *tile {
                *element = codec.encode(*element);
            }
            let lines: &mut [Line] = cast_slice_mut(tile);
            for &[first, second] in &self.comparators {
                let (first, second) = (usize::from(first), usize::from(second));
                [lines[first], lines[second]] = order::<W>(lines[first], lines[second]);
            }
            for key in tile {
                *key = codec.decode(*key);
            }
        }
    }
}

/// The lesser in each lane, and the greater.
#[inline(always)]
fn order<W: Word>(a: Line, b: Line) -> [Line; 2] {
    let (mut low, mut high) = (a, b);
    let (lows, highs): (&mut [W], &mut [W]) = (cast_slice_mut(&mut low), cast_slice_mut(&mut high));
    for lane in 0..lanes::<W>() {
        let (a, b) = (lows[lane], highs[lane]);
        (lows[lane], highs[lane]) = (a.min(b), a.max(b));
    }
    [low, high]
}

/// Pairs each element of `group` with its slot in `tile`.
#[inline(always)]
fn transpose<W: Word>(group: &mut [W], tile: &mut [W], len: usize, copy: impl Fn(&mut W, &mut W)) {
    for (lane, row) in group.chunks_exact_mut(len).enumerate() {
        for (position, element) in row.iter_mut().enumerate() {
            copy(element, &mut tile[position * lanes::<W>() + lane]);
        }
    }
}
