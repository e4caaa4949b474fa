//! Threefry-2×32 with 20 rounds (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
//! 1, 2, 3", 2011).
//!
//! It needs only 32-bit sums, shifts and exclusive ors, which every device has in every lane.
//! Philox's wide products would halve a CPU's vectors.

use crate::{Array, Result};

const ROTATIONS: [u32; 8] = [13, 15, 26, 6, 17, 29, 16, 24];
const PARITY: u32 = 0x1bd1_1bda;

/// One 32-bit word, or an array of them.
pub trait Word: Sized {
    fn of(value: u32) -> Self;
    fn plus(&self, other: &Self) -> Result<Self>;
    fn xor(&self, other: &Self) -> Result<Self>;
    /// Rotated left by the first of `shifts`. The second is 32 less that.
    fn rotated(&self, shifts: &[Self; 2]) -> Result<Self>;
}

impl Word for u32 {
    fn of(value: u32) -> u32 {
        value
    }

    fn plus(&self, other: &u32) -> Result<u32> {
        Ok(self.wrapping_add(*other))
    }

    fn xor(&self, other: &u32) -> Result<u32> {
        Ok(self ^ other)
    }

    fn rotated(&self, [left, right]: &[u32; 2]) -> Result<u32> {
        Ok(self << left | self >> right)
    }
}

impl Word for Array {
    fn of(value: u32) -> Array {
        Array::scalar(value)
    }

    fn plus(&self, other: &Array) -> Result<Array> {
        self.try_add(other)
    }

    fn xor(&self, other: &Array) -> Result<Array> {
        self.try_bitxor(other)
    }

    fn rotated(&self, [left, right]: &[Array; 2]) -> Result<Array> {
        self.try_shl(left)?.try_bitor(self.try_shr(right)?)
    }
}

/// The high and low halves.
pub fn halves(x: u64) -> [u32; 2] {
    [(x >> 32) as u32, x as u32]
}

/// The words that `key` adds: a pair before the rounds, and a pair after every fourth.
pub fn schedule(key: u64) -> [u32; 12] {
    let [high, low] = halves(key);
    let words = [high, low, high ^ low ^ PARITY];
    std::array::from_fn(|at| {
        let (step, second) = (at / 2, at % 2);
        words[(step + second) % 3].wrapping_add((step * second) as u32)
    })
}

/// The block for `counter`, under the key with this [`schedule`].
pub fn encrypt<W: Word>(schedule: &[W; 12], counter: [W; 2]) -> Result<[W; 2]> {
    let rotations = ROTATIONS.map(|by| [by, 32 - by].map(W::of));
    let inject = |[x, y]: [W; 2], step: usize| -> Result<[W; 2]> {
        Ok([x.plus(&schedule[2 * step])?, y.plus(&schedule[2 * step + 1])?])
    };

    let [mut x, mut y] = inject(counter, 0)?;
    for round in 0..20 {
        x = x.plus(&y)?;
        y = y.rotated(&rotations[round % 8])?.xor(&x)?;
        if round % 4 == 3 {
            [x, y] = inject([x, y], round / 4 + 1)?;
        }
    }
    Ok([x, y])
}
