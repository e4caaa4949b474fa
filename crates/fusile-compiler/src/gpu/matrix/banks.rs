//! Lays out a small matrix in a workgroup's memory, so that no access has a bank conflict.
//!
//! The XOR swizzle is derived from the address bits that differ among the readers, and among the
//! writers. Cooperative matrices hide their layouts, and get padding instead.

use crate::target::fragment::Step;

/// The bytes in all the banks of a workgroup's memory, which it can move at once.
const BANKS: usize = 128;

/// A matrix in a workgroup's memory.
pub struct Tile {
    /// In bytes.
    pub strides: [usize; 2],
    /// Where an address has the first bit, the others are flipped.
    pub swizzles: Vec<(usize, usize)>,
    pub bytes: usize,
}

impl Tile {
    /// Elements of `size` bytes, in lines along `fast` with `gap` bytes after each.
    pub fn new(extents: [usize; 2], size: usize, fast: usize, gap: usize) -> Tile {
        let pitch = extents[fast] * size + gap;
        let strides = [0, 1].map(|axis| if axis == fast { size } else { pitch });
        Tile { strides, swizzles: Vec::new(), bytes: extents[1 - fast] * pitch }
    }

    /// The address of an element.
    pub fn byte(&self, at: Step) -> usize {
        let plain = at[0] * self.strides[0] + at[1] * self.strides[1];
        self.swizzles.iter().filter(|swizzle| plain & swizzle.0 != 0).fold(plain, |x, y| x ^ y.1)
    }

    /// The bits of the addresses that differ among the first threads that could fill the banks, if
    /// each accesses `bytes`.
    pub fn turn(&self, bytes: usize, threads: &[Step]) -> usize {
        let served = &threads[..(BANKS / bytes).ilog2() as usize];
        served.iter().fold(bytes - 1, |bits, &step| bits | self.byte(step))
    }

    /// Makes it so that neither of two [turns](Self::turn) wants any bank twice.
    ///
    /// A turn has as many bits above the banks' as it lacks among them, so each of those high bits
    /// can flip one that it lacks. A high bit that both turns have may flip two; then each turn has
    /// the other's, and so is not disturbed by it.
    pub fn swizzled(self, turns: [usize; 2]) -> Tile {
        let mut swizzles: Vec<(usize, usize)> = Vec::new();
        let (either, both) = (turns[0] | turns[1], turns[0] & turns[1]);
        for turn in turns {
            let (high, lacking) = (turn & !(BANKS - 1), !turn & (BANKS - 1));
            let high = bits_of(high & both).chain(bits_of(high & !both));
            for (bit, flip) in high.zip(bits_of(lacking & !either).chain(bits_of(lacking & either)))
            {
                match swizzles.iter_mut().find(|known| known.0 == bit) {
                    Some(known) => known.1 |= flip,
                    None => swizzles.push((bit, flip)),
                }
            }
        }
        Tile { swizzles, ..self }
    }
}

fn bits_of(mask: usize) -> impl Iterator<Item = usize> {
    (0..usize::BITS).map(|bit| 1 << bit).filter(move |bit| mask & bit != 0)
}
